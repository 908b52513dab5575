"""The interface that the two regressors share."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from ..arrays import Array, to_host
from ..regression.intervals import bounds, fit_intervals
from ..regression.prediction import Fallback
from ..regression.refit import Regression
from .supervised import check_responses


class SupervisedRegressor(RegressorMixin):
    """The regression interface of a `SupervisedModel`."""

    coef_: Array
    intercept_: Array
    fallback_: Fallback | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_responses(self, X: Any, y: Any, **options: Any) -> Any:
        X = self._check_X(X, reset=True)
        y = check_responses(y, X)
        self._fit(X, y.reshape(len(y), -1), **options)
        if self.coef_.shape[0] == 1:  # the shapes that Ridge has
            self.coef_ = self.coef_[0, :]
        if y.ndim == 1:
            self.intercept_ = self.intercept_[0]
        return self

    def _calibrate(self, found: Regression) -> tuple[np.ndarray, np.ndarray]:
        self.calibration_ = fit_intervals(
            self.cleaner_, found.coef, found.validations, found.n_rows
        )
        self.fallback_ = Fallback.of_responses(found.mean, found.spread, found.error)
        return found.coef, found.intercept

    def predict(self, X: Any) -> Array:
        """Clean each row, then regress: `transform(X) @ coef_.T + intercept_`.

        A row with nothing observed gets the mean prediction. One that is far beyond repair
        falls back towards the mean response.
        """
        return self._linear_response(X)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> tuple[Array, Array]:
        """Return the lower and upper ends of an interval about each prediction.

        It holds the response of a row like the training rows with probability `coverage`. It
        widens with the row's missing and repaired cells, and for a strange row.
        """
        intervals = self._stored_calibration("predict_interval")
        if not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise ValueError(f"coverage must be a number between 0 and 1; got {coverage!r}.")
        coef = np.atleast_2d(to_host(self.coef_))
        ends = self.cleaner_.read(
            *(self._check_rows(X), bounds, coef, to_host(self.intercept_), self.fallback_),
            *(intervals, intervals.multiplier(float(coverage))),
        )
        m = len(coef)
        return (ends[:, 0], ends[:, 1]) if m == 1 else (ends[:, :m], ends[:, m:])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the variance of y that the predictions explain.

        Unknown responses are left out.
        """
        from sklearn.metrics import r2_score  # Kept out of start-up.

        predicted = to_host(self.predict(X))
        y, weights = check_responses(y, predicted), self._check_weights(predicted, sample_weight)
        if not np.isnan(y).any():
            return r2_score(y, predicted, sample_weight=weights)
        pairs = zip(y.reshape(len(y), -1).T, predicted.reshape(len(y), -1).T, strict=True)
        scores = [
            r2_score(truth[known], found[known], sample_weight=weights[known])
            for truth, found in pairs
            if (known := ~np.isnan(truth)).any()
        ]
        return float(np.mean(scores))
