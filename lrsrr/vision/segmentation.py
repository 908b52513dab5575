"""Image segmentation: patches of one region lie near one subspace of the features."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from ..graphs.coordinates import unit_rows
from ..problems import LRRProblem
from ..solver import Solver
from .superpixels import Superpixels, superpixels

_NOISE_PENALTY = 0.2
_DISTINCT = 0.17  # the cost of a merge at which two regions count as different things


def segment_image(image: ArrayLike, n_segments: int | None = None) -> NDArray:
    """Divide an image into regions of similar colour and texture.

    LRR removes the noise from the features of superpixels. Adjacent regions then merge, the
    smallest, most alike and most weakly separated first.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, 3 or 4)
        In any range of values. Transparency is ignored.
    n_segments : int, optional
        Stop at this many regions, or at the superpixels if they are fewer. By default, stop when
        all adjacent regions are distinct.

    Returns
    -------
    labels : ndarray of shape (height, width)
        Numbered from zero.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr.vision import segment_image
    >>> image = np.random.default_rng(0).normal(0.5, 0.05, (60, 80, 3))
    >>> image[:, 40:, 0] += 0.4
    >>> segment_image(image)[30, ::16].tolist()
    [0, 0, 0, 1, 1]
    """
    if n_segments is not None:
        check_scalar(n_segments, "n_segments", Integral, min_val=1)
    patches = superpixels(image)
    # With a handful of patches, a fixed weight would take them all for noise.
    weight = max(_NOISE_PENALTY, 2 / np.sqrt(len(patches.areas)))
    noise = Solver().solve(LRRProblem(patches.features, weight)).variables["E"]
    regions = _merge(patches, unit_rows(patches.features - noise), n_segments)
    return np.unique(regions, return_inverse=True)[1][patches.labels]


def _merge(patches: Superpixels, features: NDArray, n_segments: int | None) -> NDArray:
    areas, borders, edges = patches.areas.copy(), patches.borders.copy(), patches.edges.copy()
    sums, regions = features * areas[:, None], np.arange(len(areas))

    def costs_from(i: int) -> NDArray:
        others, costs = np.flatnonzero(borders[i]), np.full(len(areas), np.inf)
        unlikeness = np.maximum(1 - unit_rows(sums[others]) @ unit_rows(sums[[i]])[0], 1e-6)
        size = 1 / (1 / areas[i] + 1 / areas[others])
        edge = edges[i, others] / borders[i, others]
        contact = borders[i, others] / (2 * np.sqrt(size))  # high for a sliver along an outline
        costs[others] = np.sqrt(unlikeness * edge) * size**0.3 / contact**0.2
        return costs

    costs = np.array([costs_from(i) for i in range(len(areas))])
    for _ in range(len(areas) - (n_segments or 1)):
        kept, gone = divmod(int(costs.argmin()), len(areas))
        if n_segments is None and costs[kept, gone] > _DISTINCT:
            break
        regions[regions == gone] = kept
        for table in (sums, areas, borders, edges):
            table[kept] += table[gone]
        for table in (borders, edges):
            table[:, kept] = table[kept]
            table[kept, kept] = table[:, gone] = 0
        costs[gone] = costs[:, gone] = np.inf
        costs[kept] = costs[:, kept] = costs_from(kept)
    return regions
