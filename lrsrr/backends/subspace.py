"""Subspace iteration, started from the previous iterate's singular vectors."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from .matrices import count_above, gaussian, length, library, orthonormalise
from .protocol import Factors, Request

_ROUGH_STEPS = 2


@dataclass(frozen=True)
class Subspace:
    """Warm-started subspace iteration: the fastest backend for a large matrix of low rank.

    Parameters
    ----------
    n_oversamples : int, default=8
        Directions carried beyond the rank asked for.
    max_steps : int, default=40
        The backend declines as soon as it is clear that this many steps will not do.
    """

    n_oversamples: int = 8
    max_steps: int = 40

    def decompose(self, matrix: Array, request: Request) -> Factors:
        width = min(request.rank + self.n_oversamples, *matrix.shape)
        if request.start is None:
            return refine(matrix, gaussian(matrix, width, request.rng), request, self.max_steps)
        # One direction is always new, in case the matrix has left the old ones.
        warm = request.start[: min(request.start.shape[0], width - 1), :].T
        warm = library(matrix).astype(warm, matrix.dtype, copy=False)
        fresh = gaussian(matrix, width - warm.shape[1], request.rng)
        V = library(matrix).concat([warm, fresh - warm @ (warm.T @ fresh)], axis=1)
        return refine(matrix, V, request, self.max_steps, warm)


def refine(
    matrix: Array, V: Array, request: Request, max_steps: int, known: Array | None = None
) -> Factors:
    """Take power steps from the columns of V until the values above the threshold are accurate.

    `known` holds orthonormal columns of V. A step resolves their image exactly, so a triplet's
    residual is at most the threshold times the part of its right vector outside them. Where that
    is small enough, it saves the product that would measure the residual.
    """
    xp = library(matrix)
    image, previous = matrix @ V, np.inf
    for step in range(1, max_steps + 1):
        Q, _ = orthonormalise(image)
        P, R = orthonormalise(matrix.T @ Q)
        right, s, left = xp.linalg.svd(R)
        V = P @ right
        factors = Factors(Q @ left.T, s, V.T)
        if request.threshold is None:
            if step == _ROUGH_STEPS:
                return factors
            image = matrix @ V
            continue
        rank = count_above(s, request.threshold)
        if rank == s.shape[0]:  # too narrow: more steps would only raise the values
            return factors
        if rank and known is not None:
            outside = V[:, :rank] - known @ (known.T @ V[:, :rank])
            if length(outside * (request.threshold / s[0])) <= request.tolerance:
                return factors
        image, known = matrix @ V, V
        error = length((image[:, :rank] - factors.U[:, :rank] * s[:rank]) / s[0])
        if error <= request.tolerance and (rank or step > 1):
            return factors
        if step > 3 and error * min(error / previous, 1) ** (max_steps - step) > request.tolerance:
            break
        previous = error or np.inf
    raise np.linalg.LinAlgError("Subspace iteration converges too slowly on this spectrum.")
