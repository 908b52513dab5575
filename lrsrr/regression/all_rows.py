"""Carrying a fit on a sample over to every row, wherever the rows live."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..arrays import Array, namespace, persisted, to_host
from ..cleaning import Cleaner, readings
from ..cleaning.posterior import Posterior
from ..rows import Block, map_rows, split_rows
from .losses import influence
from .prediction import SUSPECT
from .sample_fit import LinearMap, SampleFit, assess

_ROBUST_PASSES = 10


class AllRows:
    """Every row of X, cleaned once, with its outlier score as a last column.

    The search goes on from a `rough` repair of the rows, if there is one.
    """

    def __init__(self, X: Array, cleaner: Cleaner, rough: Array | None) -> None:
        if rough is None:
            self.table = persisted(cleaner.read(X, _repaired_and_scored))
        else:
            self.table = cleaner.read_again(X, rough, _repaired_and_scored)
        self.suspect = to_host(self.table[:, -1]) > SUSPECT

    def judge(self, fit: SampleFit, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the believed responses, and mark the rows that are labelled and sound."""
        fitted, leverage = np.hsplit(to_host(map_rows(self.table, _assess, fit.linear_map())), 2)
        counted = ~np.isnan(Y[:, 0])
        Y = np.where(counted[:, None], Y, fitted)
        sound = ~self.suspect | fit.bears_out(Y, fitted, leverage)
        counted &= sound | ~(counted & sound).any()
        return np.where(counted[:, None], fit.believed(Y, fitted, leverage), fitted), counted

    def extend(
        self, fit: SampleFit, Y: np.ndarray, believed: np.ndarray, weights: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve the normal equations at the sample's strength. Return the coef and intercept."""
        pilot, unit, loss = fit.found, fit.unit, fit.ridge.loss
        robust = fit.ridge.shrinks
        Y = np.where(weights[:, None] > 0, Y if robust else believed, fit.mean)
        centre, offset, total = fit.path.mean * unit, fit.mean, weights.sum()
        rows = split_rows(self.table, Y=Y - offset, w=weights)
        gram, sums, cross, response_sums = rows.sum(_moments, centre, unit)
        mean = sums / total
        gram -= total * np.outer(mean, mean)
        strengths = np.maximum(pilot.strength, 1e-14 * np.trace(gram))
        # A column too rare to vary in the sample had no unit there, so it is standardised here.
        variance = np.diag(gram) / total
        unseen = (fit.ridge.spread == 0) & (variance > 1e-18) & (fit.ridge.strength is None)
        penalty = np.diag(np.where(unseen, variance, 1.0))
        systems = {s: cho_factor(gram + s * penalty) for s in np.unique(strengths)}
        coef, intercept = pilot.coef, pilot.intercept + centre @ fit.coef - offset
        for _ in range(_ROBUST_PASSES if robust else 1):
            if robust:
                linear_map = centre, coef / unit[:, None], intercept
                cross, response_sums = rows.sum(_believed_moments, *linear_map, pilot.limit, loss)
                cross = cross / unit[:, None]
            cross = cross - np.outer(mean, response_sums)
            sides = zip(strengths, cross.T, strict=True)
            coef = np.column_stack([cho_solve(systems[s], side) for s, side in sides])
            intercept = response_sums / total - mean @ coef
        coef = coef / unit[:, None]
        return coef, intercept + offset - centre @ coef


def _repaired_and_scored(model: Cleaner, X: Array, posterior: Posterior) -> Array:
    parts = [readings.repaired(model, X, posterior), readings.scores(model, X, posterior)[:, None]]
    return namespace(X).concat(parts, axis=1)


def _assess(block: Block, linear_map: LinearMap) -> Array:
    return assess(block.X[:, :-1], linear_map)


def _moments(block: Block, centre: Array, unit: Array) -> tuple:
    xp, rows = namespace(block.X), (block.X[:, :-1] - centre) / unit
    # Squaring in float32 would lose the small components, which may carry the signal.
    rows, Y, w = (xp.astype(array, xp.float64) for array in (rows, block.Y, block.w))
    weighted = rows.T * w
    return weighted @ rows, w @ rows, weighted @ Y, w @ Y


def _believed_moments(
    block: Block, centre: Array, coef: Array, intercept: Array, limit: Array, loss: str
) -> tuple:
    rows = block.X[:, :-1] - centre
    fitted = rows @ coef + intercept
    believed = (fitted + influence(block.Y - fitted, limit, loss)) * block.w[:, None]
    return rows.T @ believed, namespace(believed).sum(believed, axis=0)
