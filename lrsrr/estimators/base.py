"""What every estimator shares: the input contract and the call to the solver."""

import math
import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial, wraps
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from array_api_compat import is_dask_array
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Array, detached, is_foreign, namespace, precision
from ..backends import Thresholder, resolve
from ..devices import can_compute_on, full_precision
from ..inputs import as_numbers, checked_numbers, finite_or_nan, lazy_numbers
from ..memory import require_memory
from ..solver import Problem, Result, Solver, generator

AUTO = StrOptions({"auto"})
POSITIVE = Interval(Real, 0, None, closed="neither")
NONNEGATIVE = Interval(Real, 0, None, closed="left")
COUNT = Interval(Integral, 1, None, closed="left")

_TO_STAY_PUT = "LRSRegressor and RobustPCA fit a Dask array in place if a Client is open."


class TrivialSolutionWarning(UserWarning):
    """The weights made the model call everything noise, or nothing."""


class Estimator(BaseEstimator):
    """An estimator with `solver` and `random_state` parameters."""

    #: Whether NaN means a missing cell.
    _accepts_nan: ClassVar[bool] = False
    #: Whether CuPy and PyTorch arrays stay on their device, and Dask arrays on their workers.
    _accepts_device: ClassVar[bool] = False
    _accepts_dask: ClassVar[bool] = False

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "solver": [Solver, None],
        "random_state": ["random_state"],
    }

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "fit" in vars(cls):
            cls.fit = _guarded(cls.fit)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the training rows' Dask arrays, which live and die with their cluster."""
        state = dict(super().__getstate__())
        for name in _fitted_names(self):
            if is_dask_array(value := state[name]):
                del state[name]
            elif isinstance(value, Result):
                kept = {
                    key: part for key, part in value.variables.items() if not is_dask_array(part)
                }
                state[name] = replace(value, variables=kept)
        return state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._accepts_nan
        if tags.transformer_tags:
            tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def set_params(self, **params: Any) -> "Estimator":
        """Set parameters. Those like `solver__svd` work without a `Solver` having been given."""
        nested = any(name.startswith("solver__") for name in params)
        if nested and params.get("solver", getattr(self, "solver", Solver)) is None:
            params["solver"] = Solver()
        return super().set_params(**params)

    def _check_X(self, X: Any, *, reset: bool, convert: bool = True) -> Array:
        """Return X as a float32 or float64 matrix that must not be written to.

        `reset` is for `fit`, and checks the parameters too. Without `convert`, a numeric array
        keeps its type and order, so that large input can be converted block by block.
        """
        if reset:
            self._validate_params()
        elif self._matches_training(X):  # scikit-learn's checks cost more than coding a row.
            return self._as_floats(finite_or_nan(X, "X"), convert)
        else:
            check_is_fitted(self)
        if is_foreign(X):
            if self._stays_put(X, reset):
                return self._check_foreign(X, reset)
            require_memory(np.nan_to_num(math.prod(X.shape)) * 8, "Loading X", _TO_STAY_PUT)
        X = as_numbers(X, "X", partial(validate_data, self), reset=reset)
        return self._as_floats(X, convert)

    def _matches_training(self, X: Any) -> bool:
        """Tell whether X is a plain float matrix, with the training data's unnamed columns."""
        floats = type(X) is np.ndarray and X.dtype.kind == "f" and X.size > 0
        width = getattr(self, "n_features_in_", None)
        return floats and X.shape[1:] == (width,) and not hasattr(self, "feature_names_in_")

    def _as_floats(self, X: np.ndarray, convert: bool) -> np.ndarray:
        if convert:
            X = np.ascontiguousarray(X, dtype=precision(X))
        if not self._accepts_nan:
            self._refuse_nan(bool(np.isnan(X.min())))
        return X

    def _stays_put(self, X: Array, fitting: bool) -> bool:
        if not is_dask_array(X):
            return self._accepts_device and can_compute_on(X)
        if not (self._accepts_dask and fitting):
            return self._accepts_dask
        if not sys.modules.get("distributed"):  # It may be absent, and then no Client is open.
            return False
        from ..rows.cluster import has_cluster

        return has_cluster()

    def _check_foreign(self, X: Array, reset: bool) -> Array:
        xp = namespace(X)
        if is_dask_array(X) and np.isnan(X.shape if reset else X.shape[1:]).any():
            X = X.copy().compute_chunk_sizes()
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X must be a nonempty 2D array, not one of shape {tuple(X.shape)}.")
        if not xp.isdtype(X.dtype, ("bool", "integral", "real floating")):
            raise ValueError(f"X must hold real numbers, not {X.dtype}.")
        validate_data(self, np.empty((0, X.shape[1])), reset=reset, skip_check_array=True)
        if is_dask_array(X):
            return checked_numbers(X) if reset else lazy_numbers(X)
        X = xp.astype(detached(X), xp.float32 if X.dtype == xp.float32 else xp.float64, copy=False)
        if bool(xp.any(xp.isinf(X))):
            raise ValueError("Input X contains infinity.")
        if not self._accepts_nan:
            self._refuse_nan(bool(xp.any(xp.isnan(X))))
        return X

    def _refuse_nan(self, found: bool) -> None:
        if found:
            raise ValueError(
                f"Input X contains NaN, which {type(self).__name__} does not accept. "
                "Fill the missing cells first with CellCleaner().fit_transform(X)."
            )

    def _solve(self, problem: Problem) -> Result:
        """Solve `problem`, and keep how the run went in `result_` and `n_iter_`."""
        self.result_ = (self.solver or Solver()).solve(problem, random_state=self.random_state)
        self.n_iter_ = self.result_.n_iter
        return self.result_

    def _thresholder(self) -> Thresholder:
        """Return the solver's backend, for the SVDs that an estimator needs outside a run."""
        return Thresholder(resolve((self.solver or Solver()).svd), generator(self.random_state))

    def _warn_if_trivial(
        self, *, all_noise: bool, no_noise: bool, parameter: str = "noise_penalty"
    ) -> None:
        """Warn of a solution that kept nothing, or removed nothing from a full-rank X."""
        if all_noise or no_noise:
            found, change = ("all of X", "Raise") if all_noise else ("none of X", "Lower")
            message = f"{type(self).__name__} took {found} for noise. {change} {parameter}."
            warnings.warn(message, TrivialSolutionWarning, stacklevel=4)


def _guarded(fit: Callable[..., Any]) -> Callable[..., Any]:
    """Run `fit` in full precision. If it fails, leave no part of this model or an earlier one."""

    @wraps(fit)
    def guarded(self: Estimator, *arguments: Any, **keywords: Any) -> Any:
        try:
            with full_precision(arguments[0] if arguments else keywords.get("X")):
                return fit(self, *arguments, **keywords)
        except BaseException:
            for name in _fitted_names(self):
                delattr(self, name)
            raise

    return guarded


def _fitted_names(model: Estimator) -> list[str]:
    return [name for name in vars(model) if name.endswith("_") and not name.startswith("__")]
