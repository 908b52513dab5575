"""Neighbours under several metrics, from plain angles to LRR's shape interaction."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..arrays import Array, like
from ..threads import Item, Value, borrowed_cores, thread_map
from .neighbours import Neighbours, find_neighbours

_WORTH_THREADS = 300  # samples; below that the interpreter's lock is held most of the time


def whitened(scores: Array, values: NDArray, rank: int) -> Array:
    """Return U S / √(S² + s²) from the scores U S, where s is the value after the first `rank`.

    The products of these rows are the ridge representation Z = X (XᵀX + s² I)⁻¹ Xᵀ, a smooth form
    of LRR's Z = U Uᵀ at that rank. A rank of zero leaves the scores as they are.
    """
    return scores / like(np.hypot(values, values[rank]), scores) if rank else scores


def find_views(scores: NDArray, values: NDArray, n_clusters: int) -> dict[int, Neighbours]:
    """Return the neighbours of the whitened rows for a rank of zero, and for ranks that double."""
    # Past half the number of samples, whitened rows are all nearly orthogonal.
    highest = min(len(values), len(scores) // 2)
    lowest = max(1, n_clusters // 4)
    ranks = [0, *(lowest << step for step in range(32) if lowest << step < highest)]
    views = spread(lambda rank: find_neighbours(whitened(scores, values, rank)), ranks, len(scores))
    return dict(zip(ranks, views, strict=True))


def spread(function: Callable[[Item], Value], items: Sequence[Item], n_samples: int) -> list[Value]:
    """Apply `function` to each item, on threads if the graphs are large enough to gain."""
    if n_samples >= _WORTH_THREADS:
        return thread_map(function, items)
    with borrowed_cores():  # or NumPy's and SciPy's BLAS threads spin against each other
        return [function(item) for item in items]
