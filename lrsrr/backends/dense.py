"""Backends that find every singular value, whatever the rank."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..arrays import Array, to_host
from .matrices import count_above, densify, epsilon, library
from .protocol import Factors, Request


@dataclass(frozen=True)
class Full:
    """LAPACK's SVD, or the array library's own: the reference, and the last resort."""

    def decompose(self, matrix: Array, request: Request) -> Factors:
        matrix = densify(matrix)
        try:
            return Factors(*library(matrix).linalg.svd(matrix, full_matrices=False))
        except np.linalg.LinAlgError:  # gesdd can fail on finite input where gesvd does not
            return Factors(*scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd"))


@dataclass(frozen=True)
class Gram:
    """Eigendecomposition of the smaller Gram matrix: several times faster than `Full`.

    Squaring costs accuracy: the thresholded matrix errs by about eps * s[0]**2 / threshold.
    Single precision is promoted when that is too much; beyond that the backend declines.
    """

    def decompose(self, matrix: Array, request: Request) -> Factors:
        matrix = densify(matrix)
        if matrix.shape[0] < matrix.shape[1]:
            return self.decompose(matrix.T, request).transposed()
        xp = library(matrix)
        try:
            return _by_eigenvectors(matrix, request)
        except FloatingPointError:
            if matrix.dtype == xp.float64:
                raise
        precise = _by_eigenvectors(xp.astype(matrix, xp.float64), request)
        return Factors(*(xp.astype(factor, matrix.dtype) for factor in precise))


def _by_eigenvectors(tall: Array, request: Request) -> Factors:
    xp, eps = library(tall), epsilon(tall)
    squares, vectors = xp.linalg.eigh(tall.T @ tall)
    values = np.sqrt(np.maximum(to_host(squares)[::-1], 0))
    if request.threshold is None:
        count = request.rank
        smallest = values[count - 1]
    else:
        count = min(count_above(values, request.threshold) + 1, len(values))
        smallest = max(request.threshold, values[-1])
    representable = float(xp.finfo(tall.dtype).smallest_normal) ** 0.5 / eps < values[0] < np.inf
    if not (representable and smallest > values[0] * max(eps / request.tolerance, 8 * eps**0.5)):
        raise FloatingPointError("The Gram matrix cannot resolve singular values this small.")
    first = len(values) - count
    V = xp.flip(vectors[:, first:], axis=1)
    V = np.ascontiguousarray(V) if xp is np else V
    s = xp.sqrt(xp.abs(xp.flip(squares[first:])))
    return Factors(tall @ (V / (s + eps**2 * s[0])), s, V.T)
