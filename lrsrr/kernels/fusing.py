"""Turn a scalar formula into one pass over matrices, on any array library.

A formula's annotations say how each argument is read: `Out` and `Cell` are n × d matrices, `Row`
has one value for each row, `Column` one for each column, and `float` is a number. A `NamedTuple`
class stands for a matrix with a row for each field, and the formula gets one column of it. The
formula returns a tuple: a new value for each `Out` argument, then terms to add up over the cells.
"""

import inspect
import os
from collections.abc import Callable
from functools import cached_property, partial, update_wrapper
from types import FunctionType
from typing import Annotated, Any, Literal, TypeAlias

import numpy as np
from array_api_compat import is_torch_array
from numba.extending import register_jitable

from ..arrays import Array, like, namespace
from ..threads import even_slices, thread_map
from .compiling import COMPILING, compiled

Out: TypeAlias = Annotated[Any, "out"]
Cell: TypeAlias = Annotated[Any, "cell"]
Row: TypeAlias = Annotated[Any, "row"]
Column: TypeAlias = Annotated[Any, "column"]
Axis: TypeAlias = Literal["row", "column"] | None

_SUBSCRIPTS = {Out: "[i, j]", Cell: "[i, j]", Row: "[i]", Column: "[j]", float: ""}
_CELLS_PER_THREAD = 2**20  # Below this, starting a thread costs more than it saves.
_CORES = os.cpu_count() or 1

# Numba cannot vectorise a loop over a variable number of arrays, so each formula gets its own.
_LOOP = """
def loop({names}, _sums):
    _zero = {first}.dtype.type(0)
    _step = 1 if len(_sums) > 1 else 0
    for i in range({first}.shape[0]):
        {reset}
        for j in range({first}.shape[1]):
            {targets}, = formula({cells})
            {accumulate}
        {store}
"""


class Kernel:
    """A formula applied to every cell. Calling it overwrites the `Out` arguments.

    The sums that it returns have shape (n_sums,), or (n, n_sums) by row, or (n_sums, d) by column.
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
            values[place] = first.dtype.type(values[place]) if numpy else like(values[place], first)
        if not numpy:
            on_gpu = is_torch_array(first) and first.is_cuda
            return (self._torch_pass if on_gpu else self._array_pass)(*values)
        if not COMPILING:
            with np.errstate(all="ignore"):  # Both sides of each `where` are evaluated.
                return self._array_pass(*values)
        if first.size < 2 * _CELLS_PER_THREAD:
            return self._numba_pass(values)
        slices = even_slices(len(first), min(first.size // _CELLS_PER_THREAD, _CORES))
        parts = thread_map(lambda rows: self._numba_pass(self._cut(values, rows)), slices)
        return np.concatenate(parts) if self.by == "row" else sum(parts)

    def _cut(self, values: list, rows: slice) -> list:
        pairs = zip(self.kinds.values(), values, strict=True)
        return [value[rows] if kind in (Out, Cell, Row) else value for kind, value in pairs]

    def _numba_pass(self, values: list) -> np.ndarray:
        (n, d), dtype = values[0].shape, values[0].dtype
        shape = (self.n_sums, d) if self.by == "column" else (n if self.by else 1, self.n_sums)
        sums = np.zeros(shape, dtype if self.by else float)
        self._loop(*values, sums)
        return sums if self.by else sums[0]

    def terms(self, *values: Array) -> tuple:
        """Apply the formula to whole arrays, unfused."""

        def read(kind: Any, value: Array) -> Any:
            if kind not in _SUBSCRIPTS:
                return kind(*(value[field, :] for field in range(len(kind._fields))))
            return value[:, None] if kind is Row else value

        return self.formula(*map(read, self.kinds.values(), values))

    def _array_pass(self, *values: Array) -> Array:
        xp, pairs = namespace(values[0]), zip(self.kinds.values(), values, strict=True)
        results, axis = self.terms(*values), {None: None, "row": 1, "column": 0}[self.by]
        outputs = [value for kind, value in pairs if kind is Out]
        sums = [xp.sum(term, axis=axis) for term in results[len(outputs) :]]
        for output, result in zip(outputs, results, strict=False):
            output[...] = result
        return xp.stack(sums, axis=axis or 0) if sums else ()

    @cached_property
    def _torch_pass(self) -> Callable[..., Array]:
        import torch

        # PyTorch limits the variants compiled for one code object, so each kernel gets a copy.
        own = FunctionType(Kernel._array_pass.__code__.replace(), globals())
        return partial(torch.compile(own, dynamic=True), self)

    @cached_property
    def _loop(self) -> Callable[..., None]:
        cells = {name: _cell(name, kind) for name, kind in self.kinds.items()}
        outputs = [cells[name] for name, kind in self.kinds.items() if kind is Out]
        sums = range(self.n_sums)
        by_column, in_row = (sums, ()) if self.by == "column" else ((), sums)
        source = _LOOP.format(
            names=", ".join(cells),
            first=next(iter(cells)),
            cells=", ".join(cells.values()),
            targets=", ".join(outputs + [f"term{k}" for k in sums]),
            reset="; ".join(f"sum{k} = _zero" for k in in_row),
            accumulate="; ".join(
                [f"sum{k} += term{k}" for k in in_row]
                + [f"_sums[{k}, j] += term{k}" for k in by_column]
            ),
            store="; ".join(f"_sums[i * _step, {k}] += sum{k}" for k in in_row),
        )
        scope: dict[str, Any] = {
            "__name__": self.formula.__module__,
            "formula": register_jitable(error_model="numpy", forceinline=True)(self.formula),
        } | {kind.__name__: kind for kind in self.kinds.values() if kind not in _SUBSCRIPTS}
        # Filed under the formula's name and file, so that editing the formula renews the cache.
        exec(compile(source, self.formula.__code__.co_filename, "exec"), scope)
        scope["loop"].__qualname__ = self.formula.__qualname__
        return compiled(scope["loop"])


def _cell(name: str, kind: Any) -> str:
    """Return the expression that reads an argument at cell (i, j)."""
    if kind in _SUBSCRIPTS:
        return name + _SUBSCRIPTS[kind]
    return f"{kind.__name__}({', '.join(f'{name}[{k}, j]' for k in range(len(kind._fields)))})"


def fused(n_sums: int = 0, by: Axis = None) -> Callable[[Callable[..., tuple]], Kernel]:
    """Decorate a formula whose first argument is a matrix and whose last `n_sums` results add up.

    Pass constants as `float` arguments, or through `typed`: a literal would widen float32 work
    to float64.
    """
    return lambda formula: Kernel(formula, n_sums, by)
