"""What rows being images adds: wrong cells come in regions."""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels

if TYPE_CHECKING:
    from .cleaner import Cleaner
    from .coding import Cells


class Regions:
    """The odds that each cell is occluded, from the evidence of the cells around it.

    With m the local mean of the probability that a cell is occluded at even odds, they are about
    (m / (1 − m)) ** cohesion. So a region is rejected whose cells are each plausible, but
    together are not.

    Attributes
    ----------
    firmness : float
        The share of the cohesion in force, from 0 to 1.
    """

    def __init__(self, model: "Cleaner", cells: "Cells") -> None:
        xp, Y, settings, columns = namespace(cells.Y), cells.Y, model.settings, model.columns
        self.model, self.cells = model, cells
        height, width, channels = (*(model.image_shape or ()), 1)[:3]
        self.shape = Y.shape[0], height, width, channels
        across = np.kron(_blur(width, settings.window), np.full((channels, channels), 1 / channels))
        self.down, self.across = like(_blur(height, settings.window), Y), like(across.T, Y)

        # An occluder may have any of the images' values, and is often black or white.
        self.span = max(columns.high.max() - columns.low.min(), model.unit.max())
        cover = xp.where(cells.at_bound, 0.5, like(model.unit / self.span, Y))
        self.cover = xp.where(cells.observed, cover, 0.0)
        self.doubt = like(settings.doubt * model.marginal_variance(), Y)
        self.odds, self.firmness = xp.zeros_like(Y), 0.0

    def update(self, prediction: Array, variance: Array) -> Array:
        """Renew the odds, and return them times the density of an occluder's value."""
        (Y, _, at_bound, _), xp, (n, height, *_) = self.cells, namespace(self.odds), self.shape
        evidence = xp.empty_like(Y)
        kernels.occlusion_evidence(
            evidence, Y, prediction, variance, at_bound, self.cover, self.doubt
        )
        lines = xp.reshape(evidence, (n * height, -1)) @ self.across
        lead = xp.reshape(self.down @ xp.reshape(lines, (n, height, -1)), Y.shape)  # m − 1/2
        # A little over a half keeps the odds finite.
        self.odds = ((0.55 + lead) / (0.55 - lead)) ** (
            self.model.settings.cohesion * self.firmness
        )
        return self.odds * self.cover

    def occluded(self) -> Array:
        """Return the probability that each cell lies in an occluded region."""
        return self.odds / (1 + self.odds)

    def cost(self) -> Array:
        """Return the gain in log-likelihood that each image's regions must bring.

        Neighbours' densities are correlated, so the gain that chance brings grows with the image.
        That price falls with the share of the training images that were occluded.
        """
        xp, model, settings = namespace(self.odds), self.model, self.model.settings
        occluded = xp.reshape(self.occluded(), self.shape)
        length = sum(xp.sum(xp.abs(xp.diff(occluded, axis=a)), axis=(1, 2, 3)) for a in (1, 2))
        price = settings.price * len(model.unit) * (1 - model.occluded_share) ** 3
        return settings.boundary * length + price

    def smooth_cover(self) -> Array:
        """Return the density of an occluder's value given its neighbours.

        Half of the time it is a Cauchy step from the farther of the two before it.
        """
        (Y, _, at_bound, _), model, xp = self.cells, self.model, namespace(self.odds)
        step = model.settings.smoothness * self.span
        offset = model.centre - model.centre.mean()
        images = xp.reshape(Y * like(model.unit / step, Y) + like(offset / step, Y), self.shape)
        down, across = (xp.abs(images - xp.roll(images, 1, axis=axis)) for axis in (1, 2))
        near = 1 / (1 + xp.reshape(xp.maximum(down, across), Y.shape) ** 2)
        smooth = xp.where(at_bound, 2 * near, near / (math.pi * model.settings.smoothness))
        return self.cover * (1 + smooth) / 2


def _blur(side: int, window: float) -> np.ndarray:
    """Return the matrix that averages a line of pixels over a Gaussian window."""
    apart = np.subtract.outer(np.arange(side), np.arange(side)) / max(window * side, 1.0)
    weights = np.exp(-0.5 * apart**2) * (np.abs(apart) < 4)
    return weights / weights.sum(axis=1, keepdims=True)
