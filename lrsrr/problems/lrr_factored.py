"""LRR under l1 noise, or squared noise and a dictionary, at O(ndk) a sweep for Z of rank k.

The fit L = Z A = W S Vᵀ is the variable, and ‖W‖_* is a norm of it. Splitting W from L instead
would cost products with all of V in every sweep.
"""

import math
from abc import abstractmethod

import numpy as np

from ..arrays import Array, like, namespace, to_host
from ..backends import Thresholder
from ..backends.matrices import gaussian, length, orthonormalise
from ..kernels import pursuit
from ..solver import NO_PENALTY, Balanced, Bounds, Method, Residuals
from .penalties import L1, TINY, Frobenius, RowPenalty, inner, row_norms, secular_root
from .reduction import Reduction, skinny_svd
from .starts import quadratic_start

_SPARE = 8  # the fewest directions followed beyond the rank


class SkinnyCodes:
    """W = P diag(σ) Q, on its way to min ‖W‖_* + μ/2 ‖W S Vᵀ − M‖².

    At the minimum, the multiplier Y = μ (M V − W S) S has Y Qᵀ = P and Pᵀ Y = Q. A step solves the
    first equation for P, and then the second for σ and Q. Q has spare rows with σ = 0, for which
    that is a power step on Y. One joins W as soon as its singular value in Y exceeds one.
    """

    def __init__(self, data: Reduction, start: Array, thresholder: Thresholder) -> None:
        """Begin with the nonzero columns of `start`, taken for orthogonal."""
        self.data, self.thresholder = data, thresholder
        sizes = to_host(row_norms(start.T))
        order = np.argsort(-sizes, kind="stable")
        self._follow(like(sizes[order][: np.count_nonzero(sizes)], start), _picking(order, start))

    def step(self, M: Array, mu: float) -> None:
        xp, s, Vt = namespace(M), self.data.s, self.data.Vt
        scaled = self.Q * s
        system = self.sigma[:, None] * (scaled @ scaled.T) + like(np.eye(scaled.shape[0]) / mu, M)
        P, _ = orthonormalise(M @ self.images.T @ xp.linalg.inv(system))

        # A row of Pᵀ Y is pull / (σ + poles). Its σ gives it length one, or is zero.
        pull, poles = P.T @ M @ Vt.T / s, 1 / (mu * s * s)
        sigma = secular_root(pull, xp.ones_like(s), poles, self.sigma + TINY, 8, 0.0, TINY) - TINY
        Y = pull / (sigma[:, None] + poles)

        live = to_host(sigma) > 0
        kept = _picking(np.argsort(~live, kind="stable"), M)[: max(int(live.sum()), 1), :]
        rows = kept * sigma @ Y
        W = skinny_svd(rows, self.thresholder, 1e-12 * length(rows)).head(self.thresholder.rank)
        self.W = W._replace(U=P @ (kept.T @ W.U))
        spare = like(np.eye(len(live))[~live], M) @ Y
        self._follow(W.s, xp.concat([W.Vt, spare]))

    def _follow(self, sigma: Array, directions: Array) -> None:
        """Keep the directions of `sigma` and some spare ones, which are random if they run out."""
        xp, rank = namespace(directions), sigma.shape[0]
        width = min(rank + max(_SPARE, rank // 8), *self.data.T.shape)
        fresh = gaussian(directions, max(width - directions.shape[0], 0), self.thresholder.rng)
        columns = xp.concat([directions, fresh.T * self.data.s])[:width, :].T
        self.Q = orthonormalise(columns)[0].T
        self.images = self.Q * self.data.s @ self.data.Vt  # Q S Vᵀ
        self.sigma = xp.concat([sigma, like(np.zeros(width), sigma)])[:width]

    def fit(self, out: Array | None = None) -> Array:
        """Return L = W S Vᵀ."""
        return self.W._replace(Vt=self.W.Vt @ self.Q.T @ self.images).product(out)


def _picking(order: np.ndarray, reference: Array) -> Array:
    """Return the matrix that puts rows in this order."""
    return like(np.eye(len(order))[order], reference)


class _Factored(Method):
    """What both noises share: the start, the certificate and when to look at it."""

    max_iter = 3000

    def __init__(self, data: Reduction, noise: RowPenalty, thresholder: Thresholder) -> None:
        self.data, self.noise = data, noise
        self.start = quadratic_start(data.T, data.s, data.remainder, noise, data.X.shape[1])
        self.codes = SkinnyCodes(data, self.start.W, thresholder)
        self.L, self.spare = self.start.W * data.s @ data.Vt, namespace(data.X).empty_like(data.X)
        self.sweeps, self.last_look, self.last_gap = 0, 0, 0.0

    @abstractmethod
    def multiplier(self) -> Array:
        """Return a multiplier of X = L + E that the noise admits."""

    def advance(self, M: Array, mu: float) -> float:
        """Step L towards M, and return how far it moved, over its distance from M."""
        self.codes.step(M, mu)
        self.sweeps += 1
        change, rest = to_host(pursuit.accept(self.L, self.codes.fit(self.spare), M))
        return math.sqrt(change / (rest or 1.0))

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        # The gap takes products with all of V, so look only when it may have fallen far enough.
        # It seldom falls faster than the cube of the number of sweeps.
        wait = min(max((self.last_gap / tol) ** (1 / 3), 1.1), 2.0)
        small = max(residuals) <= 30 * tol or self.sweeps >= 100
        return small and self.sweeps >= wait * self.last_look

    def bounds(self) -> Bounds:
        """The dual needs ‖Λ Aᵀ‖₂ ≤ 1. Cutting only the values above one loses far less than
        shortening all of Λ, since A magnifies the error in a few directions."""
        data, xp, multiplier = self.data, namespace(self.L), self.multiplier()
        Y = data.correlate(multiplier)
        squares, axes = xp.linalg.eigh(Y.T @ Y)
        first = min(int(xp.count_nonzero(squares <= 1)), squares.shape[0] - 1)
        axes, cut = axes[:, first:], 1 - xp.clip(squares[first:], min=1.0) ** -0.5
        multiplier = self.noise.admit(multiplier - Y @ axes * cut @ (axes.T / data.s @ data.Vt))
        objective = xp.sum(self.codes.W.s) + self.noise.value(data.X - self.L)
        lower = inner(multiplier, data.X) - self.noise.conjugate(multiplier)
        bounds = Bounds(float(objective), float(lower))
        self.last_look, self.last_gap = self.sweeps, bounds.gap or 0.0
        return bounds

    def variables(self) -> dict[str, Array]:
        return self.data.solution(self.codes.W)


class CellNoise(_Factored):
    """The over-relaxed ADMM of principal component pursuit, with `SkinnyCodes` for its SVT."""

    relaxation = 1.85

    def __init__(self, data: Reduction, thresholder: Thresholder) -> None:
        super().__init__(data, L1(data.weight), thresholder)
        self.penalty = 3 * self.start.curvature
        self.schedule = Balanced(self.penalty, factor=1.5, slack=2.0, ratio=0.25, freely=0)
        self.M = self.L + self.start.multiplier @ data.Vt / self.penalty
        self.size = length(data.X) or 1.0

    def sweep(self, penalty: float) -> Residuals:
        bound, rescale, self.penalty = self.data.weight / penalty, self.penalty / penalty, penalty
        residual = pursuit.reflect(self.M, self.L, self.data.X, bound, rescale, self.relaxation)[0]
        return Residuals(math.sqrt(residual) / self.size, self.advance(self.M, penalty))

    def multiplier(self) -> Array:
        weight = self.data.weight
        return namespace(self.M).clip(self.penalty * (self.M - self.L), -weight, weight)


class SquaredNoise(_Factored):
    """With M = X and μ = 2λ, `SkinnyCodes` solves the whole problem."""

    schedule = NO_PENALTY

    def __init__(self, data: Reduction, thresholder: Thresholder) -> None:
        super().__init__(data, Frobenius(data.weight), thresholder)

    def sweep(self, penalty: float) -> Residuals:
        return Residuals(0.0, self.advance(self.data.X, 2 * self.data.weight))

    def multiplier(self) -> Array:
        return 2 * self.data.weight * (self.data.X - self.L)
