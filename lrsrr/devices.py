"""What the solvers need of an array library and its device."""

import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import numpy as np
from array_api_compat import device, is_torch_array, is_writeable_array

from .arrays import Array, namespace

_CPU = 1  # among DLPack's kinds of device


def can_compute_on(array: Array) -> bool:
    """Tell whether work can stay where `array` is. It updates in place, and sums in float64."""
    types = namespace(array).__array_namespace_info__().dtypes(device=device(array))
    return is_writeable_array(array) and "float64" in types


def in_host_memory(array: Array) -> bool:
    """Tell whether `array` takes up this process's memory, and not a GPU's or a cluster's."""
    if isinstance(array, np.ndarray):
        return True
    return hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] == _CPU


def full_precision(array: Any) -> AbstractContextManager:
    """Suspend PyTorch's autocast and TF32 for work on `array`. Their rounding stalls a solver."""
    return _exact_torch(array.device.type) if is_torch_array(array) else nullcontext()


@contextmanager
def _exact_torch(device_type: str) -> Iterator[None]:
    torch = sys.modules["torch"]
    with torch.autocast(device_type, enabled=False), _EXACT_PRODUCTS:
        yield


class _ExactProducts:
    """TF32 is set for the whole process: the first thread in suspends it, the last out restores."""

    def __init__(self) -> None:
        self.lock, self.users, self.undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self._suspend(sys.modules["torch"])
            self.users += 1

    def __exit__(self, *error: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.undo.close()

    def _suspend(self, torch: Any) -> None:
        # Since 2.9 each backend has a setting too, and the overall one raises if they disagree.
        for backend in torch.backends.cuda, torch.backends.mkldnn:
            products: Any = getattr(backend, "matmul", None)
            if hasattr(products, "fp32_precision"):
                self.undo.callback(_restore, products, products.fp32_precision)
                products.fp32_precision = "ieee"
        self.undo.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")


def _restore(products: Any, precision: str) -> None:
    products.fp32_precision = "none"  # A setting that was inherited must be inherited again.
    if products.fp32_precision != precision:
        products.fp32_precision = precision


_EXACT_PRODUCTS = _ExactProducts()
