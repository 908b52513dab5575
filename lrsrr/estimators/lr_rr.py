"""Low-rank robust regression (LR-RR), the paper's nearest rival, as a scikit-learn regressor."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..cleaning.start import starts_of
from ..problems.lr_rr import LowRankRegressionProblem, automatic_weights
from ..solver import Solver
from .regressor import SupervisedRegressor
from .supervised import SupervisedModel, Training


class LowRankRobustRegressor(SupervisedRegressor, SupervisedModel):
    """Regression on the low-rank part of X, found together with the linear map.

    It solves `lrsrr.problems.LowRankRegressionProblem`. Rows are cleaned as in `LRSRegressor`,
    which is faster, and responses are treated as under its `loss="auto"`.

    Parameters
    ----------
    noise_penalty, target_weight, ridge : float or "auto"
        λ, η and γ. If λ is "auto", the columns are standardised first.
    output_weights : array-like of shape (n_targets,) or "auto"
        The diagonal of W.
    refit : bool
        Whether to refit a ridge on the cleaned rows, or to keep the T of the objective.
    n_subspaces, threshold, image_shape
        As in `CellCleaner`.
    solver : Solver, optional
    random_state : int or RandomState, optional

    Attributes
    ----------
    coef_, intercept_ : arrays
    low_rank_, sparse_ : ndarray of shape (n_samples, n_features)
        The training X is their sum, wherever it is observed.
    noise_penalty_, target_weight_, ridge_, output_weights_
        The values used.
    cleaner_, fallback_, calibration_, error_rate_, cleaning_result_, refit_ridge_
        As in `LRSRegressor`.
    n_iter_ : int
    result_ : Result

    Examples
    --------
    >>> from lrsrr import LowRankRobustRegressor
    >>> from lrsrr.datasets import add_spikes, make_subspaces
    >>> data = make_subspaces(300, 100, n_subspaces=2, random_state=0)
    >>> X = add_spikes(data.X, random_state=0)
    >>> model = LowRankRobustRegressor().fit(X[::2], data.y[::2])
    >>> model.score(X[1::2], data.y[1::2]) > 0.99
    True
    """

    def __init__(
        self,
        *,
        noise_penalty: float | str = "auto",
        target_weight: float | str = "auto",
        ridge: float | str = "auto",
        output_weights: Any = "auto",
        refit: bool = True,
        n_subspaces: int | str = "auto",
        threshold: float = 0.5,
        image_shape: tuple[int, ...] | None = None,
        solver: Solver | None = None,
        random_state: Any = None,
    ) -> None:
        self.noise_penalty = noise_penalty
        self.target_weight = target_weight
        self.ridge = ridge
        self.output_weights = output_weights
        self.refit = refit
        self.n_subspaces = n_subspaces
        self.threshold = threshold
        self.image_shape = image_shape
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None) -> "LowRankRobustRegressor":
        """Fit to X and y, where NaN marks a missing cell or an unknown response.

        Rows with the same label in `groups` are replicates, and never validate each other.
        """
        return self._fit_responses(X, y, groups=groups)

    def _decompose(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        Y, W, sample = training.Y, training.output_weights, training.sample
        X, centre, unit = training.scaled(), training.centre, training.unit
        whole = replace(self.cleaner_, subspaces=())
        (start,) = starts_of(whole, training.take_cleaned(), centre, unit, len(sample.indices))
        weights = self._settle_weights(automatic_weights(start, Y, W), W)
        found = self._solve(LowRankRegressionProblem(X, Y, **weights)).variables
        self.low_rank_ = (found["low_rank"] * unit + centre).astype(X.dtype)
        self.sparse_ = (found["sparse"] * unit).astype(X.dtype)
        if self.noise_penalty != "auto" and sample.spread.any():
            rank, removed = len(found["singular_values"]), np.abs(self.sparse_).max()
            intact = rank == min(X.shape) and removed < 1e-4 * sample.spread.mean()
            self._warn_if_trivial(all_noise=rank == 0, no_noise=intact)
        return found["coef"].T, found["intercept"]
