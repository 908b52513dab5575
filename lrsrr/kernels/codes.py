"""The codes of rows on a Gaussian subspace, from cells that are trusted only in part.

They are the z that minimises Σ trust (y − z V)² / level + Σ z² / variances, for each row.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ..arrays import Array, like, zeros
from .compiling import inlined
from .fusing import Cell, Column, Out, Row, RowOut, fused
from .matrices import product, solve_packed, widened
from .scalar import maximum, minimum, typed

_TINY = 1e-30
_LEVELS = np.linspace(0, 1, 12)  # The codes' variances at these give any to three digits.


class Subspace(NamedTuple):
    """A basis V with what the steps need of it, in the library and precision of the rows."""

    basis: Array
    precisions: Array  # of the codes
    pooling: Array  # k × r: an orthonormal basis for the variances that the codes can have
    squares: Array  # r × d: that times the squares of V
    # In float64, with a row for each pair of components, or with none if `descend` is to be used.
    pairs: Array  # the products of their rows of V
    both_ways: Array  # the same, counted twice if the components differ
    diagonal: Array  # the precision if they are the same, and otherwise zero

    @classmethod
    def of(cls, basis: np.ndarray, variances: np.ndarray, exact: bool, rows: Array) -> "Subspace":
        """Prepare for steps on arrays like `rows`. With `exact`, each step is a solve."""
        pooling, precise = _pooling(variances), widened(rows[:0, ...])
        tables = basis, 1 / variances, pooling, pooling.T @ (basis * basis)
        paired = _pairs(basis, variances) if exact else (basis[:0], basis[:0], variances[:0])
        return cls(
            *(like(np.array(table, order="C"), rows) for table in tables),
            *(like(table.copy(), precise) for table in paired),
        )


def _pooling(variances: np.ndarray) -> np.ndarray:
    if len(variances) <= 2 * len(_LEVELS):
        return np.eye(len(variances))
    levels = variances.min() * (variances.max() / variances.min()) ** _LEVELS
    # np.linalg.qr takes several times as long on so small a matrix.
    return lapack.dorgqr(*lapack.dgeqrf(1 / (1 + levels / variances[:, None]))[:2])[0]


def _pairs(basis: np.ndarray, variances: np.ndarray) -> tuple[np.ndarray, ...]:
    numbers = np.arange(len(basis))
    first, second = np.nonzero(numbers[:, None] >= numbers)
    pairs, same = basis[first] * basis[second], first == second
    return pairs, pairs * (2 - same)[:, None], same / variances[first]


class Codes(NamedTuple):
    """The iterates for some rows."""

    fit: Array  # z V
    z: Array
    covariance: Array  # of z, over the level, as the average Hessian gives it
    gradient: Array
    direction: Array
    size: Array  # of the last gradient, in the metric of `covariance`
    information: Array  # γ, the weight of a cell in the average Hessian

    @classmethod
    def at_zero(cls, rows: Array, k: int) -> "Codes":
        """Return zero codes, with no past steps."""
        n = rows.shape[0]
        return cls(*zeros(1, rows.shape, rows), *zeros(4, (n, k), rows), *zeros(2, (n,), rows))


@inlined
def move(
    codes: Codes,
    subspace: Subspace,
    trust: Array,
    pull: Array,
    trusted: Array,
    level: Array,
    h: Array,
    stay: bool,
) -> None:
    """Take a step, and write the variance `h` of each cell's fit, over that of the row's noise.

    `pull` is trust × (y − fit), and `trusted` is each row's sum of trust. With `stay`, only `h` is
    written.
    """
    if subspace.pairs.shape[0] and not stay:
        solve(codes, subspace, trust, pull, level, h)
    else:
        precondition(codes, subspace, trusted, level)
        if not stay:
            descend(codes, subspace, trust, pull, level)
        product(product(codes.covariance, subspace.pooling), subspace.squares, h)


@inlined
def precondition(codes: Codes, subspace: Subspace, trusted: Array, level: Array) -> None:
    """Invert the Hessian's average over the patterns of trust, which is diagonal."""
    d = float(subspace.basis.shape[1])
    scaled(codes.information, trusted, 1 / d)
    for turn in range(4):
        total = code_variance(codes.covariance, subspace.precisions, level, codes.information)
        if turn < 3:
            code_information(codes.information, total[:, 0], trusted, d)


@inlined
def descend(codes: Codes, subspace: Subspace, trust: Array, pull: Array, level: Array) -> None:
    """Take a step of conjugate gradients, after `precondition`.

    It costs O(k d), where solving would cost O(k² d).
    """
    V, precisions = subspace.basis, subspace.precisions
    pulled = product(pull, V.T)
    sizes = code_gradient(codes.gradient, pulled, codes.z, codes.covariance, precisions, level)
    line = conjugate(
        codes.direction,
        codes.gradient,
        codes.covariance,
        precisions,
        level,
        sizes[:, 1],
        codes.size,
    )
    scaled(codes.size, sizes[:, 0], 1.0)
    change = product(codes.direction, V)
    curvature = weighted_squares(change, trust)[:, 0]
    advance(codes.fit, change, line[:, 0], line[:, 1], curvature)
    advance(codes.z, codes.direction, line[:, 0], line[:, 1], curvature)


@inlined
def solve(
    codes: Codes, subspace: Subspace, trust: Array, pull: Array, level: Array, h: Array
) -> None:
    """Take a Newton step, which is exact. The Hessian can be ill-conditioned, so it is in float64.

    In a narrow table, or across a gap, it matters which cells are lost, so the average Hessian
    will not do. `h` then leaves each cell out already, and the information is zero.
    """
    pulled, precise = product(pull, subspace.basis.T), widened(trust)
    code_gradient(codes.gradient, pulled, codes.z, codes.covariance, subspace.precisions, level)
    hessian = product(subspace.pairs, precise.T)
    add_outer(hessian, subspace.diagonal, level)
    add(codes.z, solve_packed(hessian, codes.gradient))
    product(codes.z, subspace.basis, codes.fit)
    without_own_cell(h, product(hessian.T, subspace.both_ways), precise)
    scaled(codes.information, level, 0.0)


@fused()
def scaled(out: RowOut, value: Row, factor: float) -> tuple:
    return (factor * value,)


@fused(n_sums=1, by="row")
def code_variance(covariance: Out, precisions: Column, level: Row, information: Row) -> tuple:
    """Write the diagonal of the inverse of the average Hessian, and sum it."""
    variance = typed(1, level) / (level * precisions + information)
    return variance, variance


@fused()
def code_information(information: RowOut, total: Row, trusted: Row, d: float) -> tuple:
    """Iterate γ = w / (1 + (1 − γ) h), for a share w of trusted cells and a mean variance h.

    So cells that were lost cost more than their share 1 − w.
    """
    return (trusted / (d + (typed(1, total) - information) * total),)


@fused(n_sums=2, by="row")
def code_gradient(
    gradient: Out, pulled: Cell, z: Cell, covariance: Cell, precisions: Column, level: Row
) -> tuple:
    """Write the descent gradient g. Sum gᵀ C g, and gᵀ C (g − the last g)."""
    new = pulled - level * precisions * z
    return new, covariance * new * new, covariance * new * (new - gradient)


@fused(n_sums=2, by="row")
def conjugate(
    direction: Out,
    gradient: Cell,
    covariance: Cell,
    precisions: Column,
    level: Row,
    renewal: Row,
    last_size: Row,
) -> tuple:
    """Write the direction of Polak and Ribière. Sum the slope, and the prior's curvature."""
    one = typed(1, level)
    memory = minimum(maximum(renewal / (last_size + typed(_TINY, one)), one - one), one)
    direction = covariance * gradient + memory * direction
    return direction, gradient * direction, level * precisions * direction * direction


@fused(n_sums=1, by="row")
def weighted_squares(X: Cell, weights: Cell) -> tuple:
    """Sum each row's weighted squares."""
    return (weights * X * X,)


@fused(n_sums=1, by="row")
def code_length(z: Cell, precisions: Column, k: float) -> tuple:
    """Average the squares of each row's k codes, in their own deviations."""
    return (z * z * precisions * (typed(1, z) / k),)


@fused()
def advance(X: Out, change: Cell, slope: Row, stiffness: Row, curvature: Row) -> tuple:
    """Go along `change` to the minimum of a quadratic."""
    return (X + slope / (stiffness + curvature + typed(_TINY, X)) * change,)


@fused()
def add(X: Out, change: Cell) -> tuple:
    return (X + change,)


@fused()
def add_outer(X: Out, left: Row, right: Column) -> tuple:
    return (X + left * right,)


@fused()
def without_own_cell(out: Out, h: Cell, trust: Cell) -> tuple:
    """Write what the variance h of a cell's fit would be without that cell."""
    one = typed(1, h)
    return (h / maximum(one - trust * h, typed(1e-6, one)),)
