"""What images show with no model fitted to them: their edges and their texture.

Everything here is on the host, and has one value for each pixel, whatever the channels.
"""

import math
from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array, like, namespace, to_host
from ..kernels.lattice import chain_messages, neighbour_mean

if TYPE_CHECKING:
    from .cleaner import Cleaner

TEXTURE_BINS = 16, 24  # of brightness and of roughness
_FLAT = 0.06  # of the noise: less roughness than this is taken for none
_SIDE = 36  # pixels. The cost of a boundary scales with the side, so that it keeps up with areas.


def lattice(image_shape: tuple[int, ...]) -> tuple[int, int, int]:
    """Return the height, the width and the channels."""
    height, width, *channels = (1, *image_shape) if len(image_shape) == 1 else image_shape
    if width == 1:
        height, width = 1, height
    return height, width, math.prod(channels)


def value_range(model: "Cleaner") -> tuple[float, float]:
    """Return where an occluder's values begin, and over what width they are spread.

    That is the range of the training cells, without any wild ones.
    """
    columns, reach = model.columns, model.settings.reach * model.columns.spread
    low = np.maximum(columns.low, columns.centre - reach).min()
    high = np.minimum(columns.high, columns.centre + reach).max()
    return float(low), float(max(high - low, model.unit.max()))


def per_pixel(model: "Cleaner", cells: Array) -> np.ndarray:
    """Average rows over their channels, to an array of n × height × width."""
    xp, (height, width, channels) = namespace(cells), lattice(model.image_shape or ())
    images = xp.reshape(cells, (-1, height, width, channels))
    total = sum((images[..., c] for c in range(1, channels)), images[..., 0])
    # What comes from a device may be read-only.
    return np.require(to_host(total / channels), np.float32, ["C", "WRITEABLE"])


def grey_images(model: "Cleaner", Y: Array) -> np.ndarray:
    """Return standardised rows as images, in which the training values run from 0 to 1."""
    low, span = value_range(model)
    return per_pixel(model, Y * like(model.unit / span, Y) + like((model.centre - low) / span, Y))


def smoothed(images: np.ndarray) -> np.ndarray:
    """Average each pixel with its four neighbours."""
    return 0.2 * images + 0.8 * neighbour_mean(images)


def texture_bins(model: "Cleaner", images: np.ndarray) -> np.ndarray:
    """Return each pixel's place in a flattened table of brightness against log roughness.

    Roughness is the local mean of a pixel's distance from the mean of its neighbours.
    """
    around, (levels, grades) = neighbour_mean(images), TEXTURE_BINS
    roughness = smoothed(smoothed(np.abs(images - around)))
    flat = _FLAT * float(np.median(model.unit)) / value_range(model)[1]
    grade = np.log1p(roughness / flat) * (grades / math.log1p(0.5 / flat))
    level = np.clip(around * levels, 0, levels - 1).astype(np.int16)
    return level * grades + np.minimum(grade, grades - 1).astype(np.int16)


def texture_counts(model: "Cleaner", Y: Array, weights: Array) -> np.ndarray:
    """Add up the weights of the cells of standardised rows, by brightness and roughness."""
    bins, weights = texture_bins(model, grey_images(model, Y)), per_pixel(model, weights)
    return np.bincount(bins.ravel(), weights.ravel(), math.prod(TEXTURE_BINS)).reshape(TEXTURE_BINS)


def texture_density(counts: np.ndarray) -> np.ndarray:
    """Return the density of roughness at each brightness, over that of an even spread."""
    return (counts + 1) / np.mean(counts + 1, axis=1, keepdims=True)


class Boundaries:
    """An Ising prior on the masks of some images, under which a boundary is cheap along an edge.

    Parting two neighbours that differ by Δ costs `boundary` / (1 + (Δ / `contrast`)²), as in
    GrabCut. A region that meets the frame pays `frame` for each pixel of it.
    """

    def __init__(self, model: "Cleaner", images: np.ndarray) -> None:
        settings, (_, height, width) = model.settings, images.shape
        size = math.sqrt(height * width) / _SIDE if height > 1 else 1.0
        self.down, self.across = (
            size * settings.boundary / (1 + (np.diff(lines, axis=1) / settings.contrast) ** 2)
            for lines in (images, _transposed(images))
        )
        self.frame = np.zeros((height, width), np.float32)
        self.frame[:, [0, -1]] += size * settings.frame
        self.frame[[0, -1], :] += size * settings.frame * (height > 1)

    def forbid(self, images: np.ndarray) -> None:
        """Allow no region in the marked images."""
        self.frame = self.frame + np.where(images, np.float32(1e6), np.float32(0))[:, None, None]

    def cut(self, log_odds: np.ndarray, sideways: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the likeliest masks, by one round of max-product along columns and then lines.

        The messages along lines come in and go out as `sideways`. Each direction hears half of
        the other's, since loops would count the evidence twice.
        """
        log_odds = log_odds - self.frame
        upright = chain_messages(log_odds + sideways / 2, self.down)
        sideways = _transposed(chain_messages(_transposed(log_odds + upright / 2), self.across))
        return log_odds + upright + sideways > 0, sideways

    def cost(self, masks: np.ndarray) -> np.ndarray:
        """Return minus the log prior of each mask."""
        down, across = np.diff(masks, axis=1), np.diff(masks, axis=2).swapaxes(1, 2)
        terms = self.down * down, self.across * across, self.frame * masks
        return sum((term.sum(axis=(1, 2)) for term in terms), np.zeros(len(masks)))


def _transposed(images: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(images.swapaxes(1, 2))
