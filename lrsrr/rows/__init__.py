"""Per-row state in blocks, for algorithms whose samples couple only through small sums."""

from typing import Any

import numpy as np
from array_api_compat import is_dask_array

from ..arrays import Array
from .local import Block, LocalRows, Rows, Step

__all__ = ["Block", "Rows", "map_rows", "split_rows"]


def split_rows(X: Array, *, whole: bool = False, **others: Array) -> Rows:
    """Cut X, and other arrays with as many rows, into blocks that stay where X lives.

    `whole` keeps an in-memory X in one block.
    """
    if is_dask_array(X):
        from .cluster import ClusterRows

        return ClusterRows(X, others)
    return LocalRows(X, others, whole)


def map_rows(X: Array, step: Step, *arguments: Any) -> Array:
    """Stack `step(block, *arguments)` over blocks that keep no state. A Dask result is lazy."""
    if not is_dask_array(X):
        return LocalRows(X, {}).collect(step, *arguments)
    X, row = X.rechunk({1: -1}), map_rows(np.zeros((1, X.shape[1]), X.dtype), step, *arguments)

    def run(chunk: np.ndarray) -> np.ndarray:
        return map_rows(chunk, step, *arguments) if len(chunk) else row[:0]

    layout = {"drop_axis": 1} if row.ndim == 1 else {"chunks": (X.chunks[0], row.shape[1:])}
    return X.map_blocks(run, meta=row[:0], **layout)
