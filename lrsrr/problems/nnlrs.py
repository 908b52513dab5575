"""The nonnegative low-rank and sparse graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, like
from ..memory import require_memory
from ..solver import Bounds, Run
from .penalties import TINY, NonnegativeL1, Nuclear, ScaledL21, at_least, row_norms
from .reduction import Reduction, Weight
from .splitting import Splitting, Term

_SMALL_CODE_PENALTY = 0.1


def _unit_rows(X: np.ndarray) -> np.ndarray:
    return X / (row_norms(X) + TINY)[:, None]


def _typical_miss(X: np.ndarray) -> float:
    """Return the median distance from a sample to the nearest ray through another."""
    X = X[X.any(axis=1)].astype(np.float64)
    if not len(X):
        return 1.0
    cosines = _unit_rows(X) @ _unit_rows(X).T
    np.fill_diagonal(cosines, 0)
    sines = np.sqrt(np.maximum(1 - cosines.max(axis=1) ** 2, 0.05**2))
    return float(np.median(sines * row_norms(X)))


class _Nested(Splitting):
    """Split the nuclear norm from the rest, which is a nonnegative regression for each sample.

    That regression is what converges slowly, and its steps are much cheaper than an SVT. So each
    sweep carries it forward by several steps of a splitting of its own.
    """

    tol = 1e-3
    depth = 0  # The inner state is hidden from extrapolation.
    slack = np.inf  # The residuals mostly show the inner steps, so they cannot guide the penalty.
    inner_steps = 6

    def __init__(self, problem: "NNLRSProblem", run: Run) -> None:
        n, weight = len(problem.X), problem.noise_penalty
        require_memory(
            8 * 20 * n * n,
            f"NNLRS, with its {n} × {n} matrix Z,",
            "Use LRR, which keeps Z factored, or fewer samples.",
        )
        miss = _typical_miss(problem.X)
        if weight == "auto":
            weight = (2.0 if problem.zero_diagonal else 1.0) / miss
        self.nuclear = Nuclear(run.thresholder())
        self.data = data = Reduction(problem.X, self.nuclear.thresholder, "l21", weight)
        self.sparse = NonnegativeL1(problem.code_penalty, problem.zero_diagonal)
        self.noise = ScaledL21(data.weight, data.s, data.remainder)
        self.lengths = row_norms(data.U * data.s) + TINY
        self.cosines = _unit_rows(data.U * data.s) @ _unit_rows(data.U * data.s).T
        self.nuclear.thresholder.expected = n
        self.inner = np.zeros((n, n))
        # It follows the size of Λ Xᵀ, and Λ stops growing with λ once the fit is nearly exact.
        self.inner_penalty = float(np.clip(0.5 * min(data.weight, 5 / miss) * data.s[0], 6, 1000))
        self.begin(3.0, Term(self.nuclear, np.zeros((n, n)), np.eye(n)))

    def couple(self, targets: list[Array]) -> list[Array]:
        U, mu, nu = self.data.U, self.penalty, self.inner_penalty
        # Single precision halves the cost of the products while the iterates are still rough.
        basis = U.astype(np.float32) if self.roughness > 1e-4 else U
        anchor = mu / (mu + nu) * targets[0]
        for _ in range(self.inner_steps):
            self.Z = self.sparse.prox(anchor + nu / (mu + nu) * self.inner, 1 / (mu + nu))
            towards = self.Z - self.inner
            missed = U - like(self.Z + towards, basis) @ basis
            move = missed - self.noise.prox(missed, 1 / nu)
            towards += like(move, basis) @ basis.T
            self.inner += 1.7 * towards
        self.pull = nu * move  # Λ V S
        return [self.Z]

    def bounds(self) -> Bounds:
        Z, U = self.Z, self.data.U
        objective = Nuclear.value(Z) + self.sparse.value(Z) + self.noise.value(U - Z @ U)
        return Bounds(float(objective), float(self._lower()))

    def _lower(self) -> float:
        """The dual asks that Λ Xᵀ − Y ≤ β in every cell, for some Y with ‖Y‖₂ ≤ 1."""
        U, beta, lengths = self.data.U, self.sparse.weight, self.lengths
        pull, Y = self.noise.admit(self.pull), self.multiplier(0)
        worth, cells = np.vecdot(pull, U), pull @ U.T - Y
        excess = self.sparse.prox(cells, 1.0)

        def shortened(worth: np.ndarray, cells: np.ndarray) -> np.ndarray:
            return worth * beta / at_least(self.sparse.dual_norm(cells), beta + TINY)

        # The cells in excess are mostly neighbours of x_i, so back Λ_i away from x_i first.
        retreat = np.max(excess / (np.maximum(self.cosines, 0.3) * lengths), axis=1)
        retreat = np.minimum(retreat, np.maximum(worth, 0) / lengths)
        backed = shortened(
            worth - retreat * lengths, cells - retreat[:, None] * self.cosines * lengths
        )
        lower = np.maximum(backed, shortened(worth, cells)).sum()
        if beta < _SMALL_CODE_PENALTY:  # Shortening then costs too much: let Y take the excess.
            lower = max(lower, worth.sum() / max(Nuclear.dual_norm(Y + excess), 1))
        return lower

    def variables(self) -> dict[str, Array]:
        data, Z = self.data, self.Z
        Z, E = like(Z, data.given), like(data.residual(Z, data.X), data.given)
        return {"Z": Z, "E": E, "noise_penalty": data.weight}


@dataclass(frozen=True)
class NNLRSProblem:
    """min ‖Z‖_* + code_penalty ‖Z‖₁ + noise_penalty ‖E‖₂,₁ subject to X = Z X + E and Z ≥ 0.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    noise_penalty : float or "auto"
    code_penalty : float
    zero_diagonal : bool
        Forbid a sample to represent itself.

    Notes
    -----
    The variables are "Z", "E" and the "noise_penalty" used.
    """

    X: Array
    noise_penalty: Weight = "auto"
    code_penalty: float = 0.2
    zero_diagonal: bool = False

    methods: ClassVar = {"auto": _Nested}
