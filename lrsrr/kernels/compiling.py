"""The one set of Numba options that every kernel uses."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

# Reordering lets sums vectorise. Full fastmath would also assume that nothing is NaN.
_FAST_MATH = {"reassoc", "contract", "nsz"}


def compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile `function` on first use, without the GIL, and keep the result on disk."""
    kernel = numba.njit(nogil=True, error_model="numpy", fastmath=_FAST_MATH)(function)
    with suppress(RuntimeError):  # No folder is writable, so each process compiles for itself.
        kernel.enable_caching()
    return kernel
