"""The one fit of the supervised estimators: learn to clean, regress, decompose and calibrate."""

from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..arrays import Array, like, precision, to_host
from ..cleaning.learning import Learning
from ..cleaning.start import all_cleaned
from ..inputs import as_numbers, complete_labels
from ..regression.labels import class_emphasis
from ..regression.prediction import Fallback, prediction
from ..regression.refit import Refit, Regression
from ..rows.sampling import Sample, as_counts, sample_rows, without_negligible
from ..solver import Solver
from ..threads import borrowed_cores
from .base import AUTO, NONNEGATIVE, POSITIVE
from .cleaning_model import LearningModel

_WEIGHTS = "noise_penalty", "code_penalty", "target_weight", "ridge"
_SMALL = 2**17  # cells, below which waking a second BLAS thread costs more than it saves


@dataclass
class Training:
    """What a decomposition is given. It is to work on (X − centre) / unit."""

    X: Array
    Y: np.ndarray
    output_weights: np.ndarray
    sample_weight: np.ndarray | None
    sample: Sample
    cleaned: Array  # every row
    centre: np.ndarray
    unit: np.ndarray

    def take_cleaned(self) -> Array:
        """Return `cleaned` and let go of it, since it is as large as X."""
        cleaned, self.cleaned = self.cleaned, None
        return cleaned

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
    fallback_: Fallback | None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "threshold" not in state:  # stored by 0.1.0
            state = state | {"threshold": 0.5, "n_subspaces": "auto"}
            if "cleaner_" in state:
                state |= {"error_rate_": state["cleaner_"].error_rate, "cleaning_result_": None}
                state["n_subspaces_"] = 1
                state.setdefault("refit_ridge_", None)
        if "cleaner_" in state:
            state = {"fallback_": None, "calibration_": None} | state
        super().__setstate__(state)

    def _fit(self, X: Array, Y: np.ndarray, sample_weight: Any = None, groups: Any = None) -> None:
        weights = self._check_supervision(X, Y, sample_weight)
        groups = check_groups(groups, weights)
        self._require_room(X, copies=3)
        with borrowed_cores() if X.shape[0] * X.shape[1] < _SMALL else nullcontext():
            sample = sample_rows(X, Y, weights, groups)
            cleaned, all_rows = self._learn_cleaning(X, Y, sample, weights)
            refit = self._refit(Y[weights > 0])
            found, all_rows = refit.fit(
                X, Y, weights, groups, sample, self.cleaner_, cleaned, all_rows
            )
            self.refit_ridge_ = found.strength if self.refit else None
            if self.refit:
                self.cleaner_ = found.cleaner

            if all_rows is None or not self.refit:
                all_rows = all_cleaned(self.cleaner_, X, sample, cleaned)
            given = None if sample_weight is None else weights
            responses = self._objective_responses(Y, found.responses)
            training = self._training(X, responses, given, sample, all_rows)
            del all_rows
            coef, intercept = self._solve_objective(training)
            if not self.refit:
                found = found.with_map(coef, intercept)

            coef, intercept = self._calibrate(found)
        self.coef_, self.intercept_ = like(coef.T, X), like(intercept, X)

    def _check_supervision(self, X: Array, Y: np.ndarray, sample_weight: Any) -> np.ndarray:
        """Check what goes with the responses, and return the rows' weights."""
        weights = without_negligible(self._check_weights(X, sample_weight))
        self._check_output_weights(np.ones(Y.shape[1]))
        if np.isnan(Y[weights > 0]).all(axis=0).any():
            raise ValueError("Input y has a target that is NaN in every row of nonzero weight.")
        # A given penalty is set against the sum of the weights, as in Ridge.
        return as_counts(weights) if self._is_automatic() else weights

    def _learn_cleaning(
        self, X: Array, Y: np.ndarray, sample: Sample, weights: np.ndarray
    ) -> tuple[Array, Array | None]:
        """Learn `cleaner_`. Return the sample, cleaned, and any rough repair of all of X."""
        if self._targets_are_classes:
            emphasis = class_emphasis(Y, weights)
            sample = sample._replace(weights=sample.weights * emphasis[sample.indices])
            weights = weights * emphasis
        solver = self._cleaning_solver()
        self.cleaning_result_, cleaned = self._learn(X, sample, weights, solver, keep_all=True)
        return cleaned, self.cleaning_result_.variables.pop("all_cleaned", None)

    def _objective_responses(self, Y: np.ndarray, believed: np.ndarray) -> np.ndarray:
        """Given weights apply to the data as given, unless a robust loss was asked for by name."""
        if self._is_automatic() or getattr(self, "loss", "auto") in ("huber", "tukey"):
            return believed
        return np.where(np.isnan(Y), believed, Y)

    def _training(
        self, X: Array, Y: np.ndarray, weights: np.ndarray | None, sample: Sample, cleaned: Array
    ) -> Training:
        W = self._check_output_weights(target_spread(Y, weights))
        return Training(X, Y, W, weights, sample, cleaned, *self._units(X, sample))

    def _solve_objective(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        """Decompose X, starting from the cleaner. Return T and b in the user's units."""
        T, b = self._decompose(training)
        coef = T / training.unit[:, None]
        return coef, b - training.centre @ coef

    def _calibrate(self, found: Regression) -> tuple[np.ndarray, np.ndarray]:
        """Set `calibration_` and `fallback_`, and return the coef and intercept to predict with."""
        raise NotImplementedError

    def _stored_calibration(self, method: str) -> Any:
        check_is_fitted(self)
        if self.calibration_ is None:
            raise ValueError(
                f"This model was stored by a release without {method}. Refit it to use that."
            )
        return self.calibration_

    def _decompose(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        """Solve the paper's problem, and keep its parts in the user's units. Return T and b."""
        raise NotImplementedError

    def _cleaning_solver(self) -> Solver:
        """The solver's tolerance and callback are meant for the paper's problem alone."""
        given = self.solver or Solver()
        patience = given.max_iter if (given.max_iter or 0) > Learning.max_iter else None
        return Solver(svd=given.svd, max_iter=patience, verbose=given.verbose)

    def _refit(self, Y: np.ndarray) -> Refit:
        """A target's importance is its part of ‖(Y − ȳ) W‖². By default all are even."""
        strength = None if self.ridge == "auto" else float(self.ridge)
        importance = np.ones(Y.shape[1])
        if not isinstance(self.output_weights, str):
            spread = np.nanstd(Y, axis=0)
            importance = (self._check_output_weights(spread) * spread) ** 2
        return Refit(strength, getattr(self, "loss", "auto"), self._targets_are_classes, importance)

    def _linear_response(self, X: Any) -> Array:
        X = self._check_rows(X)
        coef, intercept = to_host(self.coef_), to_host(self.intercept_)
        if self.fallback_ is None:
            return self.cleaner_.predict(X, coef, intercept)
        return self.cleaner_.read(X, prediction, coef, intercept, self.fallback_)

    def _is_automatic(self) -> bool:
        return all(getattr(self, name, "auto") == "auto" for name in _WEIGHTS)

    def _check_output_weights(self, spread: np.ndarray) -> np.ndarray:
        """Return W. Under an automatic η, the default evens out the targets' spreads."""
        if isinstance(self.output_weights, str):
            even = self.target_weight == "auto" and spread.all()
            return 1 / spread if even else np.ones_like(spread)
        W = as_numbers(self.output_weights, "output_weights", ensure_2d=False)
        if W.shape != spread.shape or not (W >= 0).all():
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


def target_spread(Y: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the standard deviation of each target."""
    deviation = Y - np.average(Y, axis=0, weights=weights)
    return np.sqrt(np.average(deviation**2, axis=0, weights=weights))


def check_groups(groups: Any, weights: np.ndarray) -> np.ndarray | None:
    """Return a whole number for each row's group."""
    if groups is None:
        return None
    groups = complete_labels(groups, "groups")
    if groups.shape != weights.shape:
        raise ValueError(f"groups must hold one label for each of the {len(weights)} rows.")
    groups = np.unique(groups, return_inverse=True)[1]
    if np.ptp(groups[weights > 0]) == 0:
        raise ValueError("groups must hold at least two labels, to validate one on another.")
    return groups


def check_responses(y: Any, X: Array, labels: bool = False) -> np.ndarray:
    """Return y as a NumPy array with one entry or row for each row of X. Unknown ones are NaN."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    y = complete_labels(y, "y") if labels else as_numbers(y, "y", ensure_2d=False).astype(float)
    if len(y) != X.shape[0]:
        raise ValueError(
            f"X and y have inconsistent numbers of samples: {X.shape[0]} and {len(y)}."
        )
    return y
