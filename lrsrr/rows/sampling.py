"""A bounded sample of the rows, for the statistics that are not sums."""

from typing import NamedTuple

import numpy as np
from array_api_compat import device, is_dask_array

from ..arrays import Array, namespace, precision, to_host
from ..robust import centre_and_spread

_SAMPLE_CELLS = 2**20
_SAMPLE_ROWS = 4096


class Sample(NamedTuple):
    """Rows in float64 on the host, where they came from, and the weight that each stands for."""

    X: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    complete: bool  # whether it stands for every row exactly
    resolution: float  # the relative rounding of the original type
    centre: np.ndarray
    spread: np.ndarray

    def part(self, places: np.ndarray) -> "Sample":
        """Return some of these rows as a sample of their own, in the units of them all."""
        rows = {name: getattr(self, name)[places] for name in ("X", "indices", "weights")}
        return self._replace(complete=True, **rows)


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


def sample_rows(X: Array, Y: np.ndarray | None = None, weights: np.ndarray | None = None) -> Sample:
    """Take the rows of positive weight, or a fixed random subset of them if there are many.

    Copies of a row merge into one of greater weight, since they would vouch for each other in
    validation. In categorical data, where rows repeat by nature, they stay apart.
    """
    weights = np.ones(X.shape[0]) if weights is None else weights
    Y = np.empty((X.shape[0], 0)) if Y is None else Y
    indices = np.flatnonzero(weights)
    size = sample_size(len(indices), X.shape[1])
    complete = size == len(indices)
    if not complete:
        indices = np.sort(np.random.default_rng(0).choice(indices, size, replace=False))
    rows, weights = take_rows(X, indices), weights[indices]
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
    return Sample(rows, indices, weights, complete, resolution, *centre_and_spread(rows))
