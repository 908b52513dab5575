"""Learning from images or signals, any share of which may be occluded.

Given the chance, the weaker components learn to draw the occluders, which then look like content.
So a pilot on a few images finds the regions first, while it lets the rank grow slowly.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..arrays import namespace
from ..rows import Block
from ..rows.local import add_up, sum_each
from ..rows.sampling import draw_by_weight
from ..solver import Run
from .blocks import posterior_of
from .cleaner import Cleaner
from .learning import Learning, first_model
from .pictures import texture_counts, texture_density

if TYPE_CHECKING:
    from .problem import CleaningProblem

_PILOT_ROWS = 256
_PLAIN_RANKS = 2, 2  # of the pilot's rounds with no regions,
_FREE_RANKS = 4, 4, 8  # of those in which a region costs nothing,
_PRICED_RANKS = 16, 32, 32, 64, 64, 128  # and of those in which chance regions die out
_RARELY_OCCLUDED = 0.1  # Chance alone leaves regions in up to a twentieth of clean images.


class RegionLearning(Learning):
    """Rounds that go on from the pilot if it found regions, and otherwise plain ones."""

    def __init__(self, problem: "CleaningProblem", run: Run) -> None:
        start = first_model(problem)
        if problem.whole:
            pilot, self.occluded = problem.whole, problem.occluded
        else:
            pilot, self.occluded = _pilot(problem, run, start)
        if self.occluded:
            start = replace(pilot, susceptibility=start.susceptibility, threshold=start.threshold)
        super().__init__(problem, run, start)

    def solution(self) -> dict[str, Any]:
        """A plain model learns the texture now, so that it can find regions in new images."""
        if not self.model.image_shape:
            self.change(image_shape=self.problem.image_shape)
            counts = sum_each(self.folds, _count_textures, [(model,) for model in self.fold_models])
            self.change(texture=texture_density(add_up(counts)[0]))
        return super().solution() | {"occluded": self.occluded}


def _pilot(problem: "CleaningProblem", run: Run, start: Cleaner) -> tuple[Cleaner, bool]:
    """Return a model of low rank, and whether it found occluders.

    Regions that outlast the growth of the rank are real. They count even if they then fade, as they
    do when the model becomes sharp enough to find their pixels wrong one by one.
    """
    places, weights = draw_by_weight(problem.sample.weights, _PILOT_ROWS)
    few = replace(problem, sample=problem.sample.part(places)._replace(weights=weights))
    learning = Learning(few, Run(run.backend, run.rng), start)

    def take_round(rank: int) -> None:
        learning.most_rank = rank if problem.rank is None else min(rank, problem.rank)
        learning.take_round(remember=False)

    for rank in _PLAIN_RANKS:
        take_round(rank)
    for rank in _FREE_RANKS:
        learning.change(image_shape=problem.image_shape, occluded_share=1.0)
        take_round(rank)
    outlasted = False
    for rank in _PRICED_RANKS:
        if _sees_regions(learning.model):
            take_round(rank)
            outlasted |= _sees_regions(learning.model) and len(learning.model.basis) < rank
    return learning.model, outlasted or _sees_regions(learning.model)


def _sees_regions(model: Cleaner) -> bool:
    return model.occluded_share > _RARELY_OCCLUDED


def _count_textures(block: Block, model: Cleaner) -> tuple:
    _, found = posterior_of(block, replace(model, image_shape=None), model.allows_single)
    xp, weights = namespace(found.Y), block.w[:, None]
    filled = xp.where(found.observed, found.Y, found.prediction)
    return (texture_counts(model, filled, xp.where(found.observed, weights, 0.0)),)
