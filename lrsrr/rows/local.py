"""Blocks of rows in this process: cache-sized and threaded for NumPy, whole on a device."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial, reduce
from types import SimpleNamespace
from typing import Any, Protocol, TypeAlias

import numpy as np

from ..arrays import Array, is_foreign, like, namespace, precision, to_host
from ..devices import full_precision
from ..threads import Item, Value, borrowed_cores, even_slices, thread_map

#: Some rows of X and of the arrays split with it. A step may add its own attributes.
Block: TypeAlias = SimpleNamespace
Step: TypeAlias = Callable[..., Any]

_BLOCK_CELLS = 2**17  # A block and its temporaries stay in cache between the passes of a step.
_MANY_BLOCKS = 64  # Beyond these, blocks of twice the size spend less time in the interpreter.
_BLOCK_ROWS = 128  # Shorter blocks slow the matrix products down.
_LARGEST_BLOCK_CELLS = 2**23  # With very long rows, the temporaries' memory comes first.
_DEVICE_BLOCK_CELLS = 2**28
_THREAD_CELLS = 2**13  # Less work than this mostly waits for the interpreter.
_GROUPS = 32


class Rows(Protocol):
    """Blocks on which steps run as `step(block, *arguments)`.

    Floating NumPy arguments reach the step in the library, device and precision of X. A step is
    a module-level function, so that it can travel to a worker.
    """

    shape: tuple[int, int]
    dtype: np.dtype

    def sum(self, step: Step, *arguments: Any) -> list[np.ndarray]:
        """Run a step that returns a tuple of small arrays, or None. Add them up in float64."""

    def collect(self, step: Step, *arguments: Any) -> Array:
        """Run a step that returns something for each row. Stack it in an array like X."""


def add_up(parts: Iterable[Sequence[Any]]) -> list[np.ndarray]:
    """Add sequences of arrays in float64, position by position. A lone one stays as it is."""
    add = partial(np.add, dtype=np.float64)
    return list(reduce(lambda total, part: list(map(add, total, part)), parts))


class LocalRows:
    """`Rows` for an array in this process. Blocks are views, so steps must not write to X."""

    def __init__(self, X: Array, others: dict[str, Array], whole: bool = False) -> None:
        self.shape, self.dtype = (X.shape[0], X.shape[1]), precision(X)
        self._foreign, self._whole = is_foreign(X), whole
        self._model = X if self._foreign else np.empty(0, self.dtype)
        n, d = self.shape
        cells = min(max(n * d // _MANY_BLOCKS, _BLOCK_CELLS), 2 * _BLOCK_CELLS)
        cells = _DEVICE_BLOCK_CELLS if self._foreign else cells
        height = max(min(_BLOCK_ROWS, _LARGEST_BLOCK_CELLS // d), cells // d, 1)
        count = max(-(-n // height), 2 if n * d > 2 * cells else 1)
        count = 1 if whole or count == 1 else count + count % 2  # Two threads finish together.
        arrays = {"X": X} | {name: self._convert(array) for name, array in others.items()}
        self._slices = even_slices(n, count)
        self._blocks = [
            Block(**{name: array[rows, ...] for name, array in arrays.items()})
            for rows in self._slices
        ]
        # Fixed groups keep the order of addition, and so the result, the same on any threads.
        self._groups = even_slices(len(self._blocks), 1 if self._foreign else _GROUPS)

    def _convert(self, value: Any) -> Any:
        if isinstance(value, np.generic):  # A NumPy number would widen or capture the arrays.
            return value.item()
        floating = isinstance(value, np.ndarray) and value.dtype.kind == "f"
        return like(value, self._model) if floating else value

    def sum(self, step: Step, *arguments: Any) -> list[np.ndarray]:
        return sum_each([self], step, [arguments])[0]

    def _sum_group(self, group: slice, step: Step, arguments: tuple) -> list[np.ndarray]:
        return add_up(self._fetch(step(block, *arguments)) for block in self._blocks[group])

    def _fetch(self, parts: Sequence[Array] | None) -> list[np.ndarray]:
        if not self._foreign or not parts:
            return list(parts or ())
        # One transfer for all the sums, since each transfer waits for the device.
        xp, parts = namespace(self._model), [like(part, self._model) for part in parts]
        flat = to_host(xp.concat([xp.reshape(part, (-1,)) for part in parts])).astype(np.float64)
        ends = np.cumsum([np.prod(part.shape, dtype=int) for part in parts])
        pieces = zip(np.split(flat, ends[:-1]), parts, strict=True)
        return [piece.reshape(part.shape) for piece, part in pieces]

    def collect(self, step: Step, *arguments: Any) -> Array:
        arguments = tuple(map(self._convert, arguments))
        if len(self._blocks) == 1 or self._foreign:
            parts = self._map(lambda block: step(block, *arguments), self._blocks)
            return parts[0] if len(parts) == 1 else namespace(self._model).concat(parts)
        stacked: dict[str, np.ndarray] = {}

        def run(index: int) -> None:
            part = step(self._blocks[index], *arguments)
            if not stacked:  # The first part to finish shows the shape and type.
                stacked.setdefault("all", np.empty((self.shape[0], *part.shape[1:]), part.dtype))
            stacked["all"][self._slices[index]] = part

        thread_map(run, range(len(self._blocks)))
        return stacked["all"]

    def _map(self, function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
        """Apply a function to each of some pieces of work on rows like these."""
        (n, d), threaded_by_library = self.shape, self._foreign or self._whole
        if threaded_by_library or n == len(items) == 1:  # One row is too little for BLAS's threads.
            with full_precision(self._model):
                return list(map(function, items))
        with borrowed_cores():  # Kernels call SciPy's BLAS, whose threads would fight NumPy's.
            return thread_map(function, items) if n * d > _THREAD_CELLS else [*map(function, items)]


def map_each(parts: Sequence[LocalRows], step: Step, arguments: Sequence[tuple]) -> list[Any]:
    """Return what a step gives for each block of each part, which has its own arguments."""
    pairs = zip(parts, arguments, strict=True)
    tasks = [(block, *map(rows._convert, own)) for rows, own in pairs for block in rows._blocks]
    return parts[0]._map(lambda task: step(*task), tasks)


def sum_each(
    parts: Sequence[LocalRows], step: Step, arguments: Sequence[tuple]
) -> list[list[np.ndarray]]:
    """Return `Rows.sum` for each part, with its own arguments. All the blocks share the threads."""
    given = [tuple(map(rows._convert, own)) for rows, own in zip(parts, arguments, strict=True)]
    tasks = [(place, group) for place, rows in enumerate(parts) for group in rows._groups]
    # Threads that began on one part would each build the tables of its arguments.
    tasks.sort(key=lambda task: task[1].start)
    found = parts[0]._map(lambda t: parts[t[0]]._sum_group(t[1], step, given[t[0]]), tasks)
    by_part: list[list] = [[] for _ in parts]
    for (place, _), sums in zip(tasks, found, strict=True):
        by_part[place].append(sums)
    return parts[0]._map(_total, by_part) if len(tasks) > len(parts) else [*map(_total, by_part)]


def _total(parts: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
    return [np.asarray(total, dtype=np.float64) for total in add_up(parts)]
