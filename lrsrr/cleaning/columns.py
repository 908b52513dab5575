"""What each column looks like on its own, wrong cells included."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from ..arrays import Array, namespace
from ..robust import by_columns, in_order, row_quantiles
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
    centre = sample.centre
    bulk, low, high, floor, ceiling, step = by_columns(_measures, sample.X, centre)
    spread = np.maximum(sample.spread, bulk / ndtri((1 + _BULK) / 2))
    spread[spread < 1e-100] = 0  # The square of a peak's far tail could underflow.
    usual = np.median(spread[spread > 0]) if spread.any() else np.abs(centre).max() or 1.0
    spread = np.where(spread > 0, spread, usual)
    rounding = step / np.sqrt(12)
    resolution = np.maximum(rounding, FINEST * spread + sample.resolution * np.abs(centre))
    return Columns(centre, spread, low, high, floor, ceiling, resolution)


def _measures(columns: Array, centre: Array) -> tuple[Array, ...]:
    """Return the deviation that covers the bulk, the range, the bounds and the grid's step."""
    xp, ordered = namespace(columns), in_order(columns)
    ends = _least(ordered), -_least(-ordered)
    low, high = (xp.where(xp.isfinite(end), end, 0.0) for end in ends)
    return row_quantiles(xp.abs(columns - centre), _BULK), low, high, *_piles(ordered)


def _piles(ordered: Array) -> tuple[Array, Array, Array]:
    """Return the floor, ceiling and grid step that sorted columns' often repeated values show.

    Wrong cells seldom repeat, so they hide neither a bound nor a grid.
    """
    xp, n = namespace(ordered), ordered.shape[1]
    span, none = min(2 + int(_PILE * n), n), xp.full_like(ordered[:, 0], xp.inf)
    piled = ordered[:, span:] == ordered[:, : n - span]
    if not xp.any(piled):
        return -none, none, xp.zeros_like(none)
    piles = xp.where(piled, ordered[:, span:], xp.nan)
    first, last = _least(piles), -_least(-piles)
    step, lowest = _least_gap(in_order(piles)), first[:, None]
    between = (ordered > lowest) & (ordered < lowest + 0.999 * step[:, None])
    # Two bounds with other values between them are no grid.
    step = xp.where((step < none) & (xp.count_nonzero(between, axis=1) <= span), step, 0.0)
    # A rare category never piles up, but with no wrong cells the least gap shows its step.
    gap = _least_gap(ordered)
    step = xp.where((first < none) & (gap < none), xp.maximum(step, gap), step)
    return _floor(ordered, first), -_floor(-ordered, -last), step


def _floor(columns: Array, pile: Array) -> Array:
    """Return the pile if few values lie below it, and otherwise −∞."""
    xp = namespace(columns)
    below, at, above = (
        xp.count_nonzero(test(columns, pile[:, None]), axis=1)
        for test in (xp.less, xp.equal, xp.greater)
    )
    return xp.where((2 * below <= xp.minimum(at, above)) & (at > 0), pile, -xp.inf)


def _least(rows: Array) -> Array:
    """Return each row's least value other than NaN, or ∞."""
    xp = namespace(rows)
    return xp.min(xp.where(rows == rows, rows, xp.inf), axis=1)


def _least_gap(ordered: Array) -> Array:
    xp = namespace(ordered)
    gaps = xp.diff(ordered, axis=1, prepend=ordered[:, :1])
    return xp.min(xp.where(gaps > 0, gaps, xp.inf), axis=1)


def gaussian_columns(centre: np.ndarray, spread: np.ndarray) -> Columns:
    """Describe Gaussian columns, for a model that comes without its rows."""
    reach, unbounded = 4 * spread, np.full_like(centre, np.inf)
    return Columns(
        centre, spread, centre - reach, centre + reach, -unbounded, unbounded, FINEST * spread
    )
