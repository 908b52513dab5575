"""The choice of a graph without labels: cut each candidate, and judge the subspaces found."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..threads import borrowed_cores, thread_map
from .affinity import Graph, angle_graphs
from .coordinates import Axes, unit_rows
from .mixture import JUDGING_POWER, partition_cost
from .spectral import consensus, leading_eigenpairs, normalized_cut

#: Builds one graph of each kind. They may be dense, so only a few exist at a time.
Source: TypeAlias = Callable[[], Sequence[Graph]]

_RANK_STEP = 2 ** (1 / 3)
_TEMPERATURE = 0.012  # costs this close are a tie, which a vote settles better than the lowest
_WORTH_THREADS = 300  # samples; below that the interpreter's lock is held most of the time


class Cut(NamedTuple):
    """Labels, how badly they fit subspaces, and which of a source's graphs gave them."""

    cost: float
    labels: NDArray
    source: Source
    kind: int


def shape_interaction_sources(X: NDArray, axes: Axes, lowest_rank: int) -> list[Source]:
    """Return graphs from the plain angles, and from LRR's closed form Z = U Uᵀ at many ranks."""
    scores = X @ axes.vectors.T
    # Past half the number of samples, the rows of U are all nearly orthogonal.
    highest = min(len(axes.values), len(X) // 2)
    ranks = [min(lowest_rank, highest)]
    while ranks[-1] < highest:
        ranks.append(min(highest, max(ranks[-1] + 1, round(ranks[-1] * _RANK_STEP))))
    U = scores / axes.values
    return [partial(angle_graphs, rows) for rows in (scores, *(U[:, :rank] for rank in ranks))]


def best_cut(X: NDArray, axes: Axes, sources: list[Source], n_clusters: int, seed: int) -> Cut:
    """Return the cut whose subspaces fit X best, with labels voted by all that come close."""
    rows = unit_rows(X @ axes.projection(JUDGING_POWER))
    known: dict[bytes, float] = {}  # many graphs agree

    def judge(source: Source) -> list[Cut]:
        cuts = []
        for kind, graph in enumerate(source()):
            labels = normalized_cut(graph, n_clusters, seed)
            if (key := labels.tobytes()) not in known:
                known[key] = partition_cost(rows, labels)
            cuts.append(Cut(known[key], labels, source, kind))
        return cuts

    if n_clusters == 1:
        return Cut(0, np.zeros(len(X), dtype=int), sources[0], 0)
    cuts = sorted(chain(*_map(judge, sources, len(X))), key=lambda cut: cut.cost)
    close = [cut for cut in cuts if cut.cost < cuts[0].cost + 4 * _TEMPERATURE]
    if len({cut.labels.tobytes() for cut in close}) < 2:
        return cuts[0]
    weights = np.exp([(cuts[0].cost - cut.cost) / _TEMPERATURE for cut in close])
    labels = consensus([cut.labels for cut in close], weights, n_clusters)
    return cuts[0]._replace(labels=labels)


def likely_counts(sources: list[Source], n_samples: int, most: int, seed: int) -> list[int]:
    """Return one, and the number of clusters that the eigengaps suggest in each kind of graph."""
    most = min(most, n_samples // 3)
    if most < 2:
        return [1]

    def gaps(source: Source) -> list[NDArray]:
        spectra = (leading_eigenpairs(graph, most + 1, seed)[0] for graph in source())
        return [np.diff(np.log(0.1 + values[0] - values[1:])) for values in spectra]

    votes = np.square(_map(gaps, sources, n_samples)).sum(axis=0)
    return sorted({1, *(2 + votes.argmax(axis=1)).tolist()})


def _map(function: Callable[[Source], list], sources: list[Source], n_samples: int) -> list[list]:
    if n_samples >= _WORTH_THREADS:
        return thread_map(function, sources)
    with borrowed_cores():  # or NumPy's and SciPy's BLAS threads spin against each other
        return [function(source) for source in sources]
