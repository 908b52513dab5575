"""How likely each pixel is as a part of its image, and as a part of an occluder.

A clean pixel lies near its prediction, and is as rough as the training images were at its
brightness. An occluded one may have any roughness, and is as bright as the rest of its mask.
"""

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array, like, namespace, take, to_host
from ..kernels import cleaning as kernels
from ..kernels.lattice import shade_chances
from . import pictures
from .search import Cells, Search

if TYPE_CHECKING:
    from .cleaner import Cleaner

_SHADES = 16  # in the histogram of an occluder's brightness, whose prior counts for as many pixels
_SATURATED = 0.4  # the prior chance that an occluder's pixel lies at a given bound
_PRIOR = np.outer([1, _SATURATED * _SHADES], np.ones(_SHADES))  # off a bound, and at one
# The density of a clean roughness, over an occluder's. It is the most until it is learned, and
# never more, since an occluder can be as flat as any wall.
_LEAST_TEXTURE, _MOST_TEXTURE = 0.06, 3.0
_TAIL_SHARE = 0.015  # In a region many moderate residuals count, so the tails are light.
_MOST_COVERED = 0.6  # The rest of an image could not speak for more.
_LEAST_DOUBT = 0.4  # the noise variance that is added to every cell's, for errors in patches


class Evidence:
    """The two log densities of the pixels of some rows. `filled` has no missing cells."""

    def __init__(self, model: "Cleaner", cells: Cells, filled: Array) -> None:
        xp, settings = namespace(filled), model.settings
        images = pictures.grey_images(model, filled)
        self.model, self.cells, self.boundaries = model, cells, pictures.Boundaries(model, images)
        self.filled = filled
        self.doubt = like(settings.doubt * model.marginal_variance(), filled)

        self.seen = pictures.per_pixel(model, xp.astype(cells.observed, filled.dtype))
        saturated = pictures.per_pixel(model, xp.astype(cells.at_bound, filled.dtype)) > 0.5
        shade = np.clip(images * _SHADES, 0, _SHADES - 1).astype(np.uint8)
        self.shade = shade + np.uint8(_SHADES) * saturated
        # The chance of a shade is a density, except at a bound.
        width = np.log(_SHADES * model.unit / pictures.value_range(model)[1])
        widths = xp.where(cells.observed & ~cells.at_bound, like(width, filled), 0.0)
        self.fixed = pictures.per_pixel(model, widths)
        texture = np.full_like(images, _MOST_TEXTURE)
        if model.texture is not None:
            learned = model.texture.astype(np.float32).take(pictures.texture_bins(model, images))
            texture = np.minimum(learned, texture)
        self.fixed += self.seen * (settings.region_odds - np.log(texture + _LEAST_TEXTURE))
        self.unfitted = self.covered(np.zeros(images.shape, dtype=bool))

    def part(self, rows: np.ndarray) -> "Evidence":
        """Return the evidence of the marked rows."""
        cells = Cells._make(take(values, rows) for values in self.cells)
        return Evidence(self.model, cells, take(self.filled, rows))

    def covered(self, masks: np.ndarray) -> np.ndarray:
        """Return the log density of each pixel in an occluder like the one under its mask."""
        return self.fixed + self.seen * shade_chances(self.shade, masks, _PRIOR)

    def clean(self, search: Search, visible: Array) -> np.ndarray:
        """Return the log density of each pixel about the search's prediction."""
        (Y, _, at_bound, wrong, _), xp = self.cells, namespace(self.cells.Y)
        density = xp.empty_like(Y)
        kernels.clean_density(
            *(density, Y, search.prediction, search.variance, at_bound, wrong),
            *(visible, search.rate, self.doubt, _LEAST_DOUBT, self.model.error_rate, _TAIL_SHARE),
        )
        return pictures.per_pixel(self.model, xp.log(density))

    def log_odds(self, search: Search, visible: Array, masks: np.ndarray) -> np.ndarray:
        """Return the evidence for an occluder at each pixel, of which no one may give too much."""
        log_odds = self.covered(masks) - self.clean(search, visible)
        return pictures.smoothed(np.minimum(log_odds, self.model.settings.most_evidence))

    def log_likelihood(self, search: Search, visible: Array, masks: np.ndarray) -> np.ndarray:
        """Return the log density of each image, its mask and its codes.

        A mask's histogram was fitted to its own pixels, and a plain wall has as sharp a one as any
        occluder. So only a share of what it gains counts, and every mask is allowed a fixed part.
        """
        settings, unfitted = self.model.settings, self.unfitted
        covered = unfitted + settings.evenness * (self.covered(masks) - unfitted)
        pixels = np.where(
            masks, covered + settings.allowance * self.seen, self.clean(search, visible)
        )
        z = search.codes.z
        codes = to_host(z * z @ like(1 / self.model.variances[: z.shape[1]], z))
        total = pixels.sum(axis=(1, 2), dtype=float) - self.boundaries.cost(masks) - codes
        return np.where(masks.mean(axis=(1, 2)) > _MOST_COVERED, -np.inf, total)
