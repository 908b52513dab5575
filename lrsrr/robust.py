"""Column statistics that gross errors and missing cells do not sway.

They are computed where the rows are, and come back as NumPy arrays.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from array_api_compat import device

from .arrays import Array, like, namespace, to_host
from .threads import even_slices, thread_map

NORMAL_MAD = 0.6744897501960817  # the median of |x| for standard normal x

_SLICE_CELLS = 2**17  # Some columns and their temporaries stay in cache.


def by_columns(statistics: Callable[..., Sequence[Array]], X: Array, *others: Array) -> np.ndarray:
    """Stack the vectors of `statistics(columns, *others)`, which gets some columns of X as rows.

    Each of `others` has a value for each column, and is passed as a column beside them.
    """
    xp, (n, d) = namespace(X), X.shape

    def measure(part: slice) -> np.ndarray:
        columns = np.array(X[:, part].T, order="C") if xp is np else X.T
        found = statistics(columns, *(like(values[part, None], X) for values in others))
        return to_host(xp.stack(found))

    count = 1 + n * d // _SLICE_CELLS if xp is np else 1
    return np.hstack(thread_map(measure, even_slices(d, count)))


def count_observed(X: Array) -> int:
    """Count the cells that are not NaN."""
    return int(namespace(X).count_nonzero(X == X))


def in_order(rows: Array) -> Array:
    """Sort each row, with NaN last."""
    return namespace(rows).sort(rows, axis=1, stable=False)


def quantile(values: Array, share: float = 0.5, weights: np.ndarray | None = None) -> np.ndarray:
    """Return a quantile of each column, leaving out NaN. A column with nothing else gives zero."""
    return by_columns(lambda columns: [row_quantiles(columns, share, weights)], values)[0]


def row_quantiles(rows: Array, share: float = 0.5, weights: np.ndarray | None = None) -> Array:
    """Return `quantile` of the transpose, where the rows are.

    That is several times faster than np.nanquantile, which loops over them in Python.
    """
    xp = namespace(rows)
    if weights is not None and np.ptp(weights) > 0:
        found = _weighted_quantiles(rows, share, like(weights, rows))
    else:
        ordered, count = in_order(rows), xp.count_nonzero(rows == rows, axis=1)
        place = xp.astype(xp.where(count > 0, count - 1, count), rows.dtype) * share
        low, high = _at(ordered, xp.floor(place)), _at(ordered, xp.ceil(place))
        found = low + (place - xp.floor(place)) * (high - low)
    return xp.where(found == found, found, 0.0)


def _weighted_quantiles(rows: Array, share: float, weights: Array) -> Array:
    """Return the value at which the cumulative weight passes `share`: on a tie, the midpoint."""
    xp = namespace(rows)
    order = xp.argsort(rows, axis=1, stable=False)
    ordered = xp.take_along_axis(rows, order, axis=1)
    weights = xp.reshape(xp.take(weights, xp.reshape(order, (-1,))), order.shape)
    cumulative = xp.cumulative_sum(xp.where(ordered == ordered, weights, 0.0), axis=1)
    goal = share * cumulative[:, -1:]
    low, high = (
        _at(ordered, xp.count_nonzero(cumulative < goal * (1 + rounding), axis=1))
        for rounding in (-1e-12, 1e-12 if share < 1 else 0.0)
    )
    return (low + high) / 2


def _at(rows: Array, places: Array) -> Array:
    """Return one cell of each row."""
    xp = namespace(rows)
    starts = xp.arange(rows.shape[0], device=device(rows)) * rows.shape[1]
    return xp.take(xp.reshape(rows, (-1,)), starts + xp.astype(places, starts.dtype))


def count_above_noise(values: np.ndarray, aspect: float) -> int:
    """Count the singular values above Gavish and Donoho's threshold for noise of unknown size.

    It takes the median value for noise. `aspect` is the matrix's shorter side over its longer.
    """
    return int(np.sum(values > np.polyval([0.56, -0.95, 1.82, 1.43], aspect) * np.median(values)))


def centre_and_spread(X: Array, weights: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and its standard deviation as the median deviation shows it.

    Where most of a column is one value, the size and share of the other values stand in. The
    spread is zero only for a constant column.
    """
    if not X.shape[1]:
        return np.empty(0), np.empty(0)
    weights = np.ones(X.shape[0]) if weights is None else weights
    centre, spread = by_columns(partial(_centre_and_spread, weights=weights), X)
    return centre, spread


def _centre_and_spread(columns: Array, weights: np.ndarray) -> tuple[Array, Array]:
    xp, centre = namespace(columns), row_quantiles(columns, weights=weights)
    deviation, rounding = xp.abs(columns - centre[:, None]), 1e-14 * xp.abs(centre)
    spread = row_quantiles(deviation, weights=weights) / NORMAL_MAD
    if xp.any(flat := spread <= rounding):
        rare = deviation > rounding[:, None]
        share = xp.astype(rare, columns.dtype) @ like(weights / weights.sum(), columns)
        size = row_quantiles(xp.where(rare, deviation, xp.nan), weights=weights)
        spread = xp.where(flat, size * xp.sqrt(share), spread)
    return centre, spread
