"""Pictures of a fit. Each function draws on the axes given, or on new ones, and returns them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length

from .arrays import to_host
from .solver import Result

try:
    from matplotlib import pyplot
    from matplotlib.axes import Axes
    from matplotlib.colors import CenteredNorm, Normalize, PowerNorm
    from matplotlib.ticker import MaxNLocator
except ImportError as error:
    raise ImportError("lrsrr.plot needs matplotlib: pip install 'lrsrr[plot]'.") from error

__all__ = ["affinity", "convergence", "decomposition", "flagged_cells"]

_MOST_PIXELS = 640  # along a side of a matrix; larger ones are averaged over blocks


def convergence(result: Result, *, ax: Axes | None = None) -> Axes:
    """Plot the residuals and the duality gap of a run, such as ``model.result_``."""
    ax, history = _axes(ax), result.history
    lines = {"primal": "primal residual", "dual": "dual residual", "gap": "duality gap"}
    for key, label in lines.items():
        shown = history[key] > 0  # drops NaN too
        if shown.any():
            ax.plot(history["number"][shown], history[key][shown], ".-", label=label)
    if ax.lines:
        ax.legend(frameon=False)
    ax.set(xlabel="iteration", ylabel="relative size", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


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
    X, low_rank : arrays of shape (n_samples, n_features)
        The input, which may hold NaN, and ``model.low_rank_`` or ``model.transform(X)``.
    image_shape : (height, width) or (height, width, 3), optional
        Draw each row as an image. By default it is a curve.
    n_rows : int
    axes : three Axes, optional
    """
    if np.shape(X) != np.shape(low_rank):
        raise ValueError(f"X has shape {np.shape(X)}, but low_rank has {np.shape(low_rank)}.")
    X, low_rank = _matrix(X)[:n_rows], _matrix(low_rank)[:n_rows]
    parts = {"input": X, "low rank": low_rank, "sparse": X - low_rank}
    if axes is None:
        axes = pyplot.subplots(3, sharex=True, layout="constrained")[1]
    brightness = Normalize(np.nanmin(X), np.nanmax(X), clip=True)
    for ax, (title, part) in zip(axes, parts.items(), strict=True):
        ax.set_ylabel(title)
        if image_shape is None:
            ax.plot(part.T, linewidth=0.8)
        elif title == "sparse":
            strip = _strip(part, image_shape).mean(axis=2)
            _show(ax, strip, cmap="RdBu_r", norm=CenteredNorm(halfrange=np.ptp(X[X == X])))
        else:
            _show(ax, _strip(brightness(part).data, image_shape), cmap="gray", vmin=0, vmax=1)
    if image_shape is None:
        axes[-1].set_xlabel("feature")
    return axes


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
    ax, flags = _axes(ax), _matrix(flags)
    style: dict[str, Any] = {"cmap": "Reds", "vmin": 0, "vmax": 1.25}
    if image_shape is None:
        _show_matrix(ax, flags, aspect="auto", **style).set(xlabel="feature", ylabel="sample")
    else:
        _show(ax, _strip(flags[:n_rows], image_shape).max(axis=2), **style)
    ax.set_title(f"{flags.mean():.1%} of cells flagged")
    return ax


def affinity(matrix: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Show a dense or sparse affinity or representation, sorted by cluster.

    For a `SubspaceClustering`, pass ``affinity_matrix_`` and ``labels_[landmarks_]``.
    """
    weights = abs(sparse.csr_array(check_array(matrix, accept_sparse=True, dtype=float)))
    check_consistent_length(weights, weights.T, labels)
    ax, order = _axes(ax), np.argsort(labels, kind="stable")
    _show_matrix(ax, weights[order][:, order], cmap="Blues", norm=PowerNorm(0.5, vmin=0))
    for edge in np.cumsum(np.unique(labels, return_counts=True)[1])[:-1] - 0.5:
        ax.axhline(edge, color="0.6", linewidth=0.5)
        ax.axvline(edge, color="0.6", linewidth=0.5)
    ax.set(xlabel="sample, sorted by cluster", ylabel="sample, sorted by cluster")
    return ax


def _axes(ax: Axes | None) -> Axes:
    return ax or pyplot.subplots(layout="constrained")[1]


def _matrix(X: Any) -> NDArray:
    return check_array(to_host(X), dtype=[np.float64, np.float32], ensure_all_finite="allow-nan")


def _strip(rows: NDArray, image_shape: tuple[int, ...]) -> NDArray:
    """Lay the rows side by side as images, with NaN, which is drawn blank, between them."""
    if image_shape[2:] not in [(), (1,), (3,)] or np.prod(image_shape) != rows.shape[1]:
        raise ValueError(f"image_shape={image_shape} is no image of {rows.shape[1]} features.")
    images = rows.reshape(len(rows), *image_shape[:2], -1)
    gap = 1 + image_shape[1] // 24
    padded = np.pad(images, [(0, 0), (0, 0), (0, gap), (0, 0)], constant_values=np.nan)
    return np.hstack(list(padded))[:, :-gap]


def _show(ax: Axes, image: NDArray, **style: Any) -> None:
    ax.imshow(image, interpolation="nearest", **style)
    ax.set(xticks=[], yticks=[], frame_on=False)


def _show_matrix(ax: Axes, matrix: Any, **style: Any) -> Axes:
    """Draw a matrix, averaged over blocks where it has more cells than the picture has pixels."""

    def averaging(length: int) -> sparse.csr_array:
        block = np.arange(length) // -(-length // _MOST_PIXELS)
        return sparse.csr_array((1 / np.bincount(block)[block], (block, np.arange(length))))

    height, width = matrix.shape
    image = sparse.csr_array(averaging(height) @ matrix @ averaging(width).T).toarray()
    ax.imshow(image, extent=(-0.5, width - 0.5, height - 0.5, -0.5), **style)
    return ax
