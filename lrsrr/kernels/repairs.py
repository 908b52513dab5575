"""From a cell's posterior to its verdict and its repair."""

from typing import Any, NamedTuple

from .fusing import Cell, Column, Out, Row, fused
from .scalar import clip, maximum, minimum, sqrt, typed, where

# A deviation is the median absolute residual over 0.6745. This is its square over v, for the
# light and the heavy tails of `cells`.
LIGHT, HEAVY = 0.84, 5.14


class Range(NamedTuple):
    """A column's centre and noise in the units of the data, and its range in units of noise."""

    centre: Any
    unit: Any
    low: Any
    high: Any


@fused()
def chance_wrong(out: Out, trust: Cell, counted: Cell, susceptibility: Column) -> tuple:
    """Write 1 − trust with its odds times the susceptibility, or 1 if a cell is not `counted`."""
    one = typed(1, trust)
    doubt = (one - trust) * susceptibility
    return (where(counted, doubt / maximum(doubt + trust, typed(1e-36, one)), one),)


@fused(n_sums=1, by="column")
def removed(out: Out, X: Cell, cleaned: Cell, factor: Row) -> tuple:
    """Write what cleaning took from each observed cell, times a factor. Sum the squares."""
    part = where(X == X, (X - cleaned) * factor, typed(0, X))
    return part, part * part


@fused(n_sums=1, by="row")
def unknown_share(trust: Cell, inflation: Cell, row_scale: Row, signal: Column) -> tuple:
    """Sum, over the doubted cells, the share of their whole variance that a repair leaves."""
    one = typed(1, trust)
    return ((one - trust) * minimum(inflation * row_scale / (signal + one), one),)


@fused()
def repair(
    out: Out,
    X: Cell,
    Y: Cell,
    prediction: Cell,
    variance: Cell,
    inflation: Cell,
    doubt: Cell,
    row_scale: Row,
    column: Range,
    threshold: float,
    reach: float,
) -> tuple:
    """Write X, or the posterior mean if a cell is missing or its `doubt` is above the threshold.

    The chance that a cell is right after all keeps that share of its residual. Far out, that chance
    rests on tails that no training cell has shown, so the residual counts only up to `reach`.

    A value outside its column's range is moved to that range, unless it lies so many deviations
    out that the row itself must be out there too.
    """
    one = typed(1, Y)
    residual = clip(Y - prediction, reach * sqrt(typed(HEAVY, one) * variance))
    value = prediction + (one - doubt) * residual
    beyond = value - minimum(maximum(value, column.low), column.high)
    allowed = reach * reach * inflation * maximum(row_scale, one)
    evidence = minimum(beyond * beyond / allowed, typed(1e9, one))
    value = value - beyond / (one + evidence * evidence)
    return (where((X == X) & (doubt <= threshold), X, value * column.unit + column.centre),)
