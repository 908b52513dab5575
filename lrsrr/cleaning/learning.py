"""Building a `Cleaner` from a sample of rows and their low-rank part."""

from dataclasses import replace

import numpy as np

from ..backends import Factors, Thresholder
from ..robust import NORMAL_MAD, centre_and_spread, quantile
from ..rows.sampling import Sample
from .cleaner import CUTOFF, Cleaner

_LEAST_NOISE = 2e-5  # of a column's spread: about what the solver's tolerance leaves
_SCALE_ROWS = 500
_POOLING = 0.05  # the share of the median column's noise variance that every column is given


def subspace_cleaner(
    sample: Sample,
    low_rank: np.ndarray,
    rank: int,
    svd: Thresholder,
    image_shape: tuple[int, ...] | None = None,
) -> Cleaner:
    """Return the cleaner whose subspace is that of `low_rank`, and whose noise is the rest."""
    n, d = low_rank.shape
    # An l1 fit can pass through as many cells as it has degrees of freedom.
    fitted = min(rank * (n + d - rank) / (n * d), 0.5)
    unit = noise_unit(sample.X - low_rank, sample, share=(1 + fitted) / 2)
    centre = low_rank.mean(axis=0)
    factors = svd.leading((low_rank - centre) / unit, max(rank, 1))
    return gaussian(centre, unit, factors, np.full(d, CUTOFF), image_shape, noise=0.0)


def gaussian(
    centre: np.ndarray,
    unit: np.ndarray,
    factors: Factors,
    cutoffs: np.ndarray,
    image_shape: tuple[int, ...] | None,
    noise: float = 1.0,
) -> Cleaner:
    """Model rows by their SVD in noise units, less the `noise` variance that the SVD includes."""
    variances = factors.s**2 / len(factors.U) - noise
    # In a wide sample, noise alone gives every component a variance of about d / n.
    least = 0.05 + 1.3 * noise * len(unit) / len(factors.U)
    U, s, Vt = factors.head(int(np.sum(variances > least)))
    model = Cleaner(centre, unit, Vt, variances[: len(s)], cutoffs, image_shape)
    if not U.size:
        return model
    code_centre, code_spread = centre_and_spread(U * s)
    return replace(model, code_centre=code_centre, code_spread=np.maximum(code_spread, 1.0))


def noise_unit(residual: np.ndarray, sample: Sample, share: float = 0.5) -> np.ndarray:
    """Return each column's noise, from a quantile. With few rows it leans on the other columns."""
    spread, varying = sample.spread, sample.spread > 0
    if not varying.any():
        return np.maximum(np.abs(sample.centre), 1.0)
    scale = quantile(np.abs(residual[:: -(-len(residual) // _SCALE_ROWS)]), share) / NORMAL_MAD
    # Where one value fills most of a column, only the other cells put the model to the test.
    flat = varying & sample.mostly_one_value()
    other = sample.X[:, flat] != sample.centre[flat]
    missed = quantile(np.where(other, np.abs(residual[:, flat]), np.nan))
    scale[flat] = np.maximum(scale[flat], 0.3 * missed * np.sqrt(other.mean(axis=0)))
    usual = np.median(scale[varying] / spread[varying]) ** 2 * (_POOLING + 20 / len(residual))
    spread = np.where(varying, spread, np.median(spread[varying]))
    unit = np.sqrt(scale**2 + (usual + _LEAST_NOISE**2) * spread**2)
    return np.maximum(unit, sample.resolution * np.abs(sample.centre))
