"""The normalised cut."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.vq import kmeans, vq
from scipy.linalg import qr

from ..threads import borrowed_cores
from .affinity import Graph, normalized
from .coordinates import principal_axes, unit_rows

_SLACK = 1e-3  # keeps a few loosely attached samples from passing for a cluster
_DEGREE, _ROUNDS = 10, 12


def leading_eigenpairs(
    graph: Graph, count: int, seed: int, slack: float = _SLACK
) -> tuple[NDArray, NDArray]:
    """Return the largest eigenvalues of the normalised graph, falling, and their vectors.

    This is subspace iteration with a Chebyshev filter. A good graph has a repeated eigenvalue
    of one, on which Lanczos methods stall or miss copies, and a cut needs only a rough answer.
    """
    matrix, n = normalized(graph, slack).astype(np.float32, copy=False), graph.shape[0]
    width = min(n, count + count // 4 + 4)
    block = np.random.default_rng(seed).standard_normal((n, width), dtype=np.float32)
    for done in range(_ROUNDS):
        basis = np.linalg.qr(block).Q
        image = matrix @ basis
        values, rotation = np.linalg.eigh(basis.T @ image)
        basis, image = basis @ rotation, image @ rotation
        residual = np.linalg.norm((image - basis * values)[:, -count:], axis=0).max()
        if done and residual < max(1e-4, 0.01 * (values[-count] - values[0])):
            break
        # Damp the spectrum from -1 up to the block's lowest value.
        radius = (max(float(values[0]), 0) + 1) / 2
        centre = radius - 1
        previous, block = basis, (image - centre * basis) / radius
        for _ in range(_DEGREE - 1):
            previous, block = block, (matrix @ block - centre * block) * (2 / radius) - previous
    return values[::-1][:count], basis[:, ::-1][:, :count].astype(float)


def normalized_cut(graph: Graph, n_clusters: int, seed: int, slack: float = _SLACK) -> NDArray:
    """Return labels from k-means on the leading eigenvectors.

    `slack` times the mean degree is added to each degree, as in regularised spectral clustering.
    """
    return discretized(leading_eigenpairs(graph, n_clusters, seed, slack)[1])


def links_between(graph: sparse.csr_array, labels: NDArray) -> NDArray:
    """Return the total weight W(a, b) of the links between each pair of clusters."""
    count = labels.max() + 1
    pairs = np.repeat(count * labels, np.diff(graph.indptr)) + labels[graph.indices]
    return np.bincount(pairs, graph.data, count**2).reshape(count, count).astype(float)


def conductance(graph: sparse.csr_array, labels: NDArray) -> float:
    """Return the mean share of a cluster's weight that leaves it: the normalised cut over k."""
    links = links_between(graph, labels)
    return 1 - np.mean(np.diag(links) / np.maximum(links.sum(axis=1), 1e-30))


def modularity(graph: sparse.csr_array, labels: NDArray) -> float:
    """Return the share of weight within clusters, less its expectation under random links."""
    links = links_between(graph, labels)
    shares = links / max(links.sum(), 1e-30)
    return np.trace(shares) - np.sum(shares.sum(axis=1) ** 2)


@borrowed_cores()
def consensus(partitions: list[NDArray], weights: NDArray, n_clusters: int) -> NDArray:
    """Cut the graph that links two samples by the weight of the partitions that join them."""
    factor = np.vstack(
        [
            np.diag(np.sqrt(weight / np.bincount(labels)))[:, labels]
            for labels, weight in zip(partitions, weights, strict=True)
        ]
    )
    return discretized(principal_axes(factor, n_clusters).vectors.T)


def discretized(vectors: NDArray) -> NDArray:
    """Return labels from k-means on the unit rows of as many vectors as clusters."""
    points = unit_rows(vectors)
    return renumbered(vq(points, kmeans(points, first_centres(vectors))[0])[0])


def first_centres(vectors: NDArray) -> NDArray:
    """Return orthonormal centres, each near a typical sample of one cluster.

    Pivoted QR finds those samples (Damle, Minden and Ying), so k-means needs no restarts.
    """
    pivots = qr(vectors.T, mode="r", pivoting=True)[1][: vectors.shape[1]]
    left, _, right = np.linalg.svd(vectors[pivots])
    return left @ right


def renumbered(labels: NDArray) -> NDArray:
    """Number the clusters from zero, in order of first appearance."""
    _, first, inverse = np.unique(labels, return_index=True, return_inverse=True)
    return first.argsort().argsort()[inverse]
