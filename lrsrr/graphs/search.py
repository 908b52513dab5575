"""The choice of a partition without labels: cut many graphs, and let the best cuts vote."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .affinity import Graph
from .coordinates import unit_rows
from .judging import Judge, Leading, leading_rows
from .merging import merges
from .mixture import JUDGING_POWER, partition_cost, reassigned
from .neighbours import Neighbours
from .spectral import consensus, normalized_cut, renumbered
from .views import find_views, spread

NEIGHBOURS = 10
SLACK = 0.1  # of the mean degree; a group of weakly linked rows is then not worth a cluster
_PIECE_NEIGHBOURS = 3
_PIECES_PER_CLUSTER = 2.5
_TEMPERATURE = 0.02  # scores this close are a tie, which a vote settles better than the lowest


class Cut(NamedTuple):
    """Labels, and the graph that gave them."""

    labels: NDArray
    graph: Graph


def best_cut(
    scores: NDArray, values: NDArray, n_clusters: int, seed: int, graphs: Sequence[Graph] = ()
) -> Cut:
    """Partition unit rows, given as their `scores` on principal axes with those singular `values`.

    The candidates are cuts of `graphs` if there are any, and otherwise of the rows' own graphs.
    The graph that is returned is the best candidate's.
    """
    on_threads = partial(spread, n_samples=len(scores))
    views = find_views(scores, values, n_clusters)
    rows = unit_rows(scores * values ** (JUDGING_POWER - 1))

    def cut(graph: Graph, **slack: float) -> Cut:
        return Cut(normalized_cut(graph, n_clusters, seed, **slack), graph)

    if graphs:
        cuts = on_threads(cut, graphs)
    else:
        near = [view.angle_graph(NEIGHBOURS) for view in views.values()]
        cuts = on_threads(partial(cut, slack=SLACK), near)
    rough = min(cuts, key=lambda cut: partition_cost(rows, cut.labels))
    if not rough.labels.any():
        return rough
    leading = leading_rows(scores, values, rough.labels)
    judge = Judge(rows, leading, [view.code_graph() for view in views.values()])
    if not graphs:
        cuts += on_threads(cut, [view.soft_graph() for view in views.values()])
        # Merging is for curved clusters, whose nearest neighbours strong whitening would scatter.
        mild = [view for rank, view in views.items() if rank <= 2 * n_clusters]
        merge = partial(_merged_cuts, leading=leading, n_clusters=n_clusters, seed=seed)
        cuts += [cut for pair in on_threads(merge, mild) for cut in pair]

    # k-means can leave a cluster empty, and scores for different numbers are not comparable.
    most = max(cut.labels.max() for cut in cuts)
    cuts = [cut for cut in cuts if cut.labels.max() == most]
    costs = np.array(on_threads(judge, [cut.labels for cut in cuts]))
    best = cuts[costs.argmin()]
    weights = np.exp((costs.min() - costs) / _TEMPERATURE)
    close = np.flatnonzero(weights > np.exp(-4))
    labels = best.labels
    if len({cuts[i].labels.tobytes() for i in close}) > 1:
        labels = consensus([cuts[i].labels for i in close], weights[close], most + 1)
    # Where subspaces cross, neighbours mislead and only the likelihood can sort the rows.
    labels = min(labels, renumbered(reassigned(leading.rows, labels)), key=judge)
    return Cut(labels, best.graph)


def _merged_cuts(view: Neighbours, leading: Leading, n_clusters: int, seed: int) -> list[Cut]:
    """Cut two very sparse graphs into pieces, and merge each set of pieces into clusters."""
    n_pieces = min(int(_PIECES_PER_CLUSTER * n_clusters), len(leading.rows))

    def merged(fine: sparse.csr_array, links: sparse.csr_array) -> Cut:
        path = merges(leading, normalized_cut(fine, n_pieces, seed), links, n_clusters)
        labels = next(labels for labels in path if labels.max() < n_clusters)
        return Cut(renumbered(labels), fine)

    codes = view.code_graph()
    # So few neighbours leave pieces with no link at all, so twice as many say which pieces touch.
    fine, links = view.angle_graph(_PIECE_NEIGHBOURS), view.angle_graph(2 * _PIECE_NEIGHBOURS)
    return [merged(fine, links), merged(codes, codes)]
