"""LRS-RR as published: eq. 7 to 18, with an n × n Z and the errata fixed."""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array, is_foreign
from ...backends import Factors
from ...kernels.lrs_rr import descend_codes, gradient, remove_errors
from ...kernels.shrinkage import ascend, shrink_nonnegative
from ...memory import require_memory
from ...solver import Bounds, Growing, Method, Residuals, Run
from ..ridge_step import moments, principal_responses, ridge_step

if TYPE_CHECKING:
    from .problem import LRSRegressionProblem

_MARGIN = 1.02  # β must exceed the Lipschitz constant; the paper prints half of it.


class Ladmap(Method):
    convex, tol, max_iter = False, 1e-4, 1000

    def __init__(self, problem: "LRSRegressionProblem", run: Run) -> None:
        X, (n, d) = problem.X, problem.X.shape
        if is_foreign(X) or problem.sample_weight is not None:
            raise ValueError(
                'method="ladmap" needs a NumPy array and no sample_weight. Use method="auto".'
            )
        require_memory(
            X.itemsize * (12 * n * n + 12 * n * d),
            f'method="ladmap", with its {n} × {n} codes,',
            'method="auto" has no n × n array.',
        )
        self.problem, self.Y = problem, problem.Y.astype(X.dtype)
        self.shrink_A, self.shrink_Z = run.thresholder(), run.thresholder()
        # A = Z = 0 is a fixed point, so start from X = I X.
        self.A, self.Z = np.nan_to_num(X), np.eye(n, dtype=X.dtype)
        if run.warm_start is not None:
            self.A, self.Z = (run.warm_start.variables[key] for key in ("dictionary", "codes"))
        self.L, self.J = self.Z @ self.A, self.Z.copy()
        self.D, self.clean = self.L.copy(), np.empty_like(X)
        self.Y1, self.Y2, self.Y3 = np.zeros_like(X), np.zeros_like(X), np.zeros_like(self.Z)
        self.A_factors = self.shrink_A.leading(self.A, min(n, d))
        self.Z_norm = _top(self.shrink_Z.leading(self.Z, 1))
        self.norm = float(np.linalg.norm(self.L)) or 1.0
        typical = self.norm / np.sqrt(n * d)
        # The first thresholds, 1 / β, must leave most of A and Z standing.
        start = max(problem.noise_penalty / typical, 10 / (_top(self.A_factors) or 1.0))
        self.schedule = Growing(start, 1.05, cap=1e12 * start)

    def _regress(self, D: np.ndarray) -> None:
        """Eq. 8, in the span of A."""
        basis = self.A_factors.Vt
        sums = moments(D @ basis.T, self.Y, np.ones(len(D), D.dtype))
        rounding = np.finfo(D.dtype).eps * (np.trace(sums.gram) or 1.0)
        coef, self.b, _ = ridge_step(sums, float(max(self.problem.ridge, rounding)))
        self.coef, self.T = coef, basis.T @ coef

    def sweep(self, penalty: float) -> Residuals:
        problem, mu, before = self.problem, float(penalty), self.L
        self._regress(self.D)
        W = problem.W.astype(before.dtype) * (problem.target_weight / mu) ** 0.5
        stiffness, axes = principal_responses(self.coef * W)
        self.D = before - self.Y2 / mu
        misfit = (self.Y - self.b - self.D @ self.T) * W
        self.D += misfit @ axes / (1 + stiffness) @ (self.T * W @ axes).T  # eq. 10, by Woodbury
        remove_errors(self.clean, problem.X, before, self.Y1, mu, problem.noise_penalty / mu)

        beta = _MARGIN * 2 * mu * (self.Z_norm or 1.0) ** 2
        F = self.Z.T @ self._gradient(before.copy(), mu)  # eq. 13
        self.A_factors = self.shrink_A(self.A - F / beta, 1 / beta)  # eq. 12
        self.A = self.A_factors.product()

        beta = _MARGIN * mu * (2 * _top(self.A_factors) ** 2 + 1)
        F = self._gradient(self.Z @ self.A, mu) @ self.A.T  # eq. 16
        descend_codes(F, self.Z, self.J, self.Y3, mu, beta)
        Z_factors = self.shrink_Z(F, 1 / beta)  # eq. 15
        self.Z, self.Z_norm = Z_factors.product(), _top(Z_factors)
        shrink_nonnegative(self.J, self.Z + self.Y3 / mu, problem.code_penalty / mu)  # eq. 17

        self.L = self.Z @ self.A
        data = ascend(self.Y1, self.clean, self.L, mu) + ascend(self.Y2, self.D, self.L, mu)
        copy = ascend(self.Y3, self.Z, self.J, mu) / max(np.vdot(self.Z, self.Z), 1.0)  # eq. 18
        primal = max(data[0] ** 0.5 / self.norm, copy[0] ** 0.5)
        return Residuals(primal, float(np.linalg.norm(self.L - before)) / self.norm)

    def _gradient(self, product: np.ndarray, mu: float) -> np.ndarray:
        gradient(product, self.clean, self.D, self.Y1, self.Y2, mu)
        return product

    def bounds(self) -> Bounds:
        L = self.J @ self.A
        self._regress(L)
        nuclear = self.A_factors.s.sum() + np.linalg.norm(self.J, "nuc")
        errors = np.nansum(np.abs(self.problem.X - L))
        misfit = np.sum((self.Y - L @ self.T - self.b) ** 2, axis=0)
        return Bounds(self.problem.objective(nuclear, self.J.sum(), errors, misfit, self.T))

    def variables(self) -> dict[str, Array]:
        return {
            "codes": self.J,
            "dictionary": self.A,
            "sparse": np.nan_to_num(self.problem.X - self.J @ self.A),
            "coef": self.T.T,
            "intercept": self.b,
        }


def _top(factors: Factors) -> float:
    return float(factors.s.max(initial=0.0))
