"""Tests that a truncated decomposition thresholds like the exact one."""

import math
from collections.abc import Iterator

import numpy as np

from ..arrays import Array, to_host
from .matrices import gaussian, length, library
from .protocol import Factors

_MISS_PROBABILITY = 1e-4
_MAX_STEPS = 64
_NEAR_TIE = 1.1  # Values this close serve a basis alike, and take many steps to tell apart.
_DENSE_BELOW = 300  # Under this width, all the eigenvalues cost less than Lanczos steps do.


def descending(triplets: tuple[Array, Array, Array], matrix: Array) -> Factors:
    """Sort a backend's answer, or raise if it cannot be one."""
    xp = library(matrix)
    U, s, Vt = (xp.astype(factor, matrix.dtype, copy=False) for factor in triplets)
    if (U.shape[0], Vt.shape[1]) != matrix.shape or not U.shape[1] == s.shape[0] == Vt.shape[0]:
        raise ValueError(f"The factors have shapes {U.shape}, {s.shape} and {Vt.shape}.")
    values = to_host(s + 0 * (xp.sum(U, axis=0) + xp.sum(Vt, axis=1)))
    if not np.isfinite(values).all():
        raise ValueError("The factors are not finite.")
    if np.all(values[1:] <= values[:-1]):
        return Factors(U, s, Vt)
    order = xp.argsort(-s)
    return Factors(xp.take(U, order, axis=1), xp.take(s, order), xp.take(Vt, order, axis=0))


def are_triplets(matrix: Array, factors: Factors, tolerance: float) -> bool:
    """Tell whether `factors` are orthonormal singular triplets of `matrix`."""
    U, s, Vt = factors
    if not s.shape[0]:
        return True
    scaled = Vt.T * s
    errors = matrix @ Vt.T - U * s, matrix.T @ U - scaled, scaled @ (Vt @ Vt.T) - scaled
    return all(length(error / s[0]) <= tolerance * length(s / s[0]) for error in errors)


def are_leading(
    matrix: Array, factors: Factors, tolerance: float, rng: np.random.Generator
) -> bool:
    """Tell whether `factors` are singular triplets, and none left out is clearly larger."""
    U, s, Vt = factors
    # Triplets weigh each vector by its value, so those of tiny values need a test of their own.
    identity = library(matrix).eye(s.shape[0], dtype=s.dtype, device=s.device)
    orthonormal = length(U.T @ U - identity) + length(Vt @ Vt.T - identity) < tolerance**0.5
    if not (orthonormal and are_triplets(matrix, factors, tolerance)):
        return False
    limit = _NEAR_TIE * float(s[-1]) + tolerance * float(s[0])
    return s.shape[0] == min(matrix.shape) or nothing_above(matrix, Vt, limit, rng)


def nothing_above(matrix: Array, Vt: Array, limit: float, rng: np.random.Generator) -> bool:
    """Tell whether no singular value outside the rows of Vt exceeds `limit`.

    After k Lanczos steps from a random start, the largest Ritz value is short by a fraction e
    with probability at most 1.648 √n exp(−√e (2k − 1)) (Kuczyński and Woźniakowski, 1992).
    A wide margin is therefore settled in a few steps. A narrow one needs the value to converge.
    """
    needed = math.log(1.648 * math.sqrt(matrix.shape[1]) / _MISS_PROBABILITY)
    for k, (value, error) in enumerate(_lanczos(matrix, Vt, limit, rng), start=1):
        margin = 1 - value
        if not margin > 0:
            return False
        if error <= margin * _MISS_PROBABILITY or math.sqrt(margin) * (2 * k - 1) >= needed:
            return True
    return False


def spectral_norm(matrix: Array, tolerance: float, rng: np.random.Generator) -> float:
    """Return the largest singular value of a matrix whose entries can be squared.

    It errs upwards, by at most `tolerance` of itself.
    """
    xp = library(matrix)
    tall = matrix if matrix.shape[0] >= matrix.shape[1] else matrix.T
    if tall.shape[1] >= _DENSE_BELOW:
        for value, error in _lanczos(tall, tall[:0, :], 1.0, rng):
            if error <= tolerance * value:
                return math.sqrt(value + error)
    return math.sqrt(max(float(xp.max(xp.linalg.eigvalsh(tall.T @ tall))), 0.0))


def _lanczos(
    matrix: Array, Vt: Array, unit: float, rng: np.random.Generator
) -> Iterator[tuple[float, float]]:
    """Yield the top Ritz value of (matrix / unit)² outside the rows of Vt, and its residual."""
    xp, first, width = library(matrix), Vt.shape[0], matrix.shape[1]
    n_steps = min(_MAX_STEPS, width - first)
    tridiagonal = np.zeros((n_steps + 1, n_steps))
    vector = gaussian(matrix, 1, rng)
    basis = xp.empty((first + n_steps, width), dtype=vector.dtype, device=vector.device)
    basis[:first, :] = Vt
    vector = vector - Vt.T @ (Vt @ vector)
    norm = length(vector)
    for k in range(n_steps):
        vector = vector / norm
        basis[first + k, :] = vector[:, 0]
        image = matrix @ vector / unit
        vector, known = matrix.T @ image / unit, basis[: first + k + 1, :]
        for _ in range(2):  # Orthogonalising twice is enough.
            vector = vector - known.T @ (known @ vector)
        norm = length(vector)
        tridiagonal[k, k], tridiagonal[k + 1, k] = length(image) ** 2, norm
        values, vectors = np.linalg.eigh(tridiagonal[: k + 1, : k + 1])
        yield float(values[-1]), norm * abs(float(vectors[-1, -1]))
