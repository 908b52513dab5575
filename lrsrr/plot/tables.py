"""Maps of the wrong cells of a whole table."""

import math
from collections.abc import Sequence
from numbers import Integral

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import ListedColormap, to_rgba
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from .drawing import (
    MOST_PIXELS,
    axes_or_new,
    colour_bar,
    sheet,
    sheet_inches,
    show_matrix,
    show_sheet,
)
from .inputs import as_floats, check_shapes, first_rows, names_along

_CUTOFF = 2.576  # cellWise's: a Gaussian residual passes it once in a hundred
_MOST_BLOCKS = 200  # along a side of a cell map, so that each is a few pixels wide
_CELL_INCHES, _MOST_INCHES = (0.32, 0.16), 8.0
_NAME_INCHES, _LONGEST_NAME = 0.125, 28  # the height of a line, and its characters

# A cell's level is 0 if it is not flagged, and otherwise ±1 to ±4 by its residual.
_EDGES, _MISSING = (5, 10, 20), -5
_LEVELS = {
    "missing": to_rgba("white"),
    "below −20": colormaps["Blues"](1.0),
    "−20 to −10": colormaps["Blues"](0.8),
    "−10 to −5": colormaps["Blues"](0.62),
    "−5 to 0": colormaps["Blues"](0.42),
    "not flagged": to_rgba("#f7eeb4"),
    "0 to 5": colormaps["Reds"](0.42),
    "5 to 10": colormaps["Reds"](0.62),
    "10 to 20": colormaps["Reds"](0.8),
    "above 20": colormaps["Reds"](1.0),
}


def cell_map(
    residuals: ArrayLike,
    flags: ArrayLike | None = None,
    *,
    row_names: Sequence | None = None,
    column_names: Sequence | None = None,
    n_rows: int | None = 40,
    ax: Axes | None = None,
) -> Axes:
    """Map a table as R's cellWise does: red is too high, blue too low and white missing.

    Beyond 200 rows or columns, a block of cells is drawn as its largest flagged residual, so a
    lone wrong cell still shows.

    Parameters
    ----------
    residuals : array or frame of shape (n_samples, n_features)
        ``model.cell_residuals(X)``, in deviations. NaN marks a missing cell.
    flags : boolean array of the same shape, optional
        ``model.flag_cells(X)``. By default, the residuals beyond ±2.576 are coloured.
    row_names, column_names : sequences, optional
        By default a frame's own, or else numbers.
    n_rows : int or None
        Of a longer table, show this many rows: those whose flagged residuals have the largest
        absolute sum, in the table's order. None shows all.
    ax : Axes, optional
    """
    values = as_floats(residuals)
    flagged = abs(values) > _CUTOFF if flags is None else as_floats(flags) > 0
    check_shapes(residuals=values, flags=flagged)
    flagged &= ~np.isnan(values)
    rows, columns = names_along(residuals, 0, row_names), names_along(residuals, 1, column_names)
    title = f"{flagged.mean():.1%} of cells flagged"
    if n_rows is not None and check_scalar(n_rows, "n_rows", Integral, min_val=1) < len(values):
        title += f"\nthe worst {n_rows} of {len(values):,} rows"
        worst = _worst_rows(values, flagged, n_rows)
        values, flagged, rows = values[worst], flagged[worst], rows[worst]

    height, width = values.shape
    inches = np.clip(np.multiply(_CELL_INCHES, (width, height)), 2, _MOST_INCHES)
    ax = axes_or_new(ax, (inches[0] + 3.2, inches[1] + 1.6))
    levels, (down, across) = _block_levels(values, flagged)
    image = ax.imshow(
        levels,
        cmap=ListedColormap(list(_LEVELS.values())),
        vmin=_MISSING - 0.5,
        vmax=_MISSING - 0.5 + len(_LEVELS),
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, across * levels.shape[1] - 0.5, down * len(levels) - 0.5, -0.5),
    )
    ax.set(title=title, xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    bar = colour_bar(ax, image, label="residual, in deviations")
    bar.set_ticks(range(_MISSING, _MISSING + len(_LEVELS)), labels=list(_LEVELS), fontsize=8)
    room = np.divide(ax.bbox.size, ax.figure.dpi * _NAME_INCHES)
    _write_names(ax.xaxis, columns, room[0])
    _write_names(ax.yaxis, rows, room[1])
    ax.tick_params("x", labelrotation=90)
    return ax


def flagged_cells(
    flags: ArrayLike,
    *,
    image_shape: tuple[int, ...] | None = None,
    n_rows: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Map the cells that ``model.flag_cells(X)`` judged wrong.

    The map is of the whole matrix, or with `image_shape` of its first `n_rows` as images.
    """
    flags = as_floats(flags)
    first = first_rows(flags, n_rows, image_shape)
    if first.ndim > 2:
        ax = axes_or_new(ax, sheet_inches(first))
        show_sheet(ax, sheet(first).max(axis=2), cmap="Reds", vmin=0, vmax=1.25)
    else:
        ax = axes_or_new(ax)
        image = show_matrix(ax, flags, aspect="auto", cmap="Reds", vmin=0, vmax=1.25)
        if max(flags.shape) > MOST_PIXELS:
            image.set_clim(0, np.asarray(image.get_array()).max() or 1)
            colour_bar(ax, image, label="share of a block")
        ax.set(xlabel="feature", ylabel="sample")
    ax.set_title(f"{flags.mean():.1%} of cells flagged")
    return ax


def _worst_rows(residuals: NDArray, flagged: NDArray, count: int) -> NDArray:
    """Rank the rows by their flagged residuals, and those that tie by their largest of any."""
    sizes = np.nan_to_num(abs(residuals))
    return np.sort(np.lexsort([sizes.max(axis=1), sizes.sum(axis=1, where=flagged)])[-count:])


def _block_levels(residuals: NDArray, flagged: NDArray) -> tuple[NDArray, list[int]]:
    """Return the level of each block, and the size of a block.

    A block with no flag is missing if at least half of its cells are.
    """
    steps = [math.ceil(length / _MOST_BLOCKS) for length in residuals.shape]

    def pooled(operation: np.ufunc, cells: NDArray) -> NDArray:
        for axis, step in enumerate(steps):
            cells = operation.reduceat(cells, np.arange(0, cells.shape[axis], step), axis=axis)
        return cells

    wrong = np.where(flagged, residuals, 0)
    high, low = pooled(np.maximum, wrong), pooled(np.minimum, wrong)
    levels = np.where(high >= -low, 1, -1) * (1 + np.digitize(np.maximum(high, -low), _EDGES))
    missing = np.isnan(residuals)
    unflagged = np.where(pooled(np.add, missing) >= pooled(np.add, ~missing), _MISSING, 0)
    return np.where(pooled(np.logical_or, flagged), levels, unflagged), steps


def _write_names(axis: Axis, names: NDArray, room: float) -> None:
    """Write as many names as there is room for. If all fit, rule lines between the cells."""
    places = range(0, len(names), math.ceil(len(names) / room))
    texts = [str(names[place]) for place in places]
    texts = [t if len(t) <= _LONGEST_NAME else t[: _LONGEST_NAME - 1] + "…" for t in texts]
    axis.set_ticks(places, texts, fontsize=8, parse_math=False)
    if len(places) == len(names):
        axis.set_ticks(np.arange(len(names) - 1) + 0.5, minor=True)
        axis.set_tick_params(which="minor", length=0)
        axis.grid(which="minor", color="0.75", linewidth=0.4)
