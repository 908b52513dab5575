"""Small operations on the matrices that backends take: arrays and SciPy linear operators."""

from contextlib import suppress
from types import ModuleType

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..arrays import Array, like, namespace, to_host

_HOUSEHOLDER_BELOW = 50_000
_UNDERFLOW = 1e-30  # Smaller squares lose digits in single precision.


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
    if isinstance(array, np.ndarray):
        return float(np.linalg.norm(array))
    return float(namespace(array).linalg.vector_norm(array))


def orthonormalise(tall: Array) -> tuple[Array, Array]:
    """Return Q and R. Cholesky QR is several times faster than Householder's, where it is safe."""
    if tall.shape[0] * tall.shape[1] ** 2 > _HOUSEHOLDER_BELOW:
        Q, R = tall, np.eye(tall.shape[1])
        with suppress(np.linalg.LinAlgError):
            for _ in range(2):
                gram = to_host(Q.T @ Q).astype(np.float64)
                factor = np.linalg.cholesky(gram).T
                inverse = np.linalg.inv(factor)
                # Q departs from orthogonal by eps times the squared condition of the unit columns.
                condition = np.max(np.diag(gram) @ inverse**2)
                if not (condition < 1e-2 / epsilon(tall) and np.diag(gram).min() > _UNDERFLOW):
                    break
                Q, R = Q @ like(inverse, tall), factor @ R
                if condition < 8:
                    return Q, like(R, tall)
    return library(tall).linalg.qr(tall)
