"""The weighted sums over rows from which a model is learned: the E step."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum
from ..rows import Block, Rows
from ..rows.local import LocalRows, sum_each
from . import tables
from .blocks import posterior_of
from .cleaner import Cleaner
from .pictures import TEXTURE_BINS, texture_counts
from .posterior import Guess


class CellSums(NamedTuple):
    """Sums for each column, in units of the noise. Those of two sets of rows add up."""

    observed: np.ndarray
    right: np.ndarray  # the expected number of right cells
    in_tails: np.ndarray
    squared_noise: np.ndarray
    squares: np.ndarray
    profile_counts: np.ndarray  # (4, d)
    profile_scores: np.ndarray  # (4, d)
    wrong: np.ndarray  # (4, d): the expected number of wrong cells, by kind
    log_row_scale: np.ndarray  # one number: the sum over right cells
    hidden: np.ndarray  # one number: the expected number of wrong cells in occluded regions
    occluded: np.ndarray  # one number: the observed cells of occluded images
    textures: np.ndarray  # the cells outside regions, by brightness and roughness

    def occluded_share(self) -> float:
        """Return the share of the images that have a region."""
        return float(self.occluded / max(self.observed.sum(), 1.0))


class Moments(NamedTuple):
    """The weight and mean of some completed rows, and `probe` times their scatter matrix."""

    weight: float
    mean: np.ndarray
    sketch: np.ndarray


class Summing(NamedTuple):
    """How rows are to be summed.

    A row is completed by its predictions, and what the fit leaves of its right cells is multiplied
    by `gain`. At one over the column's share of right cells, that makes up for the others, so a
    model cannot confirm its own fills.
    """

    probe: np.ndarray  # rows that multiply the data in its own units
    gain: np.ndarray
    single: bool = False  # whether to code the rows in float32
    remember: bool = False  # whether each block keeps a `Guess` for its next coding


def pool(parts: Sequence[Moments], probe: np.ndarray) -> Moments:
    """Return the moments of several sets of rows together."""
    weights, means = np.array([part.weight for part in parts]), np.array([p.mean for p in parts])
    mean = weights @ means / weights.sum()
    sketch = (probe @ (means - mean).T * weights) @ (means - mean)
    for part in parts:
        sketch += part.sketch
    return Moments(weights.sum(), mean, sketch)


def sum_rows(rows: Rows, model: Cleaner, how: Summing) -> tuple[CellSums, Moments]:
    """Code the rows, and add up what their posterior shows."""
    return _sorted_out(rows.sum(_sum_block, model, _in_noise_units(how, model)), model, how)


def sum_folds(
    folds: Sequence[LocalRows], models: Sequence[Cleaner], how: Summing
) -> list[tuple[CellSums, Moments]]:
    """Return `sum_rows` of each fold under its own model. They have one `unit`."""
    shared = _in_noise_units(how, models[0])
    found = sum_each(folds, _sum_block, [(model, shared) for model in models])
    return [_sorted_out(sums, model, how) for sums, model in zip(found, models, strict=True)]


def _in_noise_units(how: Summing, model: Cleaner) -> Summing:
    return how._replace(probe=(how.probe * model.unit).astype(np.float32 if how.single else float))


def _sorted_out(sums: list[np.ndarray], model: Cleaner, how: Summing) -> tuple[CellSums, Moments]:
    (observed, noise, *others), (weight, total, sketch) = sums[:-3], sums[-3:]
    cells = CellSums._make([observed, *noise[:4], noise[4:8], noise[8:], *others])
    shift = total / weight * model.unit
    sketch *= model.unit
    sketch -= (weight * (how.probe @ shift))[:, None] * shift
    return cells, Moments(float(weight), model.centre + shift, sketch)


def _sum_block(block: Block, model: Cleaner, how: Summing) -> tuple:
    _, found = posterior_of(block, model, how.single)
    Y, observed, at_bound, trust, prediction, variance, inflation, _, row_scale, occluded = found
    xp = namespace(Y)
    observed, weight = xp.astype(observed, Y.dtype), like(block.w, Y)
    weight = weight / maximum(row_scale / model.settings.wild_row, 1.0)
    weight = weight * xp.max(observed, axis=1)  # An empty row would only shrink the covariance.
    noise, errors = tables.noise(model, Y), tables.errors(model, Y)
    hidden, textures = xp.zeros_like(Y), np.zeros(TEXTURE_BINS)
    if occluded is not None:
        hidden, filled = xp.astype(occluded, Y.dtype), xp.where(found.observed, Y, prediction)
        textures = texture_counts(model, filled, weight[:, None] * (observed - hidden))
    completed = xp.empty_like(Y)
    kernels.complete(completed, Y, prediction, inflation, trust, like(how.gain, Y), errors)
    block.guess = (
        Guess(completed, model.centre, model.unit, trust, occluded) if how.remember else None
    )
    return (
        weight @ observed,
        kernels.noise_sums(
            Y, prediction, variance, inflation, trust, at_bound, weight, noise, model.tail_share
        ),
        kernels.error_sums(Y, at_bound, observed - trust - hidden, weight, errors),
        (weight * xp.log(row_scale)) @ xp.sum(trust, axis=1),
        weight @ xp.sum(hidden, axis=1),
        (weight * xp.max(hidden, axis=1)) @ xp.sum(observed, axis=1),
        textures,
        xp.sum(weight),
        weight @ completed,
        (like(how.probe, Y) @ completed.T * weight) @ completed,
    )
