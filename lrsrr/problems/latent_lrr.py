"""Latent LRR: min ‖Z‖_* + ‖L‖_* + λ ‖E‖₂,₁ subject to X = Z X + X L + E."""

from dataclasses import dataclass
from typing import ClassVar

from ..arrays import Array, namespace
from ..solver import Bounds, Run
from .penalties import L21, Nuclear, ScaledL21, row_norms
from .reduction import Reduction, Weight, dual_bound
from .splitting import Splitting, Term
from .starts import row_start


class _Reduced(Splitting):
    """With X = U S Vᵀ, Z = W Uᵀ and L = V N Vᵀ, the constraint is W S + U S N + E V = U S."""

    tol = 1e-3  # The dual bound trails: the objective is then about ten times closer.

    def __init__(self, problem: "LatentLRRProblem", run: Run) -> None:
        self.samples, self.features = Nuclear(run.thresholder()), Nuclear(run.thresholder())
        self.data = data = Reduction(
            problem.X, self.samples.thresholder, "l21", problem.noise_penalty
        )
        self.noise, self.X = L21(data.weight), data.U * data.s
        start = row_start(data.U, ScaledL21(data.weight, data.s, data.remainder))
        W, multiplier = start.W / 2, start.multiplier  # A squared loss favours neither Z nor L.
        self.samples.thresholder.expected = self.features.thresholder.expected = start.rank + 1
        self.begin(
            1.0,
            Term(self.samples, W, multiplier * data.s),
            Term(self.features, data.U.T @ W, self.X.T @ multiplier),
            Term(self.noise, self.X - start.W * data.s, multiplier, start.curvature / 3),
        )

    def _image(self, W: Array, N: Array, E: Array) -> Array:
        return W * self.data.s + self.X @ N + E

    def _solve(self, right: Array) -> Array:
        """Solve Λ S² / μ_W + U S² Uᵀ Λ / μ_N + Λ / μ_E = right, which is diagonal in U."""
        (for_W, for_N, for_E), U, squares = self.penalties, self.data.U, self.data.s**2
        outside = 1 / for_E + squares / for_W
        correction = 1 / (outside + squares[:, None] / for_N) - 1 / outside
        return right / outside + U @ (U.T @ right * correction)

    def couple(self, targets: list[Array]) -> list[Array]:
        found = self._solve(self.X - self._image(*targets))
        pulls = found * self.data.s, self.X.T @ found, found
        return [x + pull / mu for x, pull, mu in zip(targets, pulls, self.penalties, strict=True)]

    def bounds(self) -> Bounds:
        xp, (W, N, _) = namespace(self.X), self.x
        lengths = xp.hypot(row_norms(self._image(W, N, -self.X)), self.data.remainder)
        nuclear = self.samples.last_value() + self.features.last_value()
        # The Λ that best explains all three terms' multipliers.
        found = self._solve(self._image(*(p - x for p, x in zip(self.points, self.x, strict=True))))
        adjoints = (lambda y: y * self.data.s, lambda y: self.X.T @ y)
        lower = dual_bound(found, self.X, self.noise, *adjoints)
        return Bounds(float(nuclear + self.noise.weight * xp.sum(lengths)), lower)

    def variables(self) -> dict[str, Array]:
        data, (U, s, Vt) = self.data, self.features.factors
        E = data.residual(self._image(self.x[0], self.x[1], 0.0), data.Vt)
        L = {"L_U": data.Vt.T @ U, "L_s": s, "L_Vt": Vt @ data.Vt}
        return data.solution(self.samples.factors, E=E, leverage=data.leverage(E), **L)


@dataclass(frozen=True)
class LatentLRRProblem:
    """min ‖Z‖_* + ‖L‖_* + noise_penalty ‖E‖₂,₁ subject to X = Z X + X L + E.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    noise_penalty : float or "auto"

    Notes
    -----
    The variables are those of `LRRProblem`; "L_U", "L_s" and "L_Vt", the skinny SVD of L; and each
    row's "leverage" in Z X + X L.
    """

    X: Array
    noise_penalty: Weight = "auto"

    methods: ClassVar = {"auto": _Reduced}
