"""After the decomposition: decide how hard to clean, and refit the ridge."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..arrays import Array, namespace
from ..cleaning import Cleaner, CrossFit
from ..ridge import RidgeFit, RidgePath, influence
from ..robust import NORMAL_MAD, quantile
from ..rows import Block, split_rows
from ..rows.sampling import Sample

_RELAXATIONS, _IMAGE_RELAXATIONS = (1, 2, 4), (0.6, 1, 2)  # multiples of the learning cutoffs
_FEW = 0.03  # a share of the cells that can be left out unexamined
_HOPELESS = 1.1  # an error this far above the best means that looser cleaning lets errors in
_VALIDATION_ROWS = 600
_TOLERATED = 0.01  # relative loss in validation that stricter cleaning may cost
_ROBUST_PASSES = 10


class Refit:
    """A ridge on cleaned rows. With no strength given, it standardises them and chooses one."""

    def __init__(
        self,
        sample: Sample,
        Y: np.ndarray,
        ridge: float | str,
        loss: str = "squared",
        tie: bool = False,
    ) -> None:
        self.sample, self.Y, self.loss, self.tie = sample, Y, loss, tie
        self.strength = None if isinstance(ridge, str) else ridge
        n, d = sample.X.shape
        self.checked = np.arange(0, n, -(-n // _VALIDATION_ROWS) if d > _VALIDATION_ROWS else 1)
        # Cleaning can flatten a column, and standardising must not blow up what is left.
        self.least_unit = np.where(
            sample.spread > 0, 0.3 * sample.spread, np.abs(sample.centre) + 1
        )

    def _on_sample(self, cleaned: np.ndarray, rows: np.ndarray) -> tuple[RidgeFit, np.ndarray]:
        unit = np.maximum(cleaned.std(axis=0), self.least_unit)
        unit = unit if self.strength is None else np.ones_like(unit)
        path = RidgePath(cleaned / unit, self.sample.weights[rows])
        found = path.fit(self.Y[self.sample.indices[rows]], self.loss, self.strength, self.tie)
        return found._replace(coef=found.coef / unit[:, None]), unit

    def fit(self, X: Array, weights: np.ndarray, cleaner: Cleaner, cleaned: np.ndarray) -> RidgeFit:
        """Fit on the cleaned sample and then, if that is not all of X, on every row."""
        found, unit = self._on_sample(cleaned, np.arange(len(cleaned)))
        if self.sample.complete:
            return found
        return _on_all_rows(X, self.Y, weights, cleaner, unit, found, self.loss)

    def _validate(self, cleaned: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the leave-one-out error and residuals of a ridge on the validation rows."""
        residual = self._on_sample(cleaned, self.checked)[0].held_out
        # One wrong response must not decide anything.
        bound = 3 * quantile(np.abs(residual)) / NORMAL_MAD
        tame = np.clip(residual, -bound, bound)
        spread = 1.0 if self.tie else self.Y[self.sample.indices].std(axis=0) + 1e-150
        size = ((residual if self.loss == "squared" else tame) / spread) ** 2
        return float(self.sample.weights[self.checked] @ size.sum(axis=1)), tame

    def can_spare(self, masked: Sample) -> bool:
        """Tell whether the cells that `masked` leaves out are few, or useless for prediction."""
        whole, part = self.sample.X[self.checked], masked.X[self.checked]
        if np.mean(np.isnan(part) > np.isnan(whole)) < _FEW:
            return True
        with_them = self._validate(np.where(np.isnan(whole), self.sample.centre, whole))[0]
        return self._validate(np.where(np.isnan(part), masked.centre, part))[0] < with_them

    def choose_cutoffs(self, folds: CrossFit) -> np.ndarray:
        """Take the strictest cleaning that costs nothing in leave-one-out error.

        Only the responses can tell a rare true value from a wrong one.
        """
        rows, (widest, loosest) = self.checked, folds.wide_cutoffs()
        if len(rows) < 5:
            return np.maximum(widest, loosest)
        learned, residual = self._validate(folds.cleaned[rows])
        telling = _telling_columns(np.nan_to_num(folds.X[rows] - folds.cleaned[rows]), residual)
        steps = _IMAGE_RELAXATIONS if folds.image_shape else _RELAXATIONS
        choices = [np.where(telling, widest, step * folds.cutoffs) for step in steps]
        for wider in widest, loosest:
            choices.append(np.maximum(wider, choices[-1]))
        errors: list[float] = []
        for cutoffs in choices:
            known = np.array_equal(cutoffs, folds.cutoffs)
            errors.append(learned if known else self._validate(folds.clean(cutoffs, rows))[0])
            if errors[-1] > _HOPELESS * min(errors):
                break
        best = next(
            c for c, e in zip(choices, errors, strict=False) if e <= (1 + _TOLERATED) * min(errors)
        )
        # A column that is constant in a partial sample may hold rare values elsewhere.
        return np.where((self.sample.spread > 0) | self.sample.complete, best, np.inf)


def _telling_columns(removed: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Mark the columns whose removed part predicts what the ridge could not."""
    removed = removed / (np.abs(removed).max(axis=0) + 1e-150)
    sizes = np.outer(np.linalg.norm(removed, axis=0), np.sqrt(np.mean(residual**2, axis=0)))
    beyond_chance = 1 + np.sqrt(2 * np.log(10 * sizes.size))
    return (np.abs(removed.T @ residual) > beyond_chance * sizes).any(axis=1)


def _on_all_rows(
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
            cross, response_sums = rows.sum(_believed_moments, coef, intercept, pilot.limit, loss)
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
    block: Block, coef: Array, intercept: Array, limit: Array, loss: str
) -> tuple:
    fitted = block.rows @ coef + intercept
    believed = (fitted + influence(block.Y - fitted, limit, loss)) * block.w[:, None]
    return block.rows.T @ believed, namespace(believed).sum(believed, axis=0)
