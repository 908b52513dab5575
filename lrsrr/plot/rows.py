"""The first few rows of a matrix, as curves or as images."""

from collections.abc import Sequence

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import CenteredNorm, Normalize
from numpy.typing import ArrayLike, NDArray

from .drawing import axes_or_new, colour_bar, sheet, sheet_inches, show_sheet
from .inputs import check_shapes, first_rows, names_along

_RED = (0.9, 0.05, 0.1)
_OPACITY = 0.6  # of a flag over a pixel


def decomposition(
    X: ArrayLike,
    low_rank: ArrayLike,
    *,
    image_shape: tuple[int, ...] | None = None,
    n_rows: int = 6,
    axes: Sequence[Axes] | None = None,
) -> Sequence[Axes]:
    """Show the first rows of X, their low-rank part, and the difference.

    Parameters
    ----------
    X, low_rank : arrays of shape (n_samples, n_features), or stacks of images
        The input, which may hold NaN, and ``model.low_rank_`` or ``model.transform(X)``.
    image_shape : (height, width) or (height, width, 3), optional
        Draw each row as an image. By default it is a curve.
    n_rows : int
    axes : three Axes, optional
    """
    check_shapes(X=X, low_rank=low_rank)
    given, clean = first_rows(X, n_rows, image_shape), first_rows(low_rank, n_rows, image_shape)
    curves = given.ndim == 2
    if axes is None:
        inches = None if curves else sheet_inches(given, n_sheets=3)
        axes = pyplot.subplots(3, sharex=True, figsize=inches, layout="constrained")[1]
    for ax, title in zip(axes, ("input", "low rank", "sparse"), strict=True):
        ax.set_ylabel(title)
    if curves:
        for ax, part in zip(axes, (given, clean, given - clean), strict=True):
            ax.plot(part.T, linewidth=0.8)
        axes[-1].set_xlabel("feature")
        return axes

    brightness = _brightness(given)
    for ax, part in zip(axes, (given, clean), strict=False):
        show_sheet(ax, brightness(sheet(part)).data, cmap="gray", vmin=0, vmax=1)
        if given.shape[3] == 1:
            colour_bar(ax, ScalarMappable(brightness, "gray"))
    errors = sheet(given - clean).mean(axis=2)
    reach = CenteredNorm(halfrange=np.nanmax(abs(errors), initial=0) or 1)
    colour_bar(axes[2], show_sheet(axes[2], errors, cmap="RdBu_r", norm=reach))
    return axes


def flag_overlay(
    X: ArrayLike,
    flags: ArrayLike,
    *,
    image_shape: tuple[int, ...] | None = None,
    positions: ArrayLike | None = None,
    n_rows: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Draw the first rows of X in grey, with their flagged cells in red.

    Parameters
    ----------
    X : array of shape (n_samples, n_features), or a stack of images
    flags : boolean array of the same shape
        Such as ``model.flag_cells(X)``. A stack of colour images may have one flag for each pixel.
    image_shape : (height, width) or (height, width, 3), optional
        Draw each row as an image. By default it is a curve, set below the one before.
    positions : array of shape (n_features,), optional
        Where the cells of a curve lie, such as their wavelengths.
    n_rows : int
    ax : Axes, optional
    """
    rows = first_rows(X, n_rows, image_shape)
    if np.ndim(X) == 4 and np.shape(flags) == np.shape(X)[:3]:
        flagged = first_rows(flags, n_rows, None) > 0
    else:
        check_shapes(X=X, flags=flags)
        flagged = first_rows(flags, n_rows, image_shape) > 0
    if rows.ndim == 2:
        places = names_along(rows, 1, positions).astype(float)
        return _over_curves(axes_or_new(ax), rows, flagged, places, names_along(X, 0)[:n_rows])

    # Colour is dropped, or a red object would pass for a flag.
    grey = _brightness(rows)(rows).data.mean(axis=3, keepdims=True)
    tinted = (1 - _OPACITY) * np.nan_to_num(grey, nan=1) + _OPACITY * np.array(_RED)
    ax = axes_or_new(ax, sheet_inches(rows))
    show_sheet(ax, sheet(np.where(flagged.any(axis=3, keepdims=True), tinted, grey)))
    return ax


def _over_curves(ax: Axes, rows: NDArray, flags: NDArray, places: NDArray, names: NDArray) -> Axes:
    """Draw one curve in its own units, or several one below another."""
    if len(rows) > 1:
        # The trusted cells set the spacing, so that one spike does not push the curves apart.
        trusted = np.ma.masked_array(rows, flags | np.isnan(rows))
        baselines = -(trusted.ptp(axis=1).filled(0).max() or 1) * np.arange(len(rows))
        rows = rows + (baselines - trusted.mean(axis=1).filled(0))[:, None]
        ax.set_yticks(baselines, list(map(str, names)), parse_math=False)
        ax.set_ylabel("sample")
    ax.plot(places, rows.T, color="0.3", linewidth=0.8)
    ax.plot(places[flags.nonzero()[1]], rows[flags], "o", color=_RED, markersize=3)
    ax.set_xlabel("feature")
    return ax


def _brightness(images: NDArray) -> Normalize:
    seen = images[~np.isnan(images)]
    low, high = (seen.min(), seen.max()) if seen.size else (0, 1)
    return Normalize(low, high if high > low else low + 1, clip=True)
