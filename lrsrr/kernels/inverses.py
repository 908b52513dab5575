"""Inverses of many small matrices."""

import numpy as np

from ..arrays import Array, namespace
from .compiling import compiled

_LANES = 32  # matrices worked on together: enough to vectorise, few enough to stay in cache


def inverses(stack: Array) -> Array:
    """Invert the positive definite matrices `stack[:, :, i]`. A NumPy stack is overwritten."""
    if isinstance(stack, np.ndarray):
        _sweep(stack)  # LAPACK takes one matrix at a time, and is several times slower.
        return stack
    xp = namespace(stack)
    return xp.permute_dims(xp.linalg.inv(xp.permute_dims(stack, (2, 0, 1))), (1, 2, 0))


@compiled
def _sweep(stack: np.ndarray) -> None:
    """Gauss-Jordan elimination in place. Positive definite matrices need no pivoting."""
    k, _, n = stack.shape
    part, pivot_row, factor = np.ones((k, k, _LANES)), np.empty((k, _LANES)), np.empty(_LANES)
    for first in range(0, n, _LANES):
        count = min(_LANES, n - first)
        for i in range(k):
            for j in range(k):
                for lane in range(count):
                    part[i, j, lane] = stack[i, j, first + lane]
        for p in range(k):
            for lane in range(_LANES):
                factor[lane], part[p, p, lane] = 1 / part[p, p, lane], 1.0
            for j in range(k):
                for lane in range(_LANES):
                    pivot_row[j, lane] = part[p, j, lane] * factor[lane]
            for i in range(k):
                for lane in range(_LANES):
                    factor[lane], part[i, p, lane] = part[i, p, lane], 0.0
                for j in range(k):
                    for lane in range(_LANES):
                        part[i, j, lane] -= factor[lane] * pivot_row[j, lane]
            for j in range(k):
                for lane in range(_LANES):
                    part[p, j, lane] = pivot_row[j, lane]
        for i in range(k):
            for j in range(k):
                for lane in range(count):
                    stack[i, j, first + lane] = part[i, j, lane]
