"""Robust shape interaction: LRR on a dictionary from which the noise has been removed."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, namespace
from ..backends import Factors
from ..solver import Run
from .lrr import RowSplitting
from .penalties import L21, Nuclear, ScaledL21, row_norms
from .reduction import Reduction, Weight
from .starts import row_start
from .weights import choose_weight


class _Pursuit(RowSplitting):
    """D lies in the row space of X, so D = W Vᵀ and E = (U S − W) Vᵀ."""

    def __init__(self, problem: "RSIProblem", run: Run) -> None:
        nuclear = Nuclear(run.thresholder())
        # The weight has no units here, so it says nothing of which directions are too weak.
        self.data = data = Reduction(problem.X, nuclear.thresholder, "l21", "auto")
        weight = problem.noise_penalty
        data.weight = (
            choose_weight("l21", data.U, data.s, data.X, 0) if weight == "auto" else weight
        )
        noise = ScaledL21(data.weight, namespace(data.s).ones_like(data.s), data.remainder)
        T = data.U * data.s
        # Only the direction of a long outlier affects D, so its length must not set the scale.
        longest = 10 * float(np.quantile(row_norms(T), 0.75))
        tamed = L21(longest).admit(T) if longest > 1e-9 * data.s[0] and data.weight < 1 else T
        super().__init__(nuclear, T, noise, row_start(tamed, noise))

    def variables(self) -> dict[str, Array]:
        data, (U, s, Vt) = self.data, self.nuclear.factors
        shape_interaction = Factors(U, namespace(s).ones_like(s), U.T @ data.U)
        return data.solution(shape_interaction, E=data.residual(U * s, Vt @ data.Vt))


@dataclass(frozen=True)
class RSIProblem:
    """min ‖D‖_* + noise_penalty ‖E‖₂,₁ subject to X = D + E, then Z = U Uᵀ from the SVD of D.

    This is the convex relaxation of min ‖Z‖_* + λ ‖E‖₂,₁ subject to D = Z D and X = D + E,
    in which ‖Z‖_* is at best the rank of D.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    noise_penalty : float or "auto"

    Notes
    -----
    The variables are those of `LRRProblem`, and D is X − E.
    """

    X: Array
    noise_penalty: Weight = "auto"

    methods: ClassVar = {"auto": _Pursuit}
