"""What the LRS estimators do after eq. 4: decide how hard to clean, and refit the ridge."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..arrays import Array, namespace
from ..cleaning import Cleaner, CrossFit
from ..ridge import RidgeFit, RidgePath, influence
from ..rows import Block, split_rows

_RELAXATIONS = 1, 2, 4  # multiples of the strictest cutoffs
_VALIDATION_ROWS = 600
_TOLERATED = 0.01  # relative loss in validation that stricter cleaning may cost
_ROBUST_PASSES = 10


class Recipe(NamedTuple):
    """How to fit a ridge. With no strength given, columns are standardised and it is chosen."""

    loss: str
    strength: float | None
    tie: bool

    def fit(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, floor: np.ndarray) -> RidgeFit:
        """Fit in memory. `floor` is the least spread to assume for each column."""
        unit = self.unit(X, floor)
        found = RidgePath(X / unit, weights).fit(Y, *self)
        return found._replace(coef=found.coef / unit[:, None])

    def unit(self, X: np.ndarray, floor: np.ndarray) -> np.ndarray:
        return np.maximum(X.std(axis=0), floor) if self.strength is None else np.ones_like(floor)


def choose_cutoffs(
    folds: CrossFit, Y: np.ndarray, weights: np.ndarray, recipe: Recipe, floor: np.ndarray
) -> np.ndarray:
    """Take the strictest cleaning that costs nothing in leave-one-out error.

    Only the responses can tell a rare true value from a wrong one.
    """
    n, d = folds.X.shape
    rows = np.arange(n)[:: -(-min(n, d) // _VALIDATION_ROWS) if d > _VALIDATION_ROWS else 1]
    Y, weights = Y[rows], weights[rows]
    if len(rows) < 5:
        return folds.widest
    spread = np.where(recipe.tie, 1.0, Y.std(axis=0) + 1e-150)

    def trial(cutoffs: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        cleaned = folds.clean(cutoffs, rows)
        found = recipe.fit(cleaned, Y, weights, floor)
        size = np.abs(found.held_out / spread) ** (2 if recipe.loss == "squared" else 1)
        return float(weights @ size.sum(axis=1)), cleaned, found.held_out

    first = trial(folds.cutoffs)
    telling = _telling_columns(np.nan_to_num(folds.X[rows] - first[1]), first[2])
    choices = [np.where(telling, folds.widest, r * folds.cutoffs) for r in _RELAXATIONS]
    choices.append(np.maximum(folds.widest, choices[-1]))
    errors = [first[0] if c is choices[0] and not telling.any() else trial(c)[0] for c in choices]
    if DEBUG:
        print(np.round(np.array(errors) / min(errors), 3), telling.sum())
    good = np.array(errors) <= (1 + _TOLERATED) * min(errors)
    return choices[int(np.argmax(good))]


DEBUG = 0


def _telling_columns(removed: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Mark the columns whose removed part predicts what the ridge could not."""
    removed = removed / (np.abs(removed).max(axis=0) + 1e-150)
    sizes = np.outer(np.linalg.norm(removed, axis=0), np.sqrt(np.mean(residual**2, axis=0)))
    beyond_chance = 1 + np.sqrt(2 * np.log(10 * sizes.size))
    return (np.abs(removed.T @ residual) > beyond_chance * sizes).any(axis=1)


def refit_all_rows(
    X: Array,
    Y: np.ndarray,
    weights: np.ndarray,
    cleaner: Cleaner,
    unit: np.ndarray,
    pilot: RidgeFit,
    loss: str,
) -> RidgeFit:
    """Carry a fit on a sample over to every row, by the normal equations, at the same strength."""
    offset, total = np.average(Y, axis=0, weights=weights), weights.sum()
    rows = split_rows(X, Y=Y - offset, w=weights)
    gram, sums, cross = rows.sum(_moments, cleaner, cleaner.centre, unit, loss != "squared")
    mean, response_sums = sums / total, np.zeros(Y.shape[1])
    gram -= total * np.outer(mean, mean)
    strengths = np.maximum(pilot.strength, 1e-14 * np.trace(gram))
    systems = {s: cho_factor(gram + s * np.eye(len(gram))) for s in np.unique(strengths)}
    coef = pilot.coef * unit[:, None]
    intercept = pilot.intercept + cleaner.centre @ pilot.coef - offset
    for _ in range(1 if loss == "squared" else _ROBUST_PASSES):
        if loss != "squared":
            cross, response_sums = rows.sum(_believed_moments, coef, intercept, pilot.scale, loss)
        cross = cross - np.outer(mean, response_sums)
        solved = [cho_solve(systems[s], side) for s, side in zip(strengths, cross.T, strict=True)]
        coef = np.column_stack(solved)
        intercept = response_sums / total - mean @ coef
    coef = coef / unit[:, None]
    return pilot._replace(coef=coef, intercept=intercept + offset - cleaner.centre @ coef)


def _moments(block: Block, cleaner: Cleaner, centre: Array, unit: Array, keep: bool) -> tuple:
    xp = namespace(block.X)
    rows = (cleaner.mended(cleaner.code(block.X)) - centre) / unit
    block.rows = rows if keep else None
    # Squaring in float32 would lose the small components, which may carry the signal.
    rows, Y, w = (xp.astype(array, xp.float64) for array in (rows, block.Y, block.w))
    weighted = rows.T * w
    return weighted @ rows, w @ rows, weighted @ Y


def _believed_moments(
    block: Block, coef: Array, intercept: Array, scale: Array, loss: str
) -> tuple:
    fitted = block.rows @ coef + intercept
    believed = (fitted + influence(block.Y - fitted, scale, loss)) * block.w[:, None]
    return block.rows.T @ believed, namespace(believed).sum(believed, axis=0)
