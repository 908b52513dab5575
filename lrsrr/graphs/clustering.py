"""Clustering of a complete matrix, from its rows to their labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import Array, namespace, to_host
from ..backends import Auto, Thresholder
from ..threads import borrowed_cores
from .affinity import Graph
from .coordinates import count_directions, unit_rows
from .counting import count_clusters
from .mixture import Mixture, fit_mixture, leading_axes, model_cost
from .neighbours import angle_graph
from .outliers import unexplained_rows
from .search import NEIGHBOURS, SLACK, Cut, best_cut
from .spectral import discretized, first_centres, leading_eigenpairs, modularity
from .views import whitened

_FEWEST_ROWS = 3  # for each cluster, when their number is estimated
_ROWS_PER_GROUP, _MOST_GROUPS, _MOST_AXES = 20, 50, 160  # for `quick_labels`


class Clustering(NamedTuple):
    """A label for each row, the best graph, and the subspaces that label new rows.

    A row that is not `explained` had no part in any of them: it has no links, and its label is
    that of the likeliest subspace.
    """

    labels: NDArray
    graph: Graph
    mixture: Mixture
    explained: NDArray


def cluster_rows(
    X: NDArray,
    n_clusters: int | None,
    seed: int,
    max_clusters: int = 50,
    graphs: Sequence[Graph] = (),
) -> Clustering:
    """Group the rows of X by subspace, in O(n²) time and memory.

    `n_clusters` is estimated if it is None. `graphs` on the rows replace the default candidates.
    """
    rows = unit_rows(X)
    explained = ~unexplained_rows(rows, seed)
    if count_directions(rows[explained]) < (n_clusters or 1):
        explained[:] = True
    kept = rows[explained]
    axes = leading_axes(kept, n_clusters or 1)
    scores = kept @ axes.vectors.T

    most = min(n_clusters or min(max_clusters, len(kept) // _FEWEST_ROWS), count_directions(kept))
    count = count_clusters(scores, axes.values, most, seed) if not n_clusters and most > 1 else most
    cut = whole = Cut(np.zeros(len(kept), dtype=int), sparse.csr_array((len(kept), len(kept))))
    if count > 1:
        among_kept = [graph[explained][:, explained] for graph in graphs]
        cut = best_cut(scores, axes.values, count, seed, among_kept)
    if n_clusters is None:
        # One cluster has no margin, so only the likelihood can speak for it.
        whole = whole._replace(graph=cut.graph)
        cut = min(whole, cut, key=lambda cut: model_cost(unit_rows(scores), cut.labels))

    mixture = fit_mixture(kept, axes, cut.labels)[0]
    labels = np.empty(len(X), dtype=int)
    labels[explained] = cut.labels
    if not explained.all():
        labels[~explained] = mixture.predict(rows[~explained])
    placing = sparse.eye_array(len(X), dtype=np.float32, format="csr")[:, explained]
    return Clustering(labels, placing @ cut.graph @ placing.T, mixture, explained)


def quick_labels(X: Array, n_clusters: int | None, seed: int = 0) -> NDArray:
    """Return rough labels, for starting another model, from one neighbour graph.

    With no `n_clusters`, take the cut of highest modularity, which errs towards too many.
    """
    rows, (n, d) = unit_rows(X), X.shape
    most = min(n_clusters or min(n // _ROWS_PER_GROUP, _MOST_GROUPS), count_directions(rows))
    if most < 2:
        return np.zeros(n, dtype=int)
    xp, svd = namespace(X), Thresholder(Auto(), np.random.default_rng(seed))
    U, s, _ = svd.leading(xp.astype(rows, xp.float32), min(n - 1, d, _MOST_AXES))
    values = to_host(s)
    # Values at the level of rounding would be blown up by whitening.
    rank = min(n_clusters or most // 4, int(np.sum(values > 1e-3 * values[0])) - 1)
    graph = angle_graph(whitened(U * s, values, rank), NEIGHBOURS)
    return _modular_cut(graph, most, n_clusters, seed)


@borrowed_cores()  # It alternates between NumPy's and SciPy's BLAS, whose threads would fight.
def _modular_cut(graph: sparse.csr_array, most: int, count: int | None, seed: int) -> NDArray:
    vectors = leading_eigenpairs(graph, most, seed, SLACK)[1]

    def rough_modularity(count: int) -> float:
        points = vectors[:, :count]
        return modularity(graph, np.argmax(points @ first_centres(points).T, axis=1))

    if not count:
        rough = max(np.unique(np.geomspace(2, most, 8).round().astype(int)), key=rough_modularity)
        near = range(max(2, 3 * rough // 4), min(4 * rough // 3, most) + 1)
        count = max(near, key=rough_modularity)
    return discretized(vectors[:, :count])
