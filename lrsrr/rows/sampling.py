"""A bounded sample of the rows, for the statistics that are not sums."""

from typing import NamedTuple

import numpy as np
from array_api_compat import device, is_dask_array

from ..arrays import Array, namespace, precision, to_host
from ..robust import centre_and_spread

_SAMPLE_CELLS = 2**20
_SAMPLE_ROWS = 4096
_NEGLIGIBLE = 1e-4  # of the mean weight


class Sample(NamedTuple):
    """Rows in float64 on the host, where they came from, and the weight that each stands for."""

    X: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    complete: bool  # whether it stands for every row exactly
    resolution: float  # the relative rounding of the original type
    centre: np.ndarray
    spread: np.ndarray
    groups: np.ndarray | None = None  # whole numbers; rows that share one are replicates

    def part(self, places: np.ndarray) -> "Sample":
        """Return some of these rows as a sample of their own, in the units of them all."""
        rows = {name: getattr(self, name)[places] for name in ("X", "indices", "weights")}
        groups = None if self.groups is None else self.groups[places]
        return self._replace(complete=True, groups=groups, **rows)


def take_rows(X: Array, indices: np.ndarray) -> np.ndarray:
    """Fetch some rows of any array to the host, in float64."""
    if isinstance(X, np.ndarray) or is_dask_array(X):
        return np.asarray(X[indices], dtype=np.float64)
    return to_host(_take(X, indices)).astype(np.float64)


def rows_in_place(X: Array, sample: Sample, places: np.ndarray) -> Array:
    """Return some of the sample's rows in the precision of X and, on a device, its library."""
    if isinstance(X, np.ndarray) or is_dask_array(X):
        return sample.X[places].astype(precision(X), copy=False)
    return _take(X, sample.indices[places])


def _take(X: Array, indices: np.ndarray) -> Array:
    xp = namespace(X)
    return xp.take(X, xp.asarray(indices, device=device(X)), axis=0)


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
    priority = weights / (1 - np.random.default_rng(0).random(len(weights)))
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
    seen: dict[int, int] = {}
    keys = (hash(x.tobytes() + y.tobytes()) for x, y in zip(rows, Y[indices], strict=True))
    first = np.array([seen.setdefault(key, place) for place, key in enumerate(keys)])
    if len(seen) < len(rows):
        distinct = np.unique(first)
        levels = 1 + (np.diff(np.sort(rows[distinct], axis=0), axis=0) > 0).sum(axis=0)
        if levels.max() > max(2, len(distinct) / 2):
            weights = np.bincount(first, weights)[distinct]
            rows, indices = rows[distinct], indices[distinct]
    resolution = 2 * float(np.finfo(precision(X)).eps)
    # Light rows count for less, but one heavy row must not become the median of every column.
    statistics = centre_and_spread(rows, np.minimum(weights, weights.mean()))
    groups = None if groups is None else groups[indices]
    return Sample(rows, indices, weights, complete, resolution, *statistics, groups)
