"""Column statistics that gross errors and missing cells do not sway."""

import numpy as np

NORMAL_MAD = 0.6744897501960817  # the median of |x| for standard normal x


def quantile(
    values: np.ndarray, share: float = 0.5, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return a quantile of each column, leaving out NaN. A column with nothing else gives zero."""
    if weights is not None and np.ptp(weights) > 0:
        return _weighted_quantile(values, share, weights)
    # Several times faster than np.nanquantile, which loops over the columns in Python.
    ordered = np.array(values.T, order="C")
    ordered.sort(axis=1)
    place = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0) * share
    columns, below = np.arange(len(ordered)), np.floor(place).astype(int)
    low, high = ordered[columns, below], ordered[columns, np.ceil(place).astype(int)]
    return np.nan_to_num(low + (place - below) * (high - low))


def _weighted_quantile(values: np.ndarray, share: float, weights: np.ndarray) -> np.ndarray:
    """Return the value at which the cumulative weight passes `share`: on a tie, the midpoint."""
    order, columns = np.argsort(values.T, axis=1), np.arange(values.shape[1])
    ordered = np.take_along_axis(values.T, order, axis=1)
    cumulative = np.cumsum(np.where(ordered == ordered, weights[order], 0.0), axis=1)
    goal = share * cumulative[:, -1:]
    low, high = (
        ordered[columns, np.argmax(cumulative >= goal * (1 + rounding), axis=1)]
        for rounding in (-1e-12, 1e-12 if share < 1 else 0.0)
    )
    return np.nan_to_num((low + high) / 2)


def centre_and_spread(
    X: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and its standard deviation as the median deviation shows it.

    Where most of a column is one value, the size and share of the other values stand in. The
    spread is zero only for a constant column.
    """
    centre = quantile(X, weights=weights)
    deviation = np.abs(X - centre)
    spread = quantile(deviation, weights=weights) / NORMAL_MAD
    flat = spread <= 1e-14 * np.abs(centre)
    rare = np.where(deviation[:, flat] > 1e-14 * np.abs(centre[flat]), deviation[:, flat], np.nan)
    rare_share = np.average(rare == rare, axis=0, weights=weights) if flat.any() else 0.0
    spread[flat] = quantile(rare, weights=weights) * np.sqrt(rare_share)
    return centre, spread
