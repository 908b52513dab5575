"""The nonnegative low-rank and sparse graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, like
from ..memory import require_memory
from ..penalties import TINY, NonnegativeL1, Nuclear, ScaledL21, at_least, row_norms
from ..solver import Bounds, Run
from .reduction import Reduction, Weight
from .splitting import Splitting, Term

_SMALL_CODE_PENALTY = 0.1


def _typical_miss(X: np.ndarray) -> float:
    """Return the median distance from a sample to the nearest ray through another."""
    lengths = row_norms(X)
    if not lengths.any():
        return 1.0
    unit = X[lengths > 0] / lengths[lengths > 0, None]
    cosines = unit @ unit.T
    np.fill_diagonal(cosines, 0)
    sines = np.sqrt(np.maximum(1 - cosines.max(axis=1) ** 2, 0.05**2))
    return float(np.median(sines * lengths[lengths > 0]))


class _Consensus(Splitting):
    """Z has a low-rank copy and a sparse nonnegative copy. The fit to X is minimised exactly."""

    tol = 1e-3

    def __init__(self, problem: "NNLRSProblem", run: Run) -> None:
        n, weight = len(problem.X), problem.noise_penalty
        require_memory(
            8 * 40 * n * n,
            f"NNLRS, with its {n} × {n} matrix Z,",
            "Use LRR, which keeps Z factored, or fewer samples.",
        )
        if weight == "auto":
            weight = (2.0 if problem.zero_diagonal else 1.0) / _typical_miss(problem.X)
        self.nuclear = Nuclear(run.thresholder())
        self.data = data = Reduction(problem.X, run.thresholder(), "l21", weight)
        self.sparse = NonnegativeL1(problem.code_penalty, problem.zero_diagonal)
        self.noise = ScaledL21(data.weight, data.s, data.remainder)
        self.nuclear.thresholder.expected = n
        zero = np.zeros((n, n))
        self.begin(
            4.0, Term(self.nuclear, zero, zero), Term(self.sparse, zero, zero, stiffness=2.0)
        )

    def couple(self, targets: list[Array]) -> list[Array]:
        (low_rank, sparse), (mu, nu), U = targets, self.penalties, self.data.U
        mean = (mu * low_rank + nu * sparse) / (mu + nu)
        missed = U - mean @ U
        move = missed - self.noise.prox(missed, 1 / (mu + nu))
        self.pull = (mu + nu) * move  # Λ V S
        return [mean + move @ U.T] * 2

    def bounds(self) -> Bounds:
        """The dual asks that Λ Xᵀ − Y ≤ β in every cell, for some Y with ‖Y‖₂ ≤ 1."""
        Z, U, beta = self.x[1], self.data.U, self.sparse.weight
        objective = Nuclear.value(Z) + self.sparse.value(Z) + self.noise.value(U - Z @ U)
        pull = self.noise.admit(self.pull)
        worth, correlation, Y = np.vecdot(pull, U), pull @ U.T, self.multiplier(0)
        # Shorten each row of Λ and Y until it complies ...
        lower = worth @ (beta / at_least(self.sparse.dual_norm(correlation - Y), beta + TINY))
        if beta < _SMALL_CODE_PENALTY:  # ... or, where that costs too much, let Y take the excess.
            Y = Y + self.sparse.prox(correlation - Y, 1.0)
            lower = max(lower, worth.sum() / max(Nuclear.dual_norm(Y), 1))
        return Bounds(float(objective), float(lower))

    def variables(self) -> dict[str, Array]:
        data, Z = self.data, self.x[1]
        Z, E = like(Z, data.given), like(data.X - Z @ data.X, data.given)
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

    methods: ClassVar = {"auto": _Consensus}
