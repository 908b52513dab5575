"""Symmetric, nonnegative graphs on the samples, with no loops."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from .coordinates import unit_rows
from .neighbours import nearest, neighbour_graph

Graph: TypeAlias = NDArray | sparse.csr_array

_NEIGHBOURS = 6
_FAINTEST = 0.3  # cosine, relative to a row's largest; its eighth power is below 1e-4


def angle_graphs(features: NDArray) -> list[Graph]:
    """Return two graphs that link rows at small angles: one soft, one of nearest neighbours."""
    directions = unit_rows(features).astype(np.float32)
    cosines = directions @ directions.T
    np.abs(cosines, out=cosines)
    np.fill_diagonal(cosines, 0)
    return [_soft_graph(cosines), _neighbour_graph(cosines)]


def coefficient_graph(Z: Any) -> sparse.csr_array:
    """Return the slides' (|Z| + |Z|ᵀ) / 2."""
    weights = _links(Z)
    return (weights + weights.T) / 2


def representation_graphs(model: Any) -> list[Graph]:
    """Return the graphs that a fitted self-expressive model suggests."""
    Z = model.representation_
    graphs = [coefficient_graph(Z)]
    if hasattr(model, "factors_"):
        # Angles between the rows of U √S are less noisy than the cells of a low-rank Z.
        return graphs + angle_graphs(model.factors_.U * np.sqrt(model.factors_.s))
    # The small coefficients of a sparse Z are the ones that cross between subspaces.
    relative = normalize(_links(Z), norm="max")
    return graphs + [coefficient_graph(relative.power(power)) for power in (2, 4)]


def normalized(graph: Graph, slack: float = 0.0) -> Graph:
    """Return D^(-1/2) W D^(-1/2), with `slack` times the mean degree added to each degree."""
    degrees = graph.sum(axis=1)
    scales = np.maximum(degrees + slack * degrees.mean(), 1e-30) ** -0.5
    if isinstance(graph, np.ndarray):
        return graph * scales[:, None] * scales
    scaled = graph.copy()
    scaled.data *= np.repeat(scales, np.diff(graph.indptr)) * scales[graph.indices]
    return scaled


def _links(Z: Any) -> sparse.csr_array:
    weights = sparse.csr_array(abs(Z))
    if weights.shape[0] != weights.shape[1]:
        raise ValueError(f"A graph needs a square representation_, not one of shape {Z.shape}.")
    return _narrow(weights - sparse.diags_array(weights.diagonal()))


def _narrow(graph: sparse.csr_array) -> sparse.csr_array:
    """Store the indices in 32 bits, as scikit-learn's spectral methods require."""
    graph.indices, graph.indptr = sparse.safely_cast_index_arrays(graph)
    return graph


def _soft_graph(cosines: NDArray) -> Graph:
    """Weigh each link by the eighth power of its cosine, relative to the row's largest."""
    weights = cosines / np.maximum(cosines.max(axis=1, keepdims=True), 1e-20)
    strong = weights > _FAINTEST
    # Choose the storage that multiplies faster.
    if np.count_nonzero(strong) < strong.size / 12:
        links = weights[strong] ** 8, np.nonzero(strong)
        weights = _narrow(sparse.csr_array(links, cosines.shape))
    else:
        weights *= strong
        for _ in range(3):
            weights *= weights
    return weights + weights.T


def _neighbour_graph(cosines: NDArray) -> Graph:
    """Link each row, with equal weights, to the few with the largest cosines."""
    indices = nearest(cosines, _NEIGHBOURS)
    linked = np.take_along_axis(cosines, indices, axis=1) > 1e-6
    return neighbour_graph(indices, linked.astype(np.float32))
