"""Cutting a sample into folds, each of which is judged by a model of the others."""

import math

import numpy as np

from ..arrays import Array, namespace, to_host
from ..rows import Block, map_rows
from ..rows.sampling import Sample

_MOST_FOLDS = 5
_LOSS = 0.02  # of the noise variance


def fold_places(sample: Sample) -> list[np.ndarray]:
    """Interleave the rows along a fixed direction, so that their order and units are immaterial.

    The rows of a group stay in one fold.
    """
    unit = np.where(sample.spread > 0, sample.spread, np.inf)
    direction = np.random.default_rng(0).standard_normal(len(unit))
    place = to_host(map_rows(sample.X, _along, sample.centre, unit, direction))
    labels = np.arange(len(place)) if sample.groups is None else sample.groups
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(np.bincount(group, place) / sizes, kind="stable"))
    order, count = np.argsort(place, kind="stable"), _count_folds(len(sizes), len(unit))
    return [order[rank[group[order]] % count == fold] for fold in range(count)]


def _count_folds(n: int, d: int) -> int:
    """With one of F folds of n rows left out, the noise seems larger by at most d / (n (F − 1))."""
    return min(1 + math.ceil(d / (n * _LOSS)), _MOST_FOLDS, n)


def _along(block: Block, centre: Array, unit: Array, direction: Array) -> Array:
    xp, X = namespace(block.X), block.X
    return xp.tanh(xp.where(X == X, (X - centre) / unit, 0.0)) @ direction
