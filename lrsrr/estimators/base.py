"""What every estimator shares: the input contract and the call to the solver."""

import math
import warnings
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from array_api_compat import is_dask_array
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted, validate_data

from ..arrays import Array, is_foreign, namespace, to_host
from ..backends import Thresholder, resolve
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

        `reset` is for `fit`, and checks the parameters too. Without `convert`, a NumPy array
        keeps its type and order, so that large input can be converted block by block.
        """
        if reset:
            self._validate_params()
        else:
            check_is_fitted(self)
        if is_foreign(X):
            if self._stays_put(X, reset):
                return self._check_foreign(X, reset)
            require_memory(np.nan_to_num(math.prod(X.shape)) * 8, "Loading X", _TO_STAY_PUT)
            X = to_host(X)
        if np.ma.isMaskedArray(X):
            X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
        raw = not convert and isinstance(X, np.ndarray) and X.dtype.kind in "biuf"
        X = validate_data(
            self,
            X,
            reset=reset,
            dtype=None if raw else [np.float64, np.float32],
            order=None if raw else "C",
            ensure_all_finite="allow-nan",
        )
        if not self._accepts_nan:
            self._refuse_nan(bool(np.isnan(X.min())))
        return X

    def _stays_put(self, X: Array, fitting: bool) -> bool:
        if not is_dask_array(X):
            return self._accepts_device
        if not (self._accepts_dask and fitting):
            return self._accepts_dask
        from ..rows.cluster import has_cluster

        return has_cluster()

    def _check_foreign(self, X: Array, reset: bool) -> Array:
        xp = namespace(X)
        if is_dask_array(X) and np.isnan(X.shape).any():
            X = X.copy().compute_chunk_sizes()
        if X.ndim != 2 or 0 in X.shape:
            raise ValueError(f"X must be a nonempty 2D array, not one of shape {tuple(X.shape)}.")
        if not xp.isdtype(X.dtype, ("bool", "integral", "real floating")):
            raise ValueError(f"X must hold real numbers, not {X.dtype}.")
        validate_data(self, np.empty((0, X.shape[1])), reset=reset, skip_check_array=True)
        X = xp.astype(X, xp.float32 if X.dtype == xp.float32 else xp.float64, copy=False)
        X = X.detach() if getattr(X, "requires_grad", False) else X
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
            warnings.warn(message, TrivialSolutionWarning, stacklevel=3)
