"""Blocks of rows held by the workers of a `dask.distributed` cluster.

Steps change their blocks in place, which Dask's task graph cannot describe: after losing a worker
it would quietly start a block again from the beginning. So the blocks live outside the graph, a
step is one broadcast, and a lost worker is an error.
"""

import asyncio
import uuid
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client, futures_of, get_client, get_worker, wait

from ..arrays import Array, precision, to_host
from .local import LocalRows, Step, add_up

_WORKING_COPIES = 3.2  # of X: itself, a multiplier and a result, with the small per-row state
_PATIENCE = 10.0  # seconds between looks at whether any worker can still work
_USABLE_MEMORY = 0.8  # Dask pauses a worker beyond this share of its limit.

# On a worker: each run's blocks, and the results that wait to be handed to Dask, by chunk number.
_held: dict[tuple[str, str], dict[int, Any]] = {}


class WorkerLostError(RuntimeError):
    """A worker that held part of a fit is gone."""

    def __str__(self) -> str:
        return "A Dask worker was lost, and its share of the solver's state with it. Fit again."


def has_cluster() -> bool:
    """Tell whether a `distributed.Client` is open."""
    try:
        return get_client().status == "running"
    except ValueError:
        return False


class ClusterRows:
    """`Rows` for a Dask array. Each chunk of rows stays on the worker that computed it."""

    def __init__(self, X: da.Array, others: dict[str, Array]) -> None:
        self.shape, self.dtype = X.shape, precision(X)
        self._client, self._token = get_client(), uuid.uuid4().hex
        _require_room(self._client, X.nbytes)
        X = self._client.persist(X.rechunk({1: -1}))
        _finish(self._client, X)
        places = self._client.who_has(futures_of(X))
        ends, others = np.cumsum(X.chunks[0]), {k: to_host(v) for k, v in others.items()}
        shares: dict[str, dict] = defaultdict(dict)
        self._owners = {}
        for number, (end, size) in enumerate(zip(ends, X.chunks[0], strict=True)):
            if size:
                key = (X.name, number, 0)
                if not places.get(key):
                    raise WorkerLostError
                self._owners[number] = owner = places[key][0]
                shares[owner][number] = key, {k: v[end - size : end] for k, v in others.items()}
        self._workers = list(shares)
        weakref.finalize(self, _release, self._client, self._token)
        for worker, share in shares.items():
            self._run(_adopt, [worker], self._token, share)

    def _run(self, function: Callable[..., Any], workers: list[str], *arguments: Any) -> list:
        try:
            # Asking first is quick; calling a worker that has left waits for a time-out.
            if len(self._client.nthreads(workers)) < len(workers):
                raise WorkerLostError
            answers = self._client.run(function, *arguments, workers=workers)
        except OSError as error:
            raise WorkerLostError from error
        return [answers[worker] for worker in workers]

    def sum(self, step: Step, *arguments: Any) -> list[np.ndarray]:
        return add_up(self._run(_sum, self._workers, self._token, step, arguments))

    def collect(self, step: Step, *arguments: Any) -> da.Array:
        name, parts = uuid.uuid4().hex, []
        layouts = self._run(_collect, self._workers, self._token, name, step, arguments)
        for number, (shape, dtype) in sorted(item for layout in layouts for item in layout.items()):
            owner = self._owners[number]
            future = self._client.submit(
                _hand_over, owner, name, number, workers=[owner], allow_other_workers=True
            )
            parts.append(da.from_delayed(future, shape, dtype))
        stacked = da.concatenate(parts)
        _finish(self._client, stacked)
        return stacked


def _finish(client: Client, array: da.Array) -> None:
    """Wait for the chunks, but not for workers that are all gone or paused for lack of memory."""
    while True:
        with suppress(TimeoutError):
            wait(array, timeout=_PATIENCE)
            return
        states = client.run(lambda dask_worker: dask_worker.status.name).values()
        if not states:
            raise WorkerLostError
        if set(states) == {"paused"}:
            raise MemoryError("Every Dask worker is out of memory. Add workers, or pass float32.")


def _require_room(client: Client, n_bytes: float) -> None:
    limits = client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
    if not limits:
        raise RuntimeError("The Dask cluster has no workers.")
    if all(limits) and (needed := _WORKING_COPIES * n_bytes / _USABLE_MEMORY) > sum(limits):
        raise MemoryError(
            f"This fit needs about {needed / 2**30:.1f} GiB across the workers, whose limits add "
            f"up to {sum(limits) / 2**30:.1f} GiB. Add workers, or pass float32."
        )


def _release(client: Client, token: str) -> None:
    """Free the blocks without waiting, since garbage collection can strike on any thread."""

    async def tell() -> None:
        with suppress(OSError):
            await client.run(_forget, token, on_error="ignore")

    if client.status == "running" and client.loop:
        client.loop.add_callback(tell)


# The rest runs on the workers.


def _adopt(token: str, share: dict[int, tuple], dask_worker: Any) -> None:
    if any(key not in dask_worker.data for key, _ in share.values()):
        raise WorkerLostError
    _held[dask_worker.address, token] = {
        number: LocalRows(np.ascontiguousarray(dask_worker.data[key]), others)
        for number, (key, others) in share.items()
    }


async def _each_chunk(worker: Any, token: str, action: Callable[[LocalRows], Any]) -> dict:
    """Work on the worker's own threads, so that its event loop keeps answering."""
    chunks, loop = _held[worker.address, token], asyncio.get_running_loop()
    jobs = (loop.run_in_executor(worker.executor, action, rows) for rows in chunks.values())
    return dict(zip(chunks, await asyncio.gather(*jobs), strict=True))


async def _sum(token: str, step: Step, arguments: tuple, dask_worker: Any) -> list[np.ndarray]:
    sums = await _each_chunk(dask_worker, token, lambda rows: rows.sum(step, *arguments))
    return add_up(sums.values())


async def _collect(token: str, name: str, step: Step, arguments: tuple, dask_worker: Any) -> dict:
    parts = await _each_chunk(dask_worker, token, lambda rows: rows.collect(step, *arguments))
    _held[dask_worker.address, name] = parts
    return {number: (part.shape, part.dtype) for number, part in parts.items()}


def _take(name: str, number: int, dask_worker: Any) -> np.ndarray:
    parts = _held.get((dask_worker.address, name), {})
    if number not in parts:
        raise WorkerLostError
    if len(parts) == 1:
        _held.pop((dask_worker.address, name))
    return parts.pop(number)


def _hand_over(owner: str, name: str, number: int) -> np.ndarray:
    """Make a result into a Dask chunk. Dask may have moved this task to another worker."""
    if get_worker().address == owner:
        return _take(name, number, get_worker())
    if not get_client().nthreads([owner]):
        raise WorkerLostError
    return get_client().run(_take, name, number, workers=[owner])[owner]


def _forget(token: str, dask_worker: Any) -> None:
    _held.pop((dask_worker.address, token), None)
