"""Tests that a truncated decomposition thresholds like the exact one."""

import math

import numpy as np

from lrsrr.arrays import Array
from lrsrr.backends.matrices import gaussian, length, library
from lrsrr.backends.protocol import Factors

MISS_PROBABILITY = 1e-4
MAX_STEPS = 48


def are_triplets(matrix: Array, factors: Factors, tolerance: float) -> bool:
    """Tell whether `factors` are orthonormal singular triplets of `matrix`."""
    U, s, Vt = factors
    if not s.shape[0]:
        return True
    errors = (
        matrix @ Vt.T - U * s,
        matrix.T @ U - Vt.T * s,
        (Vt @ Vt.T) * s @ Vt - s[:, None] * Vt,
    )
    return all(length(error / s[0]) <= tolerance * length(s / s[0]) for error in errors)


def nothing_above(matrix: Array, Vt: Array, limit: float, rng: np.random.Generator) -> bool:
    """Tell whether no singular value outside the rows of Vt exceeds `limit`.

    After k Lanczos steps from a random start, the largest Ritz value is short by a fraction e
    with probability at most 1.648 sqrt(n) exp(-sqrt(e) (2k - 1)) (Kuczynski and Wozniakowski).
    A wide margin is therefore settled in a few steps. A narrow one needs the value to converge.
    """
    xp, n = library(matrix), matrix.shape[1]
    needed = math.log(1.648 * math.sqrt(n) / MISS_PROBABILITY)
    tridiagonal = np.zeros((MAX_STEPS + 1, MAX_STEPS + 1))
    basis, vector = Vt, gaussian(matrix, 1, rng)
    vector = vector - basis.T @ (basis @ vector)
    norm = length(vector)
    for k in range(min(MAX_STEPS, n - Vt.shape[0])):
        vector = vector / norm
        basis = xp.concat([basis, vector.T])
        image = matrix @ vector / limit
        vector = matrix.T @ image / limit
        for _ in range(2):  # twice is enough
            vector = vector - basis.T @ (basis @ vector)
        norm = length(vector)
        tridiagonal[k, k], tridiagonal[k + 1, k] = length(image) ** 2, norm
        values, vectors = np.linalg.eigh(tridiagonal[: k + 1, : k + 1])
        margin = 1 - values[-1]
        if not margin > 0:
            return False
        converged = norm * abs(vectors[-1, -1]) <= margin * MISS_PROBABILITY
        if converged or math.sqrt(margin) * (2 * k + 1) >= needed:
            return True
    return n - Vt.shape[0] <= MAX_STEPS
