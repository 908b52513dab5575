"""Ridge regression that finds its own strength and can discount wrong responses."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array
from ..kernels import clip, maximum
from ..robust import NORMAL_MAD, quantile

_STRENGTHS = np.logspace(-12, 2, 57)  # relative to the largest squared singular value
_STEPS_PER_CHOICE = 10
_NEGLIGIBLE = 0.02  # in score, for each row: about 1% of the error
_DECISIVE = 40.0  # in score, where 4 is about one unit of log-likelihood

# Each loss is reached in stages of (shape, limit in robust deviations, steps). The first stage is
# nearly l1, and the last is 95% efficient. Between them Tukey's sheds clusters of wrong responses.
_STAGES = {
    "squared": [],
    "huber": [("huber", 0.3, 20), ("huber", 1.345, 30)],
    "tukey": [("huber", 0.3, 20), ("tukey", 2.5, 20), ("tukey", 4.685, 20)],
}


class RidgeFit(NamedTuple):
    coef: np.ndarray  # (d, m)
    intercept: np.ndarray
    strength: np.ndarray  # for each target
    held_out: np.ndarray  # leave-one-out residuals, (n, m)
    limit: np.ndarray  # of `influence`; zero under the squared loss


def influence(residual: Array, limit: Array, loss: str) -> Array:
    """Return the part of a residual that a robust loss believes."""
    if loss == "tukey":
        return residual * maximum(1 - (clip(residual, limit) / limit) ** 2, 0.0) ** 2
    return clip(residual, limit)


class RidgePath:
    """One eigendecomposition of X, from which any strength and any responses cost little."""

    def __init__(self, X: np.ndarray, weights: np.ndarray) -> None:
        self.weights, self.share = weights, weights / weights.sum()
        self.mean, self.root = self.share @ X, np.sqrt(weights)[:, None]
        self.X = (X - self.mean) * self.root
        wide = len(X) <= X.shape[1]
        squares, U = np.linalg.eigh(self.X @ self.X.T if wide else self.X.T @ self.X)
        first = np.searchsorted(squares, 1e-14 * squares[-1], side="right")
        self.squares, U = squares[first:], U[:, first:]
        self.U = U if wide else self.X @ (U / np.sqrt(self.squares))
        self.U2 = self.U**2

    def fit(
        self, Y: np.ndarray, loss: str = "squared", strength: float | None = None, tie: bool = False
    ) -> RidgeFit:
        """Fit at the given strength, or choose one: for each target, or with `tie` one for all.

        A robust loss replaces each response by the prediction plus the believed part of its
        residual, and refits.
        """
        top = self.squares.max(initial=0) or 1.0
        grid = top * _STRENGTHS if strength is None else np.array([max(strength, 1e-14 * top)])
        smoothing = self.squares[:, None] / (self.squares[:, None] + grid)
        freedom = np.maximum(1 - self.share[:, None] - self.U2 @ smoothing, 1e-13)
        believed, trust, scale = Y, np.ones_like(Y), np.zeros(Y.shape[1])
        steps = [(shape, width) for shape, width, count in _STAGES[loss] for _ in range(count)]
        limit = scale
        for number, (shape, width) in enumerate([*steps, ("", 0.0)]):
            offset = self.share @ believed
            centred = (believed - offset) * self.root
            along = self.U.T @ centred
            if number % _STEPS_PER_CHOICE == 0:
                best = self._choose(centred, along, smoothing, freedom, trust, tie)
            fitted = offset + self.U @ (smoothing[:, best] * along) / self.root
            held_out = Y - believed + (believed - fitted) / freedom[:, best]
            if shape:
                if width < 4:  # The widest limit would let wrong responses inflate their own scale.
                    scale = quantile(np.abs(held_out)) / NORMAL_MAD
                limit = width * np.maximum(scale, 1e-9 * np.abs(Y - offset).mean(axis=0) + 1e-150)
                held_out[held_out == 0] = 1e-150
                trust = influence(held_out, limit, shape) / held_out
                believed = fitted + trust * (Y - fitted)
        coef = self.X.T @ (self.U @ (along / (self.squares[:, None] + grid[best])))
        return RidgeFit(coef, offset - self.mean @ coef, grid[best], held_out, limit)

    def _choose(
        self,
        centred: np.ndarray,
        along: np.ndarray,
        smoothing: np.ndarray,
        freedom: np.ndarray,
        trust: np.ndarray,
        tie: bool,
    ) -> np.ndarray:
        """Multiply the leave-one-out error, which is noisy, by the marginal likelihood's."""
        errors = np.empty((centred.shape[1], smoothing.shape[1]))
        for target, (y, y_along) in enumerate(zip(centred.T, along.T, strict=True)):
            held_out = (y[:, None] - self.U @ (smoothing * y_along[:, None])) / freedom
            errors[target] = trust[:, target] @ held_out**2
        outside = np.sum((centred - self.U @ along) ** 2, axis=0)
        variances = (along**2).T @ (1 - smoothing) + outside[:, None]
        complexity = -np.log1p(-smoothing).sum(axis=0) / max(len(centred) - 1, 1)
        scores = (np.log(errors + 1e-300) + np.log(variances + 1e-300) + complexity) * len(centred)
        # Too weak a ridge costs more than too strong a one, and targets usually want the same.
        slack = max(1.0, _NEGLIGIBLE * len(centred))
        own, shared = (
            _last_near_minimum(s, slack) for s in (scores, scores.mean(axis=0, keepdims=True))
        )
        gain = scores[:, shared[0]] - scores.min(axis=1)
        return np.where((gain > _DECISIVE) & (not tie), own, shared)


def _last_near_minimum(scores: np.ndarray, slack: float) -> np.ndarray:
    near = scores <= scores.min(axis=1, keepdims=True) + slack
    return scores.shape[1] - 1 - np.argmax(near[:, ::-1], axis=1)
