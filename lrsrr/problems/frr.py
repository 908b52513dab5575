"""Fixed-rank representation: min ‖Z − Z̃‖²_F + λ ‖E‖₂,₁ with rank(Z̃) ≤ r. It is not convex."""

import math
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np

from ..arrays import Array, like
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from .penalties import TINY, ScaledL21, inner, row_norms
from .reduction import Reduction, Weight, skinny_svd
from .weights import shared_rank


class _Descent(Method):
    """A sweep lowers the objective, and the dual residual is the relative fall."""

    schedule = NO_PENALTY
    convex = False
    tol = 1e-5
    max_iter = 3000

    def __init__(self, problem: "FRRProblem", run: Run) -> None:
        self.truncate = run.thresholder()
        self.data = data = Reduction(problem.X, self.truncate, "l21", problem.noise_penalty)
        auto = problem.rank == "auto"
        self.rank = shared_rank(data.U, data.s, data.X, data.weight) if auto else int(problem.rank)
        self.objective = math.inf

    def _fall_to(self, objective: float) -> Residuals:
        # The objective counts directions, so a millionth of one is as good as zero.
        fall = min(abs(self.objective - objective) / (objective + 1e-6), 1.0)
        self.objective = objective
        return Residuals(0.0, fall)

    def bounds(self) -> Bounds:
        return Bounds(self.objective)


class _Samples(_Descent):
    """With Z = W Uᵀ, minimise over W and W̃ in turn, both exactly, with restarted momentum."""

    def __init__(self, problem: "FRRProblem", run: Run) -> None:
        super().__init__(problem, run)
        data = self.data
        self.noise = ScaledL21(data.weight, data.s, data.remainder)
        self.fixed = self.ahead = np.zeros_like(data.U)
        # Where E is zero, all singular values of W are one. Then favour the strong directions.
        self.tilt = np.linspace(1, 1 - 1e-7, len(data.s))
        self.run_length = 0

    def sweep(self, penalty: float) -> Residuals:
        U, previous = self.data.U, self.fixed
        self.missed = self.noise.prox(U - self.ahead, 0.5)
        W = U - self.missed
        self.factors = self.truncate.leading(W * self.tilt, self.rank)
        self.fixed = self.factors.product()
        tail = W - self.fixed
        objective = float(inner(tail, tail) + self.noise.value(self.missed))
        self.run_length = self.run_length + 1 if objective <= self.objective else 1
        momentum = (self.run_length - 1) / (self.run_length + 2)
        self.ahead = self.fixed + momentum * (self.fixed - previous)
        return self._fall_to(objective)

    def variables(self) -> dict[str, Array]:
        data, factors = self.data, self.factors
        E = data.error(data.U - self.missed)
        kept = factors.head(int((factors.s > 1e-10).sum()))
        return data.solution(kept, E=E, leverage=data.leverage(E)) | {"rank": self.rank}


class _Features(_Descent):
    """Reweighted least squares on the rows of E. Each weighted problem has a closed form.

    If C = λ/2 Xᵀ diag(1/‖e_i‖) X, then Z̃ projects on the r leading eigenvectors of C, and Z also
    keeps c / (1 + c) of each other one.
    """

    def __init__(self, problem: "FRRProblem", run: Run) -> None:
        super().__init__(problem, run)
        self.X = self.data.U * self.data.s
        self.lengths = row_norms(self.X)
        self.floor = 1e-9 * self.lengths.mean() + TINY

    def sweep(self, penalty: float) -> Residuals:
        data, X = self.data, self.X
        weighted = X * np.sqrt(data.weight / (2 * np.maximum(self.lengths, self.floor)))[:, None]
        floor = 1e-6 * min(1.0, float(np.linalg.norm(weighted)))
        _, s, self.Vt = skinny_svd(weighted, self.truncate, floor)
        self.kept = s**2 / (1 + s**2)
        self.kept[: self.rank] = 1
        self.lengths = np.hypot(
            row_norms(X - (X @ self.Vt.T * self.kept) @ self.Vt), data.remainder
        )
        tail = self.kept[self.rank :]
        return self._fall_to(float(tail @ tail + data.weight * self.lengths.sum()))

    def variables(self) -> dict[str, Array]:
        data, Vt = self.data, self.Vt @ self.data.Vt
        basis = Vt[: self.rank if Vt.any() else 0]
        E = data.residual(data.X @ Vt.T * self.kept, Vt)
        found = {"U": basis.T, "s": np.ones(len(basis)), "Vt": basis, "E": E}
        found["leverage"] = data.leverage(E)
        found = {name: like(value, data.given) for name, value in found.items()}
        return found | {"noise_penalty": data.weight, "rank": self.rank}


def _alternate(problem: "FRRProblem", run: Run) -> Method:
    return {"samples": _Samples, "features": _Features}[problem.combine](problem, run)


@dataclass(frozen=True)
class FRRProblem:
    """min ‖Z − Z̃‖²_F + noise_penalty ‖E‖₂,₁ subject to X = Z X + E and rank(Z̃) ≤ rank.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    rank : int or "auto"
    noise_penalty : float or "auto"
    combine : {"samples", "features"}
        With "features" the constraint is X = X Z + E.

    Notes
    -----
    The variables are "U", "s" and "Vt", the skinny SVD of Z̃; "E"; each row's "leverage" in Z;
    and the "noise_penalty" and "rank" used.
    """

    X: Array
    rank: int | Literal["auto"] = "auto"
    noise_penalty: Weight = "auto"
    combine: str = "samples"

    methods: ClassVar = {"auto": _alternate}
