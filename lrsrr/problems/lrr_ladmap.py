"""The slides' algorithm for LRR: linearised ADM with an adaptive penalty."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.sparse.linalg import aslinearoperator

from ..arrays import Array
from ..backends import Arpack, Auto, Factors, Subspace
from ..memory import require_memory
from ..solver import Bounds, Growing, Method, Residuals, Run
from .penalties import NOISES, TINY
from .reduction import dual_bound
from .starts import quadratic_start

if TYPE_CHECKING:
    from .lrr import LRRProblem


class Ladmap(Method):
    """LADMAP. With a backend that only multiplies, LADMAP(A): no n × n matrix is ever formed."""

    max_iter = 10_000

    def __init__(self, problem: "LRRProblem", run: Run) -> None:
        if not isinstance(problem.X, np.ndarray):
            raise ValueError("method='ladmap' runs on NumPy arrays only. Use method='auto'.")
        if problem.noise is None:
            raise ValueError("noise=None has a closed form. Use method='auto'.")
        n = len(problem.X)
        m = n if problem.dictionary is None else len(problem.dictionary)
        self.factored = isinstance(run.backend, Arpack | Auto | Subspace)
        if not isinstance(run.backend, Arpack | Subspace):  # "auto" may multiply the factors out.
            require_memory(
                8 * 6 * n * m,
                f"LADMAP's {n} × {m} matrix Z",
                "Use Solver(method='auto'), or keep Z factored with svd='subspace'.",
            )
        self.shrink = run.thresholder()
        self.data = data = problem.reduce(self.shrink)
        self.shrink.expected = 1  # Z starts at zero.
        self.noise = NOISES[problem.noise](data.weight)
        self.eta = 1.02 * data.s[0] ** 2  # η > ‖A‖₂²
        self.size = np.linalg.norm(data.X) + TINY
        # Progress is fastest where β balances the strongest direction against the weakest kept.
        start = quadratic_start(data.T, data.s, data.remainder, self.noise, data.X.shape[1])
        best = float(np.sqrt(start.curvature / (self.eta * start.size)))
        self.schedule = Growing(best / 1.9, factor=1.9, cap=best, below=1e-2)
        self.Z = Factors(np.zeros((n, 0)), np.zeros(0), np.zeros((0, m)))
        self.ZA, self.E, self.multiplier = np.zeros((3, *data.X.shape))

    def sweep(self, penalty: float) -> Residuals:
        X, A, old, beta = self.data.X, self.data.A, self.Z, penalty
        target = X - self.ZA + self.multiplier / beta
        self.E = E = self.noise.prox(target, 1 / beta)
        descent = (target - E) / self.eta
        if self.factored:
            left, right = (aslinearoperator(old.U * old.s), aslinearoperator(old.Vt))
            N = left @ right + aslinearoperator(descent) @ aslinearoperator(A.T)
        else:
            N = old.product() + descent @ A.T
        U, s, Vt = self.Z = self.shrink(N, 1 / (beta * self.eta))
        self.ZA = (U * s) @ (Vt @ A)
        residual = X - self.ZA - E
        self.multiplier += beta * residual
        shared = np.sum((old.U.T @ U * s) * (old.Vt @ Vt.T) * old.s[:, None])
        self.moved = np.sqrt(abs(s @ s + old.s @ old.s - 2 * shared))  # ‖Z − Z_old‖
        # βη (Z − Z_old) is how far Λ Aᵀ is from a subgradient, whose length is about √rank.
        dual = beta * self.eta * self.moved / np.sqrt(max(len(s), 1))
        primal = np.linalg.norm(residual) / self.size
        self.shrink.tolerance = min(max(0.1 * self.moved / (np.linalg.norm(s) + TINY), 1e-10), 1e-3)
        return Residuals(primal, dual)

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        return residuals.primal <= 100 * tol

    def bounds(self) -> Bounds:
        X = self.data.X
        objective = float(self.Z.s.sum() + self.noise.value(X - self.ZA))
        return Bounds(objective, dual_bound(self.multiplier, X, self.noise, self.data.correlate))

    def variables(self) -> dict[str, Array]:
        U, s, Vt = self.Z
        return self.data.solution(Factors(U, s, Vt @ self.data.U))
