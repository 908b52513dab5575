"""The few operations that must treat arrays and SciPy linear operators alike."""

from types import ModuleType

import numpy as np
from scipy.sparse.linalg import LinearOperator

from lrsrr.arrays import Array, like, namespace, to_host


def on_host(matrix: Array) -> bool:
    return isinstance(matrix, (np.ndarray, LinearOperator))


def library(matrix: Array) -> ModuleType:
    return np if on_host(matrix) else namespace(matrix)


def epsilon(matrix: Array) -> float:
    return float(library(matrix).finfo(matrix.dtype).eps)


def densify(matrix: Array) -> Array:
    if not isinstance(matrix, LinearOperator):
        return matrix
    identity = np.eye(min(matrix.shape), dtype=matrix.dtype)
    return matrix @ identity if matrix.shape[0] >= matrix.shape[1] else (matrix.T @ identity).T


def gaussian(matrix: Array, count: int, rng: np.random.Generator) -> Array:
    """Draw `count` columns that `matrix` can multiply."""
    block = rng.standard_normal((matrix.shape[1], count))
    return block.astype(matrix.dtype, copy=False) if on_host(matrix) else like(block, matrix)


def count_above(values: Array, threshold: float) -> int:
    return int(np.count_nonzero(to_host(values) > threshold))


def length(array: Array) -> float:
    """Return the Frobenius norm."""
    return float(library(array).linalg.vector_norm(array))
