"""Data as users hold it, read into NumPy arrays.

A missing cell may arrive as NaN, under a mask, or as NaT, None or `pd.NA`. Only NaN gets past here.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array

from .arrays import Array, on_host, precision


def as_numbers(
    values: Any, name: str, check: Callable[..., np.ndarray] = check_array, **options: Any
) -> np.ndarray:
    """Return real numbers, with NaN where one is missing. A numeric array is not copied.

    `check` is scikit-learn's check of the shape, and takes the `options`.
    """
    cells, mask = _cells_and_mask(values, partial(check, **options))
    if cells.dtype.kind not in "biuf" or mask.any():
        known = ~(mask | _missing(cells))
        numbers = np.full(cells.shape, np.nan, precision(cells))
        numbers[known] = cells[known]
        cells = numbers
    return finite_or_nan(cells, name) if cells.dtype.kind == "f" else cells


def finite_or_nan(numbers: np.ndarray, name: str) -> np.ndarray:
    """Refuse infinity. Replace signalling NaN, such as R's NA, which makes all arithmetic warn."""
    try:
        with np.errstate(invalid="raise", over="ignore"):
            if np.isfinite(numbers.sum()):
                return numbers
    except FloatingPointError:
        numbers = np.where(np.isnan(numbers), np.nan, numbers)
    with np.errstate(invalid="ignore"):  # Its own sum may meet ∞ − ∞.
        assert_all_finite(numbers, allow_nan=True, input_name=name)
    return numbers


def as_labels(values: Any, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return labels of any type, and mark those that are missing."""
    labels, mask = _cells_and_mask(values, partial(check_array, ensure_2d=False, input_name=name))
    if labels.dtype.kind == "U" and isinstance(values, list | tuple):  # NaN has become "nan".
        mask = mask | _missing(np.array(values, dtype=object))
    return labels, mask | _missing(labels)


def complete_labels(values: Any, name: str) -> np.ndarray:
    """Return labels of any type, of which none may be missing or infinite."""
    labels, missing = as_labels(values, name)
    if missing.any():
        raise ValueError(f"Input {name} contains NaN or another mark of a missing label.")
    assert_all_finite(labels, input_name=name)
    return labels


def lazy_numbers(X: Array) -> Array:
    """Apply `as_numbers` to each chunk of a Dask matrix, when that chunk is computed."""
    return X.map_blocks(_chunk_numbers, precision(X), meta=np.empty((0, 0), precision(X)))


def checked_numbers(X: Array) -> Array:
    """Check a Dask matrix now. If no chunk must change, the workers need not hold a second set."""
    flags = X.map_blocks(_is_ready, precision(X), chunks=(1, 1), meta=np.empty((0, 0), bool))
    return X if flags.compute().all() else lazy_numbers(X)


def _chunk_numbers(chunk: np.ndarray, dtype: np.dtype) -> np.ndarray:
    numbers = as_numbers(chunk, "X", ensure_min_samples=0, ensure_min_features=0)
    return numbers.astype(dtype, copy=False)


def _is_ready(chunk: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return np.full((1, 1), _chunk_numbers(chunk, dtype) is chunk)


def _cells_and_mask(values: Any, check: Callable[..., np.ndarray]) -> tuple[np.ndarray, Any]:
    """Take the mask off first, since NumPy and scikit-learn drop it."""
    values, mask = on_host(values), np.ma.nomask
    if isinstance(values, list | tuple) and any(map(np.ma.isMaskedArray, values)):
        values = np.ma.stack(values)
    if np.ma.isMaskedArray(values):
        values, mask = values.data, values.mask
    return check(values, dtype=None, ensure_all_finite=False), mask


def _missing(cells: np.ndarray) -> np.ndarray:
    """Mark None, `pd.NA`, and NaN and NaT, which differ from themselves."""
    if cells.dtype != object:
        return cells != cells
    pandas = sys.modules.get("pandas")  # Until it is imported, there is no `pd.NA`.
    return pandas.isna(cells) if pandas else (cells != cells) | np.equal(cells, np.array(None))
