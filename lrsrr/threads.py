"""Threads for work that releases the GIL.

Numba's own threading layers break under fork or concurrent calls, and contend with BLAS. So
kernels are serial, and plain threads borrow the cores that BLAS is allowed to use.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")

# One thread at a time may borrow, or two could restore the BLAS setting in the wrong order.
_borrowing = threading.Lock()
_borrowed = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def borrowed_cores() -> Iterator[int]:
    """Hold BLAS to one thread, and yield how many it had. Nested uses yield the same number."""
    if not _borrowing.acquire(blocking=False):
        yield getattr(_borrowed, "count", 1)
        return
    try:
        _borrowed.count = min((blas.num_threads for blas in _blas().lib_controllers), default=1)
        with _blas().limit(limits=1):
            yield _borrowed.count
    finally:
        _borrowed.count = 1
        _borrowing.release()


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
        finally:  # After an error or Ctrl-C, the other threads stop at their next item.
            waiting.clear()

    # A pool for each call leaves nothing behind for a fork to inherit.
    with borrowed_cores() as count, ThreadPoolExecutor(count) as pool:
        others = [pool.submit(work) for _ in range(min(count, len(items)) - 1)]
        _borrowed.count = 1  # The cores are all busy now, so nested calls stay serial.
        try:
            work()
        finally:
            _borrowed.count = count
        for other in others:
            other.result()
    return [results[place] for place in range(len(items))]


def even_slices(length: int, count: int) -> list[slice]:
    """Cut `range(length)` into at most `count` nonempty slices of nearly equal size."""
    count = max(1, min(count, length))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]
