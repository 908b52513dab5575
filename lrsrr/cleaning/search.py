"""The search for the posterior of a row: its codes, its scale, and which of its cells are right.

Each step moves the codes, and then judges every cell against what the others predict. The row's
scale starts at the size of the whole signal, so that only the leading components can move and a
wrong cell cannot be absorbed, and it falls as the fit improves. Rows never interact.

These functions run as they are on a device, and as one compiled call on NumPy's arrays.
"""

from typing import NamedTuple

from ..arrays import Array
from ..kernels import cleaning as kernels
from ..kernels.codes import Codes, Subspace, code_length, move
from ..kernels.compiling import inlined, portable


class Cells(NamedTuple):
    """A block of rows about a model's centre, in units of its noise."""

    Y: Array  # zero where missing
    observed: Array
    at_bound: Array
    wrong: Array  # the density of a wrong cell, times its usual odds; infinite where missing
    n_observed: Array  # in each row


class Priors(NamedTuple):
    """The numbers of a `Cleaner` and its `Settings` that the steps use."""

    error_rate: float
    tail_share: float
    signal_to_noise: float
    contagion: float
    chance: float
    scale_prior: float
    cooling: float


class Tables(NamedTuple):
    """A `Cleaner` as the steps read it."""

    subspace: Subspace
    noise: Array
    priors: Priors


class Search(NamedTuple):
    """The iterates for some rows. Every step works in place."""

    trust: Array  # the probability that a cell is right; zero if it is missing
    pull: Array  # trust × (cell − fit)
    prediction: Array  # from the row's other cells
    variance: Array  # v, of a right cell about its prediction
    inflation: Array  # the factor by which doubt about the codes has raised v
    row_scale: Array  # the row's noise variance, over the usual one
    level: Array  # the noise variance under which the row's codes move
    rate: Array  # the row's error rate
    trusted: Array  # the row's sum of trust
    scores: Array  # its sum of the scores that estimate its scale
    codes: Codes


@portable
def take_steps(
    search: Search, cells: Cells, model: Tables, n_steps: int, cooling: bool, placed: bool
) -> None:
    """Go on from the iterates. Those that are far from the end need `cooling`.

    Codes that are well `placed` already stay there for the first step.
    """
    for step in range(1, n_steps + 1):
        cool = cooling and is_cooling(step, n_steps)
        kernels.code_level(search.level, search.row_scale, 1.0 * cool)
        predict(search, cells, model, placed and step == 1)
        weigh(search, cells, model, model.noise)
        if step < n_steps:
            update_row(search, cells, model, cool)


@inlined
def is_cooling(step: int, n_steps: int) -> bool:
    """Tell whether the row's scale is still being pushed down."""
    return step < 2 * n_steps / 3


@inlined
def predict(search: Search, cells: Cells, model: Tables, stay: bool) -> None:
    """Move the codes unless they are to `stay`, and predict each cell from the others."""
    codes, trust, h = search.codes, search.trust, search.inflation
    move(codes, model.subspace, trust, search.pull, search.trusted, search.level, h, stay)
    leave_out(search, cells, model.noise)


@inlined
def leave_out(search: Search, cells: Cells, noise: Array) -> None:
    kernels.leave_out(
        search.prediction,
        search.variance,
        search.inflation,
        cells.Y,
        search.codes.fit,
        search.trust,
        search.codes.information,
        search.row_scale,
        noise,
    )


@inlined
def weigh(search: Search, cells: Cells, model: Tables, noise: Array) -> Array:
    """Update the probability that each cell is right. Return the sums of `kernels.judge`."""
    sums = kernels.judge(
        search.trust,
        search.pull,
        cells.Y,
        search.codes.fit,
        search.prediction,
        search.variance,
        cells.at_bound,
        cells.wrong,
        search.rate,
        noise,
        model.priors.error_rate,
        model.priors.tail_share,
    )
    count = cells.n_observed
    kernels.tally(search.trusted, search.scores, count, sums[:, 0], sums[:, 1], sums[:, 2])
    return sums


@inlined
def update_row(search: Search, cells: Cells, model: Tables, cool: bool) -> None:
    """Take an EM step for each row's error rate and scale."""
    z, priors = search.codes.z, model.priors
    kernels.row_estimates(
        search.rate,
        search.row_scale,
        cells.n_observed,
        search.trusted,
        search.scores,
        code_length(z, model.subspace.precisions, float(z.shape[1]))[:, 0],
        priors.error_rate,
        priors.contagion,
        priors.chance,
        priors.scale_prior,
        priors.cooling,
        1.0 * cool,
    )
