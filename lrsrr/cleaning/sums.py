"""The weighted sums over rows from which a model is learned: the E step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import learning as kernels
from ..kernels import maximum
from ..rows import Block, Rows
from ..rows.local import LocalRows, add_up, sum_each
from . import readings, tables
from .blocks import posterior_of
from .cleaner import Cleaner
from .pictures import texture_counts
from .posterior import Guess


class CellSums(NamedTuple):
    """Sums for each column, in units of the noise. Those of two sets of rows add up."""

    right: np.ndarray  # the expected number of right cells
    in_tails: np.ndarray
    squared_noise: np.ndarray
    squares: np.ndarray
    log_row_scale: np.ndarray
    profile_counts: np.ndarray  # (4, d)
    profile_scores: np.ndarray  # (4, d)
    wrong: np.ndarray  # (4, d): the expected number of wrong cells outside regions, by kind
    observed: np.ndarray
    hidden: np.ndarray  # the cells in occluded regions
    occluded: np.ndarray  # the observed cells of occluded images
    textures: np.ndarray  # the cells outside regions, by brightness and roughness

    def occluded_share(self) -> float:
        """Return the share of the images that have a region."""
        return float(self.occluded.sum() / max(self.observed.sum(), 1.0))


class Moments(NamedTuple):
    """Weighted sums over some completed rows, as `Summing` measures them. They add up too."""

    weight: float
    total: np.ndarray
    sketch: np.ndarray  # the probe times the sum of the rows' outer products


class Summing(NamedTuple):
    """How rows are to be summed. Each is measured as (row − origin) / unit.

    A row is completed by its predictions, and what the fit leaves of its right cells is multiplied
    by `gain`. At one over the column's share of right cells, that makes up for the others, so a
    model cannot confirm its own fills.
    """

    origin: np.ndarray
    unit: np.ndarray  # that of the model which codes the rows
    probe: np.ndarray
    gain: np.ndarray
    single: bool = False  # whether to code the rows in float32
    remember: bool = False  # whether each block keeps a `Guess` for its next coding
    repair: bool = False  # whether it keeps its repaired rows, for `take_cleaned`


def sum_rows(rows: Rows, model: Cleaner, how: Summing) -> tuple[CellSums, Moments]:
    """Code the rows, and add up what their posterior shows."""
    found = rows.sum(_sum_block, model, how)
    return _cell_sums(*found[:3]), Moments._make(found[3:])


def sum_folds(
    folds: Sequence[LocalRows], models: Sequence[Cleaner], how: Summing
) -> tuple[CellSums, list[Moments]]:
    """Code each fold by its own model. Return the sums of all the cells, and the folds' moments."""
    found = sum_each(folds, _sum_block, [(model, how) for model in models])
    cells = _cell_sums(*add_up(sums[:3] for sums in found))
    return cells, [Moments._make(sums[3:]) for sums in found]


def take_cleaned(block: Block) -> Array:
    """Return the repaired rows that a block has kept, and let go of them."""
    return vars(block).pop("cleaned")


def _cell_sums(noise: np.ndarray, errors: np.ndarray, textures: np.ndarray) -> CellSums:
    return CellSums._make([*noise[:5], noise[5:9], noise[9:], errors[:4], *errors[4:], textures])


def _sum_block(block: Block, model: Cleaner, how: Summing) -> tuple:
    X, found = posterior_of(block, model, how.single)
    if how.repair:
        block.cleaned = readings.repaired(model, X, found)
    Y, observed, at_bound, trust, prediction, variance, inflation, _, row_scale, occluded = found
    xp, noise, errors = namespace(Y), tables.noise(model, Y), tables.errors(model, Y)
    weight = like(block.w, Y) / maximum(row_scale / model.settings.wild_row, 1.0)
    weight = xp.where(xp.any(observed, axis=1), weight, 0.0)  # Empty rows shrink the covariance.
    hidden, textures = xp.zeros_like(observed), np.zeros(0)
    if occluded is not None:
        hidden, filled = occluded, xp.where(observed, Y, prediction)
        textures = texture_counts(model, filled, xp.where(observed & ~hidden, weight[:, None], 0.0))

    completed, origin = xp.empty_like(Y), like(model.standardise(how.origin), Y)
    kernels.complete(completed, Y, prediction, inflation, trust, like(how.gain, Y), origin, errors)
    block.guess = Guess(completed, how.origin, how.unit, trust, occluded) if how.remember else None
    of_cells = Y, prediction, variance, inflation, trust, at_bound
    return (
        kernels.noise_sums(*of_cells, weight, xp.log(row_scale), noise, model.tail_share),
        kernels.error_sums(
            Y, trust, observed, at_bound, hidden, weight, xp.any(hidden, axis=1), errors
        ),
        textures,
        xp.sum(weight),
        weight @ completed,
        (like(how.probe, Y) @ completed.T * weight) @ completed,
    )
