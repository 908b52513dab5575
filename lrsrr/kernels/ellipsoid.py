"""The passes behind the proximal operator of a row norm whose columns have scales."""

from .fusing import Cell, Column, Out, Row, fused


@fused(n_sums=2, by="row")
def secular_sums(x: Cell, scale: Column, pole: Column, length: Row) -> tuple:
    """Sum (scale x / (length + pole))², and minus half its derivative in `length`."""
    inverse = 1 / (length + pole)
    term = scale * x * inverse
    return term * term, term * term * inverse


@fused()
def damp(out: Out, x: Cell, pole: Column, length: Row) -> tuple:
    """Write x length / (length + pole) into `out`."""
    return (x * length / (length + pole),)
