"""What the supervised estimators share: they clean each row, then apply a linear map."""

import math
from typing import Any, ClassVar

import numpy as np
from sklearn.base import OneToOneFeatureMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from ..arrays import Array, is_foreign, like, to_host
from ..cleaning import Cleaner
from ..rows.sampling import Sample
from .base import AUTO, NONNEGATIVE, POSITIVE, Estimator

_WEIGHTS = "noise_penalty", "code_penalty", "target_weight", "ridge"


class CleaningModel(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """A linear model of cleaned rows, with the weights that eq. 3 and 4 have in common."""

    _accepts_nan = True
    _parameter_constraints: ClassVar[dict[str, Any]] = Estimator._parameter_constraints | {
        "noise_penalty": [AUTO, POSITIVE],
        "target_weight": [AUTO, NONNEGATIVE],
        "ridge": [AUTO, NONNEGATIVE],
        "output_weights": [AUTO, "array-like"],
        "refit": ["boolean"],
        "image_shape": ["array-like", None],
    }
    cleaner_: Cleaner
    coef_: Array
    intercept_: Array

    def transform(self, X: Any) -> Array:
        """Replace the wrong and missing cells of X, and keep the others as they are.

        A row with nothing observed becomes the mean of the cleaned training rows.
        """
        X = self._check_X(X, reset=False, convert=False)
        return self.cleaner_.clean(X)

    def flag_cells(self, X: Any) -> Array:
        """Return a boolean mask of the cells judged wrong. Missing cells are not marked."""
        X = self._check_X(X, reset=False, convert=False)
        return self.cleaner_.flags(X)

    def outlier_score(self, X: Any) -> Array:
        """Score each row's distance from the bulk of the training rows: about 1 if ordinary."""
        X = self._check_X(X, reset=False, convert=False)
        return self.cleaner_.scores(X)

    def _linear_response(self, X: Any) -> Array:
        X = self._check_X(X, reset=False, convert=False)
        return self.cleaner_.predict(X, to_host(self.coef_), to_host(self.intercept_))

    def _check_image_shape(self, n_features: int) -> tuple[int, ...] | None:
        if self.image_shape is None:
            return None
        shape = np.asarray(self.image_shape)
        whole = shape.dtype.kind in "iu" and shape.shape in ((2,), (3,)) and shape.min() > 0
        if not whole or math.prod(shape.tolist()) != n_features:
            raise ValueError(
                f"image_shape must be (height, width) or (height, width, channels) with "
                f"{n_features} cells in all, one for each feature; got {self.image_shape}."
            )
        return tuple(shape.tolist())

    def _check_output_weights(self, spread: np.ndarray) -> np.ndarray:
        """Return W. Under an automatic η, the default evens out the targets' spreads."""
        if isinstance(self.output_weights, str):
            even = self.target_weight == "auto" and spread.all()
            return 1 / spread if even else np.ones_like(spread)
        W = check_array(self.output_weights, ensure_2d=False, input_name="output_weights")
        if W.shape != spread.shape or (W < 0).any():
            raise ValueError(f"output_weights must be {len(spread)} nonnegative numbers.")
        return W.astype(float)

    def _standardised(self, X: Array, sample: Sample) -> tuple[Array, np.ndarray, np.ndarray]:
        """Return (X − centre) / unit, centre and unit. A given weight leaves X as it is."""
        if any(getattr(self, name, "auto") != "auto" for name in _WEIGHTS):
            return X, np.zeros(X.shape[1]), np.ones(X.shape[1])
        centre, spread = sample.centre, sample.spread
        centre, unit = like(centre, X), like(np.where(spread > 0, spread, 1.0), X)
        X = X - centre
        X /= unit
        return X, to_host(centre).astype(float), to_host(unit).astype(float)

    def _settle_weights(self, automatic: dict[str, Any], W: np.ndarray) -> dict[str, Any]:
        """Prefer each given parameter to its automatic value, and show the result in `name_`."""
        given = {name: getattr(self, name) for name in automatic}
        values = automatic | {name: value for name, value in given.items() if value != "auto"}
        values = {name: np.asarray(value).item() for name, value in values.items()}
        values["output_weights"] = W
        for name, value in values.items():
            setattr(self, f"{name}_", value)
        return values

    def _keep_linear_map(self, coef: np.ndarray, intercept: np.ndarray, X: Array) -> None:
        """Store a d × m map in the precision of X and, unless X is distributed, its library."""
        self.coef_, self.intercept_ = like(coef.T, X), like(intercept, X)


class CleaningRegressor(RegressorMixin):
    """The regression interface of a `CleaningModel` that has `_fit(X, Y, ...)`."""

    coef_: Array
    intercept_: Array

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit_responses(self, X: Any, y: Any, **options: Any) -> Any:
        X = self._check_X(X, reset=True)
        y = check_responses(y, X, dtype=np.float64)
        self._fit(X, y.reshape(len(y), -1), **options)
        if self.coef_.shape[0] == 1:  # the shapes that Ridge has
            self.coef_ = self.coef_[0, :]
        if y.ndim == 1:
            self.intercept_ = self.intercept_[0]
        return self

    def predict(self, X: Any) -> Array:
        """Clean each row, then regress. A row with nothing observed gets the mean prediction."""
        return self._linear_response(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the variance of y that the predictions explain."""
        from sklearn.metrics import r2_score  # Kept out of start-up.

        return r2_score(on_host(y), on_host(self.predict(X)), sample_weight=on_host(sample_weight))


def target_spread(Y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the standard deviation of each target."""
    deviation = Y - np.average(Y, axis=0, weights=weights)
    return np.sqrt(np.average(deviation**2, axis=0, weights=weights))


def on_host(value: Any) -> Any:
    """Bring a Dask or device array to NumPy, and leave anything else as it is."""
    return to_host(value) if is_foreign(value) else value


def check_responses(y: Any, X: Array, dtype: Any) -> np.ndarray:
    """Return y as a finite NumPy array with one entry or row for each row of X."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = np.ma.filled(y.astype(float), np.nan) if np.ma.is_masked(y) else on_host(y)
    y = check_array(y, ensure_2d=False, dtype=dtype, input_name="y")
    if len(y) != X.shape[0]:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {X.shape[0]} and {len(y)}."
        )
    return y
