"""Threads for work that releases the GIL.

Numba's own threading layers break under fork or concurrent calls, and contend with BLAS. So
kernels are serial, and plain threads borrow the cores that BLAS is allowed to use.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")

# One thread at a time may borrow, or two could restore the BLAS setting in the wrong order.
_borrowing = threading.Lock()
_borrowed = threading.local()
_MOST_HELPERS = 256


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def kept_helpers() -> Iterator[ThreadPoolExecutor]:
    """Let every `thread_map` within share its threads, since starting one takes half a millisecond.

    They start when first needed and end with the outermost use, so none outlives a fit.
    """
    if helpers := getattr(_borrowed, "helpers", None):
        yield helpers
        return
    try:
        with ThreadPoolExecutor(_MOST_HELPERS, "lrsrr") as _borrowed.helpers:
            yield _borrowed.helpers
    finally:
        _borrowed.helpers = None


@contextmanager
def borrowed_cores() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had. Nested uses yield the same number."""
    if not _borrowing.acquire(blocking=False):
        yield getattr(_borrowed, "count", 1)
        return
    try:
        with _one_blas_thread() as _borrowed.count:
            yield _borrowed.count
    finally:
        _borrowed.count = 1
        _borrowing.release()


@contextmanager
def _one_blas_thread() -> Iterator[int]:
    """Yield the cores set free. Undo only our own change: other threads may set limits too."""
    counts = {blas: blas.num_threads for blas in _blas().lib_controllers}
    if not counts:  # Apple's Accelerate shows no limit, so follow scikit-learn's own threads.
        from sklearn.utils._openmp_helpers import _openmp_effective_n_threads

        yield _openmp_effective_n_threads()
        return
    threaded = [blas for blas, count in counts.items() if count > 1]
    # threadpoolctl lets one thread at a time set limits, until that thread leaves a limiter.
    with _blas().select(user_api=[]).limit():
        try:
            for blas in threaded:
                blas.set_num_threads(1)
            # Another package may have loaded a serial BLAS, which says nothing of the cores.
            yield max(counts.values()) if all(blas.num_threads == 1 for blas in threaded) else 1
        finally:
            for blas in threaded:
                if blas.num_threads == 1:
                    blas.set_num_threads(counts[blas])


def _limit_this_thread() -> None:
    """MKL and OpenMP builds keep a limit for each thread. Builds on pthreads share one."""
    for blas in _blas().lib_controllers:
        if getattr(blas, "threading_layer", None) != "pthreads":
            blas.set_num_threads(1)


def thread_map(function: Callable[[Item], Value], items: Sequence[Item]) -> list[Value]:
    """Apply `function` to each item, on as many threads as BLAS would use."""
    if len(items) < 2:
        return [function(item) for item in items]
    waiting, results = deque(enumerate(items)), {}

    def work() -> None:
        try:
            while True:
                try:
                    place, item = waiting.popleft()
                except IndexError:
                    return
                results[place] = function(item)
        finally:
            waiting.clear()  # After an error or Ctrl-C, the others stop at their next item.

    def assist() -> None:
        _limit_this_thread()
        work()

    with borrowed_cores() as count, kept_helpers() as helpers:
        others = []
        _borrowed.count = 1  # The cores are all busy now, so nested calls stay serial.
        try:
            with suppress(RuntimeError):  # If no more can start, those that did do the work.
                for _ in range(min(count, len(items)) - 1):
                    others.append(helpers.submit(assist))
            work()
        finally:
            _borrowed.count = count
            # A helper that has not woken yet is not waited for.
            wait(started := [other for other in others if not other.cancel()])
    for other in started:
        other.result()
    return [results[place] for place in range(len(items))]


def even_slices(length: int, count: int) -> list[slice]:
    """Cut `range(length)` into at most `count` nonempty slices of nearly equal size."""
    count = max(1, min(count, length))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
