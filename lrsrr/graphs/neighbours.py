"""Each row's nearest neighbours by angle, and the sparse graphs that they give."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import Array, namespace, to_host
from .coordinates import unit_rows

_POOL = 20  # neighbours that are kept; a row's convex code uses far fewer
_LOCALITY = 0.1
_SWEEPS = 8
_RESOLUTION = 1e-6  # of cosines in single precision


class Neighbours(NamedTuple):
    """For each row, the nearest other rows, nearest first. A row and its negative are the same.

    `cosines` are absolute, and `weights` are those of `convex_codes`.
    """

    indices: NDArray
    cosines: NDArray
    weights: NDArray

    def angle_graph(self, count: int) -> sparse.csr_array:
        """Link each row to its `count` nearest by the squared cosine."""
        return neighbour_graph(self.indices, self.cosines[:, :count] ** 2)

    def soft_graph(self) -> sparse.csr_array:
        """Link each row to all its neighbours, by the eighth power of the relative cosine."""
        return neighbour_graph(
            self.indices, (self.cosines / np.maximum(self.cosines[:, :1], _RESOLUTION)) ** 8
        )

    def code_graph(self) -> sparse.csr_array:
        """Link each row to the neighbours that rebuild it, by their squared weights."""
        return neighbour_graph(self.indices, self.weights**2)


def neighbour_graph(indices: NDArray, links: NDArray) -> sparse.csr_array:
    """Link each row both ways to its first neighbours, with these weights."""
    n, count = links.shape
    starts = count * np.arange(n + 1, dtype=np.int32)
    graph = sparse.csr_array((links.ravel(), indices[:, :count].ravel(), starts), (n, n))
    return graph + graph.T


def find_neighbours(X: NDArray) -> Neighbours:
    """Return the neighbours of each of two or more rows."""
    rows = unit_rows(X).astype(np.float32)
    products = rows @ rows.T
    indices = nearest(products, _POOL)
    signed = np.take_along_axis(products, indices, axis=1)
    signs, cosines = np.sign(signed), np.abs(signed)
    among = products[indices[:, :, None], indices[:, None]] * signs[:, :, None] * signs[:, None]
    offsets = among - cosines[:, :, None] - cosines[:, None] + 1  # (xⱼ − x)·(xₖ − x)
    linked = cosines > _RESOLUTION
    return Neighbours(indices, cosines * linked, convex_codes(offsets) * linked)


def angle_graph(X: Array, count: int) -> sparse.csr_array:
    """Return `find_neighbours(X).angle_graph(count)` sooner, and from rows on any device."""
    xp = namespace(X)
    rows = xp.astype(unit_rows(X), xp.float32)
    products = rows @ rows.T
    indices = nearest(products, count)
    cosines = np.abs(to_host(xp.take_along_axis(products, indices, axis=1)))
    return neighbour_graph(to_host(indices).astype(np.int32), cosines**2 * (cosines > _RESOLUTION))


def nearest(products: Array, count: int) -> Array:
    """Return the columns of the largest absolute products in each row, without the diagonal."""
    xp, count = namespace(products), min(count, products.shape[0] - 1)
    if xp is not np:
        own = xp.eye(products.shape[0], dtype=products.dtype, device=products.device)
        return xp.argsort(3 * own - xp.abs(products), axis=1)[:, :count]
    indices, rows = np.empty((len(products), count), np.int32), np.arange(len(products))
    for block in np.array_split(rows, 1 + products.size // 2**17):  # blocks stay in the cache
        cosines, places = np.abs(products[block]), np.arange(len(block))
        cosines[places, block] = -1
        # For so few neighbours, repeated argmax beats a partition.
        for turn in range(count):
            indices[block, turn] = found = cosines.argmax(axis=1)
            cosines[places, found] = -1
    return indices


def convex_codes(gram: NDArray) -> NDArray:
    """Write each row x as a convex combination of its neighbours xⱼ, with a bias to near ones.

        minimise ‖Σ wⱼ (xⱼ − x)‖² + λ Σ wⱼ² dⱼ⁴ / d₁²   over w ≥ 0, Σ wⱼ = 1,

    where dⱼ = ‖xⱼ − x‖ and `gram` holds the products of those offsets, rows × j × k. A neighbour
    that lies behind a nearer one gets no weight, so the links follow a curved cluster and do not
    jump to one that passes close by.
    """
    Q = np.ascontiguousarray(gram.transpose(1, 2, 0))
    count = len(Q)
    squares = np.maximum(Q[range(count), range(count)], 0) + 10 * _RESOLUTION
    Q[range(count), range(count)] = diagonal = squares + _LOCALITY * squares**2 / squares[0]
    # The minimiser of ½ wᵀQw − Σ wⱼ over w ≥ 0 is a multiple of the one that is wanted.
    weights = np.zeros_like(diagonal)
    for j in list(range(count)) * _SWEEPS:
        slope = np.einsum("kn,kn->n", Q[j], weights) - 1
        weights[j] = np.maximum(weights[j] - slope / diagonal[j], 0)
    return (weights / weights.sum(axis=0)).T
