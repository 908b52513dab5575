"""Reading what users pass to a plot."""

import math
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_scalar

from ..arrays import precision
from ..inputs import as_numbers


def as_floats(X: Any, *, allow_nd: bool = False) -> NDArray:
    """Return an array or a frame as floats, with NaN for its missing cells."""
    numbers = as_numbers(X, "X", allow_nd=allow_nd)
    return numbers.astype(precision(numbers), copy=False)


def first_rows(X: Any, n_rows: int, image_shape: tuple[int, ...] | None) -> NDArray:
    """Return the first rows as curves (n, length), or as images (n, height, width, channels)."""
    check_scalar(n_rows, "n_rows", Integral, min_val=1)
    rows = as_floats(X[:n_rows], allow_nd=True)
    shape = rows.shape[1:] if image_shape is None else tuple(image_shape)
    if shape[2:] not in [(), (1,), (3,)] or math.prod(shape) != rows[0].size:
        raise ValueError(
            f"image_shape={shape} is no curve, grey image or RGB image of {rows[0].size} features."
        )
    return rows.reshape(len(rows), *shape[:2], -1) if shape[1:] else rows.reshape(len(rows), -1)


def check_shapes(**arrays: Any) -> None:
    shapes = {name: tuple(np.shape(array)) for name, array in arrays.items()}
    if len(set(shapes.values())) > 1:
        raise ValueError(f"The shapes must agree, but are {shapes}.")


def names_along(X: Any, axis: int, given: Any = None) -> NDArray:
    """Return the names of the rows or the columns: those given, a frame's own, or numbers."""
    length = np.shape(X)[axis]
    if given is None and hasattr(X, "columns"):
        given = X.columns if axis else getattr(X, "index", None)
    if given is None:
        return np.arange(length)
    if len(given) != length:
        raise ValueError(f"Got {len(given)} labels for {length} {('rows', 'columns')[axis]}.")
    return np.fromiter(given, dtype=object, count=length)
