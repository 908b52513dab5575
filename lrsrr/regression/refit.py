"""The ridge regression on cleaned rows that `predict` uses."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array
from ..cleaning import Cleaner
from ..robust import NORMAL_MAD, quantile
from ..rows.sampling import Sample
from .normal_equations import extend_to_all_rows
from .ridge import RidgeFit, RidgePath

_LEAST_UNIT = 0.3  # of a column's spread. Standardising must not blow up what cleaning flattened.
_SAME = 1e-3  # the distance between two copies of a row, in standard deviations


@dataclass(frozen=True)
class Refit:
    """A ridge on cleaned rows. With no strength given, it standardises them and chooses one.

    With `classes`, Y holds ±1 indicators, which share one strength.
    """

    strength: float | None
    loss: str = "squared"
    classes: bool = False

    def fit(
        self,
        X: Array,
        Y: np.ndarray,
        weights: np.ndarray,
        sample: Sample,
        cleaner: Cleaner,
        cleaned: np.ndarray,
    ) -> tuple[RidgeFit, Cleaner]:
        """Fit on the cleaned sample and then, if that is not all of X, on every row.

        Only the responses can tell a rare true value from a wrong one. The cleaner comes back
        sparing the columns whose removed values predict them.
        """
        found, unit = self._on_sample(cleaned, Y, sample, cleaner)
        removed = np.nan_to_num(sample.X - cleaned)
        if (spared := _predictive_columns(removed, found)).any():
            cleaner = cleaner.sparing(spared)
            cleaned = np.where(spared & (sample.X == sample.X), sample.X, cleaned)
            found, unit = self._on_sample(cleaned, Y, sample, cleaner)
        if not sample.complete:
            found = extend_to_all_rows(X, Y, weights, cleaner, unit, found, self.loss)
        return found, cleaner

    def _on_sample(
        self, cleaned: np.ndarray, Y: np.ndarray, sample: Sample, cleaner: Cleaner
    ) -> tuple[RidgeFit, np.ndarray]:
        """Return the fit, and the columns' units in which its strength applies."""
        Y, unit, first = Y[sample.indices], np.ones(cleaned.shape[1]), np.arange(len(cleaned))
        if self.strength is None:
            # Pixels share a unit; one that seldom varies must not count for more.
            spread = sample.spread.mean() * unit if cleaner.image_shape else sample.spread
            least = np.where(spread > 0, _LEAST_UNIT * spread, np.abs(sample.centre) + 1)
            unit = np.maximum(cleaned.std(axis=0), least)
            cleaned = cleaned / unit
            first = _first_copies(cleaned, Y)
        kept, place = np.unique(first, return_inverse=True)
        path = RidgePath(cleaned[kept], np.bincount(place, sample.weights))
        found = path.fit(Y[kept], self.loss, self.strength, self.classes)
        return found._replace(coef=found.coef / unit[:, None], held_out=found.held_out[place]), unit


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


def _predictive_columns(removed: np.ndarray, found: RidgeFit) -> np.ndarray:
    """Mark the columns whose removed part predicts what the ridge could not.

    One wrong response must not decide, so large residuals are clipped. They count in full only
    where the removed part acts on the response as the kept part does.
    """
    residual, lengths = found.held_out, np.linalg.norm(removed, axis=0)[:, None] + 1e-150
    beyond_chance = 1 + np.sqrt(2 * np.log(10 * found.coef.size))

    def significant(residual: np.ndarray) -> np.ndarray:
        size = np.sqrt(np.mean(residual**2, axis=0))
        return np.abs(removed.T @ residual) > beyond_chance * lengths * size

    bound = 3 * quantile(np.abs(residual)) / NORMAL_MAD
    alike = np.abs(removed.T @ residual / lengths**2 - found.coef) < np.abs(found.coef) / 2
    return (significant(np.clip(residual, -bound, bound)) | significant(residual) & alike).any(
        axis=1
    )
