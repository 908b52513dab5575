"""First guesses at min ‖W‖_* + noise((T − W) S) that treat the columns of T as orthogonal."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, namespace, to_host
from .penalties import L21, TINY, RowPenalty, ScaledL21, at_least, row_norms, secular_root


class Start(NamedTuple):
    """A guess, and the scales of the problem."""

    W: Array
    multiplier: Array  # of the residual (T − W) S
    rank: int
    size: float  # between the typical and the smallest column of T that W keeps
    curvature: float  # of the noise, in the squared loss that mimics it


def quadratic_start(
    T: Array, scales: Array, remainder: Array, noise: RowPenalty, width: int = 1
) -> Start:
    """Use the closed form for a squared loss with the slope of `noise` at the mean residual."""
    xp, squares = namespace(T), T * T
    sizes = xp.sqrt(xp.sum(squares, axis=0))
    strengths = scales**2 * sizes + TINY
    shed = xp.ones_like(scales)  # the share of each column of T that is left to the residual
    for _ in range(8):
        length = xp.mean(xp.sqrt(squares @ (shed * scales) ** 2 + remainder**2)) + TINY
        curvature = noise.slope(length, width) / length
        shed = 1 / at_least(curvature * strengths, 1.0)
    multiplier = noise.admit(T * (shed * scales * curvature))
    sizes, strengths, stiffest = to_host(sizes), to_host(strengths), float(curvature)
    rank = int((stiffest * strengths > 1).sum())
    kept = sizes[(-strengths).argsort()[: max(rank, 1)]]
    if not kept.all():
        return Start(T, multiplier, 0, 1.0, 1.0)
    size = float(np.sqrt(np.exp(np.log(kept).mean()) * kept.min()))
    # As the residual vanishes its curvature grows without bound, but the best penalty does not.
    stiffest = min(stiffest, 1 / float(np.quantile(strengths, 0.25)))
    return Start(T * (1 - shed), multiplier, rank, size, stiffest)


def row_start(T: Array, noise: ScaledL21) -> Start:
    """Refine the quadratic start by giving each row a residual length t_i of its own.

    Then W = T p / (t + p), where p_j is λ s_j² times a singular value of W. Each p_j makes a
    column of the multiplier unit, and each t_i makes a row of it as long as λ.
    """
    xp, s, weight = namespace(T), noise.scales, noise.weight
    start = quadratic_start(T, s, noise.remainder, L21(weight))
    t = noise.lengths(T - start.W)
    floor = 1e-9 * xp.mean(t) + TINY
    t, p = t + floor, weight * s * s * row_norms(start.W.T) + floor
    columns = xp.reshape(xp.reshape((T * (weight * s * s)).T, (-1,)), T.T.shape)  # contiguous
    for _ in range(2):
        p = secular_root(columns, xp.ones_like(t), t, p, 2, 0.0, floor)
        t = secular_root(T, s, p, t, 2, noise.remainder, floor)
    share = T / (t[:, None] + p)
    return start._replace(W=share * p, multiplier=share * (weight * s))
