"""Whether some rows lie on several subspaces, and which rows on which."""

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.sparse.csgraph import connected_components

from ..arrays import Array, like, namespace, take, to_host
from ..backends import Thresholder
from ..kernels import maximum
from ..robust import quantile
from .cleaner import Cleaner
from .settings import Settings

#: Rough labels for complete rows, in a given number of groups or as many as they suggest.
Grouper: TypeAlias = Callable[[Array, int | None], np.ndarray]

FEWEST_ROWS = 12  # in a subspace
_FEWEST_COLUMNS = 16  # With fewer, one wrong cell could decide a row's subspace.
_ALIKE = 1.25  # Errors within this factor may differ only because one fit had fewer rows.
_ROUNDING = 0.1  # An error this far below the noise leaves nothing to improve.


class Fit(NamedTuple):
    """The principal axes of three quarters of some rows, and the other quarter."""

    mean: Array
    basis: Array
    held_out: Array
    n_rows: int  # that were fitted

    def errors(self, most: int, rows: Array | None = None) -> Array:
        """Return each held-out row's squared error on a left-out cell, at ranks 0 to `most`.

        By generalised cross-validation it is ‖residual‖² d / (d − rank)².
        """
        centred = (self.held_out if rows is None else rows) - self.mean
        xp, (k, d) = namespace(centred), self.basis.shape
        taken = np.arange(k)[:, None] < np.arange(most + 1)
        explained = (centred @ self.basis.T) ** 2 @ like(taken, centred)
        left = xp.vecdot(centred, centred)[:, None] - explained
        return maximum(left, 0.0) * like(d / (d - np.arange(most + 1)) ** 2, left)

    def residuals(self, rank: int) -> Array:
        """Return what that many components leave of the held-out rows."""
        centred, basis = self.held_out - self.mean, self.basis[: min(rank, self.basis.shape[0]), :]
        return centred - centred @ basis.T @ basis


class Validation(NamedTuple):
    """The one rank at which some fits best predict their held-out rows, and the median error."""

    rank: int
    error: float
    needed_rank: int  # the least that predicts about as well: the best one wanders on a flat curve


def partition(
    rows: Array, count: int | None, group: Grouper, settings: Settings, svd: Thresholder
) -> np.ndarray:
    """Label complete rows, in units of their noise, by subspace. −1 marks a row left over.

    With no `count`, the rows stay in one unless several predict left-out cells better.
    """
    (n, d), xp = rows.shape, namespace(rows)
    single, most = np.zeros(n, dtype=int), min(d // 2, settings.components)
    if n < 2 * FEWEST_ROWS or d < (2 if count else _FEWEST_COLUMNS):
        return single
    labels = _without_small(group(rows - xp.mean(rows, axis=0), count))
    if count or labels.max() < 1:
        return labels

    whole = _validate([_fit(rows, most, svd)], most)
    fits = _fits(rows, labels, most, svd)
    rough = _validate(fits, most)
    if whole.error <= _ROUNDING or rough.error > _ALIKE * whole.error:
        return single
    labels = np.where(labels < 0, -1, _alike(fits, most)[labels])
    if not labels.max():
        return single
    fits = _fits(rows, labels, most, svd)
    union = _validate(fits, most)
    # A row's label was read from its own cells, and is worth log(count) to their likelihood.
    better = union.error * len(fits) ** (2 / d) < whole.error
    # Pieces of one curved cloud also predict better, but use as many components as the whole does
    # or their rows allow. They cost far more to learn, and flag more right cells.
    determined = 3 * union.needed_rank <= np.median([fit.n_rows for fit in fits])
    simpler = _ALIKE * union.rank < whole.rank
    return labels if better and determined and simpler else single


def _validate(fits: list[Fit], most: int) -> Validation:
    errors = quantile(namespace(fits[0].mean).concat([fit.errors(most) for fit in fits]))
    return Validation(
        int(errors.argmin()), errors.min(), int(np.argmax(errors <= _ALIKE * errors.min()))
    )


def shortfall(rows: Array, whole: Cleaner, svd: Thresholder) -> float:
    """Return the share of the whole's covariance that a subspace's own rows fail to show.

    It is what held-out rows leave along the whole's components, beyond their noise, over what
    rows of the whole would leave.
    """
    (k, d), most = whole.basis.shape, min(rows.shape[1] // 2, whole.settings.components)
    fit = _fit(rows, most, svd)
    rank = _validate([fit], most).rank
    residual = fit.residuals(rank)
    xp, V = namespace(rows), like(whole.basis, rows)
    along = float(xp.sum((residual @ V.T) ** 2))
    noise = (float(xp.sum(residual**2)) - along) * k / max(d - k, 1)
    unseen = whole.variances @ (1 - np.sum(to_host(V @ fit.basis.T)[:, :rank] ** 2, axis=1))
    return min(max(along - _ALIKE * noise, 0.0) / residual.shape[0] / max(unseen, 1.0), 1.0)


def _without_small(labels: np.ndarray) -> np.ndarray:
    large = np.bincount(labels) >= FEWEST_ROWS
    return np.where(large, np.cumsum(large) - 1, -1)[labels]


def _fits(rows: Array, labels: np.ndarray, rank: int, svd: Thresholder) -> list[Fit]:
    return [_fit(take(rows, labels == label), rank, svd) for label in range(labels.max() + 1)]


def _fit(rows: Array, rank: int, svd: Thresholder) -> Fit:
    order = np.random.default_rng(0).permutation(rows.shape[0])
    held_out, kept = (take(rows, places) for places in np.split(order, [len(order) // 4]))
    mean, n = namespace(rows).mean(kept, axis=0), kept.shape[0]
    return Fit(mean, svd.leading(kept - mean, min(n - 1, rank) or 1).Vt, held_out, n)


def _alike(fits: list[Fit], most: int) -> np.ndarray:
    """Give one label to groups that predict each other's cells about as well as their own."""
    xp = namespace(fits[0].mean)

    def least_errors(rows: Array) -> np.ndarray:
        errors = xp.concat([fit.errors(most, rows) for fit in fits], axis=1)
        return quantile(errors).reshape(len(fits), -1).min(axis=1)

    errors = np.array([least_errors(own.held_out) for own in fits])
    return connected_components(errors < _ALIKE * np.diag(errors)[:, None], directed=False)[1]
