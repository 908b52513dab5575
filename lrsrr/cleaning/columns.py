"""What each column looks like on its own, wrong cells included."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..robust import quantile
from ..rows.sampling import Sample

_BULK = 0.98  # the share of a column that its spread must cover, so that a rare class is in it
_PILE = 0.01  # the share of a column that must lie at an end of its range to make that a bound
FINEST = 1e-5  # of the spread: less noise than this is taken for none


class Columns(NamedTuple):
    """Statistics of the training columns, each an array of shape (d,) in the units of the data.

    Attributes
    ----------
    centre, spread
        The median, and a standard deviation that is generous with long tails.
    low, high
        The range.
    floor, ceiling
        The ends of the range where values pile up on them, as black pixels and zero counts do.
        Otherwise infinite.
    resolution
        The standard deviation of rounding, below which no noise falls.
    """

    centre: np.ndarray
    spread: np.ndarray
    low: np.ndarray
    high: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    resolution: np.ndarray


def describe_columns(sample: Sample) -> Columns:
    """Measure the columns of a sample."""
    X, centre = sample.X, sample.centre
    bulk = quantile(np.abs(X - centre), _BULK) / ndtri((1 + _BULK) / 2)
    spread = np.maximum(sample.spread, bulk)
    spread[spread < 1e-100] = (
        0  # The far tail of a peak can be so small that its square underflows.
    )
    usual = np.median(spread[spread > 0]) if spread.any() else np.abs(centre).max() or 1.0
    spread = np.where(spread > 0, spread, usual)

    ordered = np.sort(X, axis=0)
    low, high = np.nan_to_num(ordered[0]), np.nan_to_num(np.fmax.reduce(X, axis=0))
    floor, ceiling, step = _piles(ordered)
    rounding = step / np.sqrt(12)
    resolution = np.maximum(rounding, FINEST * spread + sample.resolution * np.abs(centre))
    return Columns(centre, spread, low, high, floor, ceiling, resolution)


def _piles(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the floor, ceiling and grid step that sorted columns' often repeated values show.

    Wrong cells seldom repeat, so they hide neither a bound nor a grid.
    """
    span = 2 + int(_PILE * len(ordered))
    piles = np.where(ordered[span:] == ordered[:-span], ordered[span:], np.nan)
    first, last = np.fmin.reduce(piles, initial=np.inf), np.fmax.reduce(piles, initial=-np.inf)

    def is_floor(values: np.ndarray, pile: np.ndarray) -> np.ndarray:
        below, at, above = (
            test(values, pile).sum(axis=0) for test in (np.less, np.equal, np.greater)
        )
        return (2 * below <= np.minimum(at, above)) & (at > 0)

    floor = np.where(is_floor(ordered, first), first, -np.inf)
    ceiling = np.where(is_floor(-ordered, -last), last, np.inf)
    gaps = np.diff(np.fmax.accumulate(piles), axis=0)
    step = np.min(gaps, axis=0, where=gaps > 0, initial=np.inf)
    # Two bounds with other values between them are no grid.
    between = ((ordered > first) & (ordered < first + 0.999 * step)).sum(axis=0)
    step = np.where((step < np.inf) & (between <= span), step, 0.0)
    # A rare category never piles up, but with no wrong cells the least gap shows its step.
    gaps = np.diff(ordered, axis=0)
    least = np.min(gaps, axis=0, where=gaps > 0, initial=np.inf)
    return (
        floor,
        ceiling,
        np.where((first < np.inf) & (least < np.inf), np.maximum(step, least), step),
    )


def gaussian_columns(centre: np.ndarray, spread: np.ndarray) -> Columns:
    """Describe Gaussian columns, for a model that comes without its rows."""
    reach, unbounded = 4 * spread, np.full_like(centre, np.inf)
    return Columns(
        centre, spread, centre - reach, centre + reach, -unbounded, unbounded, FINEST * spread
    )
