"""The number of clusters."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .judging import BALANCE, imbalance, leading_rows, log_margin
from .merging import merges
from .mixture import reassigned
from .search import NEIGHBOURS, SLACK
from .spectral import discretized, leading_eigenpairs, modularity
from .views import find_views, spread

_COUNTS_TRIED, _POLISHED = 12, 4
_FLAT = 0.01  # of modularity
_TOLERANCE = 0.05  # margins this close, relatively, are a tie


def count_clusters(scores: NDArray, values: NDArray, most: int, seed: int) -> int:
    """Return the largest number of clusters, from two to `most`, that stand well apart.

    The graph and the cut with the highest modularity give a first count. That count is too high
    for a few large subspaces, which modularity cuts into wedges, so it only bounds the answer.
    The communities then merge one by one. Wedges of one subspace explain each other's rows,
    and the mean margin rises until none is left.
    """
    ladder = np.unique(np.geomspace(2, most, _COUNTS_TRIED).round().astype(int))
    views = find_views(scores, values, n_clusters=int(np.median(ladder)))

    def cuts(graph: sparse.csr_array, counts: Iterable[int]) -> list[tuple[float, NDArray]]:
        vectors = leading_eigenpairs(graph, most, seed, SLACK)[1]
        partitions = (discretized(vectors[:, :count]) for count in counts)
        return [(modularity(graph, labels), labels) for labels in partitions]

    graphs = [view.angle_graph(NEIGHBOURS) for view in views.values()]
    peaks = spread(lambda graph: max(q for q, _ in cuts(graph, ladder)), graphs, len(scores))
    graph = graphs[np.argmax(peaks)]
    # The peak is flat, and a bound should err high, so take the finest cut that is near it.
    near = max(peaks) - _FLAT
    pieces = [labels for q, labels in cuts(graph, range(2, most + 1)) if q >= near][-1]
    if not pieces.any():
        return 1
    leading = leading_rows(scores, values, pieces)
    *path, _ = merges(leading, pieces, graph, pieces.max() + 1)
    # A piece that straddles two subspaces hides their margin, which matters when they are few.
    polished = (reassigned(leading.rows, labels) for labels in path[-_POLISHED:])
    path += [labels for labels in polished if np.bincount(labels).min() > NEIGHBOURS]

    def separation(labels: NDArray) -> float:
        return log_margin(leading, labels) - BALANCE * imbalance(labels)

    separations = np.array(spread(separation, path, len(scores)))
    close = np.flatnonzero(separations > separations.max() - _TOLERANCE)
    return 1 + int(max(path[i].max() for i in close))
