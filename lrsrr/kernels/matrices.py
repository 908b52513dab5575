"""Matrix algebra that reads the same inside a compiled function and on any library's arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
from array_api_compat import device
from numba import types
from numba.extending import overload

from ..arrays import Array, namespace
from .compiling import COMPILING, compiled

_LANES = 16  # matrices worked on together: enough to vectorise, few enough to stay in cache


def product(A: Array, B: Array, out: Array | None = None) -> Array:
    """Return A B, in `out` if that is given."""
    if out is None:
        return A @ B
    if isinstance(out, np.ndarray):
        return np.matmul(A, B, out=out)
    out[...] = A @ B
    return out


@overload(product)
def _product(A: Any, B: Any, out: Any = None) -> Callable[..., Any]:
    def multiply(A: Any, B: Any, out: Any = None) -> Any:
        found = np.empty((A.shape[0], B.shape[1]), A.dtype) if out is None else out
        return np.dot(A, B, found)

    return multiply


def widened(A: Array) -> Array:
    """Return A in float64."""
    return namespace(A).astype(A, namespace(A).float64, copy=False)


@overload(widened)
def _widened(A: Any) -> Callable[..., Any]:
    def keep(A: Any) -> Any:
        return A

    def convert(A: Any) -> Any:
        return A.astype(np.float64)

    return keep if A.dtype == types.float64 else convert


def solve_packed(packed: Array, right: Array) -> Array:
    """Solve a positive definite system for each row of `right`, and invert `packed` in place.

    Column i of `packed` holds the lower triangle of system i, row by row.
    """
    if isinstance(packed, np.ndarray):
        return _sweep(packed, right)  # LAPACK takes one matrix at a time, and is far slower.
    xp, (n, k) = namespace(packed), right.shape
    row, column = np.nonzero(np.tri(k))
    places = np.zeros((k, k), dtype=int)
    places[row, column] = places[column, row] = range(len(row))
    unpack, pack = (
        xp.asarray(p, device=device(packed)) for p in (places.ravel(), k * row + column)
    )
    inverses = xp.linalg.inv(xp.reshape(xp.take(packed.T, unpack, axis=1), (n, k, k)))
    packed[...] = xp.take(xp.reshape(inverses, (n, k * k)), pack, axis=1).T
    return xp.sum(inverses * widened(right)[:, None, :], axis=2)


@compiled
def _sweep(packed: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Goodnight's sweep operator, on every pivot, turns a matrix into minus its inverse."""
    (n, k), size = right.shape, len(packed)
    part, solutions = np.zeros((size, _LANES)), np.zeros((n, k))
    pivot_row, scaled = np.empty((k, _LANES)), np.empty((k + 1, _LANES))
    for first in range(0, n, _LANES):
        count = min(_LANES, n - first)
        for t in range(size):
            for lane in range(_LANES):  # Spare lanes repeat the last matrix.
                part[t, lane] = packed[t, first + min(lane, count - 1)]
        for p in range(k):
            for lane in range(_LANES):
                scaled[k, lane] = 1 / part[p * (p + 3) // 2, lane]
            for i in range(k):
                t = max(i, p) * (max(i, p) + 1) // 2 + min(i, p)
                for lane in range(_LANES):  # With −1 for the pivot, one update serves every cell.
                    pivot_row[i, lane] = -1.0 if i == p else part[t, lane]
                    scaled[i, lane], part[t, lane] = pivot_row[i, lane] * scaled[k, lane], 0.0
            for i in range(k):
                for j in range(i + 1):
                    for lane in range(_LANES):
                        part[i * (i + 1) // 2 + j, lane] -= pivot_row[i, lane] * scaled[j, lane]
        for i in range(k):
            for j in range(i + 1):
                t = i * (i + 1) // 2 + j
                for lane in range(count):
                    row = first + lane
                    packed[t, row] = inverse = -part[t, lane]
                    solutions[row, i] += inverse * right[row, j]
                    solutions[row, j] += inverse * right[row, i] if j < i else 0.0
    return solutions


if COMPILING:  # Compiled callers go straight to the sweep.
    solve_packed._numba_type_ = _sweep._numba_type_  # type: ignore[attr-defined]
