"""A bounded sample of the rows, for the statistics that are not sums."""

from typing import NamedTuple

import numpy as np
from array_api_compat import is_dask_array

from ..arrays import Array, namespace, precision, take, to_host
from ..robust import by_columns, centre_and_spread, in_order
from .copies import find_copies

_SAMPLE_CELLS = 2**20
_SAMPLE_ROWS = 4096
_SEED = 0x9E3779B97F4A7C15  # A usual one could be the seed that made the data, and so favour rows.
_NEGLIGIBLE = 1e-4  # of the mean weight


class Sample(NamedTuple):
    """Some rows, where they came from, and the weight that each stands for."""

    X: Array  # as `take_rows` gives them; the other arrays are NumPy's
    indices: np.ndarray
    weights: np.ndarray
    complete: bool  # whether it stands for every row exactly
    resolution: float  # the relative rounding of the original type
    centre: np.ndarray
    spread: np.ndarray
    groups: np.ndarray | None = None  # whole numbers; rows that share one are replicates

    def part(self, places: np.ndarray) -> "Sample":
        """Return some of these rows as a sample of their own, in the units of them all."""
        rows = {name: take(getattr(self, name), places) for name in ("X", "indices", "weights")}
        groups = None if self.groups is None else self.groups[places]
        return self._replace(complete=True, groups=groups, **rows)


def take_rows(X: Array, indices: np.ndarray) -> Array:
    """Return some rows in float64: on the device of X, or on the host if it is a Dask array."""
    rows = to_host(X[indices]) if is_dask_array(X) else take(X, indices)
    return namespace(rows).astype(rows, namespace(rows).float64, copy=False)


def in_precision_of(X: Array, rows: Array) -> Array:
    """Return rows from `take_rows` in the precision to compute in."""
    xp = namespace(rows)
    return xp.astype(rows, xp.float32) if precision(X) == np.float32 else rows


def sample_size(n: int, d: int) -> int:
    """Return how many of n rows a sample holds."""
    return n if n <= d else min(n, max(_SAMPLE_ROWS, _SAMPLE_CELLS // d))


def without_negligible(weights: np.ndarray) -> np.ndarray:
    """Set to zero the weights that are too small to move a sum, lest they move a median."""
    return np.where(weights < _NEGLIGIBLE * weights[weights > 0].mean(), 0.0, weights)


def as_counts(weights: np.ndarray) -> np.ndarray:
    """Scale weights so that they add up to the effective number of rows, (Σ w)² / Σ w² (Kish)."""
    weights = weights / weights.max()
    return weights * (weights.sum() / (weights @ weights))


def draw_by_weight(weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw rows with chances that follow their weights. Return their places and new weights.

    This is priority sampling: keep the largest w / uniform. With τ the largest that is left out,
    a row stands for the weight max(w, τ). The new weights have the mean of the old.
    """
    if size >= len(weights):
        return np.arange(len(weights)), weights
    priority = weights / (1 - np.random.default_rng(_SEED).random(len(weights)))
    order = np.argpartition(-priority, size)
    places = np.sort(order[:size])
    stands_for = np.maximum(weights[places], priority[order[size]])
    return places, stands_for / stands_for.mean() * weights.mean()


def sample_rows(
    X: Array,
    Y: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> Sample:
    """Take the rows whose weight counts, or a fixed random subset of them if there are many.

    Copies of a row merge into one of greater weight, since they would vouch for each other in
    validation. In categorical data, where rows repeat by nature, they stay apart.
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    Y = np.empty((X.shape[0], 0)) if Y is None else Y
    indices = np.flatnonzero(without_negligible(weights))
    size = sample_size(len(indices), X.shape[1])
    complete = size == len(indices)
    places, weights = draw_by_weight(weights[indices], size)
    indices = indices[places]
    rows = take_rows(X, indices)
    distinct, group, _ = find_copies(rows, Y[indices])
    if len(distinct) < len(group):
        levels = by_columns(_count_levels, take(rows, distinct))
        if levels.max() > max(2, len(distinct) / 2):
            weights = np.bincount(group, weights)
            rows, indices = take(rows, distinct), indices[distinct]
    resolution = 2 * float(np.finfo(precision(X)).eps)
    # Light rows count for less, but one heavy row must not become the median of every column.
    statistics = centre_and_spread(rows, np.minimum(weights, weights.mean()))
    groups = None if groups is None else groups[indices]
    return Sample(rows, indices, weights, complete, resolution, *statistics, groups)


def _count_levels(columns: Array) -> tuple[Array]:
    ordered = in_order(columns)
    return (1 + namespace(columns).count_nonzero(ordered[:, 1:] > ordered[:, :-1], axis=1),)
