"""Robust PCA as a scikit-learn transformer."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, namespace, to_host
from ..cleaning.low_rank import cleaner_of_low_rank, is_exact, learn_low_rank, parts_of
from ..problems.rpca import RobustPCAProblem
from ..solver import Solver, Status
from .base import AUTO, POSITIVE, Estimator
from .cleaning_model import CleaningModel


def _textbook_weight(X: Array) -> float:
    """Return 1 / √(p max(n, d)), where p is the share of the cells that are observed."""
    observed = int(namespace(X).count_nonzero(X == X))
    return (max(observed, 1) / min(X.shape)) ** -0.5


class RobustPCA(CleaningModel):
    """Split X into a part of low rank, and the gross errors and noise that are left.

    Principal component pursuit minimises ``‖L‖_* + noise_penalty * ‖X − L‖₁`` over the cells that
    are not NaN. Unless it recovers L exactly, that L is shrunk and holds noise, so by default L
    then comes from the model of clean rows that `CellCleaner` learns. The rank need not be known.
    X may be a NumPy, CuPy or PyTorch array, or a Dask array chunked by rows.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        λ. A number gives plain pursuit, and a larger one calls fewer cells wrong. "auto" starts
        with pursuit at ``(p * max(X.shape)) ** -0.5``, where p is the share of observed cells.
    solver : Solver, optional
        By default pursuit ends at a certified relative gap of 1e-3. Under an "auto" weight and no
        `tol`, it is "stopped" sooner if it cannot be exact.
    random_state : int, RandomState or None
        Seeds the truncated SVD backends.

    Attributes
    ----------
    low_rank_, sparse_ : array of shape (n_samples, n_features)
        The training X is their sum. Where X is missing, `low_rank_` fills it and `sparse_` is 0.
    components_ : array of shape (rank, n_features)
        The right singular vectors of `low_rank_`, which is not centred.
    singular_values_ : array of shape (rank,)
    noise_penalty_ : float
    refined_ : bool
        Whether `low_rank_` comes from the learned model, and not from pursuit.
    cleaner_ : lrsrr.cleaning.Cleaner
        The model of clean rows that `transform` and the other readings use.
    n_iter_ : int
    result_ : Result
        How pursuit went. Its objective and gap describe `low_rank_` only if that is not refined.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import RobustPCA
    >>> X = np.outer(np.linspace(1, 2, 40), np.ones(30))
    >>> X[3, 4], X[5, 6] = 100, np.nan
    >>> model = RobustPCA().fit(X)
    >>> np.argwhere(abs(model.sparse_) > 0.01)
    array([[3, 4]])
    >>> model.transform([[-50, np.nan] + 28 * [1.5]])[0, :3].round(3)
    array([1.5, 1.5, 1.5])
    """

    _accepts_device = _accepts_dask = True
    _parameter_constraints = Estimator._parameter_constraints | {"noise_penalty": [AUTO, POSITIVE]}

    def __init__(
        self,
        noise_penalty: float | str = "auto",
        *,
        solver: Solver | None = None,
        random_state: Any = None,
    ) -> None:
        self.noise_penalty = noise_penalty
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> "RobustPCA":
        """Decompose X. NaN marks a missing cell, and `y` is ignored."""
        X = self._check_X(X, reset=True)
        auto = self.noise_penalty == "auto"
        self.noise_penalty_ = _textbook_weight(X) if auto else float(self.noise_penalty)
        exact_only = auto and (self.solver is None or self.solver.tol is None)
        result = self._solve(RobustPCAProblem(X, self.noise_penalty_, exact_only))
        parts, given_up = result.variables, result.gap is None
        self.refined_ = auto and result.status != "stopped" and (given_up or not is_exact(X, parts))
        if given_up:  # The only lower bound is zero.
            self.result_ = replace(result, status=Status.STOPPED, gap=1.0)
        if self.refined_:
            del parts["low_rank"]  # Make room.
            solver = self._cleaning_solver()
            self.cleaner_ = learn_low_rank(X, parts.pop("sparse"), solver, self.random_state)
            parts.update(parts_of(X, self.cleaner_))
        else:
            self.cleaner_ = cleaner_of_low_rank(X, parts["low_rank"], parts["components"])
        self.low_rank_, self.sparse_ = parts["low_rank"], parts["sparse"]
        self.components_, self.singular_values_ = parts["components"], parts["singular_values"]
        if self.refined_:
            return self

        values = to_host(self.singular_values_)
        removed = (result.objective - values.sum(dtype=float)) / self.noise_penalty_  # ‖X − L‖₁
        full = len(values) == min(X.shape) > 1
        self._warn_if_trivial(
            all_noise=not len(values) and removed > 0,
            no_noise=full and removed < 1e-3 * np.median(values) * math.prod(X.shape) ** 0.5,
        )
        return self

    def _cleaning_solver(self) -> Solver:
        """The solver's tolerance, limit and callback are meant for pursuit alone."""
        given = self.solver or Solver()
        return Solver(svd=given.svd, verbose=given.verbose)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"refined_": False} | state if "low_rank_" in state else state)

    def transform(self, X: Any) -> Array:
        """Return the low-rank part of each row, undisturbed by its wrong and missing cells.

        Each row is coded alone. Unless the fit is `refined_`, a noisy training row therefore comes
        out near its row of `low_rank_` rather than equal to it. A row with nothing observed becomes
        the mean.
        """
        X = self._check_rows(X)
        return self.cleaner_.project(X)
