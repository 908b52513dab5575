"""The posterior of a row: its codes, its scale, and which of its cells are right.

Each step judges every cell against what the others predict, and then moves the codes. The row's
scale starts at the size of the whole signal, so that only the leading components can move and a
wrong cell cannot be absorbed, and it falls as the fit improves. Rows never interact.
"""

from typing import TYPE_CHECKING, NamedTuple

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum, minimum
from .codes import ExactCodes, codes_for

if TYPE_CHECKING:
    from .cleaner import Cleaner

_EXACT_STEPS = 3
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
    occluded: Array | None  # for images, whether a cell lies in an occluded region


class Cells(NamedTuple):
    """A block of rows about a model's centre, in units of its noise."""

    Y: Array  # zero where missing
    observed: Array
    at_bound: Array
    wrong: Array  # the density of a wrong cell, times its usual odds; infinite where missing


class Search:
    """The search for the posterior of some rows."""

    def __init__(self, model: "Cleaner", cells: Cells) -> None:
        xp, Y = namespace(cells.Y), cells.Y
        self.model = model
        self.codes = codes_for(model.basis, model.variances, Y, model.has_gaps)
        self.trust, self.pull, self.prediction, self.variance = (xp.zeros_like(Y) for _ in range(4))
        self.see(cells)
        self.row_scale = xp.full_like(self.count, model.settings.first_scale)
        self.rate = xp.full_like(self.count, max(model.settings.first_rate, model.error_rate))
        # The profile of the noise applies only once predictions are near.
        self.noise = like(model.noise(even=True), Y)
        self.judge()
        size = self.row_scale * self.scores / (self.trusted + 1e-9)
        self.row_scale = model.signal_to_noise * maximum(size, 1.0)

    def see(self, cells: Cells) -> None:
        """Take these cells for the rows' own from now on."""
        xp = namespace(cells.Y)
        self.cells, self.count = cells, xp.sum(xp.astype(cells.observed, cells.Y.dtype), axis=1)

    def run(self) -> "Search":
        """Take every step."""
        steps, self.noise = self.model.n_steps, like(self.model.noise(), self.trust)
        for step in range(1, steps + 1):
            cool = step < 2 * steps / 3
            # Once wrong cells are out, a row with more noise is taken to have more signal too.
            self.move(self.row_scale if cool else minimum(self.row_scale, self.row_scale**0.25))
            if step < steps:
                self.update_row(cool)
        return self

    def converge(self, n_steps: int, factor: float) -> None:
        """Move only the codes, under that `factor` times the noise, and then judge the cells."""
        level = factor * minimum(self.row_scale, self.row_scale**0.25)
        for _ in range(n_steps):
            self.codes.step(self.trust, self.pull, self.trusted, level)
            self.pull = self.trust * (self.cells.Y - self.codes.fit)
        self.judge()

    def finish_exactly(self) -> None:
        """Take a few more steps, each with a solve for the codes."""
        self.codes = ExactCodes(self.model.basis, self.model.variances, self.cells.Y)
        self.pull = self.trust * self.cells.Y
        for _ in range(_EXACT_STEPS):
            self.update_row(cool=False)
            self.move(minimum(self.row_scale, self.row_scale**0.25))

    def move(self, level: Array) -> None:
        """Move the codes, as far as noise of each row's `level` lets them, and judge the cells."""
        self.codes.step(self.trust, self.pull, self.trusted, level)
        self.judge()

    def judge(self) -> None:
        """Predict each cell from the others, and update the probability that it is right."""
        self.predict()
        self.weigh()

    def predict(self) -> None:
        codes, self.inflation = self.codes, self.codes.fit_variance()
        kernels.leave_out(
            *(self.prediction, self.variance, self.inflation, self.cells.Y, codes.fit, self.trust),
            *(codes.information, self.row_scale, self.noise),
        )

    def weigh(self) -> None:
        (Y, _, at_bound, wrong), model = self.cells, self.model
        self.odds = _odds(self.rate) / _odds(model.error_rate)
        sums = kernels.judge(
            *(self.trust, self.pull, Y, self.codes.fit, self.prediction, self.variance, at_bound),
            *(wrong, self.odds, self.noise, model.tail_share),
        )
        self.trusted, self.scores = sums[:, 0], sums[:, 1]

    def update_row(self, cool: bool) -> None:
        """Take an EM step for each row's error rate and scale."""
        settings = self.model.settings
        doubted_score = self._doubted_score(2 * self.trusted < self.count)
        rows = self.count, self.trusted, self.scores, doubted_score, self.codes.length()
        rate, scale = self.rate[None, :] * 1, self.row_scale[None, :] * 1
        kernels.row_estimates(
            *(rate, scale, *(values[None, :] for values in rows), self.model.error_rate),
            *(settings.contagion, settings.chance, settings.scale_prior, settings.cooling, cool),
        )
        self.rate, self.row_scale = rate[0, :], scale[0, :]

    def _doubted_score(self, rows: Array) -> Array:
        """Return the mean score of the doubted cells of some rows, and zero for the other rows.

        A scale that is far too large makes right cells look wrong too. Their scores are then
        small, which brings it down.
        """
        xp, (Y, observed, *_) = namespace(rows), self.cells
        mean = self.count * 0
        if not xp.count_nonzero(rows):
            return mean
        doubt = xp.where(observed[rows], 1 - self.trust[rows], 0.0)
        deviation = xp.abs(Y[rows] - self.prediction[rows]) / xp.sqrt(self.variance[rows])
        scores = minimum(deviation, _HIGHEST_SCORE**0.5) ** 2
        mean[rows] = xp.vecdot(doubt, scores) / xp.sum(doubt, axis=1)
        return mean

    def posterior(self) -> Posterior:
        found = self.trust, self.prediction, self.variance, self.inflation
        return Posterior(*self.cells[:3], *found, self.codes.z, self.row_scale, None)


def _odds(probability: Array) -> Array:
    return probability / (1 - probability)
