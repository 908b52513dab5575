"""The posterior of a row: its codes, its scale, and which of its cells are right.

Each step judges every cell against what the others predict, and then moves the codes. The row's
scale starts at the size of the whole signal, so that only the leading components can move and a
wrong cell cannot be absorbed, and it falls as the fit improves. Rows never interact.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum, minimum
from .codes import codes_for
from .regions import Regions

if TYPE_CHECKING:
    from .cleaner import Cleaner

_FARTHEST = 1e15  # in units of the noise: its square fits in float32
_HIGHEST_SCORE = 16.0  # that of a cell far out in the light tails


class Posterior(NamedTuple):
    """A block of rows as a `Cleaner` explains them, about its centre and in units of its noise."""

    Y: Array  # the cells, with zero for a missing one
    observed: Array
    at_bound: Array
    trust: Array  # the probability that a cell is right; zero if it is missing
    prediction: Array  # from the row's other cells
    variance: Array  # v, of a right cell about its prediction
    inflation: Array  # the factor by which doubt about the codes has raised v
    codes: Array
    row_scale: Array  # the row's noise variance, over the usual one
    occluded: Array | None  # for images, the probability that a cell lies in an occluded region


class Cells(NamedTuple):
    """A block of rows about a model's centre, in units of its noise."""

    Y: Array  # zero where missing
    observed: Array
    at_bound: Array
    wrong: Array  # the density of a wrong cell, times its usual odds; infinite where missing


class Search:
    """The search for the posterior of some rows, with or without occluded regions."""

    def __init__(self, model: "Cleaner", cells: Cells, regions: Regions | None = None) -> None:
        xp, Y = namespace(cells.Y), cells.Y
        self.model, self.cells, self.regions = model, cells, regions
        self.codes = codes_for(model.basis, model.variances, Y, model.has_gaps)
        self.trust, self.pull, self.prediction, self.variance = (xp.zeros_like(Y) for _ in range(4))
        self.count = xp.sum(xp.astype(cells.observed, Y.dtype), axis=1)
        self.row_scale = xp.full_like(self.count, model.settings.first_scale)
        self.rate = xp.full_like(self.count, max(model.settings.first_rate, model.error_rate))

    def run(self, even_noise: Array, noise: Array) -> "Search":
        """Take every step. The profile of the `noise` applies once predictions are near."""
        model, steps = self.model, self.model.n_steps
        self._judge(even_noise)
        size = self.row_scale * self.scores / (self.trusted + 1e-9)
        self.row_scale = model.signal_to_noise * maximum(size, 1.0)
        if self.regions:
            self._outline(self.regions, even_noise)
        for step in range(1, steps + 1):
            cool = step < 2 * steps / 3
            # Once wrong cells are out, a row with more noise is taken to have more signal too.
            level = self.row_scale if cool else minimum(self.row_scale, self.row_scale**0.25)
            self.codes.step(self.trust, self.pull, self.trusted, level)
            self._judge(noise)
            if step < steps:
                self._update_row(cool)
        return self

    def _outline(self, regions: Regions, noise: Array) -> None:
        """Let regions firm up while the components, which could absorb them, join one by one."""
        model, count = self.model, self.model.settings.steps * 3 // 4
        leading = model.variances.max(initial=1.0) / model.settings.strong
        for step, level in enumerate(np.geomspace(leading, model.signal_to_noise, count).tolist()):
            self.codes.step(self.trust, self.pull, self.trusted, maximum(self.row_scale, level))
            regions.firmness = (step + 1) / count
            self._judge(noise)
            self._update_row(cool=False)

    def _judge(self, noise: Array) -> None:
        """Predict each cell from the others, and update the probability that it is right."""
        (Y, _, at_bound, wrong), codes, model = self.cells, self.codes, self.model
        self.inflation, odds = codes.fit_variance(), _odds(self.rate) / _odds(model.error_rate)
        expected = self.prediction, self.variance
        kernels.leave_out(
            *(*expected, self.inflation, Y, codes.fit, self.trust),
            *(codes.information, self.row_scale, noise),
        )
        if self.regions and self.regions.firmness:
            wrong = wrong + self.regions.update(*expected) / odds[:, None]
        sums = kernels.judge(
            *(self.trust, self.pull, Y, codes.fit, *expected, at_bound, wrong),
            *(odds, noise, model.tail_share),
        )
        self.trusted, self.scores, self.odds = sums[:, 0], sums[:, 1], odds

    def _update_row(self, cool: bool) -> None:
        """Take an EM step for each row's error rate and scale."""
        settings, doubted = self.model.settings, self.count - self.trusted
        hidden = namespace(doubted).sum(self.regions.occluded(), axis=1) if self.regions else 0.0
        share = (doubted - hidden - settings.chance) / (self.count + 1)
        rate = maximum(settings.contagion * share, self.model.error_rate)
        self.rate = maximum(rate, settings.cooling * self.rate) if cool else rate
        # Most cells cannot be wrong. Any beyond half count as right.
        excess = maximum(doubted - (self.count + hidden) / 2, 0.0)
        total = self.row_scale * (self.scores + self._doubted_score(excess > 0) * excess)
        # As in a multivariate t, a row that lies far out is expected to be noisier too.
        total += settings.scale_prior * maximum(self.codes.length(), 1.0)
        scale = total / (settings.scale_prior + self.trusted + excess)
        # Wrong cells that are still in the fit hold the scale up, so push it down at first.
        self.row_scale = maximum(settings.cooling * scale, minimum(scale, 1.0)) if cool else scale

    def _doubted_score(self, rows: Array) -> Array:
        """Return the mean score of the doubted cells of some rows, and zero for the other rows.

        A scale that is far too large makes right cells look wrong too. Their scores are then
        small, which brings it down.
        """
        xp, (Y, observed, *_) = namespace(rows), self.cells
        doubt = xp.where(observed[rows], 1 - self.trust[rows], 0.0)
        deviation = xp.abs(Y[rows] - self.prediction[rows]) / xp.sqrt(self.variance[rows])
        scores = minimum(deviation, _HIGHEST_SCORE**0.5) ** 2
        mean = xp.zeros_like(self.count)
        mean[rows] = xp.vecdot(doubt, scores) / xp.sum(doubt, axis=1)
        return mean

    def log_likelihood(self) -> Array:
        """Return the sum over each row of a cell's log density given the others."""
        (Y, observed, at_bound, wrong), xp = self.cells, namespace(self.cells.Y)
        wrong, density = wrong * self.odds[:, None], xp.empty_like(Y)
        if self.regions:
            wrong += self.regions.odds * self.regions.smooth_cover()
        kernels.cell_density(
            density, Y, self.prediction, self.variance, at_bound, wrong, self.model.tail_share
        )
        if self.regions:
            density /= 1 + self.regions.odds
        total = xp.sum(xp.log(xp.where(observed, density, 1.0)), axis=1)
        return total + self.count * xp.log(1 - self.rate)

    def posterior(self) -> Posterior:
        found = self.trust, self.prediction, self.variance, self.inflation
        occluded = self.regions.occluded() if self.regions else None
        return Posterior(*self.cells[:3], *found, self.codes.z, self.row_scale, occluded)


def code_rows(X: Array, model: "Cleaner", single: bool = False) -> Posterior:
    """Find the posterior of each row of X. With `single`, iterate in float32.

    An occluder is a rival explanation, which small steps from the plain one do not reach. So an
    image is explained both ways, and the likelier is kept.
    """
    xp, columns = namespace(X), model.columns
    at_bound = (like(columns.floor, X) == X) | (like(columns.ceiling, X) == X)
    Y = xp.clip((X - like(model.centre, X)) / like(model.unit, X), -_FARTHEST, _FARTHEST)
    Y = xp.astype(Y, xp.float32) if single else Y
    observed, wrong = X == X, xp.empty_like(Y)
    kernels.error_density(wrong, Y, at_bound, like(model.errors(), Y))
    cells = Cells(xp.where(observed, Y, 0.0), observed, at_bound, wrong)

    noises = [like(model.noise(even), Y) for even in (True, False)]
    plain = Search(model, cells).run(*noises)
    if not model.image_shape:
        return plain.posterior()
    regions = Regions(model, cells)
    covered = Search(model, cells, regions).run(*noises)
    likelier = covered.log_likelihood() - regions.cost() > plain.log_likelihood()
    others = *plain.posterior()[:-1], xp.zeros_like(Y)
    pairs: Iterable[tuple[Array, Array]] = zip(covered.posterior(), others, strict=True)
    return Posterior(
        *(xp.where(likelier[:, None] if a.ndim == 2 else likelier, a, b) for a, b in pairs)
    )


def _odds(probability: Array) -> Array:
    return probability / (1 - probability)
