"""The change of coordinates that makes the self-expressive models small.

With the dictionary A = U S Vᵀ, a nuclear norm never gains from a Z outside Z = W Uᵀ. Then
X − Z A = (T − W) S Vᵀ + R, where T = X V S⁻¹ and R is what A cannot reach. For A = X, T = U.
"""

import math
from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np

from ..arrays import Array, like, namespace, precision
from ..backends import Factors, Thresholder
from ..memory import require_memory
from .penalties import NOISES, TINY, Nuclear, RowPenalty, at_least, inner, row_norms
from .weights import choose_weight

Weight: TypeAlias = float | Literal["auto"]

_WORKING_COPIES = 20  # of the reduced matrix, most of them for extrapolation


class Reduction:
    """X in the singular vectors of its dictionary, in double precision, and the weight of E.

    `noise` is a key of `NOISES`, or None if there is no E. A weight left at "auto" is chosen
    here, since it needs the singular values.
    """

    def __init__(
        self,
        X: Array,
        thresholder: Thresholder,
        noise: str | None,
        weight: Weight,
        dictionary: Array | None = None,
    ) -> None:
        xp, atoms = namespace(X), X if dictionary is None else dictionary
        n, d = X.shape
        require_memory(
            8 * n * (3 * d + _WORKING_COPIES * min(atoms.shape)),
            f"A representation of {n} samples with {d} features",
            "Reduce the features first, or give LRR a dictionary of a few of the samples.",
            beside=X,
        )
        self.given = X if xp.isdtype(X.dtype, "real floating") else xp.astype(X, xp.float64)
        self.X = xp.astype(X, xp.float64, copy=False)
        self.A = self.X if dictionary is None else xp.astype(dictionary, xp.float64, copy=False)
        size = float(xp.linalg.vector_norm(self.A))
        # Directions this weak cannot move the objective by a millionth. Leaving them to R
        # lets a rank-deficient matrix be factored through its Gram matrix.
        weak = 0.0 if noise is None else 2e-7 * size
        if noise is not None and weight != "auto":
            pull = NOISES[noise](weight).slope(float(xp.max(row_norms(self.X))), d)
            weak = min(1e-6 * size, 1e-3 / (pull * math.sqrt(n) + TINY))
        rounding = max(4 * float(np.finfo(precision(atoms)).eps), 1e-13) * size
        self.U, self.s, self.Vt = skinny_svd(self.A, thresholder, max(weak, rounding))
        self.T = self.U if dictionary is None else self.X @ self.Vt.T / self.s
        spanned = thresholder.rank == (min(n, d) if dictionary is None else d)
        self.remainder = xp.zeros_like(self.T[:, 0]) if spanned else row_norms(self.error(self.T))
        if weight == "auto":
            weight = math.inf if noise is None else choose_weight(noise, self.T, self.s, self.A)
        self.weight = float(weight)

    def residual(self, left: Array, right: Array) -> Array:
        """Return X − left right."""
        E = -left @ right
        E += self.X
        return E

    def error(self, W: Array) -> Array:
        """Return X − Z A for Z = W Uᵀ."""
        return self.residual(W * self.s, self.Vt)

    def correlate(self, multiplier: Array) -> Array:
        """Return Λ Aᵀ U, which has the singular values of Λ Aᵀ."""
        return multiplier @ self.Vt.T * self.s

    def leverage(self, E: Array) -> Array:
        """Return the diagonal of (X − E) X⁺: each row's weight in its own fit, where A is X."""
        return namespace(E).vecdot(self.U - E @ self.Vt.T / self.s, self.U)

    def solution(self, W: Factors, **others: Array) -> dict[str, Array]:
        """Return the variables for Z = W Uᵀ, in the precision that X came in."""
        U, s, Vt = W
        if "E" not in others:
            others["E"] = self.residual(U * s, Vt * self.s @ self.Vt)
        found = {"U": U, "s": s, "Vt": Vt @ self.U.T} | others
        found = {name: like(value, self.given) for name, value in found.items()}
        return found | {"noise_penalty": self.weight}


def skinny_svd(matrix: Array, thresholder: Thresholder, floor: float) -> Factors:
    """Return the triplets above `floor`. A zero matrix gets one with zero vectors."""
    thresholder.expected = min(matrix.shape)
    U, s, Vt = thresholder(matrix, floor)
    if s.shape[0]:
        return Factors(U, s + floor, Vt)
    xp = namespace(matrix)
    return Factors(0 * matrix[:, :1], xp.ones_like(matrix[0, :1]), 0 * matrix[:1, :])


def dual_bound(
    multiplier: Array, X: Array, noise: RowPenalty, *adjoints: Callable[[Array], Array]
) -> float:
    """Shrink Λ until it is dual feasible, and return the lower bound ⟨Λ, X⟩ − noise*(Λ).

    Each of `adjoints` maps Λ to the multiplier of one nuclear norm, which must not exceed one.
    """
    multiplier = noise.admit(multiplier)
    for adjoint in adjoints:
        multiplier = multiplier / at_least(Nuclear.dual_norm(adjoint(multiplier)), 1.0)
    return float(inner(multiplier, X) - noise.conjugate(multiplier))
