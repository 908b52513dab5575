"""What rows being images or signals adds: wrong cells come in regions.

An occluder is a rival explanation, which small steps from the plain one do not reach, since the
weaker components learn to draw it. So the leading components alone outline it from several first
masks, the whole model refines the likeliest outline, and that must then beat the plain posterior.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from array_api_compat import device

from ..arrays import Array, namespace, take
from ..kernels import maximum
from ..kernels.cleaning import code_level, hide
from ..kernels.codes import Subspace, descend, precondition
from . import search as steps
from .evidence import Evidence
from .pictures import per_pixel, smoothed
from .posterior import Guess, Posterior, first_search, posterior_at, resumed_search
from .search import Cells, Search
from .tables import for_search

if TYPE_CHECKING:
    from .cleaner import Cleaner

_OUTLINE_STEPS = 5
_FIRST_LEVEL = 0.05  # the noise assumed as an outline begins, over the leading variance,
_LAST_LEVEL = 0.1  # and as it ends, over the signal
_FEWEST_PIXELS = 512  # The gain that chance brings shrinks no further in a smaller image.
_BRIDGING_STEPS = 32
_LATER_BRIDGING = 3  # for a search that goes on from an earlier one
_CORRELATION = 4.0  # Neighbours share their noise, so each says less of a far cell.
_EXACT_STEPS = 3
_SOLVABLE = 2**23  # k² d, up to which a signal with a band is coded exactly


class MaskedSearch:
    """A search that takes the pixels under a mask for missing, and may move the mask."""

    def __init__(
        self, model: "Cleaner", evidence: Evidence, masks: np.ndarray, guess: Guess | None = None
    ) -> None:
        self.model, self.evidence, self.masks = model, evidence, masks
        self.sideways, self.cells = np.zeros(masks.shape, np.float32), self._visible()
        self.search = (
            resumed_search(model, self.cells, guess) if guess else first_search(model, self.cells)
        )
        self.tables = for_search(model, self.cells.Y)

    def outline(self, last_level: float, moving: bool) -> None:
        """Let the components join largest first. The masks may move from the second step on."""
        first_level = _FIRST_LEVEL * self.model.variances.max(initial=1.0)
        for step, level in enumerate(np.geomspace(first_level, last_level, _OUTLINE_STEPS)):
            self.search.level[...] = maximum(self.search.row_scale, float(level))
            self._step(moving and step > 0)
            steps.update_row(self.search, self.cells, self.tables, False)

    def refine(self, n_steps: int, cooling: bool) -> None:
        """Take the steps of a plain search, and move the masks in each."""
        for step in range(1, n_steps + 1):
            cool = cooling and steps.is_cooling(step, n_steps)
            code_level(self.search.level, self.search.row_scale, cool)
            self._step(moving=True)
            if step < n_steps:
                steps.update_row(self.search, self.cells, self.tables, cool)

    def bridge(self, n_steps: int) -> None:
        """Solve for the codes more closely: a region takes most of what is known of some of them.

        A band of a signal takes nearly all of it, which only an exact solve can follow.
        """
        search, (basis, variances) = self.search, (self.model.basis, self.model.variances)
        if self.masks.shape[1] == 1 and len(basis) * basis.size <= _SOLVABLE:
            exact = self.tables._replace(subspace=Subspace.of(basis, variances, True, search.trust))
            steps.take_steps(search, self.cells, exact, _EXACT_STEPS + 1, False, False)
            return
        code_level(search.level, search.row_scale, False)
        search.level[...] *= _CORRELATION
        subspace, trust = self.tables.subspace, search.trust
        precondition(search.codes, subspace, search.trusted, search.level)
        for _ in range(n_steps - 1):
            descend(search.codes, subspace, trust, search.pull, search.level)
            search.pull[...] = trust * (self.cells.Y - search.codes.fit)
        self._step(moving=False)

    def posterior(self) -> Posterior:
        cells = self.evidence.cells
        occluded = cells.observed & ~self.cells.observed
        return posterior_at(self.search, cells)._replace(occluded=occluded)

    def log_likelihood(self) -> np.ndarray:
        """Return the log density of each image with its mask."""
        return self.evidence.log_likelihood(self.search, self.cells.observed, self.masks)

    def _step(self, moving: bool) -> None:
        steps.predict(self.search, self.cells, self.tables, False)
        if moving:
            log_odds = self.evidence.log_odds(self.search, self.cells.observed, self.masks)
            self.masks, self.sideways = self.evidence.boundaries.cut(log_odds, self.sideways)
            self.cells = self._visible()
        steps.weigh(self.search, self.cells, self.tables, self.tables.noise)

    def _visible(self) -> Cells:
        cells, pixels = self.evidence.cells, self.masks.reshape(len(self.masks), -1)
        if (channels := cells.Y.shape[1] // pixels.shape[1]) > 1:
            pixels = np.repeat(pixels, channels, axis=1)
        xp = namespace(cells.Y)
        wrong, observed = xp.empty_like(cells.wrong), xp.empty_like(cells.observed)
        count = hide(wrong, observed, cells.wrong, _beside(pixels, wrong))
        return cells._replace(observed=observed, wrong=wrong, n_observed=count[:, 0])


def with_regions(model: "Cleaner", cells: Cells, plain: Search) -> Posterior:
    """Return, for each row, the plain posterior or the likelier one with occluded regions.

    Neighbours' densities are correlated, so the gain that chance brings grows with the image. The
    price of a region is therefore for each pixel. It falls as more training rows had regions.
    """
    xp = namespace(plain.trust)
    posterior = posterior_at(plain, cells)._replace(occluded=xp.zeros_like(cells.observed))
    evidence = Evidence(model, cells, xp.where(cells.observed, cells.Y, plain.prediction))
    no_masks = np.zeros(evidence.seen.shape, dtype=bool)
    if (gapped := _has_region(evidence.seen == 0)).any():
        parts = take(evidence.filled, gapped), model.centre, model.unit, take(plain.trust, gapped)
        across = MaskedSearch(model, evidence.part(gapped), no_masks[gapped], Guess(*parts))
        across.bridge(_BRIDGING_STEPS)
        _overwrite(posterior, gapped, across.posterior(), gapped[gapped])

    masks = _outlines(evidence)
    outlined = np.asarray(masks.any(axis=(1, 2)))
    if not outlined.any():
        return posterior
    rival = _refined(evidence.part(outlined), masks[outlined])
    gain = (
        rival.log_likelihood() - evidence.log_likelihood(plain, cells.observed, no_masks)[outlined]
    )
    price = model.settings.price * (1 - model.occluded_share) * max(masks[0].size, _FEWEST_PIXELS)
    likelier = np.zeros_like(outlined)
    likelier[outlined] = won = gain > price
    if won.any():
        rival.bridge(_BRIDGING_STEPS)
        _overwrite(posterior, likelier, rival.posterior(), won)
    return posterior


def within_regions(model: "Cleaner", cells: Cells, guess: Guess) -> Posterior:
    """Return the posterior under the guess's regions, which may move. Other images get none."""
    xp, Y = namespace(cells.Y), cells.Y
    filled = xp.where(cells.observed, Y, guess.standardised(model, Y))
    masks = per_pixel(model, xp.astype(guess.occluded, Y.dtype)) > 0
    evidence = Evidence(model, cells, filled)
    evidence.boundaries.forbid(~_has_region(masks))
    search = MaskedSearch(model, evidence, masks, guess)
    search.refine(model.settings.later_steps, cooling=False)
    search.bridge(_LATER_BRIDGING)
    return search.posterior()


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
        likelihoods.append(search.log_likelihood())
    return np.array(found)[np.argmax(likelihoods, axis=0), np.arange(n)]


def _refined(evidence: Evidence, masks: np.ndarray) -> MaskedSearch:
    """Fit the whole model around the outlines, and only then let them move."""
    model, search = evidence.model, MaskedSearch(evidence.model, evidence, masks)
    search.outline(model.signal_to_noise, moving=False)
    search.refine(model.n_steps, cooling=True)
    return search


def _has_region(masks: np.ndarray) -> np.ndarray:
    """Mark the images in which a marked pixel lies among four others."""
    return smoothed(masks.astype(np.float32)).max(axis=(1, 2)) > 0.9


def _overwrite(
    posterior: Posterior, rows: np.ndarray, other: Posterior, theirs: np.ndarray
) -> None:
    """Replace the marked rows of a posterior by the marked rows of another."""
    pairs: Iterable[tuple[Array, Array]] = zip(posterior, other, strict=True)
    for part, new in pairs:
        part[_beside(rows, part)] = take(new, theirs)


def _beside(marks: np.ndarray, reference: Array) -> Array:
    return namespace(reference).asarray(marks, device=device(reference))
