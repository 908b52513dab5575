"""Saliency: what the background's patches cannot represent."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.csgraph import laplacian
from scipy.spatial.distance import cdist

from ..problems import LRRProblem
from ..solver import Solver
from .superpixels import superpixels

_NOISE_PENALTY = 0.3
_PATCHES = 300  # in a typical image
_CENTRE_WIDTH = 0.3  # of the Gaussian prior, as a share of each side
_SMOOTHING, _COLOUR_STEP = 20.0, 5.0
_FLAT = 0.05  # a range of scores below this is not stretched to fill [0, 1]


def saliency_map(image: ArrayLike) -> NDArray:
    """Score each pixel by how much it stands out from the background.

    LRR represents each superpixel by those on the image's frame. The length of its row of E is
    weighted towards the centre, and then smoothed between neighbours of similar colour.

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
    labels = patches.labels
    frame = np.unique(np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]])
    # A patch counts by its area, so that a plain background of a few patches is not noise.
    mass = _PATCHES * patches.areas
    X = patches.features * np.sqrt(mass)[:, None]
    noise = Solver().solve(LRRProblem(X, _NOISE_PENALTY, dictionary=X[frame])).variables["E"]
    scores = np.linalg.norm(noise, axis=1) / np.sqrt(mass)
    scores *= np.exp(patches.offsets / (-2 * _CENTRE_WIDTH**2))

    links = (patches.borders > 0) * np.exp(-cdist(patches.colours, patches.colours) / _COLOUR_STEP)
    scores = np.linalg.solve(np.diag(mass) + _SMOOTHING * laplacian(links), mass * scores)
    return ((scores - scores.min()) / max(np.ptp(scores), _FLAT))[labels]
