"""Column statistics that gross errors and missing cells do not sway."""

import numpy as np

NORMAL_MAD = 0.6744897501960817  # the median of |x| for standard normal x


def quantile(values: np.ndarray, share: float = 0.5) -> np.ndarray:
    """Return a quantile of each column, leaving out NaN. A column with nothing else gives zero."""
    # Several times faster than np.nanquantile, which loops over the columns in Python.
    ordered = np.array(values.T, order="C")
    ordered.sort(axis=1)
    place = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0) * share
    columns, below = np.arange(len(ordered)), np.floor(place).astype(int)
    low, high = ordered[columns, below], ordered[columns, np.ceil(place).astype(int)]
    return np.nan_to_num(low + (place - below) * (high - low))


def centre_and_spread(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and its standard deviation as the median deviation shows it.

    Where most of a column is one value, the size and share of the other values stand in. The
    spread is zero only for a constant column.
    """
    centre = quantile(X)
    deviation = np.abs(X - centre)
    spread = quantile(deviation) / NORMAL_MAD
    flat = spread <= 1e-14 * np.abs(centre)
    rare = np.where(deviation[:, flat] > 1e-14 * np.abs(centre[flat]), deviation[:, flat], np.nan)
    spread[flat] = quantile(rare) * np.sqrt(np.mean(rare == rare, axis=0))
    return centre, spread
