"""After the decomposition: decide how hard to clean, and refit the ridge."""

from collections.abc import Callable

import numpy as np

from ..arrays import Array
from ..cleaning import Cleaner, CrossFit
from ..ridge import RidgeFit, RidgePath
from ..robust import NORMAL_MAD, quantile
from ..rows.sampling import Sample
from .normal_equations import extend_to_all_rows

_STEPS = 0.35, 0.6, 1, 2, 4  # multiples of the cutoffs used in learning
_REDUNDANT = 2.0  # a column's spread over the error with which the others predict it
_FEW = 0.03  # a share of the cells that can be left out unexamined
_HOPELESS = 1.1  # an error this far above the best means that looser cleaning lets errors in
_VALIDATION_ROWS = 600
_TOLERATED = 0.01  # relative loss in validation that still counts as a tie
_SAME = 1e-3  # the distance between two copies of a row, in standard deviations


class Refit:
    """A ridge on cleaned rows. With no strength given, it standardises them and chooses one.

    With `classes`, Y holds ±1 indicators, which share one strength and are judged by mistakes.
    """

    def __init__(
        self,
        sample: Sample,
        Y: np.ndarray,
        ridge: float | str,
        loss: str = "squared",
        classes: bool = False,
    ) -> None:
        self.sample, self.Y, self.loss, self.classes = sample, Y, loss, classes
        self.strength = None if isinstance(ridge, str) else ridge
        n, d = sample.X.shape
        self.checked = np.arange(0, n, -(-n // _VALIDATION_ROWS) if d > _VALIDATION_ROWS else 1)
        # Cleaning can flatten a column, and standardising must not blow up what is left.
        self.least_unit = np.where(
            sample.spread > 0, 0.3 * sample.spread, np.abs(sample.centre) + 1
        )

    def _on_sample(self, cleaned: np.ndarray, rows: np.ndarray) -> tuple[RidgeFit, np.ndarray]:
        unit = np.maximum(cleaned.std(axis=0), self.least_unit)
        Y, weights = self.Y[self.sample.indices[rows]], self.sample.weights[rows]
        first = np.arange(len(Y))
        if self.strength is None:
            cleaned = cleaned / unit
            first = _first_copies(cleaned, Y)
        else:
            unit = np.ones_like(unit)
        kept, place = np.unique(first, return_inverse=True)
        path = RidgePath(cleaned[kept], np.bincount(place, weights))
        found = path.fit(Y[kept], self.loss, self.strength, self.classes)
        return found._replace(coef=found.coef / unit[:, None], held_out=found.held_out[place]), unit

    def fit(self, X: Array, weights: np.ndarray, cleaner: Cleaner, cleaned: np.ndarray) -> RidgeFit:
        """Fit on the cleaned sample and then, if that is not all of X, on every row."""
        found, unit = self._on_sample(cleaned, np.arange(len(cleaned)))
        if self.sample.complete:
            return found
        return extend_to_all_rows(X, self.Y, weights, cleaner, unit, found, self.loss)

    def _validate(self, cleaned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the leave-one-out loss and residuals of each validation row."""
        residual = self._on_sample(cleaned, self.checked)[0].held_out
        # One wrong response must not decide anything.
        bound = 3 * quantile(np.abs(residual)) / NORMAL_MAD
        tame = np.clip(residual, -bound, bound)
        Y = self.Y[self.sample.indices[self.checked]]
        if self.classes:
            losses = _soft_mistakes(Y, Y - residual)
        else:
            scaled = (residual if self.loss == "squared" else tame) / (Y.std(axis=0) + 1e-150)
            losses = np.sum(scaled**2, axis=1)
        return self.sample.weights[self.checked] * losses, tame

    def can_spare(self, masked: Sample) -> bool:
        """Tell whether the cells that `masked` leaves out are few, or useless for prediction."""
        whole, part = self.sample.X[self.checked], masked.X[self.checked]
        if np.mean(np.isnan(part) > np.isnan(whole)) < _FEW:
            return True
        with_them = self._validate(np.where(np.isnan(whole), self.sample.centre, whole))[0].sum()
        return self._validate(np.where(np.isnan(part), masked.centre, part))[0].sum() < with_them

    def choose_cutoffs(self, folds: CrossFit) -> np.ndarray:
        """Choose how hard to clean, by leave-one-out error.

        Only the responses can tell a rare true value from a wrong one. Where they cannot either,
        cleaning is strict if the columns predict each other, since a false alarm then costs
        little, and lenient if they do not.
        """
        rows, (widest, loosest) = self.checked, folds.wide_cutoffs()
        if len(rows) < 5:
            return np.maximum(widest, loosest)
        sample = folds.sample
        lonely = (sample.spread < _REDUNDANT * folds.unit) | sample.mostly_one_value()
        widest = np.where(lonely, np.maximum(widest, loosest), widest)

        learned, residual = self._validate(folds.cleaned[rows])
        telling = _telling_columns(np.nan_to_num(sample.X[rows] - folds.cleaned[rows]), residual)
        ladder = [np.where(telling, widest, step * folds.cutoffs) for step in _STEPS]
        for wider in widest, loosest:
            ladder.append(np.maximum(wider, ladder[-1]))
        lenient = np.mean(lonely) > 0.25 and not folds.image_shape

        def loss(cutoffs: np.ndarray) -> np.ndarray:
            known = np.array_equal(cutoffs, folds.cutoffs)
            return learned if known else self._validate(folds.clean(cutoffs, rows))[0]

        best = ladder[_climb(ladder, loss, lenient)]
        # A column that is constant in a partial sample may hold rare values elsewhere.
        return np.where((sample.spread > 0) | sample.complete, best, np.inf)


def _climb(ladder: list[np.ndarray], loss: Callable[..., np.ndarray], lenient: bool) -> int:
    """Try rungs outward from the usual one. Of those that tie for best, take the preferred."""
    usual = _STEPS.index(1)
    losses = {usual: loss(ladder[usual])}
    for rungs, patience in (
        (range(usual - 1, -1, -1), 1 - _TOLERATED),
        (range(usual + 1, len(ladder)), np.inf if lenient else _HOPELESS),
    ):
        for rung in rungs:
            least = min(map(np.sum, losses.values()))
            losses[rung] = loss(ladder[rung])
            if losses[rung].sum() / patience > least:
                break
        if not lenient and min(map(np.sum, losses.values())) * _HOPELESS < losses[usual].sum():
            break  # Stricter is clearly better, so looser cannot be.
    best = min(losses.values(), key=np.sum)

    def ties(rung: int) -> bool:
        excess = losses[rung] - best
        by_chance = (2 if lenient else 1) * np.sqrt(len(best)) * excess.std()
        return bool(excess.sum() <= max(_TOLERATED * best.sum(), by_chance))

    preferred = len(ladder) if lenient else usual
    return min(filter(ties, losses), key=lambda rung: abs(rung - preferred))


def _soft_mistakes(indicators: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Count each row as a mistake or not, smoothly, by the true class's lead over the next."""
    if indicators.shape[1] == 1:
        indicators, scores = np.c_[indicators, -indicators], np.c_[scores, -scores]
    own, rival = (np.where(side * indicators > 0, scores, -np.inf).max(axis=1) for side in (1, -1))
    return 1 - np.tanh(10 * (own - rival))


def _first_copies(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Map each row to the first of its copies that were corrupted differently.

    Cleaned, they nearly agree, and leave-one-out would reward a ridge for interpolating them.
    """
    order = np.lexsort((X.sum(axis=1), *Y.T))
    pairs = np.flatnonzero((np.diff(Y[order], axis=0) == 0).all(axis=1))
    apart = np.mean((X[order[pairs]] - X[order[pairs + 1]]) ** 2, axis=1)
    starts = np.ones(len(X), dtype=bool)
    starts[pairs + 1] = (apart == 0) | (apart > _SAME**2)  # Exact repeats are categories.
    first = np.empty_like(order)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


def _telling_columns(removed: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Mark the columns whose removed part predicts what the ridge could not."""
    removed = removed / (np.abs(removed).max(axis=0) + 1e-150)
    sizes = np.outer(np.linalg.norm(removed, axis=0), np.sqrt(np.mean(residual**2, axis=0)))
    beyond_chance = 1 + np.sqrt(2 * np.log(10 * sizes.size))
    return (np.abs(removed.T @ residual) > beyond_chance * sizes).any(axis=1)
