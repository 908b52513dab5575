"""Fixed-rank representation."""

from typing import Any, Literal

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.extmath import svd_flip

from ..arrays import Array, like
from ..problems.frr import FRRProblem
from ..problems.reduction import Weight
from ..solver import Solver
from .base import AUTO, COUNT
from .representation import FactoredRepresentation


class FRR(ClassNamePrefixFeaturesOutMixin, TransformerMixin, FactoredRepresentation):
    """A representation of fixed rank, for clustering or for feature extraction.

    It finds a stationary point of ‖Z − Z̃‖²_F + noise_penalty ‖E‖₂,₁ subject to X = Z X + E and
    rank(Z̃) ≤ rank.

    Parameters
    ----------
    rank : int or "auto", default="auto"
        "auto" counts the singular values above the noise.
    noise_penalty : float or "auto", default="auto"
        λ, the weight of E. "auto" is the same as in `LRR`.
    combine : {"samples", "features"}, default="samples"
        "samples" is for clustering. "features" has X = X Z + E, which is a principal component
        analysis that resists outlying samples.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    representation_ : ndarray
        Z̃, built on demand: n_samples or n_features square.
    low_rank_, sparse_ : ndarrays of shape (n_samples, n_features)
        Z̃ X, or X Z̃, and the rest of X.
    components_ : ndarray of shape (at most rank_, n_features)
        An orthonormal basis of the rows of `low_rank_`.
    rank_ : int
        The rank used.
    factors_, outlier_scores_, noise_penalty_, n_iter_, result_
        As in `LRR`.

    Examples
    --------
    >>> from lrsrr import FRR
    >>> from lrsrr.datasets import make_subspaces
    >>> X = make_subspaces(100, 40, n_subspaces=3, rank=2, noise=0.01, random_state=0).X
    >>> FRR(combine="features").fit_transform(X).shape
    (100, 6)
    """

    _parameter_constraints = FactoredRepresentation._parameter_constraints | {
        "rank": [AUTO, COUNT],
        "combine": [StrOptions({"samples", "features"})],
    }

    def __init__(
        self,
        rank: int | Literal["auto"] = "auto",
        noise_penalty: Weight = "auto",
        *,
        combine: str = "samples",
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.rank = rank
        super().__init__(noise_penalty, solver=solver, random_state=random_state)
        self.combine = combine

    def transform(self, X: Any) -> Array:
        """Return the coordinates of each row on `components_`."""
        X = self._check_X(X, reset=False)
        return like(X @ self.components_.T, X)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _problem(self, X: Array) -> FRRProblem:
        return FRRProblem(X, self.rank, self.noise_penalty, self.combine)

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        super()._keep(variables, problem, X)
        self.rank_, (_, s, basis) = variables["rank"], self.factors_
        if self.combine == "samples":
            basis = np.linalg.svd(s[:, None] * basis @ X, full_matrices=False)[2]
        self.components_ = svd_flip(None, basis.copy(), u_based_decision=False)[1]

    def _rebuild(self, X: Array) -> Array:
        if self.combine == "samples":
            return super()._rebuild(X)
        return X @ self.factors_.U @ self.factors_.Vt
