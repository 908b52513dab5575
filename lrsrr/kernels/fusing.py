"""Turn a scalar formula into one pass over matrices, on any array library.

A formula's annotations say how each argument is read: `Out` and `Cell` are n × d matrices, `Row`
has one value for each row, `Column` one for each column, and `float` is a number. A `NamedTuple`
class stands for a matrix with a row for each field, and the formula gets one column of it. The
formula returns a tuple: a new value for each `Out` argument, then terms to add up over the cells.
If its first argument is a `RowOut`, it is applied once to each row, and has no matrices.
"""

import inspect
import os
from collections.abc import Callable, Sequence
from functools import cached_property, partial, update_wrapper
from types import FunctionType
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from array_api_compat import device, is_cupy_array, is_torch_array
from numba.extending import register_jitable

from ..arrays import Array, adopt, namespace
from ..threads import even_slices, thread_map
from .compiling import COMPILING, compiled

Out: TypeAlias = Annotated[Any, "out"]
Cell: TypeAlias = Annotated[Any, "cell"]
Row: TypeAlias = Annotated[Any, "row"]
RowOut: TypeAlias = Annotated[Any, "row out"]
Column: TypeAlias = Annotated[Any, "column"]
Axis: TypeAlias = Literal["row", "column"] | None

_PLAIN = Out, Cell, Row, RowOut, Column, float
_CELLS_PER_THREAD = 2**20  # Below this, starting a thread costs more than it saves.
# On fewer cells a GPU ends each operation before the next is launched, so fusing saves a fraction
# of a millisecond, and compiling takes seconds.
_COMPILED_CELLS = 2**22
_CORES = os.cpu_count() or 1

# Numba cannot vectorise a loop over a variable number of arrays, so each formula gets its own.
_LOOP = """
def loop({names}):
    _type, _n, _d = {first}.dtype.type, len({first}), {width}
    {casts}
    _sums = {sums}
    for i in range(_n):
        {start}
        for j in range(_d):
            {targets}, = formula({cells})
            {accumulate}
        {store}
    return _sums
"""

# LLVM vectorises only if it can tell that the sums do not overlap, so they lie a fixed way apart.
_TILE = 256
_LOOP_BY_COLUMN = """
def loop({names}):
    _type, (_n, _d) = {first}.dtype.type, {first}.shape
    {casts}
    _sums, _tile = {sums}, np.empty({n_sums} * _TILE, _type)
    for _left in range(0, _d, _TILE):
        _tile[:], _width = 0, min(_TILE, _d - _left)
        for i in range(_n):
            {start}
            for _j in range(_width):
                j = np.uint64(_left + _j)  # A signed index would be tested for wrapping around.
                {targets}, = formula({cells})
                {accumulate}
        for k in range({n_sums}):
            for _j in range(_width):
                _sums[k, _left + _j] = _tile[k * _TILE + _j]
    return _sums
"""


class Kernel:
    """A formula applied to every cell. Calling it overwrites the `Out` arguments.

    The sums that it returns have shape (n_sums,), or (n, n_sums) by row, or (n_sums, d) by column.
    Compiled functions may call it too.
    """

    def __init__(self, formula: Callable[..., tuple], n_sums: int, by: Axis) -> None:
        update_wrapper(self, formula)
        self.formula, self.n_sums, self.by = formula, n_sums, by
        parameters = inspect.signature(formula).parameters
        self.kinds = {name: parameter.annotation for name, parameter in parameters.items()}
        self._numbers = [place for place, kind in enumerate(self.kinds.values()) if kind is float]

    def __call__(self, *arguments: Any) -> Array:
        first, values = arguments[0], list(arguments)
        numpy = isinstance(first, np.ndarray)
        for place in self._numbers:
            values[place] = float(values[place])
        if not (numpy and COMPILING):
            return self._on_arrays(values)
        if first.size < 2 * _CELLS_PER_THREAD:
            return self._loop(*values)
        slices = even_slices(len(first), min(first.size // _CELLS_PER_THREAD, _CORES))
        parts = thread_map(lambda rows: self._loop(*self._cut(values, rows)), slices)
        if not self.n_sums:
            return None
        return np.concatenate(parts) if self.by == "row" else sum(parts)

    @property
    def _numba_type_(self) -> Any:
        return self._loop._numba_type_

    def _cut(self, values: list, rows: slice) -> list:
        pairs = zip(self.kinds.values(), values, strict=True)
        return [value[rows] if kind in (Out, Cell, Row, RowOut) else value for kind, value in pairs]

    def _on_arrays(self, values: list) -> Array:
        xp, first = namespace(values[0]), values[0]
        for place in self._numbers:  # Filled on the device, since a copy from the host would wait.
            values[place] = xp.full((), values[place], dtype=first.dtype, device=device(first))
        if is_torch_array(first) and first.is_cuda and first.numel() >= _COMPILED_CELLS:
            return self._torch_pass(*values)
        if is_cupy_array(first):
            return self._totals(self._cupy_pass(*self._broadcastable(values)))
        with np.errstate(all="ignore"):  # Both sides of each `where` are evaluated.
            return self._array_pass(*values)

    def _broadcastable(self, values: Sequence[Array]) -> list[Array]:
        """Return arrays that broadcast over the cells, with one for each field of a table."""
        arrays = []
        for kind, value in zip(self.kinds.values(), values, strict=True):
            if kind in _PLAIN:
                arrays.append(value[:, None] if kind is Row and values[0].ndim == 2 else value)
            else:
                arrays.extend(value[field, :] for field in range(len(kind._fields)))
        return arrays

    def _apply(self, arrays: Sequence[Array]) -> tuple[list[tuple[Array, Array]], tuple]:
        """Return each output among `_broadcastable` arrays with its new value, and the terms."""
        rest, arguments, outputs = list(arrays), [], []
        for kind in self.kinds.values():
            argument = rest.pop(0) if kind in _PLAIN else kind(*[rest.pop(0) for _ in kind._fields])
            arguments.append(argument)
            if kind in (Out, RowOut):
                outputs.append(argument)
        results = self.formula(*arguments)
        return list(zip(outputs, results, strict=False)), results[len(outputs) :]

    def terms(self, *values: Array) -> tuple:
        """Apply the formula to whole arrays, unfused."""
        updates, terms = self._apply(self._broadcastable(values))
        return *(new for _, new in updates), *terms

    def _totals(self, terms: Sequence[Array]) -> Array:
        if not self.n_sums:
            return None
        xp, axis = namespace(terms[0]), {None: None, "row": 1, "column": 0}[self.by]
        return xp.stack([xp.sum(term, axis=axis) for term in terms], axis=axis or 0)

    def _array_pass(self, *values: Array) -> Array:
        updates, terms = self._apply(self._broadcastable(values))
        for output, new in updates:
            output[...] = namespace(new).astype(new, output.dtype, copy=False)
        return self._totals(terms)

    @cached_property
    def _cupy_pass(self) -> Callable[..., Any]:
        """One launch writes the outputs and the terms. CuPy cannot fuse more than one sum."""
        import cupy

        def traced(*arrays: Array) -> tuple | None:
            adopt(type(arrays[0]), cupy)
            updates, terms = self._apply(arrays)
            for output, new in updates:
                output[...] = new
            return terms or None

        return cupy.fuse(kernel_name=f"lrsrr_{self.formula.__name__}")(traced)

    @cached_property
    def _torch_pass(self) -> Callable[..., Array]:
        import torch

        # PyTorch limits the variants compiled for one code object, so each kernel gets a copy.
        own = FunctionType(Kernel._array_pass.__code__.replace(), globals())
        return partial(torch.compile(own, dynamic=True), self)

    @cached_property
    def _loop(self) -> Any:
        scope: dict[str, Any] = {
            "__name__": self.formula.__module__,
            "np": np,
            "_TILE": _TILE,
            "formula": register_jitable(error_model="numpy", forceinline=True)(self.formula),
        } | {kind.__name__: kind for kind in self.kinds.values() if kind not in _PLAIN}
        # Filed under the formula's name and file, so that editing the formula renews the cache.
        exec(compile(self._source(), self.formula.__code__.co_filename, "exec"), scope)
        scope["loop"].__qualname__ = self.formula.__qualname__
        return compiled(scope["loop"])

    def _source(self) -> str:
        def named(*wanted: Any) -> list[str]:
            return [name for name, kind in self.kinds.items() if kind in wanted]

        cells = {name: _cell(name, kind) for name, kind in self.kinds.items()}
        first, sums = next(iter(cells)), range(self.n_sums)
        by_column, in_row = (sums, ()) if self.by == "column" else ((), sums)
        shape = {None: "{}", "row": "(_n, {}), _type", "column": "({}, _d), _type"}[self.by]
        store = "_sums[i, {0}] = sum{0}" if self.by else "_sums[{0}] += sum{0}"
        return (_LOOP_BY_COLUMN if by_column else _LOOP).format(
            n_sums=self.n_sums,
            names=", ".join(cells),
            first=first,
            width=1 if self.kinds[first] is RowOut else f"{first}.shape[1]",
            casts="; ".join(f"{name}_ = _type({name})" for name in named(float)),
            sums=f"np.zeros({shape.format(self.n_sums)})" if sums else None,
            start="; ".join(
                [f"{name}_ = {name}[i]" for name in named(Row)]
                + [f"sum{k} = _type(0)" for k in in_row]
            ),
            targets=", ".join([cells[n] for n in named(Out, RowOut)] + [f"term{k}" for k in sums]),
            cells=", ".join(cells.values()),
            accumulate="; ".join(
                [f"sum{k} += term{k}" for k in in_row]
                + [f"_tile[{k} * _TILE + _j] += term{k}" for k in by_column]
            ),
            store="; ".join(store.format(k) for k in in_row),
        )


def _cell(name: str, kind: Any) -> str:
    """Return the expression that reads an argument at cell (i, j)."""
    if kind in _PLAIN:
        return name + {Out: "[i, j]", Cell: "[i, j]", RowOut: "[i]", Column: "[j]"}.get(kind, "_")
    return f"{kind.__name__}({', '.join(f'{name}[{k}, j]' for k in range(len(kind._fields)))})"


def fused(n_sums: int = 0, by: Axis = None) -> Callable[[Callable[..., tuple]], Kernel]:
    """Decorate a formula whose last `n_sums` results add up.

    Pass constants as `float` arguments, or through `typed`: a literal would widen float32 work
    to float64.
    """
    return lambda formula: Kernel(formula, n_sums, by)
