"""A first look at the rows: their rank and principal directions, by trimmed SVDs."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..backends import Factors, Thresholder
from ..kernels.lrs_rr import trim
from ..problems.lrs_rr import Start
from ..robust import NORMAL_MAD, quantile
from ..rows import Block, map_rows
from ..rows.sampling import Sample
from .cleaner import CUTOFF, Cleaner
from .learning import gaussian

_WILD = 1.5  # deviations at which a cell is reined in
_CLEAR = 2.3  # times noise * √max(n, d); pure noise reaches 2 if square or uneven across columns
_STAGE = 0.4  # components join together if their singular values are within this ratio
_SETTLED = 0.92  # a round that leaves this share of the residual has stopped gaining
_FINEST = 3e-3  # a residual this small, beside the deviations, is as good as none
_FIRST_PROBE = 48
_MOST_ROUNDS = 60
_SCALE_ROWS = 400


class Survey(NamedTuple):
    """What `survey_rows` found."""

    mean: np.ndarray
    factors: Factors  # these may go beyond `rank`, into the noise
    rank: int
    typical: float  # the size of a cell's deviation
    cleaner: Cleaner  # a rough one, with a single noise level
    unexplained: float = 1.0  # the size of a residual, over that of a deviation

    def start(self, X: Array, rank: int) -> Start:
        """Project the rows, as the rough cleaner mends them, on the first components."""
        Vt = self.factors.head(rank).Vt
        rough = len(self.factors.U) * len(self.mean) > 2**21
        scores = map_rows(X, _project, self.cleaner, rough, self.mean, Vt)
        return Start(self.mean, Vt, scores, self.typical * self.unexplained)


def _project(block: Block, cleaner: Cleaner, rough: bool, mean: Array, Vt: Array) -> Array:
    return (cleaner.mended(cleaner.code(block.X, rough)) - mean) @ Vt.T


def survey_rows(rows: Sample, svd: Thresholder) -> Survey:
    """Alternate between reining in wild cells and fitting the components that stand clear.

    Each round lowers the noise, which can uncover weaker components.
    """
    sample, centre, spread = rows.X, rows.centre, rows.spread
    most = max(1, min(sample.shape) // 2)
    typical = float(np.sqrt(np.mean(spread**2)) or np.abs(centre).max() or 1.0)
    fit, scale, probe = np.tile(centre, (len(sample), 1)), spread, min(_FIRST_PROBE, most)
    some = slice(None, None, -(-len(sample) // _SCALE_ROWS))
    rank, leverage, settled, done = 0, 0.0, True, False
    for _ in range(_MOST_ROUNDS):
        # The fit follows a cell by its leverage, and would otherwise let it out step by step.
        trim(fit, sample, _WILD * scale * (1 - leverage))
        mean = fit.mean(axis=0)
        fit -= mean
        found = svd.leading(fit, probe)
        factors = _without_spikes(found)
        # Until the fit settles, what is left of the wild cells can pass for components.
        if settled:
            rest = np.vdot(fit, fit) - np.sum(found.s**2)
            clear, flat = _clear_components(factors.s, rest, *fit.shape)
            if flat and probe < most:
                probe = min(2 * probe, most)
            else:
                done = clear <= rank
            stage = factors.s >= _STAGE * factors.s[min(rank, clear - 1)]
            rank = min(clear, int(stage.sum()))
        factors.head(rank).product(out=fit)
        fit += mean
        leverage = np.minimum(np.sum(factors.Vt[:rank] ** 2, axis=0), 1)
        before, scale = scale.sum(), _residual_scale(sample[some] - fit[some], spread)
        settled = scale.sum() >= _SETTLED * before
        if done or scale.sum() <= _FINEST / 3 * spread.sum():
            break
    rank, left = min(rank, len(factors.s)), float(np.clip(scale.mean() / typical, _FINEST, 1))
    U, s, Vt = factors.head(rank)
    noise = np.full_like(mean, left * typical)
    cutoffs = CUTOFF * np.maximum(scale / noise, 1)
    cleaner = gaussian(mean, noise, Factors(U, s / noise[0], Vt), cutoffs, None, noise=0.0)
    return Survey(mean, factors, rank, typical, cleaner, left)


def _residual_scale(residual: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """No column counts as better than the median one just because the fit leans on it."""
    scale, varying = quantile(np.abs(residual)) / NORMAL_MAD, spread > 0
    usual = np.median(scale[varying] / spread[varying]) if varying.any() else 0.0
    return np.maximum(scale, usual * spread)


def _without_spikes(factors: Factors) -> Factors:
    """Drop the components, after the first, that live on a few rows or columns."""
    U, s, Vt = factors
    even = [np.sum((V * V) ** 2, axis=0) < 0.15 + 4 / len(V) for V in (U, Vt.T)]
    keep = even[0] & even[1]
    keep[0] = True
    return Factors(U[:, keep], s[keep], Vt[keep])


def _clear_components(s: np.ndarray, rest: float, n: int, d: int) -> tuple[int, bool]:
    """Count the values too large for the noise after them. Tell if more like them may follow."""
    counts, energy = np.arange(1, len(s) + 1), rest + np.sum(s**2)
    left = np.maximum(energy - np.cumsum(s**2), 1e-12 * energy)
    edge = np.sqrt(left / np.maximum((n - counts) * (d - counts), 1)) * max(n, d) ** 0.5
    clear = int(counts[s > _CLEAR * edge].max(initial=1))
    return clear, clear == len(s) and s[-1] > 0.72 * s[len(s) // 2]
