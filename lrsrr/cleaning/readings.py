"""What the posterior of a block of rows X says, in the terms that users ask in."""

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import repairs
from . import tables
from .posterior import Posterior

if TYPE_CHECKING:
    from .cleaner import Cleaner


def wrong(model: "Cleaner", posterior: Posterior) -> Array:
    """Return the probability that each cell is wrong or missing, under its column's own prior.

    An occluder hides spared columns too. A region that lies mostly in them is a true feature.
    """
    xp, trust, right = namespace(posterior.trust), posterior.trust, posterior.observed
    if posterior.occluded is not None:
        votes = like(np.where(model.susceptibility > 0, 1.0, -1.0), trust)
        occluder = xp.astype(posterior.occluded, trust.dtype) @ votes > 0
        right = right & ~(posterior.occluded & occluder[:, None])
    doubt = xp.empty_like(trust)
    repairs.chance_wrong(doubt, trust, right, tables.susceptibility(model, trust))
    return doubt


def flags(model: "Cleaner", X: Array, posterior: Posterior) -> Array:
    """Mark the observed cells that are more likely wrong than the threshold."""
    return posterior.observed & (wrong(model, posterior) > model.threshold)


def repaired(model: "Cleaner", X: Array, posterior: Posterior) -> Array:
    """Replace flagged and missing cells by their posterior means."""
    found, cleaned = posterior, namespace(X).empty_like(X)
    repairs.repair(
        *(cleaned, X, found.Y, found.prediction, found.variance, found.inflation),
        *(wrong(model, found), found.row_scale, tables.ranges(model, X)),
        *(model.threshold, model.settings.reach),
    )
    return cleaned


def response(
    model: "Cleaner", X: Array, posterior: Posterior, coef: Array, intercept: Array
) -> Array:
    """Apply a linear map to the repaired rows."""
    return repaired(model, X, posterior) @ (coef.T if coef.ndim == 2 else coef) + intercept


def low_rank(model: "Cleaner", X: Array, posterior: Posterior) -> Array:
    """Return the rows without their errors or their noise."""
    column = repairs.Range._make(namespace(X).unstack(tables.ranges(model, X)))
    return (
        posterior.codes @ tables.for_search(model, X).subspace.basis * column.unit + column.centre
    )


def residuals(model: "Cleaner", X: Array, posterior: Posterior) -> Array:
    """Return (cell − prediction) / deviation, and NaN for a missing cell."""
    xp, heavy = namespace(X), model.tail_share
    factor = repairs.LIGHT ** (1 - heavy) * repairs.HEAVY**heavy
    residual = (posterior.Y - posterior.prediction) / xp.sqrt(factor * posterior.variance)
    return xp.where(posterior.observed, residual, xp.nan)


def distances(model: "Cleaner", codes: Array, row_scale: Array) -> Array:
    """Return two columns: each row's distance within the subspace, and its distance from it.

    Each is a root mean square in robust deviations, so about 1 for an ordinary row.
    """
    xp, count = namespace(codes), np.sum(np.isfinite(model.code_spread * model.variances))
    within = (codes - like(model.code_centre, codes)) / like(model.code_spread, codes)
    return xp.sqrt(xp.stack([xp.vecdot(within, within) / max(int(count), 1), row_scale], axis=1))


def scores(model: "Cleaner", X: Array, posterior: Posterior) -> Array:
    """Return the largest of three reasons to distrust a row, each 1 at its limit.

    It is strange, at a distance that few ordinary rows reach. Or it is unknown: its repairs keep
    half the variance of a row with nothing observed. Or it is overruled, in a third of the cells
    that would usually be right, as happens to a sample of another kind.
    """
    xp, row_scale, trust = namespace(X), posterior.row_scale, posterior.trust
    far = distances(model, posterior.codes, row_scale) / like(model.distance_limits, X)
    strange = xp.max(far, axis=1)
    left = repairs.unknown_share(trust, posterior.inflation, row_scale, tables.signal(model, X))
    unknown = left[:, 0] * (2 / X.shape[1])
    flagged = xp.astype(xp.count_nonzero(flags(model, X, posterior), axis=1), X.dtype) / X.shape[1]
    overruled = flagged / (model.error_rate + (1 - model.error_rate) / 3)
    return xp.maximum(xp.maximum(strange, unknown), overruled)
