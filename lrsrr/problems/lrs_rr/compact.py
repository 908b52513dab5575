"""LRS-RR with k atoms: ADMM that minimises each block exactly, at O(dnk) a sweep.

The first atom's code is one constant for all rows. It carries the mean, and it lets the other
codes shift up to nonnegative values without changing Z A.
"""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array, like, namespace, to_host
from ...rows import split_rows
from ...rows.sampling import sample_rows
from ...solver import Bounds, Growing, Method, Residuals, Run
from ...threads import borrowed_cores
from ..ridge_step import Moments, ridge_step
from . import blocks
from .survey import Survey, survey_rows

if TYPE_CHECKING:
    from .problem import LRSRegressionProblem

_GROWTH = 1.17
_COPY_PENALTY = 0.1  # on the copies of A and Z, relative to the data's pull on a typical atom
_TARGET_PULL = 300.0  # the most that the responses pull on Z A, relative to the data


class Compact(Method):
    convex, tol, max_iter = False, 1e-5, 500

    def __init__(self, problem: "LRSRegressionProblem", run: Run) -> None:
        self.problem, self.W = problem, problem.W
        n = problem.X.shape[0]
        weights = np.ones(n) if problem.sample_weight is None else problem.sample_weight
        self.n, self.offset = weights.sum(), np.average(problem.Y, axis=0, weights=weights)
        self.shrink_A, self.shrink_Z = run.thresholder(), run.thresholder()
        found = problem.survey or survey_rows(
            sample_rows(problem.X, problem.Y, weights),
            self.n,
            self.shrink_A,
            problem.noise_penalty,
            problem.n_atoms,
        )
        self.norm = found.typical * np.sqrt(self.n * problem.X.shape[1])
        if found.rank < min(problem.X.shape):  # Digits far below the noise are not worth a sweep.
            self.tol = max(self.tol, 1e-3 * found.unexplained)
        self.shrink_A.tolerance = self.shrink_Z.tolerance = 1e-7

        arrays = {"Y": problem.Y - self.offset, "w": weights}
        if run.warm_start is None:
            self.rows = split_rows(problem.X, **arrays)
            self._start(found)
        else:
            known = run.warm_start.variables
            self.rows = split_rows(problem.X, Z=known["codes"], **arrays)
            self.A = to_host(known["dictionary"]).astype(float)
            self.constant = float(known["codes"][0, 0])
        # A cell can travel only a few first thresholds, and the survey may have trimmed true
        # values. But errors below the threshold pull on every atom, and can drown a faint one.
        U, s, Vt = found.factors
        weakest = s[found.rank - 1] / np.sqrt(len(U) * Vt.shape[1]) / found.typical
        share = np.clip(40 * weakest, min(5 * found.unexplained, 0.5), 0.5)
        first_threshold = found.typical * share * (0.2 if run.warm_start else 1)
        penalty = problem.noise_penalty / first_threshold
        self.schedule = Growing(penalty, _GROWTH, cap=1e12 * penalty)
        self.mu = penalty

        # Some rows may reach further than the sample did.
        _, lift, self.A = self._feasible(weightless_too=False)
        self.H, cross = self.rows.sum(blocks.begin, lift)
        self.M_gram, self.UA = self.H, np.zeros_like(self.A)
        self.nu_A = _COPY_PENALTY * _typical_strength(self.H)
        self.nu_Z = _COPY_PENALTY * _typical_strength(self.A @ self.A.T)
        self._regress(cross)

    def _start(self, found: Survey) -> None:
        """Split the survey's SVD evenly between A and Z. Any further atoms stay at zero."""
        U, s, Vt = found.factors.head(self.problem.n_atoms - 1)
        growth, spare = np.sqrt(self.n / len(U)), self.problem.n_atoms - 1 - len(s)
        least = 1e-6 * self.norm / growth
        signs = np.where(np.sum(U**3, axis=0) < 0, -1.0, 1.0) * (s > least)  # long tails point up
        root = np.sqrt(growth * np.maximum(s, least))
        codes, atoms = U * (s * signs / root), (signs * root)[:, None] * Vt
        lift = codes.std(axis=0) - codes.min(axis=0)
        first = found.mean - lift @ atoms
        constant = np.sqrt((np.linalg.norm(first) + 1e-3 * found.typical) / np.sqrt(self.n))
        A, Z = np.vstack([first / constant, atoms]), np.c_[np.full(len(U), constant), codes + lift]

        # Z c and A / c have the same product; take the c at which they cost least.
        cost = growth * _nuclear(Z.T @ Z) + self.problem.code_penalty * growth**2 * Z.sum()
        c = np.sqrt(_nuclear(A @ A.T) / cost) or 1.0
        self.A, self.constant = np.pad(A / c, [(0, spare), (0, 0)]), constant * c
        encoder = np.pad(Vt.T * (c * signs / root), [(0, 0), (1, spare)])
        shift = np.pad(c * np.r_[constant, lift], (0, spare))
        rough = len(U) * len(encoder) > 2**21  # float32 is ample for a start, and twice as fast.
        self.rows.sum(blocks.project, found.cleaner, rough, found.mean, encoder, shift)

    def _regress(self, cross: np.ndarray) -> None:
        """Eq. 8 from ZᵀZ and ZᵀY. With A = V diag(s) Vt, the scores on Vt are Z V diag(s)."""
        mean = self.H[0] / (self.constant * self.n)
        squares, V = np.linalg.eigh(self.A @ self.A.T)
        alive = squares > 1e-14 * squares[-1]
        V, s = V[:, alive], np.sqrt(squares[alive])
        gram = (V * s).T @ (self.H - self.n * np.outer(mean, mean)) @ (V * s)
        sums = Moments(mean @ (V * s), np.zeros(cross.shape[1]), gram, (V * s).T @ cross)
        rounding = np.finfo(self.rows.dtype).eps * np.trace(self.H) * squares[-1]
        ridge = max(self.problem.ridge, rounding)
        coef, self.b, system = ridge_step(sums, ridge)
        self.T = self.A.T @ ((V / s) @ coef)
        # The share by which the ridge shrinks T, averaged over T's own directions.
        coef = coef * self.W
        shrunk = ridge * np.vdot(coef, np.linalg.solve(system, coef))
        self.shrinkage = shrunk / (np.vdot(coef, coef) or 1.0)

    @borrowed_cores()  # BLAS threads woken by the small algebra would spin against the blocks'.
    def sweep(self, penalty: float) -> Residuals:
        problem, A, mu = self.problem, self.A, penalty
        # M was scaled before this penalty was known, so Z's nuclear copy lags one sweep behind.
        rescale, self.mu = self.mu / mu, mu
        squares, V = np.linalg.eigh(self.M_gram)
        root = (V * np.sqrt(np.maximum(squares, 0))).T  # shares M's values and right vectors
        tau = 1 / (self.nu_Z * mu * rescale)
        _, s, Vt = self.shrink_Z(root, tau)
        remainder = np.eye(len(A)) - (Vt.T * (s / (s + tau))) @ Vt

        # The weight of the responses rises with the penalty, or T could never leave its start.
        Tw, B = self.T * self.W, A @ self.T
        allowed = _TARGET_PULL / max(np.linalg.eigvalsh(Tw.T @ Tw)[-1], 1e-300)
        kappa, weights = min(problem.target_weight / mu, allowed), self.W**2
        gains = np.zeros_like(self.H)
        curvature = A @ A.T + kappa * (B * weights) @ B.T + 2 * self.nu_Z * np.eye(len(A))
        gains[1:, 1:] = np.linalg.inv(curvature[1:, 1:])
        # Z ≥ 0 pushes back no harder than the data can pull, or it would outlast the data's hold.
        cap = problem.noise_penalty * np.abs(A).sum(axis=1).max()
        nu = self.nu_Z * mu
        thresholds = problem.noise_penalty / mu, problem.code_penalty / nu, cap / nu
        ZG, Zstep, self.H, Zmisfit, self.M_gram, steps, infeasible = self.rows.sum(
            blocks.advance,
            *(A, B, self.b, (kappa * B * weights).T, gains, remainder),
            *(thresholds, rescale, self.nu_Z),
        )

        ZY = Zmisfit + (self.H - Zstep) @ B + np.outer(self.H[0] / self.constant, self.b)
        self._regress(ZY)
        step = self._step_atoms(ZG - Zstep @ A, ZY, kappa, rescale)
        self.A = A + step
        self._regress(ZY)

        # ‖Δ(Z A)‖², which ignores the factors' drift against each other.
        moved = np.vdot(step, self.H @ step + 2 * Zstep @ A) + np.sum(steps * (A @ A.T))
        ramping = kappa < problem.target_weight / mu
        return Residuals(
            np.sqrt(infeasible) / self.norm, max(np.sqrt(abs(moved)) / self.norm, float(ramping))
        )

    def _step_atoms(
        self, pull: np.ndarray, ZY: np.ndarray, kappa: float, rescale: float
    ) -> np.ndarray:
        """Update A's nuclear copy, and return A's step, given the data's pull on it."""
        A, Tw = self.A, self.T * self.W
        M = A + rescale * self.UA
        copy = self.shrink_A(M, 1 / (self.nu_A * self.mu)).product()
        self.UA = M - copy
        misfit = ZY - self.H @ (A @ self.T) - np.outer(self.H[0] / self.constant, self.b)
        pull = pull + kappa * (misfit * self.W) @ Tw.T + self.nu_A * (copy - self.UA - A)
        # T follows A, so the responses resist a step only as far as the ridge binds.
        kappa *= min(3 * self.shrinkage, 1.0)
        # (ZᵀZ + ν) ΔA + κ ZᵀZ ΔA T W² Tᵀ = pull is diagonal in the two eigenbases.
        (h, Q), (strengths, P) = np.linalg.eigh(self.H), np.linalg.eigh(Tw.T @ Tw)
        h, TP = np.maximum(h, 0)[:, None], Tw @ P
        plain = Q.T @ pull / (h + self.nu_A)
        damping = kappa * h / (h + self.nu_A + kappa * h * strengths)
        return Q @ (plain - (plain @ TP * damping) @ TP.T)

    def _feasible(self, weightless_too: bool = True) -> tuple[Array, np.ndarray, np.ndarray]:
        """Return Z, and the shift of it and the A that make it nonnegative at the same product."""
        Z = self.rows.collect(blocks.codes, weightless_too)
        shift = np.maximum(-to_host(namespace(Z).min(Z, axis=0)), 0).astype(float)
        A = self.A.copy()
        A[0] -= shift @ A / self.constant
        return Z, shift, A

    def bounds(self) -> Bounds:
        _, shift, A = self._feasible()
        gram, codes, errors, misfit = self.rows.sum(blocks.measure, A, A @ self.T, self.b, shift)
        nuclear = _nuclear(gram) + _nuclear(A @ A.T)
        return Bounds(self.problem.objective(nuclear, codes.item(), errors.item(), misfit, self.T))

    def variables(self) -> dict[str, Array]:
        Z, shift, A = self._feasible()
        return {
            "codes": Z + like(shift, Z),
            "dictionary": like(A, Z),
            "sparse": self.rows.collect(blocks.errors, self.A),
            "coef": self.T.T,
            "intercept": self.b + self.offset,
        }


def _nuclear(gram: np.ndarray) -> float:
    return float(np.sqrt(np.maximum(np.linalg.eigvalsh(gram), 0)).sum())


def _typical_strength(gram: np.ndarray) -> float:
    squares = np.linalg.eigvalsh(gram)
    return float(np.median(squares[squares >= 1e-4 * squares[-1]]) or 1.0)
