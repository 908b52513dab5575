"""Moving between NumPy and other array libraries, through the array API standard."""

from typing import Any, TypeAlias

import numpy as np
from array_api_compat import array_namespace, device, is_array_api_obj, is_dask_array

#: An array of NumPy, CuPy, PyTorch or another library that follows the standard.
Array: TypeAlias = Any

# The general lookup is slow for an inner loop, and torch.compile warns when it traces it.
_NAMESPACES: dict[type, Any] = {}


def namespace(array: Array) -> Any:
    """Return the module of functions that work on `array`."""
    if type(array) not in _NAMESPACES:
        numpy = isinstance(array, np.ndarray | np.generic)
        _NAMESPACES[type(array)] = np if numpy else array_namespace(array)
    return _NAMESPACES[type(array)]


def adopt(kind: type, library: Any) -> None:
    """Have `namespace` return a library for the stand-ins with which it traces a function."""
    _NAMESPACES[kind] = library


def is_foreign(value: object) -> bool:
    """Tell whether `value` is a Dask or device array, which must not be converted to NumPy."""
    return not isinstance(value, np.ndarray | np.generic) and is_array_api_obj(value)


def to_host(array: Array) -> np.ndarray:
    """Return `array` as a NumPy array. On a device this waits for the queued work."""
    return np.asarray(on_host(array))


def on_host(value: Any) -> Any:
    """Bring a Dask or device array to NumPy, with any mask, and leave anything else as it is."""
    if not is_foreign(value):
        return value
    if is_dask_array(value):
        return value.compute()
    xp, array = namespace(value), detached(value)
    if xp.isdtype(array.dtype, "real floating") and xp.finfo(array.dtype).bits < 32:
        array = xp.astype(array, xp.float32)  # NumPy has no bfloat16.
    return np.from_dlpack(array, device="cpu")


def detached(array: Array) -> Array:
    """Return `array` outside PyTorch's record of gradients."""
    return array.detach() if getattr(array, "requires_grad", False) else array


def like(values: Array, reference: Array) -> Array:
    """Return `values` in the library, device and precision of `reference`.

    Beside a Dask array, small values stay in NumPy.
    """
    if isinstance(reference, np.ndarray) or is_dask_array(reference):
        return np.asarray(values, dtype=reference.dtype)
    if isinstance(values, np.ndarray) and min(values.strides, default=0) < 0:
        values = values.copy()  # PyTorch refuses a reversed view.
    return namespace(reference).asarray(values, dtype=reference.dtype, device=device(reference))


def zeros(count: int, shape: tuple[int, ...], reference: Array) -> list[Array]:
    """Return that many arrays of zeros, in the library, device and precision of `reference`."""
    make, dtype, place = namespace(reference).zeros, reference.dtype, reference.device
    return [make(shape, dtype=dtype, device=place) for _ in range(count)]


def take(array: Array, rows: np.ndarray) -> Array:
    """Return the rows that a NumPy array numbers or marks."""
    if isinstance(array, np.ndarray) or is_dask_array(array):
        return array[rows]
    xp, rows = namespace(array), np.flatnonzero(rows) if rows.dtype == bool else rows
    return xp.take(array, xp.asarray(rows.copy(), device=device(array)), axis=0)


def with_rows(array: Array, rows: np.ndarray, values: Array) -> Array:
    """Return a copy of `array` that has `values` in the rows with these numbers."""
    sources = np.arange(array.shape[0])
    sources[rows] = len(sources) + np.arange(len(rows))
    return take(namespace(array).concat([array, values]), sources)


def precision(array: Array) -> np.dtype:
    """Return the NumPy type to compute in: float32 for float32, otherwise float64."""
    return np.dtype(np.float32 if array.dtype == namespace(array).float32 else np.float64)


def persisted(array: Array) -> Array:
    """Keep a Dask array's chunks on the workers, or each use would compute them again."""
    return array.persist() if is_dask_array(array) else array
