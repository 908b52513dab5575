"""Low-rank representation in the feature space of a kernel."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import KERNEL_PARAMS, kernel_metrics, pairwise_kernels
from sklearn.utils import Tags
from sklearn.utils._param_validation import StrOptions

from ..arrays import Array, like
from ..backends import Factors
from ..memory import require_memory
from ..problems.kernel_lrr import KernelLRRProblem
from ..problems.leave_one_out import left_out_errors
from ..problems.reduction import Weight
from ..solver import Solver
from .base import AUTO, POSITIVE
from .representation import FactoredRepresentation

_FAR = 5.0  # median distances from the centre. A row beyond would flatten the kernel on the rest.


def _typical_argument(kernel: str, X: np.ndarray) -> float:
    """Return the usual size of what `gamma` multiplies in a kernel."""
    distances = np.linalg.norm(X - np.median(X, axis=0), axis=1)
    X = X[distances <= (_FAR * np.median(distances) or np.inf)]
    if kernel == "rbf":
        return X.var(axis=0).sum()
    if kernel in ("laplacian", "chi2"):
        return abs(X - X.mean(axis=0)).sum(axis=1).mean()
    return np.vecdot(X, X).mean()


class KernelLRR(FactoredRepresentation):
    """LRR for samples on curved manifolds: min ‖Z‖_* + noise_penalty ‖φ(X) − Z φ(X)‖²_F.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        The weight of the error, which is 1 / λ in the slides. "auto" keeps the eigenvalues of the
        kernel matrix that are above their mean.
    kernel : str or callable, default="rbf"
        As in `sklearn.metrics.pairwise_kernels`. With "precomputed", X is the kernel matrix.
    gamma : float or "auto", default="auto"
        For the kernels that have one. "auto" makes the kernel ignore the units of X.
    kernel_params : dict, optional
        Further arguments of the kernel, such as ``degree``.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    low_rank_, sparse_ : ndarrays shaped like X
        Z X and the rest of X.
    outlier_scores_ : ndarray of shape (n_samples,)
        As in `LRR`, with lengths in feature space.
    gamma_ : float or None
        The value used.
    representation_, factors_, noise_penalty_, n_iter_, result_
        As in `LRR`.

    Examples
    --------
    >>> from sklearn.datasets import make_circles
    >>> from lrsrr import KernelLRR
    >>> X, ring = make_circles(200, factor=0.2, random_state=0)
    >>> Z = abs(KernelLRR(gamma=10).fit(X).representation_)
    >>> bool(Z[ring == 0][:, ring == 1].sum() < 0.05 * Z.sum())
    True
    """

    _parameter_constraints = FactoredRepresentation._parameter_constraints | {
        "kernel": [StrOptions({*kernel_metrics(), "precomputed"}), callable],
        "gamma": [AUTO, POSITIVE],
        "kernel_params": [dict, None],
    }

    def __init__(
        self,
        noise_penalty: Weight = "auto",
        *,
        kernel: str | Callable[..., float] = "rbf",
        gamma: Weight = "auto",
        kernel_params: dict[str, Any] | None = None,
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(noise_penalty, solver=solver, random_state=random_state)
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags

    def _problem(self, X: Array) -> KernelLRRProblem:
        n, options = len(X), dict(self.kernel_params or {})
        require_memory(
            8 * 6 * n * n,
            f"KernelLRR, with its {n} × {n} kernel matrix,",
            "Use LRSC on the features of sklearn.kernel_approximation.Nystroem.",
        )
        rows = X.astype(np.float64)
        if self.kernel == "rbf":  # Distances from inner products drown in a large offset.
            rows -= rows.mean(axis=0)
        if isinstance(self.kernel, str) and "gamma" in KERNEL_PARAMS.get(self.kernel, ()):
            automatic = 1 / float(_typical_argument(self.kernel, rows) or 1)
            options.setdefault("gamma", automatic if self.gamma == "auto" else self.gamma)
        self.gamma_ = options.get("gamma")
        K = pairwise_kernels(rows, metric=self.kernel, **options)
        if not abs(K - K.T).max() <= 1e-5 * abs(K).max():
            raise ValueError("The kernel matrix must be finite and symmetric.")
        if self.kernel == "additive_chi2":  # This kernel is positive only once it is centred.
            K += K.mean() - K.mean(axis=0) - K.mean(axis=1)[:, None]
        return KernelLRRProblem(K, self.noise_penalty)

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        _, s, _ = self.factors_ = Factors(*(like(variables[key], X) for key in ("U", "s", "Vt")))
        self.low_rank_ = self._rebuild(X)
        self.sparse_ = X - self.low_rank_
        errors, lengths = like(variables["residuals"], X), like(abs(problem.K.diagonal()) ** 0.5, X)
        self.outlier_scores_ = left_out_errors(errors, lengths, self._leverage(X))
        empty = not len(s) and problem.K.any() and len(X) > 1
        self._warn_if_trivial(all_noise=empty, no_noise=1 < len(X) == len(s) and s[-1] > 1 - 1e-5)
