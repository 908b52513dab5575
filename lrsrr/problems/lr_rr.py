"""Low-rank robust regression (paper eq. 3), with the rank and the l0 norm relaxed:

minimise  η/2 ‖(Y − L T − b) W‖² + ηγ/2 ‖T W‖² + ‖L‖_* + λ‖E‖₁  subject to  X = L + E.

It is principal component pursuit with one more force on L, so it runs on the same sweep.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import Factors, Thresholder
from ..rows import Block
from ..solver import Bounds, Residuals
from ..solver.schedules import PATIENCE, Annealed
from .lrs_rr.start import Start, spectrum
from .lrs_rr.weights import noise_ridge, response_energy
from .ridge_step import moments, principal_responses, ridge_step
from .rpca.layouts import Whole
from .rpca.methods import Splitting


class _Responses(Whole):
    """`Whole`, with M = L + (Y + G)/μ. G is minus the response term's gradient in L.

    It is kept as `pull` · `pulled`ᵀ, with a column for each principal response.
    """

    def __init__(self, problem: "LowRankRegressionProblem", thresholder: Thresholder) -> None:
        super().__init__(problem.X, thresholder)
        self.problem, (n, d) = problem, problem.X.shape
        self.Y = np.asarray(problem.Y, dtype=np.float64).reshape(n, -1)
        weights, W = problem.sample_weight, problem.output_weights
        self.weights = np.ones(n) if weights is None else np.asarray(weights, dtype=np.float64)
        self.W = np.ones(self.Y.shape[1]) if W is None else np.asarray(W, dtype=np.float64)
        self.T, self.misfit = np.zeros((d, len(self.W))), np.zeros_like(self.Y)
        self.coef, self.pull, self.pulled = self.T[:0], np.zeros((n, 0)), np.zeros((d, 0))

    def reflect(self, bound: float, rescale: float, relaxation: float) -> float:
        mu = self.problem.noise_penalty / bound
        eta = self.problem.target_weight * self.weights[:, None]
        # The step on G is implicit (eq. 10, by Woodbury), so any η is stable.
        strengths, axes = principal_responses(self.coef * self.W)
        axes = axes * self.W[:, None]
        TW = self.T @ axes
        target = self.misfit @ axes + self.pull @ (self.pulled.T @ TW) / mu
        pull = target * eta / (1 + eta * strengths / mu)
        # Pursuit must see its own multiplier alone, so G leaves M for that step.
        self.rows.sum(_push, pull / (-mu * rescale), TW)
        residual = super().reflect(bound, rescale, relaxation)
        self.rows.sum(_push, pull / mu, TW)
        self.pull, self.pulled = pull, TW
        return residual

    def threshold(self, level: float) -> tuple[float, float]:
        distances = super().threshold(level)
        self._regress(self.rows.collect(_factors))
        return distances

    def _regress(self, L: Factors) -> None:
        """Eq. 8, in the row space of L."""
        scores = L.U * self.values
        sums = moments(scores, self.Y, self.weights)
        self.coef, self.b, _ = ridge_step(sums, self.problem.ridge)
        self.T, self.misfit = L.Vt.T @ self.coef, self.Y - self.b - scores @ self.coef

    def value(self) -> float:
        squares = self.weights @ self.misfit**2 + self.problem.ridge * np.sum(self.T**2, axis=0)
        return float(self.problem.target_weight / 2 * self.W**2 @ squares)


def _push(block: Block, pull: np.ndarray, T: np.ndarray) -> None:
    block.M += np.dot(pull, T.T, out=getattr(block, "spare", None))


def _factors(block: Block) -> Factors:
    return block.factors


class Supervised(Splitting):
    """Each sweep of principal component pursuit is followed by a ridge regression on L."""

    convex, tol = False, 1e-7
    schedule_type = Annealed
    schedule: Annealed
    layout: _Responses

    def lay_out(self, problem: Any, thresholder: Thresholder) -> _Responses:
        return _Responses(problem, thresholder)

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        # At a high rank L is fitting noise, and the last digits would only add more rank.
        noisy = 4 * len(self.layout.values) > min(self.layout.rows.shape)
        limit = 300 * tol if noisy and self.schedule.stationary else tol
        feasible = residuals.primal <= limit or self.penalty > self.schedule.cap / 2
        return feasible and (self.schedule.stationary or self.schedule.sweeps > PATIENCE)

    def bounds(self) -> Bounds:
        return Bounds(super().bounds().objective + self.layout.value())

    def variables(self) -> dict[str, np.ndarray]:
        dtype = self.layout.rows.dtype
        model = {"coef": self.layout.T.T.astype(dtype), "intercept": self.layout.b.astype(dtype)}
        return super().variables() | model


class Plain(Supervised):
    """The papers' steps: the same sweep with no over-relaxation."""

    def relaxation(self) -> float:
        return 1.0


@dataclass(frozen=True)
class LowRankRegressionProblem:
    """Clean X and regress Y on the clean part, together.

    L T makes it nonconvex, so the result is a local solution: a stationary point or, where that
    takes too long, the point at which a growing penalty brings the iterates to rest. The variables
    are those of `RobustPCAProblem`, with "coef" (T transposed) and "intercept" (b).

    Parameters
    ----------
    X : ndarray of shape (n, d)
        Floating point. NaN marks a missing cell.
    Y : ndarray of shape (n, m) or (n,)
    noise_penalty, target_weight, ridge : float
        λ, η and γ.
    output_weights : ndarray of shape (m,), optional
        The diagonal of W.
    sample_weight : ndarray of shape (n,), optional
        Weights on the rows of the response term alone.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import Solver
    >>> y = np.linspace(1, 2, 30)[:, None]
    >>> X = y * np.ones(30) + 9 * np.eye(30)
    >>> result = Solver().solve(LowRankRegressionProblem(X, y, noise_penalty=0.2))
    >>> print(result.variables["coef"].sum().round(3))
    1.0
    """

    X: np.ndarray
    Y: np.ndarray
    noise_penalty: float
    target_weight: float = 1.0
    ridge: float = 1e-6
    output_weights: np.ndarray | None = None
    sample_weight: np.ndarray | None = None

    methods = {"auto": Supervised, "ladmap": Plain}


def automatic_weights(start: Start, Y: np.ndarray, output_weights: np.ndarray) -> dict[str, float]:
    """Return λ, η and γ under their names in `LowRankRegressionProblem`."""
    sizes = spectrum(start)
    longer, energy = max(sizes.n, sizes.d), response_energy(Y, output_weights)
    return {
        "noise_penalty": longer**-0.5,  # as in principal component pursuit
        # A useless T costs about as much as one component of pure noise.
        "target_weight": sizes.deviation * longer**0.5 / (energy or 1.0),
        "ridge": sizes.deviation**2 + noise_ridge(sizes.n, sizes.d, sizes.noise),
    }
