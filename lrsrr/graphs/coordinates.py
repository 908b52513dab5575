"""Directions of samples, and their principal axes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, like, namespace, to_host
from ..robust import count_above_noise

_RESOLUTION = 1e-6  # of singular values found from a Gram matrix, relative to the largest
_CLIFF = 10


def unit_rows(X: Array) -> Array:
    """Scale each row to length one, in double precision. Zero rows stay zero."""
    xp = namespace(X)
    X = xp.astype(X, xp.float64, copy=False)
    lengths = xp.sqrt(xp.vecdot(X, X))
    return X / xp.where(lengths > 0, lengths, 1.0)[:, None]


def count_directions(rows: Array) -> int:
    """Count the distinct lines that unit rows lie on, by their shadows on an arbitrary vector."""
    vector = like(np.sin(np.arange(1, 1 + rows.shape[1]) ** 2), rows)
    shadows = np.sort(np.abs(to_host(rows @ vector)))
    return max(1, int(np.count_nonzero(np.diff(shadows, prepend=0) > _RESOLUTION)))


class Axes(NamedTuple):
    """Singular values in falling order, and the right singular vectors as rows."""

    values: NDArray
    vectors: NDArray

    def projection(self, power: float) -> NDArray:
        """Return the map from X = U S Vᵀ to U S**power. A power of zero whitens."""
        return self.vectors.T * self.values ** (power - 1)


def principal_axes(X: NDArray, limit: int | None = None) -> Axes:
    """Return up to `limit` axes, without those that rounding alone could explain."""
    wide = len(X) < X.shape[1]
    squares, vectors = np.linalg.eigh(X @ X.T if wide else X.T @ X)
    kept = np.flatnonzero(squares > _RESOLUTION**2 * squares.max(initial=0))[::-1][:limit]
    values, vectors = np.sqrt(squares[kept]), vectors.T[kept]
    return Axes(values, vectors @ X / values[:, None] if wide else vectors)


def subspace_basis(X: NDArray) -> NDArray:
    """Return orthonormal rows that span the directions of X that stand above its noise."""
    values, vectors = principal_axes(X.astype(float))
    size, aspect = min(X.shape), min(X.shape) / max(X.shape)
    spectrum = np.pad(values, (0, size - len(values)))
    rank = count_above_noise(spectrum, aspect)
    # That fails if the subspace fills over half of the space, so look for a cliff too.
    cliffs = 1 + np.flatnonzero(spectrum[:-1] > _CLIFF * spectrum[1:])
    rank = cliffs[cliffs <= 0.75 * size].max(initial=rank) or cliffs.min(initial=size)
    return vectors[:rank].astype(np.float32 if X.dtype == np.float32 else float)
