"""The one fit of the supervised estimators: learn to clean, decompose, and regress."""

from contextlib import nullcontext
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array

from ..arrays import Array, like, on_host, precision, to_host
from ..cleaning.learning import Learning
from ..regression.refit import Refit
from ..rows.sampling import Sample, sample_rows
from ..solver import Solver
from ..threads import borrowed_cores
from .base import AUTO, NONNEGATIVE, POSITIVE
from .cleaning_model import LearningModel

_SMALL = 2**17  # cells, below which waking a second BLAS thread costs more than it saves


class Training(NamedTuple):
    """What a decomposition is given. It is to work on (X − centre) / unit."""

    X: Array
    Y: np.ndarray
    output_weights: np.ndarray
    sample_weight: np.ndarray | None
    sample: Sample
    cleaned: np.ndarray  # the sample
    centre: np.ndarray
    unit: np.ndarray

    def scaled(self) -> Array:
        """Return a standardised copy of X."""
        X = self.X - like(self.centre, self.X)
        X /= like(self.unit, X)
        return X


class SupervisedModel(LearningModel):
    """A linear model of cleaned rows, with the weights that eq. 3 and 4 have in common."""

    _parameter_constraints: ClassVar[dict[str, Any]] = LearningModel._parameter_constraints | {
        "noise_penalty": [AUTO, POSITIVE],
        "target_weight": [AUTO, NONNEGATIVE],
        "ridge": [AUTO, NONNEGATIVE],
        "output_weights": [AUTO, "array-like"],
        "refit": ["boolean"],
    }
    #: Whether Y holds class indicators.
    _targets_are_classes = False
    coef_: Array
    intercept_: Array

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "threshold" not in state:  # stored by 0.1.0
            state = state | {"threshold": 0.5, "n_subspaces": "auto"}
            if "cleaner_" in state:
                state |= {"error_rate_": state["cleaner_"].error_rate, "cleaning_result_": None}
                state["n_subspaces_"] = 1
                state.setdefault("refit_ridge_", None)
        super().__setstate__(state)

    def _fit(self, X: Array, Y: np.ndarray, sample_weight: Any = None) -> None:
        weights = self._check_weights(X, sample_weight)
        W = self._check_output_weights(target_spread(Y, weights))
        self._require_room(X, copies=3)
        with borrowed_cores() if X.shape[0] * X.shape[1] < _SMALL else nullcontext():
            sample = sample_rows(X, Y, weights)
            self.cleaning_result_, cleaned = self._learn(
                X, sample, weights, self._cleaning_solver()
            )

            centre, unit = self._units(X, sample)
            given = None if sample_weight is None else weights
            T, b = self._decompose(Training(X, Y, W, given, sample, cleaned, centre, unit))
            coef = T / unit[:, None]
            intercept = b - centre @ coef

            if self.refit:
                found, self.cleaner_ = self._refit().fit(
                    X, Y, weights, sample, self.cleaner_, cleaned
                )
                coef, intercept, self.refit_ridge_ = found.coef, found.intercept, found.strength
        self.coef_, self.intercept_ = like(coef.T, X), like(intercept, X)

    def _decompose(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        """Solve the paper's problem, and keep its parts in the user's units. Return T and b."""
        raise NotImplementedError

    def _cleaning_solver(self) -> Solver:
        """The solver's tolerance and callback are meant for the paper's problem alone."""
        given = self.solver or Solver()
        patience = given.max_iter if (given.max_iter or 0) > Learning.max_iter else None
        return Solver(svd=given.svd, max_iter=patience, verbose=given.verbose)

    def _refit(self) -> Refit:
        strength = None if self.ridge == "auto" else float(self.ridge)
        return Refit(strength, getattr(self, "loss", "squared"), self._targets_are_classes)

    def _linear_response(self, X: Any) -> Array:
        X = self._check_rows(X)
        return self.cleaner_.predict(X, to_host(self.coef_), to_host(self.intercept_))

    def _check_output_weights(self, spread: np.ndarray) -> np.ndarray:
        """Return W. Under an automatic η, the default evens out the targets' spreads."""
        if isinstance(self.output_weights, str):
            even = self.target_weight == "auto" and spread.all()
            return 1 / spread if even else np.ones_like(spread)
        W = check_array(self.output_weights, ensure_2d=False, input_name="output_weights")
        if W.shape != spread.shape or (W < 0).any():
            raise ValueError(f"output_weights must be {len(spread)} nonnegative numbers.")
        return W.astype(float)

    def _units(self, X: Array, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Return the centre and unit that standardise X. A given λ leaves X as it is."""
        if self.noise_penalty != "auto":
            return np.zeros(X.shape[1]), np.ones(X.shape[1])
        unit = np.where(sample.spread > 0, sample.spread, 1.0)
        centre, unit = (
            values.astype(precision(X)).astype(float) for values in (sample.centre, unit)
        )
        return centre, unit

    def _settle_weights(self, automatic: dict[str, Any], W: np.ndarray) -> dict[str, Any]:
        """Prefer each given parameter to its automatic value, and show the result in `name_`."""
        given = {name: getattr(self, name) for name in automatic}
        values = automatic | {name: value for name, value in given.items() if value != "auto"}
        values = {name: np.asarray(value).item() for name, value in values.items()}
        values["output_weights"] = W
        for name, value in values.items():
            setattr(self, f"{name}_", value)
        return values


class SupervisedRegressor(RegressorMixin):
    """The regression interface of a `SupervisedModel`."""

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
