"""Every fused kernel, beside the same formula in NumPy and the machine's memory bandwidth."""

import importlib
import os
import pkgutil

import numpy as np
import pytest

import lrsrr.kernels
from lrsrr.kernels.fusing import Cell, Column, Kernel, Out, Row, RowOut
from lrsrr.threads import even_slices, thread_map

from .common import best_time

N_BYTES = 2**26  # in each matrix, so that none stays in cache
N_COLUMNS = 2048
KERNELS = {
    name: kernel
    for module in pkgutil.iter_modules(lrsrr.kernels.__path__)
    for name, kernel in vars(importlib.import_module(f"lrsrr.kernels.{module.name}")).items()
    if isinstance(kernel, Kernel) and RowOut not in kernel.kinds.values()  # Those touch no matrix.
}
MARKS = "at_bound", "observed", "hidden", "counted", "visible", "occluded"


@pytest.fixture(scope="module")
def n_bytes(pytestconfig):
    """A run that only checks the answers can do with a few rows."""
    return N_BYTES // 64 if pytestconfig.getoption("benchmark_disable") else N_BYTES


@pytest.fixture(scope="module", params=["float32", "float64"])
def matrices(request, n_bytes):
    rng, rows = np.random.default_rng(0), n_bytes // np.dtype(request.param).itemsize // N_COLUMNS
    return [0.5 + rng.random((rows, N_COLUMNS), request.param) for _ in range(6)]


@pytest.fixture(scope="module")
def bandwidth(n_bytes):
    """Bytes a second that ``a += b`` moves on every core: two reads and a write."""
    a, b = np.ones((2, n_bytes // 4))
    parts = even_slices(len(a), os.cpu_count())
    seconds, _ = best_time(lambda: thread_map(lambda i: np.add(a[i], b[i], out=a[i]), parts), 10)
    return 3 * a.nbytes / seconds


def arguments(kernel, matrices):
    def build(place, kind):
        matrix = matrices[place % len(matrices)]
        if kind in (Row, Column):  # A row's value times a cell stays below one, as a leverage does.
            return matrix[:, 0] / 3 if kind is Row else matrix[0]
        if hasattr(kind, "_fields"):
            return matrix[: len(kind._fields)]
        return 0.9 if kind is float else matrix.copy() if kind is Out else matrix

    values = {name: build(place, kind) for place, (name, kind) in enumerate(kernel.kinds.items())}
    return [value > 1.4 if name in MARKS else value for name, value in values.items()]


def in_numpy(kernel, values):
    results = kernel.terms(*values)
    n_outputs = len(results) - kernel.n_sums
    return [*results[:n_outputs], *(term.sum(dtype=float) for term in results[n_outputs:])]


def difference(found, expected):
    """Infinity, which marks a missing cell, counts as −1."""
    a, b = (np.nan_to_num(1.0 * values, posinf=-1) for values in (found, expected))
    return np.max(abs(a - b)) / max(np.max(abs(b)), 1)


@pytest.mark.benchmark(group="kernels")
@pytest.mark.parametrize("name", KERNELS)
def test_kernel(name, matrices, bandwidth, benchmark, timed, accuracy):
    kernel, values = KERNELS[name], arguments(KERNELS[name], matrices)
    kinds = list(kernel.kinds.values())
    numpy_seconds, expected = best_time(lambda: in_numpy(kernel, values), 1)
    sums = np.atleast_2d(kernel(*values)).sum(axis=int(kernel.by == "column"), dtype=float)
    found = [*(value for kind, value in zip(kinds, values, strict=True) if kind is Out), *sums]
    accuracy(max(map(difference, found, expected)), 1e-4)

    timed(kernel, *values, rounds=8)
    if benchmark.disabled:
        return
    seconds = benchmark.stats["min"]
    moved = N_BYTES * (2 * kinds.count(Out) + kinds.count(Cell))
    benchmark.extra_info["times faster than NumPy"] = numpy_seconds / seconds
    benchmark.extra_info["share of bandwidth"] = moved / seconds / bandwidth
    benchmark.extra_info["bandwidth in GB/s"] = bandwidth / 1e9
