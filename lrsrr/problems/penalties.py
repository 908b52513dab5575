"""The norms that the models are made of: value, proximal operator and dual ball together.

Samples are rows, so the papers' column-wise l2,1 norm is taken over rows here. `prox(x, step)`
minimises ``step * value(z) + ‖z − x‖² / 2``. Values stay on the device of their argument.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ..arrays import Array, namespace
from ..backends import Factors, Thresholder
from ..kernels.ellipsoid import damp, secular_sums
from ..kernels.shrinkage import shrink, shrink_nonnegative

#: Stands in for a zero denominator. Its cube is still a double-precision number.
TINY = 1e-90


def row_norms(x: Array) -> Array:
    xp = namespace(x)
    return xp.sqrt(xp.vecdot(x, x))


def inner(x: Array, y: Array) -> Array:
    """Return the sum of the elementwise product."""
    xp = namespace(x)
    return xp.sum(xp.vecdot(x, y))


def at_least(x: Array, floor: Array) -> Array:
    return namespace(x).where(x > floor, x, floor)


def secular_root(
    x: Array, scales: Array, poles: Array, t: Array, n_steps: int, remainder: Array, floor: Array
) -> Array:
    """Move each t_i towards ‖(x_i scales / (t_i + poles), remainder_i / t_i)‖ = 1.

    This is Newton's method on the reciprocal, which is concave and nearly straight.
    """
    xp = namespace(x)
    for _ in range(n_steps):
        sums, outside = secular_sums(x, scales, poles, t), (remainder / t) ** 2
        f, slope = sums[:, 0] + outside, sums[:, 1] + outside / t
        change = xp.where(f > 0, f / (slope + TINY) * (xp.sqrt(f) - 1), -t)
        t = at_least(t + change, remainder + floor)
    return t


class Nuclear:
    """‖Z‖_*, the sum of the singular values. It keeps the factors of its last `prox`."""

    factors: Factors

    def __init__(self, thresholder: Thresholder) -> None:
        self.thresholder = thresholder

    def prox(self, x: Array, step: float) -> Array:
        self.factors = self.thresholder(x, step)
        return self.factors.product()

    def last_value(self) -> Array:
        """Return the norm of the last `prox`, which costs nothing."""
        return namespace(self.factors.s).sum(self.factors.s)

    @staticmethod
    def value(x: Array) -> Array:
        return namespace(x).sum(_singular_values(x))

    @staticmethod
    def dual_norm(y: Array) -> Array:
        return namespace(y).max(_singular_values(y))


def _singular_values(x: Array) -> Array:
    """Return them to within √ε of the largest, at a third of the cost of an SVD."""
    xp = namespace(x)
    gram = x.T @ x if x.shape[0] >= x.shape[1] else x @ x.T
    return xp.sqrt(at_least(xp.linalg.eigvalsh(gram), 0.0))


@dataclass
class RowPenalty(ABC):
    """`weight` times a sum of one term for each row."""

    weight: float

    @abstractmethod
    def value(self, x: Array) -> Array: ...

    @abstractmethod
    def prox(self, x: Array, step: float) -> Array: ...

    @abstractmethod
    def dual_norm(self, y: Array) -> Array:
        """Return one value for each row. The conjugate is finite where none exceeds `weight`."""

    def conjugate(self, y: Array) -> Array:
        """Return the convex conjugate at an admitted y."""
        return 0.0

    def admit(self, y: Array) -> Array:
        """Shorten the rows of y that leave the dual ball. No singular value grows by this."""
        return y * (self.weight / at_least(self.dual_norm(y), self.weight))[:, None]

    def slope(self, length: Array, width: int) -> Array:
        """Return the length of the gradient at a typical row of this length and width."""
        return self.weight


class L1(RowPenalty):
    """Σ |x_ij|: few cells are wrong."""

    def value(self, x: Array) -> Array:
        return self.weight * namespace(x).sum(abs(x))

    def prox(self, x: Array, step: float) -> Array:
        out = namespace(x).empty_like(x)
        shrink(out, x, self.weight * step)
        return out

    def dual_norm(self, y: Array) -> Array:
        return namespace(y).max(abs(y), axis=1)

    def slope(self, length: Array, width: int) -> Array:
        return self.weight * 0.8 * width**0.5  # 0.8 is the mean of |N(0, 1)|


@dataclass
class NonnegativeL1(L1):
    """Σ x_ij over x ≥ 0 and, if `zero_diagonal`, x_ii = 0."""

    zero_diagonal: bool = False

    def prox(self, x: Array, step: float) -> Array:
        out = namespace(x).empty_like(x)
        shrink_nonnegative(out, x, self.weight * step)
        return self.free_part(out)

    def dual_norm(self, y: Array) -> Array:
        return namespace(y).max(self.free_part(y), axis=1)

    def free_part(self, x: Array) -> Array:
        """Zero the cells that the constraint fixes."""
        return x - np.diag(x.diagonal()) if self.zero_diagonal else x


class L21(RowPenalty):
    """Σ ‖x_i‖: few samples are wrong."""

    def value(self, x: Array) -> Array:
        return self.weight * namespace(x).sum(row_norms(x))

    def prox(self, x: Array, step: float) -> Array:
        threshold = self.weight * step
        return x * (1 - threshold / at_least(row_norms(x), threshold))[:, None]

    def dual_norm(self, y: Array) -> Array:
        return row_norms(y)


@dataclass
class ScaledL21(L21):
    """Σ ‖(x_i ∘ scales, remainder_i)‖: the l2,1 norm in the coordinates of an SVD.

    `remainder` is the length of the part of each row that those coordinates cannot reach.
    `prox` takes a fixed number of Newton steps from its last answer, so it never waits on a
    device, and it becomes exact as its argument settles.
    """

    scales: Array
    remainder: Array

    def __post_init__(self) -> None:
        self._lengths: Array | None = None

    def lengths(self, x: Array) -> Array:
        return namespace(x).hypot(row_norms(x * self.scales), self.remainder)

    def value(self, x: Array) -> Array:
        return self.weight * namespace(x).sum(self.lengths(x))

    def prox(self, x: Array, step: float) -> Array:
        # The answer is x t / (t + poles), where t is its own length.
        poles = self.weight * step * self.scales**2
        t, n_steps = (self.lengths(x) + TINY, 10) if self._lengths is None else (self._lengths, 4)
        self._lengths = secular_root(x, self.scales, poles, t, n_steps, self.remainder, TINY)
        out = namespace(x).empty_like(x)
        damp(out, x, poles, self._lengths)
        return out

    def dual_norm(self, y: Array) -> Array:
        return row_norms(y / self.scales)

    def conjugate(self, y: Array) -> Array:
        xp = namespace(y)
        room = xp.sqrt(at_least(self.weight**2 - self.dual_norm(y) ** 2, 0.0))
        return -xp.sum(self.remainder * room)


class Frobenius(RowPenalty):
    """Σ x_ij², with no factor of a half: every cell is slightly wrong."""

    def value(self, x: Array) -> Array:
        return self.weight * inner(x, x)

    def prox(self, x: Array, step: float) -> Array:
        return x / (1 + 2 * self.weight * step)

    def dual_norm(self, y: Array) -> Array:
        return namespace(y).zeros_like(y[:, 0])  # The conjugate is finite everywhere.

    def conjugate(self, y: Array) -> Array:
        return inner(y, y) / (4 * self.weight)

    def slope(self, length: Array, width: int) -> Array:
        return 2 * self.weight * length


NOISES: dict[str, type[L21] | type[L1] | type[Frobenius]] = {
    "l21": L21,
    "l1": L1,
    "frobenius": Frobenius,
}
