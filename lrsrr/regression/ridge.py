"""Ridge regression that finds its own strength and can discount wrong responses."""

from typing import NamedTuple

import numpy as np

from ..robust import quantile
from .groups import GroupsOut
from .losses import deviation, gross_limit, has_outliers, influence

_STRENGTHS = np.logspace(-12, 2, 57)  # relative to the largest squared singular value
_STEPS_PER_CHOICE = 10
_NEGLIGIBLE = 0.04  # in score, for each row: about 1% of the error
_FEW_ROWS = 200  # Beyond these, rows tend to have near copies, which flatter a weak ridge.
_DECISIVE = 40.0  # in score, where 4 is about one unit of log-likelihood

# Each loss is reached in stages of (shape, limit in robust deviations, steps). The first stage is
# nearly l1, and the last is 95% efficient. Between them Tukey's sheds clusters of wrong responses.
_STAGES = {
    "huber": [("huber", 0.3, 20), ("huber", 1.345, 30)],
    "tukey": [("huber", 0.3, 20), ("tukey", 2.5, 20), ("tukey", 4.685, 20)],
}


class RidgeFit(NamedTuple):
    coef: np.ndarray  # (d, m)
    intercept: np.ndarray
    strength: np.ndarray  # for each target
    held_out: np.ndarray  # (n, m): each residual when its row, or its group, is left out
    studentised: np.ndarray  # (n, m): each residual over √(1 − leverage), so of equal variance
    gross: np.ndarray  # (n, m): whether a response was found to be grossly wrong
    gross_limit: np.ndarray  # the studentised residual beyond which it is; infinite if none is
    limit: np.ndarray  # of `influence`, under Huber's or Tukey's loss


class RidgePath:
    """One eigendecomposition of X, from which any strength and any responses cost little.

    Rows with the same label in `groups` are left out together.
    """

    def __init__(
        self, X: np.ndarray, weights: np.ndarray, groups: np.ndarray | None = None
    ) -> None:
        self.weights, self.share = weights, weights / weights.sum()
        self.mean, self.root = self.share @ X, np.sqrt(weights)[:, None]
        self.X = (X - self.mean) * self.root
        wide = len(X) <= X.shape[1]
        squares, U = np.linalg.eigh(self.X @ self.X.T if wide else self.X.T @ self.X)
        first = np.searchsorted(squares, 1e-14 * squares[-1], side="right")
        self.squares, U = squares[first:], U[:, first:]
        self.U = U if wide else self.X @ (U / np.sqrt(self.squares))
        self.U2 = self.U**2
        self.groups_out = None
        if groups is not None and 1 < len(np.unique(groups)) < len(X):
            self.groups_out = GroupsOut(np.c_[np.sqrt(self.share), self.U], groups)

    def axes(self) -> np.ndarray:
        """Return the right singular vectors of X, as columns."""
        return self.X.T @ (self.U / np.sqrt(self.squares))

    def fit(
        self,
        Y: np.ndarray,
        loss: str = "squared",
        strength: float | None = None,
        tie: bool = False,
        say: np.ndarray | None = None,
    ) -> RidgeFit:
        """Fit at the given strength, or choose one: for each target, or with `tie` one for all.

        `say` weighs the targets in the choice of the strength that they share.
        "auto" is the squared loss without the gross responses. If the plain residuals have heavy
        tails, Tukey's fit shows whether any are gross.
        """
        smoother = _Smoother(self, Y, strength, tie, say)
        if loss in _STAGES:
            smoother.descend(loss)
            return smoother.result(smoother.gross_limits())
        plain = smoother.result(np.full(Y.shape[1], np.inf))
        if loss == "squared" or not has_outliers(plain.studentised, self.weights).any():
            return plain
        smoother.descend("tukey")
        limits = smoother.gross_limits()
        if np.isinf(limits).all():
            return plain
        smoother.skip(limits)
        return smoother.result(limits)


class _Smoother:
    """A fit in progress. A robust step refits on the prediction plus the trusted residual."""

    def __init__(
        self,
        path: RidgePath,
        Y: np.ndarray,
        strength: float | None,
        tie: bool,
        say: np.ndarray | None,
    ) -> None:
        self.path, self.Y, self.tie, self.say = path, Y, tie, say
        top, squares = path.squares.max(initial=0) or 1.0, path.squares[:, None]
        self.grid = top * _STRENGTHS if strength is None else np.array([max(strength, 1e-14 * top)])
        self.smoothing = squares / (squares + self.grid)
        self.freedom = np.maximum(1 - path.share[:, None] - path.U2 @ self.smoothing, 1e-13)
        self.fitted, self.limit, self.steps = Y, np.zeros(Y.shape[1]), 0
        self.least_scale = 1e-9 * np.abs(Y - quantile(Y)).mean(axis=0) + 1e-150
        self.step(np.ones_like(Y))

    def step(self, trust: np.ndarray) -> None:
        path, Y = self.path, self.Y
        self.believed = believed = self.fitted + trust * (Y - self.fitted)
        self.offset = path.share @ believed
        centred = (believed - self.offset) * path.root
        self.along = path.U.T @ centred
        if self.steps % _STEPS_PER_CHOICE == 0:
            self.best = self._choose(centred, trust)
        self.steps += 1
        self.fitted = self.offset + path.U @ (self.smoothing[:, self.best] * self.along) / path.root
        self.held_out = Y - believed + (believed - self.fitted) / self.freedom[:, self.best]

    def descend(self, loss: str) -> None:
        """Go through the stages of Huber's or Tukey's loss."""
        for shape, width, count in _STAGES[loss]:
            for _ in range(count):
                if width < 4:  # The widest limit would let wrong responses inflate their own scale.
                    scale = deviation(self.held_out, self.path.weights)
                self.limit = width * np.maximum(scale, self.least_scale)
                residual = np.where(self.held_out == 0, 1e-150, self.held_out)
                self.step(influence(residual, self.limit, shape) / residual)

    def skip(self, limits: np.ndarray) -> None:
        """Trust every response in full or, beyond the limit, not at all."""
        for _ in range(2 * _STEPS_PER_CHOICE):
            self.step(1.0 * (np.abs(self.studentised()) <= limits))

    def studentised(self) -> np.ndarray:
        return self.held_out * np.sqrt(self.freedom[:, self.best])

    def gross_limits(self) -> np.ndarray:
        """A target that is mostly one value, such as zero, has no scale to call the rest gross."""
        residual, weights = self.studentised(), self.path.weights
        scale = np.maximum(deviation(residual, weights), self.least_scale)
        targets = zip(residual.T, (self.Y - self.held_out).T, scale, strict=True)
        limits = [gross_limit(*target) for target in targets]
        varies = deviation(self.Y - quantile(self.Y, weights=weights), weights) > 0
        return np.where(varies, limits, np.inf)

    def result(self, gross_limits: np.ndarray) -> RidgeFit:
        path, strength, held_out = self.path, self.grid[self.best], self.held_out
        coef = path.X.T @ (path.U @ (self.along / (path.squares[:, None] + strength)))
        if path.groups_out:
            held_out, residual = self.Y - self.believed, (self.believed - self.fitted) * path.root
            for best in np.unique(self.best):
                targets, smoothing = self.best == best, np.r_[1.0, self.smoothing[:, best]]
                held_out[:, targets] += path.groups_out(residual[:, targets], smoothing) / path.root
        intercept, studentised = self.offset - path.mean @ coef, self.studentised()
        gross = np.abs(studentised) > gross_limits
        return RidgeFit(
            coef, intercept, strength, held_out, studentised, gross, gross_limits, self.limit
        )

    def _choose(self, centred: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Return the place in the grid of each target's strength."""
        n = len(centred)
        if len(self.grid) == 1:
            return np.zeros(centred.shape[1], dtype=int)
        scores = n * (self._group_scores if self.path.groups_out else self._scores)(centred, trust)
        # Too weak a ridge costs more than too strong a one, and targets usually want the same.
        slack = 1 + _NEGLIGIBLE * max(n - _FEW_ROWS, 0)
        pooled = np.average(scores, axis=0, weights=self.say, keepdims=True)
        own, shared = _last_near_minimum(scores, slack), _last_near_minimum(pooled, slack)
        gain = scores[:, shared[0]] - scores.min(axis=1)
        return np.where((gain > _DECISIVE) & (not self.tie), own, shared)

    def _scores(self, centred: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Multiply the leave-one-out error, which is noisy, by the marginal likelihood's."""
        U, along, smoothing = self.path.U, self.along, self.smoothing
        errors = np.empty((centred.shape[1], smoothing.shape[1]))
        for target, (y, y_along) in enumerate(zip(centred.T, along.T, strict=True)):
            held_out = (y[:, None] - U @ (smoothing * y_along[:, None])) / self.freedom
            errors[target] = trust[:, target] @ held_out**2
        outside = np.sum((centred - U @ along) ** 2, axis=0)
        variances = (along**2).T @ (1 - smoothing) + outside[:, None]
        complexity = -np.log1p(-smoothing).sum(axis=0) / max(len(centred) - 1, 1)
        return np.log(errors + 1e-300) + np.log(variances + 1e-300) + complexity

    def _group_scores(self, centred: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Square the groups' error, since the likelihood would take replicates for evidence."""
        path, errors = self.path, []
        assert path.groups_out
        for smoothing in self.smoothing.T:
            residual = centred - path.U @ (smoothing[:, None] * self.along)
            held_out = path.groups_out(residual, np.r_[1.0, smoothing])
            errors.append(np.sum(trust * held_out**2, axis=0))
        return 2 * np.log(np.transpose(errors) + 1e-300)


def _last_near_minimum(scores: np.ndarray, slack: float) -> np.ndarray:
    near = scores <= scores.min(axis=1, keepdims=True) + slack
    return scores.shape[1] - 1 - np.argmax(near[:, ::-1], axis=1)
