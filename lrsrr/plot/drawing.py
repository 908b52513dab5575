"""Axes, colour bars, sheets of images and large matrices."""

import math
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colorbar import Colorbar
from matplotlib.image import AxesImage
from numpy.typing import NDArray
from scipy import sparse

MOST_PIXELS = 640  # along a side of a matrix; larger ones are averaged over blocks
_IMAGE_INCHES, _LINE_INCHES = 1.7, 12.0  # the side of a square image; the longest line of them


def axes_or_new(ax: Axes | None, inches: tuple[float, float] | None = None) -> Axes:
    return ax or pyplot.subplots(figsize=inches, layout="constrained")[1]


def colour_bar(ax: Axes, colours: ScalarMappable, **style: Any) -> Colorbar:
    """Put a bar beside the axes, as high as they are drawn, whatever their aspect."""
    box = ax.get_position().transformed(ax.figure.transSubfigure)
    width = 0.13 * ax.figure.dpi / box.width
    return ax.figure.colorbar(colours, cax=ax.inset_axes((1 + width, 0, width, 1)), **style)


def sheet(images: NDArray) -> NDArray:
    """Lay out (n, height, width, channels) in lines, with NaN, which is drawn blank, between."""
    count, height, width, channels = images.shape
    n_lines = _count_lines(images)
    per_line, gap = math.ceil(count / n_lines), 1 + width // 24
    margins = [(0, n_lines * per_line - count), (0, gap), (0, gap), (0, 0)]
    grid = np.pad(images, margins, constant_values=np.nan)
    grid = grid.reshape(n_lines, per_line, height + gap, width + gap, channels).swapaxes(1, 2)
    return grid.reshape(n_lines * (height + gap), -1, channels)[:-gap, :-gap]


def sheet_inches(images: NDArray, n_sheets: int = 1) -> tuple[float, float]:
    """Return a size of figure that gives an image of any aspect the same area."""
    n_lines, (width, height) = _count_lines(images), _image_inches(images)
    return math.ceil(len(images) / n_lines) * width + 1.2, n_sheets * (
        n_lines * height + 0.15
    ) + 0.3


def show_sheet(ax: Axes, image: NDArray, **style: Any) -> AxesImage:
    ax.set(xticks=[], yticks=[], frame_on=False)
    return ax.imshow(image, interpolation_stage="rgba", **style)


def show_matrix(ax: Axes, matrix: Any, **style: Any) -> AxesImage:
    """Draw a matrix, averaged over blocks where it has more cells than the picture has pixels."""

    def averaging(length: int) -> sparse.csr_array:
        block = np.arange(length) // math.ceil(length / MOST_PIXELS)
        return sparse.csr_array((1 / np.bincount(block)[block], (block, np.arange(length))))

    height, width = matrix.shape
    image = sparse.csr_array(averaging(height) @ matrix @ averaging(width).T).toarray()
    return ax.imshow(image, extent=(-0.5, width - 0.5, height - 0.5, -0.5), **style)


def _image_inches(images: NDArray) -> tuple[float, float]:
    aspect = images.shape[2] / images.shape[1]
    width = min(_IMAGE_INCHES * math.sqrt(aspect), _LINE_INCHES)
    return width, width / aspect


def _count_lines(images: NDArray) -> int:
    return math.ceil(len(images) / (_LINE_INCHES // _image_inches(images)[0]))
