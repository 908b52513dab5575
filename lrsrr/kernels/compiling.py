"""The one set of Numba options that every kernel uses, and the kernels' cache on disk."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

#: False under NUMBA_DISABLE_JIT, which debuggers and coverage tools set.
COMPILING = not numba.config.DISABLE_JIT  # type: ignore[attr-defined]

# Reordering lets sums vectorise. Full fastmath would also assume that nothing is NaN.
_FAST_MATH = {"reassoc", "contract", "nsz"}
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).digest()


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, without the GIL, and keep the result on disk.

    Whatever it calls or reads must be in its own file or in this folder, or the cache goes stale.
    """
    if not COMPILING:
        return np.errstate(all="ignore")(function)
    kernel: Any = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        kernel._cache = _Cache(function)
    return kernel


def portable(function: Callable[..., Any]) -> Callable[..., Any]:
    """Run a function of kernels as one compiled call on NumPy's arrays, and as it is on others.

    Its first argument is a tuple that begins with an array. One call spares a few rows the
    interpreter's cost, and frees the GIL for as long as many rows take.
    """
    kernel = compiled(function)

    @wraps(function)
    def call(first: tuple, *others: Any) -> Any:
        return (kernel if isinstance(first[0], np.ndarray) else function)(first, *others)

    return call


def inlined(function: Any) -> Callable[..., Any]:
    """Leave a function as it is, and let compiled ones call it.

    The attributes are those by which Numba inlines a function before it compiles anything.
    Otherwise each level of calls would compile all that lies below it once more.
    """
    function.targetoptions, function.py_func = {"inline": "always"}, function
    return register_jitable(function)


class _Cache(FunctionCache):
    """Numba's own watches only the function's file, and raises if it cannot read or write."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = self._cache_file._source_stamp, _SOURCES

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._attempt(self._load, signature, context)

    def _load(self, signature: Any, context: Any) -> Any:
        kernel = super().load_overload(signature, context)
        if kernel and tuple(kernel.signature.args) != tuple(signature):
            raise ValueError("Two processes that compiled at once have filed under one name.")
        return kernel

    def save_overload(self, signature: Any, kernel: Any) -> None:
        self._attempt(super().save_overload, signature, kernel)

    def _attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            return action(*arguments)
        except Exception:  # Unpickling a damaged file may raise anything.
            # The index is written first, so after a failed write it may name an older kernel.
            with suppress(OSError):
                Path(self._cache_file._index_path).unlink()
            return None
