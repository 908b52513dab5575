"""Timing, data loading and table printing for the benchmark scripts."""

import argparse
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np


def data_parser(description: str | None) -> argparse.ArgumentParser:
    """Return a parser that has the `--data DIR` option."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, required=True, help="folder of .npz data sets")
    return parser


def load(folder: Path, name: str) -> Any:
    """Open one data set. docs/data.md gives the layout."""
    return np.load(folder / f"{name}.npz")


def best_time(function: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the shortest of several runs, in seconds, and the last result."""
    shortest = np.inf
    for _ in range(repeats):
        began = time.perf_counter()
        result = function()
        shortest = min(shortest, time.perf_counter() - began)
    return shortest, result


def peak_bytes(function: Callable[[], Any]) -> tuple[int, Any]:
    """Return the most memory that a call held at once, and its result."""
    tracemalloc.start()
    try:
        result = function()
        return tracemalloc.get_traced_memory()[1], result
    finally:
        tracemalloc.stop()


def spread(values: Iterable[float], digits: int = 3) -> str:
    """Format the mean and standard deviation."""
    values = list(values)
    return f"{np.mean(values):.{digits}g} ± {np.std(values):.2g}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a Markdown table, a row at a time as each is measured."""
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float | np.floating) else cell for cell in row)
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    print()
