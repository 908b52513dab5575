"""What rows being images or signals adds: wrong cells come in regions.

An occluder is a rival explanation, which small steps from the plain one do not reach, since the
weaker components learn to draw it. So the leading components alone outline it from several first
masks, the whole model refines the likeliest outline, and that must then beat the plain posterior.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from array_api_compat import device

from ..arrays import Array, namespace
from ..kernels import maximum
from .evidence import Evidence
from .search import Cells, Posterior, Search

if TYPE_CHECKING:
    from .cleaner import Cleaner

_OUTLINE_STEPS = 5
_FIRST_LEVEL = 0.05  # the noise assumed as an outline begins, over the leading variance,
_LAST_LEVEL = 0.1  # and as it ends, over the signal
_FEWEST_PIXELS = 512  # The gain that chance brings shrinks no further in a smaller image.
_BRIDGING_STEPS = 16
_CORRELATION = 4.0  # Neighbours share their noise, so each says less of a far cell.
_SOLVABLE = 2**23  # k² d, up to which a signal with a band is coded exactly


class MaskedSearch(Search):
    """A search that takes the pixels under a mask for missing, and may move the mask."""

    def __init__(self, model: "Cleaner", evidence: Evidence, masks: np.ndarray) -> None:
        self.evidence, self.masks, self.moving = evidence, masks, False
        self.sideways = np.zeros(masks.shape, np.float32)
        super().__init__(model, self._visible())

    def outline(self, last_level: float, moving: bool) -> None:
        """Let the components join largest first. The masks may move from the second step on."""
        first_level = _FIRST_LEVEL * self.model.variances.max(initial=1.0)
        for level in np.geomspace(first_level, last_level, _OUTLINE_STEPS).tolist():
            self.move(maximum(self.row_scale, level))
            self.update_row(cool=False)
            self.moving = moving

    def judge(self) -> None:
        self.predict()
        if self.moving:
            log_odds = self.evidence.log_odds(self, self.masks)
            self.masks, self.sideways = self.evidence.boundaries.cut(log_odds, self.sideways)
            self.see(self._visible())
        self.weigh()

    def _visible(self) -> Cells:
        cells, pixels = self.evidence.cells, self.masks.reshape(len(self.masks), -1)
        channels = cells.Y.shape[1] // pixels.shape[1]
        hidden, xp = _beside(np.repeat(pixels, channels, axis=1), cells.Y), namespace(cells.Y)
        wrong = xp.where(hidden, xp.inf, cells.wrong)
        return cells._replace(observed=cells.observed & ~hidden, wrong=wrong)


def with_regions(plain: Search) -> Posterior:
    """Return, for each row, the plain posterior or the likelier one with occluded regions.

    Neighbours' densities are correlated, so the gain that chance brings grows with the image. The
    price of a region is therefore for each pixel. It falls as more training rows had regions.
    """
    model, cells, xp = plain.model, plain.cells, namespace(plain.trust)
    posterior = plain.posterior()._replace(occluded=xp.zeros_like(cells.observed))
    filled = xp.where(cells.observed, cells.Y, plain.prediction)
    evidence = Evidence(model, cells, filled)
    masks = _outlines(evidence)
    outlined = masks.reshape(len(masks), -1).max(axis=1)
    if not outlined.any():
        return posterior

    rows = _beside(outlined, filled)
    own = Evidence(model, Cells._make(part[rows] for part in cells), filled[rows])
    rival = _refined(own, masks[outlined])
    plain_likelihood = evidence.log_likelihood(plain, np.zeros_like(masks))[outlined]
    gain = own.log_likelihood(rival, rival.masks) - plain_likelihood
    likelier = np.zeros_like(outlined)
    price = model.settings.price * (1 - model.occluded_share) * max(masks[0].size, _FEWEST_PIXELS)
    likelier[outlined] = won = gain > price
    if won.any():
        _bridge(rival)
        occluded = own.cells.observed & ~rival.cells.observed
        found = rival.posterior()._replace(observed=own.cells.observed, occluded=occluded)
        pairs: Iterable[tuple[Array, Array]] = zip(posterior, found, strict=True)
        for part, other in pairs:
            part[_beside(likelier, filled)] = other[_beside(won, filled)]
    return posterior


def first_masks(height: int, width: int) -> list[np.ndarray]:
    """Return no mask, the middle, and each side of an image or each end of a signal."""
    places = ((np.arange(length) + 0.5) / length - 0.5 for length in (height, width))
    down, across = np.meshgrid(*places, indexing="ij")
    middle = np.maximum(np.abs(down), np.abs(across)) < 0.25
    sides = down > 0.05, down < -0.05, across > 0.05, across < -0.05
    return [np.zeros_like(middle), middle, *filter(np.any, sides)]


def _outlines(evidence: Evidence) -> np.ndarray:
    """Return the likeliest mask that the leading components find for each image."""
    model, (n, height, width) = evidence.model, evidence.seen.shape
    leading, found, likelihoods = model.leading(model.settings.outline_rank), [], []
    for first in first_masks(height, width):
        search = MaskedSearch(leading, evidence, np.tile(first, (n, 1, 1)))
        search.outline(_LAST_LEVEL * model.signal_to_noise, moving=True)
        found.append(search.masks)
        likelihoods.append(evidence.log_likelihood(search, search.masks))
    return np.array(found)[np.argmax(likelihoods, axis=0), np.arange(n)]


def _refined(evidence: Evidence, masks: np.ndarray) -> MaskedSearch:
    """Fit the whole model around the outlines, and only then let them move."""
    model, search = evidence.model, MaskedSearch(evidence.model, evidence, masks)
    search.outline(model.signal_to_noise, moving=False)
    search.moving = True
    search.run()
    search.moving = False
    return search


def _bridge(search: MaskedSearch) -> None:
    """Solve for the codes more closely: a region takes most of what is known of some components.

    A band of a signal takes nearly all of it, which only an exact solve can follow.
    """
    basis = search.model.basis
    if search.masks.shape[1] == 1 and 0 < len(basis) * basis.size <= _SOLVABLE:
        search.finish_exactly()
    else:
        search.converge(_BRIDGING_STEPS, _CORRELATION)


def _beside(marks: np.ndarray, reference: Array) -> Array:
    return namespace(reference).asarray(marks, device=device(reference))
