"""The elementwise passes that clean new rows."""

from typing import Any

from numba.extending import register_jitable

from .fusing import Cell, Column, Out, Row, fused
from .scalar import maximum, minimum, where


@register_jitable
def _trust(size: Any, one: Any) -> Any:
    """Return 1 up to size 1, falling to 0 at size 1.5 and for NaN."""
    return maximum(one - maximum(size - one, one - one) * (one + one), one - one) * where(
        size == size, one, one - one
    )


@fused(n_sums=1, by_row=True)
def weigh(
    W: Out, G: Out, R: Cell, column: Column, row: Row, strictness: Column, one: float
) -> tuple:
    """Write each cell's weight and weighted residual. Sums min(size, 1), for the row's scale.

    A residual's size is its magnitude times the reciprocal scales of its column and its row.
    """
    size = abs(R) * column * row
    weight = _trust(size * strictness, one)
    return weight, where(weight > one - one, weight * R, weight), minimum(size, one)


@fused(n_sums=1, by_row=True)
def surprise(out: Out, R: Cell, column: Column, cap: float, zero: float) -> tuple:
    """Write the squared scaled residual, up to the cap. Sums it."""
    value = where(R == R, minimum((R * column) * (R * column), cap), zero)
    return value, value


@fused()
def discount_patches(W: Out, G: Out, pooled: Cell, row: Row, firmness: float, one: float) -> tuple:
    """Lower the weights where the pooled surprise is high: gently, or at firmness 1 fully."""
    size = pooled * row
    kept = firmness * _trust(size, one) + (one - firmness) / (one + size * size)
    return W * kept, G * kept


@fused()
def standardise(out: Out, X: Cell, centre: Column, unit: Column) -> tuple:
    """Write X in each column's own unit, about its centre."""
    return ((X - centre) / unit,)


@fused()
def restore(fit: Out, X: Cell, W: Cell, centre: Column, unit: Column, one: float) -> tuple:
    """Put the fit in the user's units, and blend it with X by weight. Weight 1 gives X exactly."""
    fitted = fit * unit + centre
    return (where(one == W, X, where(one - one < W, fitted + W * (X - fitted), fitted)),)
