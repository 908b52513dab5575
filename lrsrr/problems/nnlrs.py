"""The nonnegative low-rank and sparse graph."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, like
from ..kernels.nonnegative import listed_steps
from ..memory import require_memory
from ..solver import Bounds, Residuals, Run
from ..threads import even_slices, thread_map
from .penalties import TINY, NonnegativeL1, Nuclear, ScaledL21, at_least, row_norms
from .reduction import Reduction, Weight
from .splitting import Splitting, Term

_SMALL_CODE_PENALTY = 0.1
_BLOCK = 128  # samples in one call of the kernel, which cannot be interrupted
_NEWCOMERS = 16  # the fewest unused atoms on a sample's list


def _typical_miss(cosines: np.ndarray, lengths: np.ndarray) -> float:
    """Return the median distance from a sample to the nearest ray through another."""
    if not lengths.any():
        return 1.0
    nearest = np.max(cosines - np.diag(cosines.diagonal()), axis=1)
    sines = np.sqrt(np.maximum(1 - nearest**2, 0.05**2))
    return float(np.median((sines * lengths)[lengths > 0]))


class _Regressions:
    """The nonnegative regression of each sample on the others, pulled towards a target.

    A sample uses few others, so steps run on a short list: the atoms that it used lately, and
    those nearest to entering. One product with all the atoms then renews the list.
    """

    rounds, steps, relaxation = 2, 8, 1.7

    def __init__(
        self, data: Reduction, sparse: NonnegativeL1, penalty: float, cosines: np.ndarray
    ) -> None:
        self.data, self.sparse, self.penalty = data, sparse, penalty
        self.U = np.ascontiguousarray(data.U)
        self.poles = data.weight / penalty * data.s**2
        self.point = 1e-9 * cosines  # This trace puts a sample's neighbours on its first list.
        self.image, self.move = np.zeros((2, *self.U.shape))
        self.used = np.zeros(cosines.shape, dtype=bool)
        self.lengths = row_norms(data.X) + TINY

    def advance(self, target: np.ndarray, mu: float, rough: bool) -> np.ndarray:
        """Return Z after some steps. If `rough`, products are in single precision."""
        n, total = len(target), mu + self.penalty
        offset = (mu * target - self.sparse.weight) / total
        if self.sparse.zero_diagonal:
            np.fill_diagonal(offset, -np.inf)
        Z, basis = np.empty_like(target), self.U.astype(np.float32) if rough else self.U

        def run(rows: slice) -> None:
            for _ in range(self.rounds):
                self._round(rows, offset[rows], self.penalty / total, basis, Z[rows])

        thread_map(run, even_slices(n, -(-n // _BLOCK)))
        return Z

    def _round(
        self, rows: slice, offset: np.ndarray, share: float, basis: np.ndarray, Z: np.ndarray
    ) -> None:
        point, used, n = self.point[rows], self.used[rows], len(self.U)
        scores, count = np.where(used, np.inf, offset + share * point), used.sum(axis=1)
        count = np.minimum(count + np.maximum(count // 2, _NEWCOMERS), n)
        listed = scores >= np.take_along_axis(np.sort(scores), n - count[:, None], axis=1)
        used[...], moves = listed, np.zeros_like(self.U[rows])
        listed_steps(
            *(self.U, self.data.s, self.poles, share, self.relaxation, self.steps),
            *(self.U[rows], self.data.remainder[rows], offset),
            *(used, point, self.image[rows], self.lengths[rows]),
            *(Z, self.move[rows], moves, np.empty(n, np.intp)),
        )
        unlisted = (1 - self.relaxation) ** self.steps * point + like(moves, basis) @ basis.T
        np.copyto(point, unlisted, where=~listed)

    def multiplier(self) -> np.ndarray:
        """Return Λ V S, for the multiplier Λ of X = Z X + E."""
        return self.penalty * self.move


class _Nested(Splitting):
    """Split the nuclear norm from the rest, which is a nonnegative regression for each sample.

    That regression is what converges slowly, and its steps are much cheaper than an SVT. So each
    sweep carries it forward by many steps of a splitting of its own.
    """

    tol = 1e-3
    depth = 0  # The inner state is hidden from extrapolation.
    slack = np.inf  # The residuals mostly show the inner steps, so they cannot guide the penalty.

    def __init__(self, problem: "NNLRSProblem", run: Run) -> None:
        n, weight = len(problem.X), problem.noise_penalty
        require_memory(
            8 * 20 * n * n,
            f"NNLRS, with its {n} × {n} matrix Z,",
            "Use LRR, which keeps Z factored, or fewer samples.",
        )
        X = problem.X.astype(np.float64, copy=False)
        self.lengths = row_norms(X) + TINY
        directions = X / self.lengths[:, None]
        self.cosines = directions @ directions.T
        miss = _typical_miss(self.cosines, row_norms(X))
        if weight == "auto":  # At 1 / miss, half of the samples would mostly represent themselves.
            weight = (2.0 if problem.zero_diagonal else 0.85) / miss
        self.nuclear = Nuclear(run.thresholder())
        self.data = data = Reduction(problem.X, self.nuclear.thresholder, "l21", weight)
        self.sparse = NonnegativeL1(problem.code_penalty, problem.zero_diagonal)
        self.noise = ScaledL21(data.weight, data.s, data.remainder)
        self.nuclear.thresholder.expected = n
        # It follows the size of Λ Xᵀ, and Λ stops growing with λ once the fit is nearly exact.
        nu = float(np.clip(0.25 * min(data.weight, 5 / miss) * data.s[0], 6, 1000))
        self.regressions = _Regressions(data, self.sparse, nu, self.cosines)
        # A first sweep from Z = 0 with the multiplier I, which needs no SVT.
        mu, identity = 2.0, np.eye(n)
        Z = self.regressions.advance(-identity / mu, mu, rough=True)
        self.begin(mu, Term(self.nuclear, self.relaxation * Z, identity))

    def couple(self, targets: list[Array]) -> list[Array]:
        self.Z = self.regressions.advance(targets[0], self.penalty, self.roughness > 1e-4)
        return [self.Z]

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        return residuals.primal <= 3 * tol  # The gap is seldom under a third of the residual.

    def bounds(self) -> Bounds:
        Z, U = self.Z, self.data.U
        objective = Nuclear.value(Z) + self.sparse.value(Z) + self.noise.value(U - Z @ U)
        return Bounds(float(objective), float(self._lower()))

    def _lower(self) -> float:
        """The dual asks that Λ Xᵀ − Y ≤ β in every cell, for some Y with ‖Y‖₂ ≤ 1."""
        U, beta, lengths = self.data.U, self.sparse.weight, self.lengths
        pull, Y = self.noise.admit(self.regressions.multiplier()), self.multiplier(0)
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
