"""Per-row state in blocks, for algorithms whose samples couple only through small sums."""

from array_api_compat import is_dask_array

from ..arrays import Array
from .local import Block, LocalRows, Rows

__all__ = ["Block", "Rows", "split_rows"]


def split_rows(X: Array, *, whole: bool = False, **others: Array) -> Rows:
    """Cut X, and other arrays with as many rows, into blocks that stay where X lives.

    `whole` keeps an in-memory X in one block.
    """
    if is_dask_array(X):
        from .cluster import ClusterRows

        return ClusterRows(X, others)
    return LocalRows(X, others, whole)
