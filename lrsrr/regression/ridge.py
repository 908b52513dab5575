"""Ridge regression that finds its own strength and can discount wrong responses."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, take, to_host
from ..backends.dense import single_eigh
from ..kernels import maximum
from ..robust import quantile
from .groups import GroupsOut
from .losses import deviation, gross_limit, has_outliers, influence

_STRENGTHS = np.logspace(-12, 2, 57)  # relative to the largest squared singular value
_ROUGH_FROM = 512  # the width of a Gram matrix
_ROUGH_STRENGTH = 1e-5  # A ridge this strong is a hundred times the rounding of float32.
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

    X and its left vectors U stay where X is. Responses and results are NumPy arrays. Rows with the
    same label in `groups` are left out together.
    """

    def __init__(self, X: Array, weights: np.ndarray, groups: np.ndarray | None = None) -> None:
        self.weights, self.share = weights, weights / weights.sum()
        mean, self.root = like(self.share, X) @ X, np.sqrt(weights)[:, None]
        self.X, self.mean = X - mean, to_host(mean)
        self.X *= like(self.root, X)
        self.groups = (
            groups if groups is not None and 1 < len(np.unique(groups)) < len(weights) else None
        )
        self._decompose(rough=isinstance(X, np.ndarray) and min(X.shape) >= _ROUGH_FROM)

    def _decompose(self, rough: bool) -> None:
        """A `rough` decomposition is in float32, which halves its time."""
        xp, wide, self.rough = namespace(self.X), self.X.shape[0] <= self.X.shape[1], rough
        size = (np.linalg.norm(self.X) or 1.0) if rough else 1.0
        X = np.divide(self.X, size, dtype=np.float32) if rough else self.X
        squares, U = (single_eigh if rough else xp.linalg.eigh)(X @ X.T if wide else X.T @ X)
        squares = to_host(squares).astype(float)
        least = (1e-7 if rough else 1e-14) * squares[-1]
        first = int(np.searchsorted(squares, least, side="right"))
        squares, U = squares[first:], xp.flip(xp.flip(U, axis=1)[:, : len(squares) - first], axis=1)
        self.U = like(U if wide else X @ (U / like(np.sqrt(squares), X)), self.X)
        self.squares, self.U2, self.groups_out = squares * size**2, self.U**2, None
        if self.groups is not None:
            self.groups_out = GroupsOut(np.c_[np.sqrt(self.share), to_host(self.U)], self.groups)

    def axes(self) -> Array:
        """Return the right singular vectors of X, as columns."""
        return self.X.T @ (self.U / like(np.sqrt(self.squares), self.U))

    def freedom(self, smoothing: np.ndarray) -> Array:
        """Return one less each row's leverage, under each column of factors on the components."""
        U2 = self.U2
        return maximum(like(1 - self.share[:, None], U2) - U2 @ like(smoothing, U2), 1e-13)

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
        found = self._fit(_Smoother(self, Y, strength, tie, say), loss)
        if self.rough and found.strength.min() < _ROUGH_STRENGTH * self.squares.max(initial=0):
            self._decompose(rough=False)
            return self.fit(Y, loss, strength, tie, say)
        return found

    def _fit(self, smoother: "_Smoother", loss: str) -> RidgeFit:
        if loss in _STAGES:
            smoother.descend(loss)
            return smoother.result(smoother.gross_limits())
        plain = smoother.result(np.full(smoother.Y.shape[1], np.inf))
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
        if path.rough and strength is None:  # One strength too weak to trust stands for them all.
            self.grid = self.grid[np.count_nonzero(_STRENGTHS < _ROUGH_STRENGTH) - 1 :]
        self.smoothing = squares / (squares + self.grid)
        self.freedoms = path.freedom(self.smoothing)
        self.fitted, self.limit, self.steps = Y, np.zeros(Y.shape[1]), 0
        self.least_scale = 1e-9 * np.abs(Y - quantile(Y)).mean(axis=0) + 1e-150
        self.step(np.ones_like(Y))

    def step(self, trust: np.ndarray) -> None:
        path, Y = self.path, self.Y
        self.believed = believed = self.fitted + trust * (Y - self.fitted)
        self.offset = path.share @ believed
        centred = (believed - self.offset) * path.root
        self.along = _times(path.U.T, centred)
        if self.steps % _STEPS_PER_CHOICE == 0:
            self.best = self._choose(centred, trust)
            self.freedom = to_host(take(self.freedoms.T, self.best)).T
        self.steps += 1
        smoothed = _times(path.U, self.smoothing[:, self.best] * self.along)
        self.fitted = self.offset + smoothed / path.root
        self.held_out = Y - believed + (believed - self.fitted) / self.freedom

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
        return self.held_out * np.sqrt(self.freedom)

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
        dual = path.U @ like(self.along / (path.squares[:, None] + strength), path.U)
        coef = to_host(path.X.T @ dual)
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
        xp, (Y, A, S, W) = namespace(U), (like(a, U) for a in (centred, along, smoothing, trust))
        by_target = [
            W[:, t] @ ((Y[:, t : t + 1] - U @ (S * A[:, t : t + 1])) / self.freedoms) ** 2
            for t in range(Y.shape[1])
        ]
        errors = to_host(xp.stack(by_target))
        outside = np.sum((centred - _times(U, along)) ** 2, axis=0)
        variances = (along**2).T @ (1 - smoothing) + outside[:, None]
        complexity = -np.log1p(-smoothing).sum(axis=0) / max(len(centred) - 1, 1)
        return np.log(errors + 1e-300) + np.log(variances + 1e-300) + complexity

    def _group_scores(self, centred: np.ndarray, trust: np.ndarray) -> np.ndarray:
        """Square the groups' error, since the likelihood would take replicates for evidence."""
        path, errors = self.path, []
        assert path.groups_out
        for smoothing in self.smoothing.T:
            residual = centred - _times(path.U, smoothing[:, None] * self.along)
            held_out = path.groups_out(residual, np.r_[1.0, smoothing])
            errors.append(np.sum(trust * held_out**2, axis=0))
        return 2 * np.log(np.transpose(errors) + 1e-300)


def _times(matrix: Array, columns: np.ndarray) -> np.ndarray:
    return to_host(matrix @ like(columns, matrix))


def _last_near_minimum(scores: np.ndarray, slack: float) -> np.ndarray:
    near = scores <= scores.min(axis=1, keepdims=True) + slack
    return scores.shape[1] - 1 - np.argmax(near[:, ::-1], axis=1)
