"""Clusters built from pieces.

A cut into k parts would rather halve a long, thin cluster than part two that touch. A cut into
more parts does both, and the likelihood can then tell which pieces share a subspace.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .judging import Leading
from .mixture import group_cost, judging_scale
from .spectral import links_between

_PARTNERS = 3  # each cluster is tried with those that it is most linked to
_FAINT_LINK = 1e-3  # lets the likelihood choose among pieces with no link


def merges(
    leading: Leading, pieces: NDArray, graph: sparse.csr_array, n_clusters: int
) -> Iterator[NDArray]:
    """Yield the labels of the pieces, and again after each merge, down to one cluster.

    The pair a, b that merges next has the least loss of likelihood for the strength of its link,

        (cost(a ∪ b) − cost(a) − cost(b)) / (W(a, b) / W(a, all) + W(a, b) / W(b, all)).

    `n_clusters` is roughly how many are expected, which sets the ridge of the cost.
    """
    rows = leading.rows
    scale = judging_scale(rows, n_clusters, leading.floor)
    links = links_between(graph, pieces)
    clusters = [frozenset([piece]) for piece in range(len(links))]
    members = [np.flatnonzero(pieces == piece) for piece in range(len(links))]

    @cache
    def cost(cluster: frozenset[int]) -> float:
        return group_cost(rows[np.concatenate([members[piece] for piece in cluster])], *scale)

    @cache
    def loss(a: frozenset[int], b: frozenset[int]) -> float:
        return cost(a | b) - cost(a) - cost(b)

    labels = pieces
    yield labels
    while len(clusters) > 1:
        shares = links / np.maximum(links.sum(axis=1), 1e-30)
        strengths = shares + shares.T + _FAINT_LINK
        np.fill_diagonal(strengths, 0)
        partners = np.argsort(-strengths, axis=1)[:, : min(_PARTNERS, len(clusters) - 1)]
        pairs = [(a, b) for a, row in enumerate(partners.tolist()) for b in row]
        losses = np.array([loss(clusters[a], clusters[b]) for a, b in pairs])
        strength = np.take_along_axis(strengths, partners, axis=1).ravel()
        # A strong link makes a loss smaller, and a gain larger.
        scores = np.where(losses > 0, losses / strength, losses * strength)
        kept, gone = sorted(pairs[scores.argmin()])
        clusters[kept] |= clusters.pop(gone)
        links[kept] += links[gone]
        links[:, kept] += links[:, gone]
        links = np.delete(np.delete(links, gone, axis=0), gone, axis=1)
        labels = np.where(labels == gone, kept, labels - (labels > gone))
        yield labels
