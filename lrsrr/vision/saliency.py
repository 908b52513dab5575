"""Saliency: what the background's patches cannot represent."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist
from scipy.special import expit

from ..problems import LRRProblem
from ..solver import Solver
from .superpixels import Superpixels, superpixels

_NOISE_PENALTY = 3.0
_CENTRE_WIDTH = 0.3  # of the Gaussian prior, as a share of each side
_FEATURE_STEP, _COLOUR_STEP = 0.05, 5.0  # the differences over which a link falls by a factor e
_ALIKE_PULL, _BORDER_PULL = 2.0, 2 / 3
_FLAT = 0.05  # a range of scores below this is not stretched to fill [0, 1]


def saliency_map(image: ArrayLike) -> NDArray:
    """Score each pixel by how much it stands out from the background.

    LRR represents each superpixel by those along one side of the image, for each side in turn.
    The mean length of its rows of E is weighted by how central the superpixels that look like it
    are, and then smoothed among those and among its neighbours of similar colour.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, 3 or 4)
        In any range of values. Transparency is ignored.

    Returns
    -------
    saliency : ndarray of shape (height, width)
        From 0 to 1.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr.vision import saliency_map
    >>> image = np.random.default_rng(0).normal(0.5, 0.05, (60, 80, 3))
    >>> image[20:40, 30:50, 0] += 0.4
    >>> saliency_map(image)[30, ::20].round().tolist()
    [0.0, 0.0, 1.0, 0.0]
    """
    patches = superpixels(image)
    # An object that the frame cuts explains itself on that side, but not on the other three.
    sides = patches.labels[0], patches.labels[-1], patches.labels[:, 0], patches.labels[:, -1]
    scores = np.mean([_unexplained(patches, side) for side in sides], axis=0)

    # The prior is on a kind of patch, so an object in a corner ranks with its twin at the centre.
    alike = np.exp((patches.features @ patches.features.T - 1) / _FEATURE_STEP) * patches.areas
    alike /= alike.sum(axis=1, keepdims=True)
    scores *= alike @ np.exp(patches.offsets / (-2 * _CENTRE_WIDTH**2))

    scores = _smooth(_saturate(scores, patches.areas), patches, alike)
    scores = _saturate(scores, patches.areas)
    return (scores / max(scores.max(), _FLAT))[patches.labels]


def _unexplained(patches: Superpixels, side: NDArray) -> NDArray:
    """Return the length of each patch's row of E, with the pixels of `side` as the dictionary."""
    atoms, lengths = np.unique(side, return_counts=True)
    dictionary = patches.features[atoms] * np.sqrt(lengths / len(side))[:, None]
    # A patch counts by its area, so that a plain background of a few patches is not noise.
    weights = np.sqrt(patches.areas)
    problem = LRRProblem(patches.features * weights[:, None], _NOISE_PENALTY, dictionary=dictionary)
    return np.linalg.norm(Solver().solve(problem).variables["E"], axis=1) / weights


def _smooth(scores: NDArray, patches: Superpixels, alike: NDArray) -> NDArray:
    """Return the s that minimises Σ area_i (s_i − score_i)² + Σ_{i<j} link_ij (s_i − s_j)²."""
    adjacent = patches.borders * np.exp(-cdist(patches.colours, patches.colours) / _COLOUR_STEP)
    distant = patches.areas[:, None] * alike
    links = _BORDER_PULL * adjacent + _ALIKE_PULL * (distant + distant.T) / 2
    return np.linalg.solve(np.diag(patches.areas) + laplacian(links), patches.areas * scores)


def _saturate(scores: NDArray, areas: NDArray) -> NDArray:
    """Bend the scores by a logistic curve onto [0, their range], so that no sliver sets the scale.

    Otsu's threshold splits the image's area in two. The curve is centred between the means of
    those classes, with the slope of the line from 0 at one mean to 1 at the other.
    """
    if np.ptp(scores) < np.sqrt(np.finfo(float).eps):
        return np.zeros_like(scores)
    order = np.argsort(scores)
    share, total = areas[order].cumsum()[:-1], (areas * scores)[order].cumsum()
    low, high = total[:-1] / share, (total[-1] - total[:-1]) / (1 - share)
    split = np.argmax(share * (1 - share) * (high - low) ** 2)
    curve = expit(4 * (scores - low[split]) / (high[split] - low[split]) - 2)
    return np.ptp(scores) * (curve - curve.min()) / np.ptp(curve)
