"""Classification on the LRS-RR model."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from array_api_compat import is_dask_array
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from ..arrays import Array, to_host
from ..regression.labels import fit_label_model
from ..regression.prediction import Fallback
from ..regression.refit import Regression
from ..rows import map_rows
from .lrs_model import LRSModel
from .supervised import check_responses


class LRSClassifier(ClassifierMixin, LRSModel):
    """Linear classification from rows that hold gross errors or missing cells.

    It regresses ±1 class indicators, as `sklearn.linear_model.RidgeClassifier` does. The
    parameters and attributes are those of `LRSRegressor`, with `classes_` added and a
    `lrsrr.regression.LabelModel` as `calibration_`. Every `loss` but "squared" means the same:
    labels that the other rows show to be wrong are corrected.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from lrsrr import LRSClassifier
    >>> from lrsrr.datasets import drop_cells
    >>> X, y = load_digits(n_class=3, return_X_y=True)
    >>> X = drop_cells(X, random_state=0)
    >>> LRSClassifier(random_state=0).fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.98
    True
    """

    _targets_are_classes = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "LRSClassifier":
        """Fit to X, where NaN marks a missing cell.

        A weight of 2 counts a row twice.
        Rows with the same label in `groups` are replicates, and never validate each other.
        """
        X = self._check_X(X, reset=True)
        y = column_or_1d(check_responses(y, X, labels=True), warn=True)
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError("y has only one class, and a classifier needs at least two.")
        indicators = np.where(labels[:, None] == np.arange(len(self.classes_)), 1.0, -1.0)
        Y = indicators[:, 1:] if len(self.classes_) == 2 else indicators
        self._fit(X, Y, sample_weight, groups)
        return self

    def _calibrate(self, found: Regression) -> tuple[np.ndarray, np.ndarray]:
        """Adjust the scores for the classes' shares, so that the likeliest class scores highest."""
        rows, residual, _ = found.validations[0]
        self.calibration_ = fit_label_model(rows.Y - residual, rows.Y, rows.weights)
        gain, shift = self.calibration_.gain, self.calibration_.shift
        # Scores that are too noisy to regress on still rank the classes better than their shares.
        never = np.full_like(shift, np.inf)
        self.fallback_ = Fallback(gain * found.mean + shift, gain * found.spread, never)
        return gain * found.coef, gain * found.intercept + shift

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, calibrated on held-out training rows."""
        calibration = self._stored_calibration("predict_proba")
        return _from_scores(self._linear_response(X), calibration.probabilities)

    def decision_function(self, X: Any) -> Array:
        """Return each class's score or, for two classes, that of the second."""
        scores = self._linear_response(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Any) -> Array:
        """Clean each row, and return the class that scores highest."""
        return _from_scores(self._linear_response(X), partial(_highest, self.classes_))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows that are classified correctly."""
        from sklearn.metrics import accuracy_score  # Kept out of start-up.

        found = to_host(self.predict(X))
        y = check_responses(y, found, labels=True)
        return accuracy_score(y, found, sample_weight=self._check_weights(found, sample_weight))


def _from_scores(scores: Array, function: Callable[[np.ndarray], np.ndarray]) -> Array:
    """Apply a NumPy function of each row's scores: lazily under Dask, and otherwise on the host."""
    if is_dask_array(scores):
        return map_rows(scores, lambda block: function(block.X))
    return function(to_host(scores))


def _highest(classes: np.ndarray, scores: np.ndarray) -> np.ndarray:
    return classes[(scores[:, 0] > 0).astype(int) if len(classes) == 2 else scores.argmax(axis=1)]
