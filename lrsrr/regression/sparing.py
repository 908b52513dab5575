"""Finding, from the responses, the columns in which cleaning removed true values."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, take, to_host
from ..kernels import repairs
from .losses import FENCE, deviation
from .sample_fit import SampleFit

_MATERIAL = 0.1  # of the squared error: less is not worth giving up the cleaning of every column
_UNSTABLE = 2.0  # the growth in squared error at which a correlation has failed to carry over


class Removed(NamedTuple):
    """What cleaning took from each cell, where the rows are."""

    cells: Array
    squares: np.ndarray  # their sum in each column, as a column

    def effect(self, coef: np.ndarray) -> np.ndarray:
        """Return what it would add to each row's predictions."""
        return to_host(self.cells @ like(coef, self.cells))

    def products(self, residual: np.ndarray) -> np.ndarray:
        """Return each column's product with each target's residuals."""
        return to_host(self.cells.T @ like(residual, self.cells))


def true_columns(fit: SampleFit, spared: np.ndarray) -> np.ndarray:
    """Mark the columns that must be spared: only responses tell a rare value from a wrong one.

    Once most columns are `spared`, the rest are too, unless they are shown to be wrong.
    """
    rows, residual, _ = fit.validation
    root = np.sqrt(rows.weights / rows.weights.mean())[:, None]
    cells = namespace(rows.X).empty_like(rows.X)
    squares = to_host(repairs.removed(cells, rows.X, rows.cleaned, like(root[:, 0], cells))).T
    if not squares.any():  # Cleaning never helped.
        return _irreplaceable(fit)
    scale = deviation(residual, rows.weights) + 1e-9 * fit.spread + 1e-150
    removed, heard = Removed(cells, squares), fit.say > 0
    evidence = removed, (residual * root / scale)[:, heard], (fit.coef / scale)[:, heard]
    if spared.mean() > 0.5 or _cleaning_harms(*evidence, fit.say[heard]):
        return _one_by_one(*evidence) | ~_shown_wrong(*evidence, fit.say[heard])
    return _one_by_one(*evidence)


def _one_by_one(removed: Removed, residual: np.ndarray, coef: np.ndarray) -> np.ndarray:
    """Mark the columns whose removed part predicts what the ridge could not.

    One wrong response must not decide, so large residuals are clipped. They count in full only
    where the removed part acts on the response as the kept part does.
    """
    lengths = np.sqrt(removed.squares) + 1e-150
    beyond_chance = 1 + np.sqrt(2 * np.log(10 * coef.size))

    def significant(residual: np.ndarray) -> np.ndarray:
        size = np.sqrt(np.mean(residual**2, axis=0))
        return np.abs(removed.products(residual)) > beyond_chance * lengths * size

    alike = np.abs(removed.products(residual) / lengths**2 - coef) < np.abs(coef) / 2
    clipped = np.clip(residual, -FENCE, FENCE)
    return (significant(clipped) | significant(residual) & alike).any(axis=1)


def _cleaning_harms(
    removed: Removed, residual: np.ndarray, coef: np.ndarray, say: np.ndarray
) -> bool:
    """Tell whether putting every cell back would predict better.

    Long tails leave a few removed cells in each column, too few to be significant alone. A row's
    gain in squared error is bounded by its repair's, so that a wrong response cannot decide.
    """
    effect = removed.effect(coef)
    restored = residual - effect
    gain = np.clip(residual**2 - restored**2, -(effect**2), effect**2) @ say / say.sum()
    votes = np.clip(gain, -(FENCE**2), FENCE**2)
    return bool(gain.mean() > _MATERIAL and votes.sum() > FENCE * np.linalg.norm(votes))


def _shown_wrong(
    removed: Removed, residual: np.ndarray, coef: np.ndarray, say: np.ndarray
) -> np.ndarray:
    """Mark the columns that would be worth cleaning even if no other were.

    With e the effect of a column's repairs and r the residual when every cell is put back,
    cleaning it saves −2 eᵀ r − ‖e‖², with a standard error of 2 ‖e‖. Targets count by their `say`.
    """
    restored = residual - removed.effect(coef)
    squares = removed.squares * coef**2
    saving = -2 * removed.products(restored) * coef - squares
    return saving @ say > FENCE * 2 * np.sqrt(squares @ say**2)


def _irreplaceable(fit: SampleFit) -> np.ndarray:
    """Mark the columns whose repair would rest on correlations that do not carry to new ground.

    Drifting columns correlate by chance within any stretch of rows. So each column is regressed
    on the others in one half of the rows, split along the leading component, and predicted in the
    other half. It is marked if the error grows there, and outweighs the response's own noise.
    """
    path, (n, d) = fit.path, fit.path.X.shape
    if n < 4 * (d + 1) or not len(path.squares):
        return np.zeros(d, dtype=bool)
    upper = np.zeros(n, dtype=bool)
    upper[np.argsort(to_host(path.U[:, -1]) / path.root[:, 0])[n // 2 :]] = True
    xp = namespace(path.X)
    rows = xp.concat([path.X, like(path.root, path.X)], axis=1)
    parts = [(take(rows, half), float(path.weights[half].sum())) for half in (upper, ~upper)]
    halves, identity = [part.T @ part / weight for part, weight in parts], like(np.eye(d + 1), rows)
    within, beyond = np.zeros((2, d + 1))
    for here, there in halves, halves[::-1]:
        precision = xp.linalg.inv(here + 1e-12 * xp.linalg.trace(here) * identity)
        diagonal = xp.linalg.diagonal(precision)
        residual_of = precision / diagonal  # Column j maps a row to cell j's residual.
        within += 0.5 / to_host(diagonal)
        beyond += 0.5 * to_host(xp.sum(residual_of * (there @ residual_of), axis=0))
    by_chance = ((n / 2) / (n / 2 - d)) ** 2
    costly = (fit.found.coef**2 * beyond[:d, None] > fit.deviation**2)[:, fit.say > 0].any(axis=1)
    return costly & (beyond > _UNSTABLE * by_chance * within)[:d]
