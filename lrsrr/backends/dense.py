"""Backends that find every singular value, whatever the rank."""

from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from ..arrays import Array, to_host
from ..threads import borrowed_cores
from .matrices import count_above, densify, epsilon, gaussian, length, library
from .protocol import Factors, Request

_SINGLE_ERROR = 10 * float(np.finfo(np.float32).eps)  # The error seen is 2 to 4 times eps.
_SINGLE_FROM = 200  # A narrower Gram matrix is too cheap to gain from single precision.
_THREADS_FROM = 2000  # Below this width, SciPy's threads lose more to NumPy's than they gain.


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
    It works in single precision where the tolerance allows that, and otherwise in double. Beyond
    that the backend declines.
    """

    def decompose(self, matrix: Array, request: Request) -> Factors:
        matrix = densify(matrix)
        rough = _single_suffices(matrix, request)
        if matrix.shape[0] < matrix.shape[1]:
            return _in_least_precision(matrix.T, request, rough).transposed()
        return _in_least_precision(matrix, request, rough)


def _single_suffices(matrix: Array, request: Request) -> bool:
    """Judge by the largest singular value, of which a few power steps give the size."""
    large = isinstance(matrix, np.ndarray) and min(matrix.shape) >= _SINGLE_FROM
    if not large or request.threshold is None or request.tolerance < _SINGLE_ERROR:
        return False
    vector = gaussian(matrix, 1, request.rng)
    for side in matrix, matrix.T, matrix, matrix.T:
        vector = side @ (vector / (length(vector) or 1.0))
    top = length(vector)  # Its square must stay in range.
    return 1e-10 < top < 1e10 and _SINGLE_ERROR * top < request.tolerance * request.threshold


def _in_least_precision(tall: Array, request: Request, rough: bool) -> Factors:
    xp = library(tall)

    def attempt(dtype: object, eigh: Callable) -> Factors:
        found = _by_eigenvectors(xp.astype(tall, dtype, copy=False), request, eigh)
        return Factors(*(xp.astype(factor, tall.dtype, copy=False) for factor in found))

    if rough or tall.dtype != xp.float64:
        with suppress(FloatingPointError):
            return attempt(xp.float32, single_eigh if rough else xp.linalg.eigh)
    return attempt(xp.float64, xp.linalg.eigh)


def single_eigh(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """NumPy's `eigh` works in double precision whatever it is given."""
    with borrowed_cores() if len(gram) < _THREADS_FROM else nullcontext():
        return scipy.linalg.eigh(gram.T, driver="evd", overwrite_a=True)


def _by_eigenvectors(tall: Array, request: Request, eigh: Callable) -> Factors:
    xp, eps = library(tall), epsilon(tall)
    squares, vectors = eigh(tall.T @ tall)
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
