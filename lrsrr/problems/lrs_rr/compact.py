"""LRS-RR with k atoms: ADMM that minimises each block exactly, at O(dnk) a sweep.

Each subspace has a block of atoms, and a row has codes on one block only. A block's first atom
has a constant code. It carries the mean, and it lets the other codes shift up to nonnegative
values without changing Z A.

A sweep at penalty μ updates, in turn:

    E and its multiplier    by soft thresholding at λ1 / μ, within `blocks.advance`
    the copies of Z         by singular value thresholding, and by eq. 17
    Z                       by k × k least squares on the data, the responses and the copies
    T                       by eq. 8
    the copy of A, and A    by singular value thresholding, and by least squares
    T                       by eq. 8 again
"""

from typing import TYPE_CHECKING

import numpy as np

from ...arrays import Array, like, namespace, to_host
from ...backends import Thresholder
from ...rows import split_rows
from ...solver import Bounds, Growing, Method, Residuals, Run
from ...threads import borrowed_cores
from ..ridge_step import Moments, principal_responses, ridge_step
from . import blocks
from .start import (
    Spectrum,
    Start,
    atoms_are_cheaper,
    centred_scores,
    clipped_start,
    each,
    full_rank_start,
    row_weights,
    spectrum,
)

if TYPE_CHECKING:
    from .problem import LRSRegressionProblem

_DIGITS = 0.02  # of the noise: finer steps are not worth a sweep
_WARM = 0.2  # of the first threshold, after a warm start
_COPY_PENALTY = 0.1  # on the copies of A and Z, relative to the data's pull on a typical atom
_TARGET_PULL = 300.0  # the most that the responses pull on Z A, relative to the data


class Compact(Method):
    convex, tol, max_iter = False, 1e-5, 500

    def __init__(self, problem: "LRSRegressionProblem", run: Run) -> None:
        self.problem, self.W = problem, problem.W
        weights = row_weights(problem.X, problem.sample_weight)
        self.n, self.offset = weights.sum(), np.average(problem.Y, axis=0, weights=weights)
        self.shrink_A, self.shrink_Z = run.thresholder(), run.thresholder()
        starts = each(problem.start or _default_start(problem, self.shrink_A))
        counts = [len(start.components) + 1 for start in starts]
        counts = counts if len(starts) > 1 else [problem.n_atoms]
        ends = np.cumsum(counts)
        self.spans = [slice(end - count, end) for count, end in zip(counts, ends, strict=True)]
        self.shrink_A.tolerance = self.shrink_Z.tolerance = 1e-7

        sizes = spectrum(starts, weights)
        self.norm, threshold = sizes.norm, _first_threshold(sizes)
        if len(starts[0].components) < min(problem.X.shape):  # At full rank there is no noise.
            self.tol = max(self.tol, _DIGITS * sizes.noise / sizes.deviation)
        earlier = run.warm_start.variables if run.warm_start else {}
        if not earlier or earlier["codes"].shape != (problem.X.shape[0], ends[-1]):
            pairs = zip(starts, counts, strict=True)
            Zs, As = zip(
                *(_factorise(*pair, weights, problem.code_penalty) for pair in pairs), strict=True
            )
            Z, self.A = namespace(Zs[0]).concat(Zs, axis=1), np.vstack(As)
            del Zs
        else:
            Z, A = earlier["codes"], earlier["dictionary"]
            self.A, threshold = to_host(A).astype(float), _WARM * threshold
        self.mu = problem.noise_penalty / threshold
        self.schedule = Growing(self.mu, problem.growth, cap=1e12 * self.mu)

        self.rows = split_rows(problem.X, Z=Z, Y=problem.Y - self.offset, w=weights)
        self.H, cross = self.rows.sum(blocks.begin)
        # Z @ support is 1 on each row's own block of atoms, and 0 elsewhere.
        self.support = np.zeros_like(self.H)
        for span in self.spans:
            self.support[span.start, span] = 1 / float(namespace(Z).max(Z[:, span.start]))
        self.M_gram, self.UA = self.H, np.zeros_like(self.A)
        self.nu_A = _COPY_PENALTY * _typical_strength(self.H)
        self.nu_Z = _COPY_PENALTY * _typical_strength(self.A @ self.A.T)
        self._set_atoms(self.A)
        self._regress(cross)

    def _set_atoms(self, A: np.ndarray) -> None:
        """Keep A, with A Aᵀ and the V and s of A = V diag(s) Vt."""
        self.A, self.AAt = A, A @ A.T
        squares, V = np.linalg.eigh(self.AAt)
        alive = squares > 1e-14 * squares[-1]
        self.V, self.s = V[:, alive], np.sqrt(squares[alive])

    def _code_sums(self) -> np.ndarray:
        """Return the sum of each code over the rows, which ZᵀZ holds beside the constant codes."""
        return np.sum(self.H * self.support, axis=0)

    def _regress(self, cross: np.ndarray) -> None:
        """Eq. 8 from ZᵀZ and ZᵀY. The scores on Vt are Z V diag(s)."""
        mean, V, s = self._code_sums() / self.n, self.V, self.s
        gram = (V * s).T @ (self.H - self.n * np.outer(mean, mean)) @ (V * s)
        sums = Moments(mean @ (V * s), np.zeros(cross.shape[1]), gram, (V * s).T @ cross)
        rounding = np.finfo(self.rows.dtype).eps * np.trace(self.H) * s.max(initial=0) ** 2
        ridge = max(self.problem.ridge, rounding)
        coef, self.b, system = ridge_step(sums, ridge)
        self.T = self.A.T @ ((V / s) @ coef)
        self.weighted_coef = coef = coef * self.W  # T W, on an orthonormal basis of the atoms
        # The share by which the ridge shrinks T, averaged over T's own directions.
        shrunk = ridge * np.vdot(coef, np.linalg.solve(system, coef))
        self.shrinkage = shrunk / (np.vdot(coef, coef) or 1.0)

    @borrowed_cores()  # BLAS threads woken by the small algebra would spin against the blocks'.
    def sweep(self, penalty: float) -> Residuals:
        problem, A, AAt, mu = self.problem, self.A, self.AAt, penalty
        # M was scaled before this penalty was known, so Z's nuclear copy lags one sweep behind.
        rescale, self.mu = self.mu / mu, mu
        squares, V = np.linalg.eigh(self.M_gram)
        root = (V * np.sqrt(np.maximum(squares, 0))).T  # shares M's values and right vectors
        tau = 1 / (self.nu_Z * mu * rescale)
        _, s, Vt = self.shrink_Z(root, tau)
        remainder = np.eye(len(A)) - (Vt.T * (s / (s + tau))) @ Vt

        # The weight of the responses rises with the penalty, or T could never leave its start.
        B, (strengths, _) = A @ self.T, principal_responses(self.weighted_coef)
        allowed = _TARGET_PULL / strengths.max(initial=1e-300)
        kappa, weights = min(problem.target_weight / mu, allowed), self.W**2
        gains = np.zeros_like(self.H)
        curvature = AAt + kappa * (B * weights) @ B.T + 2 * self.nu_Z * np.eye(len(A))
        for span in self.spans:
            free = slice(span.start + 1, span.stop)
            gains[free, free] = np.linalg.inv(curvature[free, free])
        # Z ≥ 0 pushes back no harder than the data can pull, or it would outlast the data's hold.
        cap = problem.noise_penalty * np.abs(A).sum(axis=1).max()
        nu = self.nu_Z * mu
        thresholds = problem.noise_penalty / mu, problem.code_penalty / nu, cap / nu
        ZG, Zstep, self.H, Zmisfit, self.M_gram, steps, infeasible = self.rows.sum(
            blocks.advance,
            *(A, B, self.b, (kappa * B * weights).T, gains, remainder, self.support),
            *(thresholds, rescale, self.nu_Z),
        )

        ZY = Zmisfit + (self.H - Zstep) @ B + np.outer(self._code_sums(), self.b)
        self._regress(ZY)
        step = self._step_atoms(ZG - Zstep @ A, ZY, kappa, rescale)
        self._set_atoms(A + step)
        self._regress(ZY)

        # ‖Δ(Z A)‖², which ignores the factors' drift against each other.
        moved = np.vdot(step, self.H @ step + 2 * Zstep @ A) + np.sum(steps * AAt)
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
        misfit = ZY - self.H @ (A @ self.T) - np.outer(self._code_sums(), self.b)
        pull = pull + kappa * (misfit * self.W) @ Tw.T + self.nu_A * (copy - self.UA - A)
        # T follows A, so the responses resist a step only as far as the ridge binds.
        kappa *= min(3 * self.shrinkage, 1.0)
        # (ZᵀZ + ν) ΔA + κ ZᵀZ ΔA T W² Tᵀ = pull is diagonal in the two eigenbases.
        (h, Q), (strengths, P) = np.linalg.eigh(self.H), principal_responses(self.weighted_coef)
        h, TP = np.maximum(h, 0)[:, None], Tw @ P
        plain = Q.T @ pull / (h + self.nu_A)
        damping = kappa * h / (h + self.nu_A + kappa * h * strengths)
        return Q @ (plain - (plain @ TP * damping) @ TP.T)

    def _feasible(self) -> tuple[Array, np.ndarray, np.ndarray]:
        """Return Z, a lift L that makes Z (I + L) nonnegative, and the (I − L) A that undoes it."""
        Z = self.rows.collect(blocks.codes)
        shift = np.maximum(-to_host(namespace(Z).min(Z, axis=0)), 0).astype(float)
        lift = self.support * shift
        return Z, lift, self.A - lift @ self.A

    def bounds(self) -> Bounds:
        _, lift, A = self._feasible()
        gram, codes, errors, misfit = self.rows.sum(blocks.measure, A, A @ self.T, self.b, lift)
        nuclear = _nuclear(gram) + _nuclear(A @ A.T)
        return Bounds(self.problem.objective(nuclear, codes.item(), errors.item(), misfit, self.T))

    def variables(self) -> dict[str, Array]:
        Z, lift, A = self._feasible()
        return {
            "codes": namespace(Z).abs(Z + Z @ like(lift, Z)),  # Rounding may leave −0.
            "dictionary": like(A, Z),
            "sparse": self.rows.collect(blocks.errors, self.A),
            "constant": np.diag(self.support),
            "coef": self.T.T,
            "intercept": self.b + self.offset,
        }


def _default_start(problem: "LRSRegressionProblem", svd: Thresholder) -> Start:
    X, weights, most = problem.X, problem.sample_weight, min(problem.X.shape)
    start = clipped_start(X, int(np.clip(problem.n_atoms - 1, 1, most)), svd, weights)
    if problem.n_atoms > most and atoms_are_cheaper(X, start, problem.noise_penalty, weights):
        return full_rank_start(X, start, svd, weights)
    return start


def _first_threshold(sizes: Spectrum) -> float:
    """Return λ1 / μ for the first sweep.

    A cell can travel only a few first thresholds, and the start may have trimmed true values, so
    it is half a deviation. But errors below it pull on every atom, and can drown a faint one: it
    is then 40 times that atom's share of a cell, as long as that clears the noise.
    """
    faint = sizes.weakest / np.sqrt(sizes.n * sizes.d)
    wanted = max(40 * faint, 5 * sizes.noise) / sizes.deviation
    return sizes.deviation * float(np.clip(wanted, 0.01, 0.5))


def _factorise(
    start: Start, n_atoms: int, weights: np.ndarray, code_penalty: float
) -> tuple[Array, np.ndarray]:
    """Return Z ≥ 0 and A whose product is the start. Any further atoms are zero, and stay so.

    A component u σ vᵀ gives the code √σ u + lift and the atom √σ v. The first atom is the mean,
    less what the lifts add.
    """
    sizes, weights = spectrum(start, weights), start.weights(weights)
    scores, centre = centred_scores(start, weights)
    xp, w = namespace(scores), like(weights, scores)
    # A component at the level of rounding has no direction to keep.
    kept = np.flatnonzero(sizes.singular_values > 1e-6 * sizes.norm)[: n_atoms - 1]
    root = np.sqrt(sizes.singular_values[kept])
    codes = scores @ like(np.eye(len(centre))[:, kept] / root, scores)
    signs = np.where(to_host(w @ (codes * codes * codes)) < 0, -1.0, 1.0)  # Long tails point up.
    codes, atoms = codes * like(signs, codes), (signs * root)[:, None] * start.components[kept]

    # The lowest code of a row that counts ends one deviation above zero.
    lift = root / np.sqrt(sizes.n) - to_host(xp.min(codes * xp.sign(w)[:, None], axis=0))
    first = start.mean + centre @ start.components - lift @ atoms
    constant = np.sqrt(max(np.linalg.norm(first), 1e-3 * sizes.deviation) / np.sqrt(sizes.n))
    places = np.eye(n_atoms)[1 : 1 + len(kept)]
    Z, A = codes @ like(places, codes), places.T @ atoms
    Z, A[0] = Z + like(constant * np.eye(n_atoms)[0] + lift @ places, Z), first / constant

    # Z c and A / c have the same product; take the c at which they cost least.
    cost = _nuclear(to_host((Z.T * w) @ Z)) + code_penalty * float(xp.sum(w @ Z))
    c = float(np.sqrt(_nuclear(A @ A.T) / cost)) or 1.0
    inside = np.ones(len(weights)) if start.members is None else start.members
    return Z * like(c * inside[:, None], Z), A / c


def _nuclear(gram: np.ndarray) -> float:
    return float(np.sqrt(np.maximum(np.linalg.eigvalsh(gram), 0)).sum())


def _typical_strength(gram: np.ndarray) -> float:
    squares = np.linalg.eigvalsh(gram)
    return float(np.median(squares[squares >= 1e-4 * squares[-1]]) or 1.0)
