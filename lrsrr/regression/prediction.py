"""Predicting from a row's posterior, and falling back on the mean where it cannot be trusted."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Array, like, namespace
from ..cleaning import Cleaner, readings
from ..cleaning.posterior import Posterior
from ..kernels import maximum
from .losses import FENCE

#: The outlier score above which a row is suspect. One that is merely empty scores 2.
SUSPECT = 2.5


@dataclass(frozen=True, eq=False)
class Fallback:
    """When a prediction gives way to the mean response.

    A row that drifts may break the correlations, and a spiked row lies far out, yet both are
    predicted well. So distrust needs two signs: an outlier score above `score` with cells beyond
    `distance`, or an outlier score above `hopeless` with a prediction beyond `reach`. Trust is
    gone once both are twice their limits.

    Attributes
    ----------
    mean, spread : ndarray of shape (n_targets,)
        The mean and standard deviation of the believed training responses.
    hopeless : ndarray of shape (n_targets,)
    score : float
    distance : float
        The mean distance of a row's cells from their columns' centres, in spreads.
    reach : float
        The distance of a prediction from the mean, in spreads.
    error_rate : float
        Where more cells than this are wrong, a strange row is likelier a failed repair than a
        novelty, and counts as beyond `distance`.
    """

    mean: np.ndarray
    spread: np.ndarray
    hopeless: np.ndarray
    score: float = SUSPECT
    distance: float = 10.0
    reach: float = FENCE
    error_rate: float = 0.2

    @classmethod
    def of_responses(cls, mean: np.ndarray, spread: np.ndarray, error: np.ndarray) -> "Fallback":
        """Call a row hopeless once the usual error, times its score over `score`, is 3 spreads."""
        ratio = np.maximum(spread / (error + 1e-6 * spread + 1e-300), 1.0)
        return cls(mean, spread, SUSPECT * FENCE * ratio)

    def trust(self, model: Cleaner, X: Array, posterior: Posterior, linear: Array) -> Array:
        """Return, for each row and target, exactly 1 if it is trusted, falling smoothly to 0."""
        xp, Y, columns = namespace(X), posterior.Y, model.columns
        cells = xp.abs(Y - like(model.standardise(columns.centre), Y))
        far = cells @ like(model.unit / columns.spread / (Y.shape[1] * self.distance), Y)
        far = maximum(far, model.error_rate / self.error_rate)
        if not bool(xp.any((far > 1) | (posterior.row_scale > self.score**2))):
            return xp.ones_like(far)[:, None]  # Most blocks can do without the scores.
        scores = readings.scores(model, X, posterior)[:, None]
        reach = like(self.reach * np.where(self.spread > 0, self.spread, np.inf), X)
        implausible = xp.abs(linear - like(self.mean, X)) / reach
        excess = xp.maximum(
            xp.minimum(scores / self.score, far[:, None]),
            xp.minimum(scores / like(self.hopeless, X), implausible),
        )
        step = xp.clip(xp.log2(maximum(excess, 1.0)), 0.0, 1.0)
        return 1 - step * step * (3 - 2 * step)

    def blend(self, linear: Array, trust: Array) -> Array:
        """Return trust × linear + (1 − trust) × mean."""
        xp = namespace(linear)
        return xp.where(trust > 0, linear, 0.0) * trust + (1 - trust) * like(self.mean, linear)


def prediction(
    model: Cleaner,
    X: Array,
    posterior: Posterior,
    coef: Array,
    intercept: Array,
    fallback: Fallback,
) -> Array:
    """Apply a linear map to the repaired rows, as far as they can be trusted."""
    linear = readings.response(model, X, posterior, coef, intercept)
    columns = linear[:, None] if linear.ndim == 1 else linear
    blended = fallback.blend(columns, fallback.trust(model, X, posterior, columns))
    return blended[:, 0] if linear.ndim == 1 else blended
