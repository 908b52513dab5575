"""How much of a residual each loss believes, and which residuals are gross."""

import numpy as np

from ..arrays import Array
from ..kernels import clip, maximum
from ..robust import NORMAL_MAD, quantile

#: The deviations within which a residual, or a test statistic, is ordinary.
FENCE = 3.0
_GAP = 2.0  # the most that a tail with a finite mean shows
_WIDE_GAP = 6.0  # more than a curved relation, such as y = exp(1.5 x), shows


def influence(residual: Array, limit: Array, loss: str) -> Array:
    """Return the part of a residual that Huber's or Tukey's loss believes."""
    if loss == "tukey":
        return residual * maximum(1 - (clip(residual, limit) / limit) ** 2, 0.0) ** 2
    return clip(residual, limit)


def deviation(residual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation about zero, as the median shows it."""
    return quantile(np.abs(residual), weights=weights) / NORMAL_MAD


def has_outliers(residual: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mark the columns in which the tails hold more of the variance than the bulk does."""
    residual = residual - quantile(residual, weights=weights)
    variance = np.average(residual**2, axis=0, weights=weights)
    return variance > 2 * deviation(residual, weights) ** 2


def gross_limit(residual: np.ndarray, fitted: np.ndarray, scale: float) -> float:
    """Return the size beyond which residuals are no tail of the rest, or infinity if none is.

    Errors strike at any fitted value. Large residuals that gather at one end may come from a
    curved relation instead, so they must lie across a wider gap.
    """
    limit = _limit_in_gap(residual, FENCE * scale, _GAP)
    beyond = np.abs(residual) > limit
    covariance = abs((fitted - fitted.mean()) @ beyond)
    if covariance > FENCE * np.sqrt(len(fitted)) * fitted.std() * beyond.std():
        return _limit_in_gap(residual, FENCE * scale, _WIDE_GAP)
    return limit


def _limit_in_gap(residual: np.ndarray, fence: float, gap: float) -> float:
    """Return √(t u) for the least t ≥ fence at which u > gap × t. u is the median size above t.

    A Pareto tail of index α has u = 2^(1/α) t, so u < 2 t if its mean exists, however skewed.
    """
    sizes = np.sort(np.abs(residual))
    sizes = sizes[sizes > fence]
    starts = np.r_[fence, sizes][:-1]
    medians = sizes[(np.arange(len(sizes)) + len(sizes) - 1) // 2]
    gaps = np.flatnonzero(medians > gap * starts)
    return float(np.sqrt(starts[gaps[0]]) * np.sqrt(medians[gaps[0]])) if len(gaps) else np.inf
