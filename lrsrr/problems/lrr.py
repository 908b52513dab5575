"""Low-rank representation: min ‖Z‖_* + λ noise(E) subject to X = Z A + E (slides eq. 6, 7, 9)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, like, namespace, to_host
from ..backends import Factors, Thresholder
from ..solver import Bounds, Method, Residuals, Run
from .lrr_factored import CellNoise, SquaredNoise
from .lrr_ladmap import Ladmap
from .lrsc import ClosedForm, LRSCProblem
from .penalties import TINY, Nuclear, ScaledL21, inner, row_norms
from .reduction import Reduction, Weight, skinny_svd
from .splitting import Splitting, Term
from .starts import Start, row_start


class RowSplitting(Splitting):
    """min ‖W‖_* + λ Σ ‖((T − W)_i S, remainder_i)‖. Both halves of the sweep are exact."""

    depth = 3
    slack = 2.0
    #: An optimistic guess, to know when the gap is worth a look.
    residual_per_gap = 30.0

    def __init__(self, nuclear: Nuclear, T: Array, noise: ScaledL21, start: Start) -> None:
        self.nuclear, self.T, self.noise = nuclear, T, noise
        nuclear.thresholder.expected = start.rank + 1
        self.begin(1.5 / start.size, Term(nuclear, start.W, start.multiplier * noise.scales))

    def couple(self, targets: list[Array]) -> list[Array]:
        return [self.T - self.noise.prox(self.T - targets[0], 1 / self.penalty)]

    def bounds(self) -> Bounds:
        objective = self.nuclear.last_value() + self.noise.value(self.T - self.x[0])
        Y = self.noise.admit(self.multiplier(0))  # The SVT leaves ‖Y‖₂ ≤ 1.
        lower = inner(Y, self.T) - self.noise.conjugate(Y)
        return Bounds(*to_host(namespace(Y).stack([objective, lower])).tolist())

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        # The gap is cheap here and falls fast, so a sweep too many would cost more than looking.
        if residuals.primal > self.residual_per_gap * tol:
            return False
        gap = self.bounds().gap or TINY
        self.residual_per_gap = 5 * residuals.primal / gap
        return gap <= tol


class _SampleNoise(RowSplitting):
    """The l2,1 norm ignores rotations, so E never has to be formed."""

    def __init__(self, nuclear: Nuclear, data: Reduction) -> None:
        self.data = data
        noise = ScaledL21(data.weight, data.s, data.remainder)
        super().__init__(nuclear, data.T, noise, row_start(data.T, noise))

    def variables(self) -> dict[str, Array]:
        return self.data.solution(self.nuclear.factors)


def _noiseless(data: Reduction, thresholder: Thresholder) -> Method:
    """Z = X A⁺, which for A = X is the shape interaction matrix U Uᵀ."""
    xp = namespace(data.X)
    if data.A is data.X:
        rank = data.s.shape[0] if bool(xp.any(data.T != 0)) else 0
        identity = like(np.eye(data.s.shape[0]), data.X)
        W = Factors(data.U, xp.ones_like(data.s), identity).head(rank)
    else:
        accuracy = float(xp.finfo(data.given.dtype).eps) ** 0.5
        if float(xp.max(data.remainder)) > accuracy * float(xp.max(row_norms(data.X))):
            raise ValueError("X is not in the span of the dictionary, so noise cannot be None.")
        W = skinny_svd(data.T, thresholder, 1e-13 * float(xp.linalg.vector_norm(data.T)))
    return ClosedForm(data.solution(W), float(inner(row_norms(W.U.T), W.s)))


def _reduced(problem: "LRRProblem", run: Run) -> Method:
    if problem.noise == "frobenius" and problem.dictionary is None:
        return LRSCProblem.methods["auto"](LRSCProblem(problem.X, problem.noise_penalty), run)
    nuclear = Nuclear(run.thresholder())
    data = problem.reduce(nuclear.thresholder)
    if problem.noise is None:
        return _noiseless(data, nuclear.thresholder)
    if problem.noise == "l21":
        return _SampleNoise(nuclear, data)
    return {"l1": CellNoise, "frobenius": SquaredNoise}[problem.noise](data, nuclear.thresholder)


@dataclass(frozen=True)
class LRRProblem:
    """min ‖Z‖_* + noise_penalty · noise(E) subject to X = Z A + E.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    noise_penalty : float or "auto"
    noise : {"l21", "l1", "frobenius", None}
        The sum of row norms, of absolute values or of squares. None holds E at zero.
    dictionary : array of shape (n_atoms, n_features), optional
        A. By default, X.

    Notes
    -----
    The variables are "U", "s" and "Vt", the skinny SVD of Z; "E"; and the "noise_penalty" used.
    """

    X: Array
    noise_penalty: Weight = "auto"
    noise: str | None = "l21"
    dictionary: Array | None = None

    methods: ClassVar = {"auto": _reduced, "ladmap": Ladmap}

    def reduce(self, thresholder: Thresholder) -> Reduction:
        return Reduction(self.X, thresholder, self.noise, self.noise_penalty, self.dictionary)
