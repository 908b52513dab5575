"""The l1 steps that several models share."""

from .fusing import Cell, Out, fused
from .scalar import absolute, maximum, soft, where


@fused(n_sums=1)
def shrink(out: Out, x: Cell, threshold: float) -> tuple:
    """Soft-threshold x into `out`. Sums the l1 norm of the result."""
    shrunk = soft(x, threshold)
    return shrunk, absolute(shrunk)


@fused(n_sums=1)
def shrink_nonnegative(out: Out, x: Cell, threshold: float) -> tuple:
    """Write max(x − threshold, 0) into `out`. Sums the l1 norm of the result."""
    shrunk = maximum(x, threshold) - threshold
    return shrunk, shrunk


@fused(n_sums=1)
def ascend(multiplier: Out, left: Cell, right: Cell, penalty: float) -> tuple:
    """Update the multiplier of the constraint left = right. Sums the squared residual."""
    residual = left - right
    return multiplier + penalty * residual, residual * residual


@fused(n_sums=1, by="row")
def absolute_residual(X: Cell, L: Cell, zero: float) -> tuple:
    """Sum |X − L| over each row's cells that are not missing."""
    return (where(X == X, absolute(X - L), zero),)
