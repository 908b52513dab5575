"""One step of online EM (Cappé and Moulines): the model itself stands for the earlier rows.

New rows are coded by a model that has not seen them, as the learner's folds are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..backends import Thresholder
from ..rows import split_rows
from ..rows.local import add_up
from . import estimates
from .cleaner import Cleaner
from .sums import CellSums, Moments, Summing, sum_rows


class Step(NamedTuple):
    """New rows, and their place among all those that a model is to stand for."""

    X: np.ndarray
    cleaned: np.ndarray
    weights: np.ndarray  # in rows
    total: float  # the number of all the rows, these included


def follow(model: Cleaner, step: Step, rank: int | None, svd: Thresholder) -> Cleaner:
    """Move the model, and each of its subspaces, towards the new rows."""
    observed = np.mean(step.X == step.X, axis=0)
    gain = estimates.gain(observed * (1 - model.error_rate))
    whole = _moved(model, step, gain, rank, svd)
    if not model.subspaces:
        return whole
    labels, subspaces = model.likeliest(step.cleaned), list(model.subspaces)
    earlier = np.maximum(model.shares * (step.total - step.weights.sum()), 1.0)
    counts = earlier + np.bincount(labels, step.weights, len(subspaces))
    for label in np.unique(labels):
        members = labels == label
        own = Step(step.X[members], step.cleaned[members], step.weights[members], counts[label])
        most = None if rank is None else len(subspaces[label].basis)
        subspaces[label] = _moved(subspaces[label], own, gain, most, svd)
    return replace(whole, subspaces=tuple(subspaces), shares=counts / counts.sum())


def _moved(
    model: Cleaner, step: Step, gain: np.ndarray, rank: int | None, svd: Thresholder
) -> Cleaner:
    """Take the step for one subspace."""
    if np.isnan(step.X).all():
        return model
    (k, d), rng = model.basis.shape, np.random.default_rng(0)
    # The old components and the new rows span no more than this probe, so the sketch is exact.
    probe = estimates.widened_probe(model.basis, min(k + len(step.X) + 1, d), rng)
    how = Summing(model.centre, model.unit, probe, gain)
    sums, new = sum_rows(split_rows(step.X.astype(np.float64), w=step.weights), model, how)
    earlier = max(step.total - step.weights.sum(), 1.0)
    count, noise = earlier + new.weight, float(np.mean(gain))

    moved = _with_cells(model, sums, earlier, new.weight)
    # The earlier rows' noise is even, so it is left out of the sketch and added to its variances.
    loadings = np.sqrt(model.variances + noise * d / earlier)[:, None] * model.basis
    old = Moments(earlier, np.zeros(d), earlier * (probe @ loadings.T) @ loadings)
    moments = Moments._make(add_up([old, new]))
    centre, variances, axes = estimates.principal_axes(moments, how, moved.unit, svd)
    most = estimates.most_components(model, count) if rank is None else rank
    variances += noise * earlier / count
    basis, variances = estimates.components(variances, axes, count, noise, most)
    moved = replace(moved, basis=basis, variances=variances)
    columns = model.columns._replace(
        centre=model.columns.centre + centre - model.centre,
        low=np.minimum(model.columns.low, step.cleaned.min(axis=0)),
        high=np.maximum(model.columns.high, step.cleaned.max(axis=0)),
    )
    return _with_bulk(replace(moved, centre=centre, columns=columns), model, count)


def _with_cells(model: Cleaner, sums: CellSums, earlier: float, new: float) -> Cleaner:
    """Update the noise and the errors from the sums over `new` rows, after `earlier` ones."""
    # A few rows cannot show that a column is lost, and the priors are meant for all the rows.
    as_if_all = CellSums._make(part * (1 + earlier / new) for part in sums)
    aim = estimates.with_noise(model, as_if_all._replace(observed=as_if_all.right)).unit
    unit = np.sqrt((earlier * model.unit**2 + sums.right * aim**2) / (earlier + sums.right))
    total = sums._replace(
        observed=sums.observed + earlier,
        wrong=sums.wrong + earlier * model.error_rate * model.error_shares[:, None],
        occluded=sums.occluded + earlier * model.occluded_share,
    )
    return estimates.with_errors(replace(model, unit=unit), total)


def _with_bulk(model: Cleaner, before: Cleaner, count: float) -> Cleaner:
    """Carry the centre and spread of the bulk of the codes, in deviations, to the new axes."""
    overlap, known = before.basis @ model.basis.T, np.isfinite(before.code_spread)
    old, new = np.sqrt(1 + before.variances), np.sqrt(1 + model.variances)
    centre = new * (np.where(known, before.code_centre / old, 0.0) @ overlap)
    spread = new * np.exp(np.where(known, np.log(before.code_spread / old), 0.0) @ overlap**2)
    spread[max(model.strong_components(count), 1) :] = np.inf
    return replace(model, code_centre=centre, code_spread=np.maximum(spread, 1.0))
