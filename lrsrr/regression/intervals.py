"""Prediction intervals: a variance for each row, times a conformal quantile of held-out errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from ..arrays import Array, like, namespace, take, to_host
from ..cleaning import Cleaner, readings
from ..cleaning.posterior import Posterior
from ..kernels import maximum
from ..rows.sampling import as_counts, draw_by_weight
from .prediction import Fallback
from .sample_fit import Validation

# A repaired row is coded again for its variance, so calibration takes only so many of them.
_CODED_CELLS = 2**17
_CODED_ROWS = 256  # at least: they fix a coverage of 90% to within two points


@dataclass(frozen=True, eq=False)
class Intervals:
    """The interval is the prediction ± q √(σ² + v), where v is the variance of the row's repairs.

    Attributes
    ----------
    noise_variance : ndarray of shape (n_targets,)
        σ², of the error on a row that needs no repair.
    n_rows : float
        The effective number of rows from which the cleaning was learned.
    errors : tuple of ndarray
        For each target, the held-out |residual| / √(σ² + v) in order, of which q is a quantile.
    levels : tuple of ndarray
        The coverage that each of those gives: k / (n + 1) for the kth of n equal rows.
    """

    noise_variance: np.ndarray
    n_rows: float
    errors: tuple[np.ndarray, ...]
    levels: tuple[np.ndarray, ...]

    def multiplier(self, coverage: float) -> np.ndarray:
        """Return each target's q. Beyond the largest error, it grows as a normal quantile does."""
        found = []
        for errors, levels in zip(self.errors, self.levels, strict=True):
            growth = max(ndtri((1 + coverage) / 2) / ndtri((1 + levels[-1]) / 2), 1.0)
            found.append(growth * np.interp(coverage, np.r_[0, levels], np.r_[0, errors]))
        return np.array(found)


def fit_intervals(
    cleaner: Cleaner, coef: np.ndarray, parts: Sequence[Validation], n_rows: float
) -> Intervals:
    """Calibrate on the held-out residuals of the responses that were believed."""
    found = {}
    for rows, residual, gross in parts:
        repaired = to_host(namespace(rows.X).any(rows.cleaned != rows.X, axis=1))
        budget = max(_CODED_ROWS, _CODED_CELLS // rows.X.shape[1])
        size = budget * len(repaired) // max(int(repaired.sum()), 1)
        places, weights = draw_by_weight(rows.weights, size)
        variance = np.zeros((len(places), len(rows.targets)))
        if (repaired := repaired[places]).any():
            X, cleaned = (take(table, places[repaired]) for table in (rows.X, rows.cleaned))
            own = coef.T[rows.targets]
            variance[repaired] = to_host(
                cleaner.read_again(X, cleaned, repair_variance, own, n_rows)
            )
        for column, target in enumerate(rows.targets):
            kept = ~gross[places, column] | gross[places, column].all()
            found[target] = _calibrate(
                residual[places, column][kept], variance[kept, column], as_counts(weights[kept])
            )
    noise_variance, errors, levels = zip(*(found[target] for target in sorted(found)), strict=True)
    return Intervals(np.array(noise_variance), n_rows, errors, levels)


def _calibrate(
    residual: np.ndarray, variance: np.ndarray, counts: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Return the σ² that is likeliest for Gaussian residuals, and the errors with their levels."""
    total = np.average(residual**2, weights=counts) + 1e-300
    candidates = total * np.logspace(-4, 0, 33)
    variances = candidates[:, None] + variance
    noise_variance = candidates[np.argmin((np.log(variances) + residual**2 / variances) @ counts)]
    errors = np.abs(residual) / np.sqrt(noise_variance + variance)
    order = np.argsort(errors)
    return noise_variance, errors[order], np.cumsum(counts[order]) / (counts.sum() + 1)


def repair_variance(
    model: Cleaner, X: Array, posterior: Posterior, coef: Array, n_rows: float
) -> Array:
    """Return the variance that each row's missing and flagged cells add to each prediction.

    With a the coefficients of those cells, V the basis and C the codes' covariance, it is
    Σ a² noise + aᵀ Vᵀ C V a: the cells' own noise, and the doubt that they share. That takes the
    k components as known. Having estimated them from n rows multiplies it by about (1 + k / n)²,
    as in Akaike's final prediction error.
    """
    xp, scale = namespace(X), posterior.row_scale[:, None]
    replaced = xp.astype(~posterior.observed | readings.flags(model, X, posterior), X.dtype)
    effects, basis = coef * like(model.unit, X), like(model.basis, X)
    own = (replaced * posterior.variance / posterior.inflation) @ (effects * effects).T
    information = xp.mean(posterior.trust, axis=1)[:, None]
    covariance = 1 / (scale / like(model.variances, X) + information)
    # That is C's shape if cells are lost evenly. The posterior knows its size.
    even = xp.vecdot(replaced @ (basis * basis).T, covariance)[:, None]
    covariance *= scale * xp.vecdot(replaced, posterior.inflation - 1)[:, None] / (even + 1e-30)
    shared = [
        xp.vecdot(((replaced * effects[target, :]) @ basis.T) ** 2, covariance)
        for target in range(effects.shape[0])
    ]
    return (own + xp.stack(shared, axis=1)) * (1 + len(model.basis) / n_rows) ** 2


def bounds(
    model: Cleaner,
    X: Array,
    posterior: Posterior,
    coef: Array,
    intercept: Array,
    fallback: Fallback,
    intervals: Intervals,
    multiplier: Array,
) -> Array:
    """Return each target's lower end, and then each target's upper end.

    The noise grows with an outlier score above 1, until the prediction is no better than a guess
    at an ordinary response. A row that falls back mixes in the responses at large.
    """
    xp = namespace(X)
    linear = readings.response(model, X, posterior, coef, intercept)
    trust = fallback.trust(model, X, posterior, linear)
    centre = fallback.blend(linear, trust)
    guess = like(fallback.spread**2, X) + (centre - like(fallback.mean, X)) ** 2
    noise = like(intervals.noise_variance, X)
    growth = maximum(readings.scores(model, X, posterior), 1.0)[:, None]
    repairs = repair_variance(model, X, posterior, coef, intervals.n_rows)
    variance = xp.minimum(noise * growth**2 + repairs, noise + guess)
    half = multiplier * xp.sqrt(trust * variance + (1 - trust) * guess)
    return xp.concat([centre - half, centre + half], axis=1)
