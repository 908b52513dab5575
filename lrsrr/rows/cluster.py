"""Blocks of rows held by the workers of a `dask.distributed` cluster.

Each chunk of rows, with all that steps have added to it, is a future. A step is a task that makes
the next one from a copy. Tasks are therefore pure, so Dask may move, spill or repeat them, and it
rebuilds a lost chunk by running its steps again.
"""

import pickle
import warnings
from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import deepcopy
from threading import Event
from typing import Any

import dask.array as da
import numpy as np
from dask.base import get_scheduler
from dask.sizeof import sizeof
from distributed import Client, Future, Status, futures_of, worker_client

from ..arrays import Array, precision, to_host
from .local import LocalRows, Step, add_up

_WORKING_COPIES = 6  # of a chunk in a step: itself, two iterates, their successors and a result
_FAN_IN = 16  # The most sums that one task, or the client, receives.
_PATIENCE = 30  # seconds for which every worker may be paused, as it is while it spills


def _client() -> Client | None:
    """Return the client on which Dask would compute here, if it would use one."""
    owner = getattr(get_scheduler(), "__self__", None)
    return owner if isinstance(owner, Client) else None


def has_cluster() -> bool:
    """Tell whether a `distributed.Client` is open, and no other scheduler has been chosen."""
    return _client() is not None


class ClusterRows:
    """`Rows` for a Dask array. Sums are added in the order of the rows, wherever those are."""

    def __init__(self, X: da.Array, others: dict[str, Array]) -> None:
        if (client := _client()) is None:
            raise ValueError("Solving on a Dask array needs a distributed.Client as the scheduler.")
        self.shape, self.dtype, self._client = X.shape, precision(X), client
        self._sizes = tuple(size for size in X.chunks[0] if size)
        self._require_room(_WORKING_COPIES * max(self._sizes) * X.shape[1] * self.dtype.itemsize)
        self._chunks = [
            self._submit(_Chunk, rows, dict(zip(others, pieces, strict=True)))
            for rows, *pieces in zip(*map(self._split, (X, *others.values())), strict=True)
        ]

    def sum(self, step: Step, *arguments: Any) -> list[np.ndarray]:
        sums = self._run(LocalRows.sum, step, arguments)
        while len(sums) > _FAN_IN:
            groups = [sums[first : first + _FAN_IN] for first in range(0, len(sums), _FAN_IN)]
            sums = self._client.map(add_up, groups, pure=False)
        return add_up(self._gather(sums))

    def collect(self, step: Step, *arguments: Any) -> da.Array:
        parts = self._run(LocalRows.collect, step, arguments)
        shapes = self._gather(self._client.map(_shape_and_type, parts, pure=False))
        pairs = zip(parts, shapes, strict=True)
        return da.concatenate([da.from_delayed(part, *shape) for part, shape in pairs])

    def _split(self, array: Array) -> list:
        if not isinstance(array, da.Array):
            return np.split(to_host(array), np.cumsum(self._sizes[:-1], dtype=int))
        array = self._client.persist(array.rechunk((self._sizes, *array.shape[1:])))
        return sorted(futures_of(array), key=lambda future: future.key)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Send data in the graph, against Dask's advice: it cannot rebuild what was scattered."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(function, *arguments, pure=False)

    def _run(self, method: Callable[..., Any], step: Step, arguments: tuple) -> list[Future]:
        """Replace each chunk by its successor, which frees it. Return the steps' results."""
        # Pickled now, since the caller may change its arrays before the step is repeated. It is a
        # task of its own, or the workers' records would keep a copy for each chunk.
        call = self._submit(bytes, pickle.dumps((method, step, arguments)))
        calls = [call] * len(self._chunks)
        self._chunks = self._client.map(_after, self._chunks, calls, key=step.__name__, pure=False)
        # A result is taken out at once, before its chunk can be spilled.
        return self._client.map(_result, self._chunks, pure=False, priority=1)

    def _gather(self, futures: list[Future]) -> list:
        with ExitStack() as stack:
            with suppress(ValueError):  # Inside a task, leave its thread to the steps.
                stack.enter_context(worker_client())
            for future in futures:
                self._wait(future)
            return self._client.gather(futures)

    def _wait(self, future: Future) -> None:
        """Wait, but not for workers that all stay paused for lack of memory."""
        # Dask's own time-outs leave reference cycles, which would keep chunks alive.
        done, paused = Event(), 0
        future.add_done_callback(lambda _: done.set())
        while not done.wait(1):
            paused = paused + 1 if set(self._of_workers("status")) == {Status.paused} else 0
            if paused >= _PATIENCE:
                raise MemoryError("The Dask workers are out of memory. Add more, or pass float32.")

    def _require_room(self, n_bytes: int) -> None:
        """Only one chunk must fit: the others can spill, or go to workers that are yet to come."""
        limits = self._of_workers("memory_limit")
        if limits and all(limits) and n_bytes > max(limits):
            raise MemoryError(
                f"A chunk of X needs about {n_bytes / 2**30:.1f} GiB, and no Dask worker has more "
                f"than {max(limits) / 2**30:.1f} GiB. Rechunk X to fewer rows, or pass float32."
            )

    def _of_workers(self, name: str) -> list:
        """Ask the scheduler, since a question to a dying worker would wait for a time-out."""
        return self._client.run_on_scheduler(
            lambda dask_scheduler: [getattr(w, name) for w in dask_scheduler.workers.values()]
        )


# The rest runs on the workers.


class _Chunk(LocalRows):
    """A chunk's blocks, and the result of the step that left them so."""

    result: Any = None

    def __init__(self, X: np.ndarray, others: dict[str, np.ndarray]) -> None:
        super().__init__(np.ascontiguousarray(X), others)

    def __sizeof__(self) -> int:
        """Dask weighs this when it moves or spills a chunk, or retires a worker."""
        return sum(sizeof(vars(block)) for block in self._blocks) + sizeof(self.result)

    def copy(self) -> "_Chunk":
        """Copy all that a step may write to, and X if Dask has read it back misaligned."""
        copies = {id(self.result): None}
        for name, first in vars(self._blocks[0]).items():
            parts = new = [getattr(block, name) for block in self._blocks]
            if isinstance(first, np.ndarray) and first.ndim:
                if name != "X" or not first.flags.aligned:
                    # One large allocation is quicker than many small ones.
                    new = np.split(np.concatenate(parts), np.cumsum([len(p) for p in parts[:-1]]))
                copies.update(zip(map(id, parts), new, strict=True))
        return deepcopy(self, copies)


def _after(chunk: _Chunk, call: bytes) -> _Chunk:
    method, step, arguments = pickle.loads(call)
    chunk = chunk.copy()
    chunk.result = method(chunk, step, *arguments)
    return chunk


def _result(chunk: _Chunk) -> Any:
    return chunk.result


def _shape_and_type(part: np.ndarray) -> tuple:
    return part.shape, part.dtype
