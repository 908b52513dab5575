"""An image as a few hundred patches, each described by its colours and its roughness."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage, sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.cluster import kmeans_plusplus
from sklearn.utils import check_array

from ..graphs.coordinates import unit_rows

_MOST_PIXELS = 40_000  # larger images are reduced, so that lengths below keep their meaning
_LAB_WEIGHTS = (0.5, 1, 1)  # shading changes lightness within one object
_PALETTE, _COLOUR_SPREAD = 64, 5.0
_ROUGHNESS_LEVELS, _ROUGHNESS_SPREAD, _ROUGHNESS_WEIGHT = np.linspace(0, 2.5, 8), 0.3, 0.7


class Superpixels(NamedTuple):
    """The patch of each pixel, and tables with a row for each patch."""

    labels: NDArray
    features: NDArray  # of unit length
    colours: NDArray
    offsets: NDArray  # the mean squared distance from the centre, with sides of length one
    areas: NDArray  # as shares of the image
    borders: NDArray  # the length of the border between two patches, for an image of area one
    edges: NDArray  # the colour gradient summed along it, in units of the image's mean


def superpixels(image: ArrayLike) -> Superpixels:
    """Cut a grey or RGB image into small patches that follow its edges."""
    try:
        from skimage.color import rgb2lab
        from skimage.segmentation import felzenszwalb
        from skimage.transform import rescale, resize
    except ImportError as error:
        raise ImportError("This needs scikit-image: pip install 'lrsrr[vision]'.") from error

    image = _unit_rgb(image)
    shape = image.shape[:2]
    image = rescale(image, min(1, np.sqrt(_MOST_PIXELS / np.prod(shape))), channel_axis=2)
    labels = felzenszwalb(image, scale=30, sigma=0.8, min_size=25)
    lab = rgb2lab(image) * _LAB_WEIGHTS

    flat, sizes = labels.ravel(), np.bincount(labels.ravel())
    mean = sparse.csr_array((1 / sizes[flat], (flat, np.arange(flat.size))))
    pixels = (np.indices(labels.shape).reshape(2, -1).T + 0.5) / labels.shape - 0.5
    return Superpixels(
        resize(labels, shape, order=0),
        _histograms(lab, mean),
        mean @ lab.reshape(-1, 3),
        mean @ np.sum(pixels**2, axis=1),
        sizes / flat.size,
        *_boundaries(lab, labels),
    )


def _unit_rgb(given: ArrayLike) -> NDArray:
    image = check_array(given, dtype=float, ensure_2d=False, allow_nd=True, input_name="image")
    if image.ndim < 2 or image.shape[2:] not in [(), (1,), (3,), (4,)]:
        raise ValueError(f"Expected a grey, RGB or RGBA image, not one of shape {image.shape}.")
    image = np.atleast_3d(image)[:, :, :3] * np.ones(3)
    return (image - image.min()) / (np.ptp(image) or 1)


def _histograms(lab: NDArray, mean: sparse.csr_array) -> NDArray:
    """Return soft histograms. Unlike mean colours, two of them cannot combine into a third."""
    colours = lab.reshape(-1, 3)
    sample = colours[:: 1 + len(colours) // 6000]
    palette = kmeans_plusplus(sample, min(_PALETTE, len(sample)), random_state=0)[0]
    colour = softmax(cdist(colours, palette, "sqeuclidean") / (-2 * _COLOUR_SPREAD**2), axis=1)
    gradient = ndimage.gaussian_gradient_magnitude(lab[:, :, 0] / _LAB_WEIGHTS[0], 0.7)
    level = np.log1p(ndimage.gaussian_filter(gradient, 1.5)).reshape(-1, 1)
    roughness = np.exp((level - _ROUGHNESS_LEVELS) ** 2 / (-2 * _ROUGHNESS_SPREAD**2))
    parts = np.sqrt(mean @ colour), _ROUGHNESS_WEIGHT * unit_rows(mean @ roughness)
    return unit_rows(np.hstack(parts))


def _boundaries(lab: NDArray, labels: NDArray) -> list[NDArray]:
    gradient = np.linalg.norm(ndimage.gaussian_gradient_magnitude(lab, 1, axes=(0, 1)), axis=2)
    gradient /= gradient.mean() or 1

    def pairs(values: NDArray) -> NDArray:
        """Return the values at both ends of each link between adjacent pixels."""
        down, across = (values[:-1], values[1:]), (values[:, :-1], values[:, 1:])
        return np.hstack([np.reshape(down, (2, -1)), np.reshape(across, (2, -1))])

    ends, shape = pairs(labels), (labels.max() + 1,) * 2
    crossing = (ends[0] != ends[1]) / np.sqrt(labels.size)
    weights = crossing, crossing * pairs(gradient).mean(axis=0)
    tables = (sparse.coo_array((weight, tuple(ends)), shape).toarray() for weight in weights)
    return [table + table.T for table in tables]
