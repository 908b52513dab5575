"""Scale-free weights for the self-expressive models, read off the singular values."""

import math

import numpy as np

from ..arrays import Array, like, namespace, to_host
from ..robust import count_above_noise
from .penalties import TINY, Nuclear, row_norms

_ALONE = 0.95  # the root of the leverage above which no other sample spans this one


def signal_rank(s: np.ndarray, A: Array) -> int:
    """Count the singular values of A that stand above the noise."""
    xp = namespace(A)
    shape = [int(xp.count_nonzero(xp.any(A != 0, axis=axis))) for axis in (1, 0)]
    rank = int(np.count_nonzero(s > 1e-5 * np.median(s[:5])))
    if rank <= max(0.9 * min(shape), 1):  # More than a few repeated rows: no dense noise.
        return max(rank, 1)
    s, ranks = s[:rank] / s[0], np.arange(1, rank)
    left = np.cumsum(s[::-1] ** 2)[::-1][1:]
    # Generalised cross-validation finds a step in the spectrum, but keeps most of a slow decay.
    k = 1 + int(np.argmin(left / ((max(shape) - ranks) * (rank - ranks)) ** 2))
    if s[k - 1] > 1.2 * s[k] and k <= 0.8 * rank:
        return k
    return int(np.clip(count_above_noise(s, rank / max(shape)), 1, k))


def _lone_samples(U: Array, k: int) -> int:
    return int(np.count_nonzero(to_host(row_norms(U[:, :k])) > _ALONE))


def shared_rank(U: np.ndarray, s: np.ndarray, A: np.ndarray, weight: float) -> int:
    """Count the directions of the signal, less those that a single sample spans and E can take.

    A sample longer than 1 / `weight` stays in Z, where it would push a true direction out.
    """
    k = signal_rank(s, A)
    return max(k - _lone_samples(U[weight * row_norms(A) < 1], k), 1)


def choose_weight(noise: str, T: Array, scales: Array, A: Array, power: int = 1) -> float:
    """Return the weight of E, given the singular values of A and X = T S Vᵀ.

    `power` is 1 where the nuclear norm is that of Z, and 0 where it is that of Z A.
    """
    s = to_host(scales)
    k = signal_rank(s, A)
    if noise == "frobenius":  # The cut falls between the signal and the noise.
        s = -np.sort(-s * np.sqrt(to_host(row_norms(T.T))))  # The factor is one if A is X.
        return float(0.5 / (s[k - 1] * max(s[k] if k < len(s) else 0, s[k - 1] / 100) or 1.0))
    if k < len(s) and _lone_samples(T, k) >= k:  # Outliers alone are no signal.
        k += 1
    weight = _row_weight(T, s, k, power)
    return weight if noise == "l21" else weight / (0.8 * math.sqrt(A.shape[1]))


def _row_weight(T: Array, s: np.ndarray, k: int, power: int) -> float:
    """Return an l2,1 weight that keeps the first k directions, and sheds noise and outliers.

    Each row needs a certain weight to keep its signal. The noise, or an outlier, starts to be
    kept at a second weight, the edge. The answer is enough for every inlier if that is short of
    the edge, and otherwise lies between the typical need and the edge.
    """
    # Where the solution cuts the spectrum at c, row i of its multiplier is T_i ∘ pull(c).
    cuts = s[k - 1], s[min(k, len(s) - 1)]
    pulls = [np.minimum(s / cut, 1) ** (1 + power) / s**power for cut in cuts]
    squares = T * T
    columns = like(np.column_stack([*pulls, np.arange(len(s)) < k, s]) ** 2, T)
    needs, edges, leverage, lengths = np.sqrt(to_host(squares @ columns)).T
    present = needs > 1e-6 * needs.mean()
    if not present.any():
        return 1.0
    alone = leverage > _ALONE
    if not (present & ~alone).any():
        alone[:] = False
    inliers = present & ~alone
    edge = math.sqrt(np.mean(edges**2)) if k < len(s) else math.inf
    # Much longer outliers cannot be shed without the inliers.
    if alone.any() and (np.median(lengths[alone]) / np.median(lengths[inliers])) ** power < 5:
        # Left whole in E, such rows have a multiplier along themselves.
        directions = T * like(alone / (lengths + TINY), T)[:, None] * like(s ** (1 + power), T)
        together = 1 / float(Nuclear.dual_norm(directions))
        # That is too low for a row that lies close to the span of the others.
        apart = np.median(needs[alone]) / 1.7 ** (1 + power)
        edge = min(edge, max(together, apart))
    weight = min(1.05 * needs[inliers].max(), np.median(needs[inliers]) ** 0.4 * edge**0.6)
    # At Z = 0 these are the column norms of the multiplier over the weight. One must exceed 1.
    at_zero = np.sqrt(to_host(like(present / (lengths + TINY) ** 2, T) @ squares)) * s ** (
        1 + power
    )
    return float(max(weight, 1.2 / at_zero.max()))
