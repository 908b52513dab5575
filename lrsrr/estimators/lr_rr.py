"""Low-rank robust regression (LR-RR), the paper's nearest rival, as a scikit-learn regressor."""

from typing import Any

import numpy as np

from ..cleaning import subspace_cleaner
from ..cleaning.survey import survey_rows
from ..problems.lr_rr import LowRankRegressionProblem, automatic_weights
from ..rows.sampling import sample_rows, take_rows
from ..solver import Solver
from .cleaning_model import CleaningModel, CleaningRegressor, target_spread
from .refit import Refit


class LowRankRobustRegressor(CleaningRegressor, CleaningModel):
    """Regression on the low-rank part of X, found together with the linear map.

    It solves `lrsrr.problems.LowRankRegressionProblem`. New rows are cleaned on the subspace of
    `low_rank_`. `LRSRegressor` is faster and usually more accurate.

    Parameters
    ----------
    noise_penalty, target_weight, ridge : float or "auto"
        λ, η and γ. If all are "auto", the columns are standardised first.
    output_weights : array-like of shape (n_targets,) or "auto"
        The diagonal of W.
    refit : bool
        Whether to refit a ridge on the cleaned rows, or to keep the T of the objective.
    image_shape : tuple, optional
        If rows are images, their shape, so that occlusions in new rows are found.
    solver : Solver, optional
    random_state : int or RandomState, optional

    Attributes
    ----------
    coef_, intercept_ : arrays
    low_rank_, sparse_ : ndarray of shape (n_samples, n_features)
        The training X is their sum, wherever it is observed.
    noise_penalty_, target_weight_, ridge_, output_weights_
        The values used.
    cleaner_ : lrsrr.cleaning.Cleaner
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
        image_shape: tuple[int, ...] | None = None,
        solver: Solver | None = None,
        random_state: Any = None,
    ) -> None:
        self.noise_penalty = noise_penalty
        self.target_weight = target_weight
        self.ridge = ridge
        self.output_weights = output_weights
        self.refit = refit
        self.image_shape = image_shape
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> "LowRankRobustRegressor":
        """Fit to X, where NaN marks a missing cell."""
        return self._fit_responses(X, y)

    def _fit(self, X: np.ndarray, Y: np.ndarray) -> None:
        image_shape, spread = self._check_image_shape(X.shape[1]), target_spread(Y)
        W, sample = self._check_output_weights(spread), sample_rows(X, Y)
        scaled, centre, unit = self._standardised(X, sample)
        seen = survey_rows(sample.rescaled(centre, unit), self._thresholder())
        size = seen.typical
        automatic = automatic_weights(seen.start(scaled, seen.rank), Y, W)
        problem = LowRankRegressionProblem(scaled, Y, **self._settle_weights(automatic, W))
        found = self._solve(problem).variables
        rank = len(found["singular_values"])
        if self.noise_penalty != "auto" and sample.spread.any():
            nothing_removed = (
                rank == min(X.shape) and not (abs(found["sparse"]) > 1e-4 * size).any()
            )
            self._warn_if_trivial(all_noise=rank == 0, no_noise=nothing_removed)

        coef = found["coef"].T / unit[:, None]
        intercept = found["intercept"] - centre @ coef
        self.low_rank_ = (found["low_rank"] * unit + centre).astype(X.dtype)
        self.sparse_ = (found["sparse"] * unit).astype(X.dtype)
        low_rank = take_rows(self.low_rank_, sample.indices)
        self.cleaner_ = subspace_cleaner(sample, low_rank, rank, self._thresholder(), image_shape)
        if self.refit:
            refit = Refit(sample, Y, self.ridge)
            coef, intercept, *_ = refit.fit(
                X, np.ones(len(X)), self.cleaner_, self.cleaner_.clean(sample.X)
            )
        self._keep_linear_map(coef, intercept, X)
