"""The elementwise passes from which the model of `cells` is learned."""

from .cells import Errors, Noise, profile_terms, right_density, wrong_terms
from .fusing import Cell, Column, Out, Row, fused
from .scalar import maximum, minimum, typed, where


@fused(n_sums=13, by="column")
def noise_sums(
    Y: Cell,
    prediction: Cell,
    variance: Cell,
    inflation: Cell,
    trust: Cell,
    at_bound: Cell,
    weight: Row,
    log_row_scale: Row,
    noise: Noise,
    tail_share: float,
) -> tuple:
    """Sum over the right cells what `cleaning.sums.CellSums` lists, up to `profile_scores`.

    A profile term counts a cell by its share of the cell's variance.
    """
    residual, count = Y - prediction, weight * trust
    _, in_tails, score = right_density(residual, variance, at_bound, tail_share)
    a, b, c, d = profile_terms(prediction, noise)
    part = count / (a + b + c + d)
    scored, squares = part * score, count * residual * residual / inflation
    return (
        *(count, count * in_tails, squares, count * Y * Y, count * log_row_scale),
        *(part * a, part * b, part * c, part * d),
        *(scored * a, scored * b, scored * c, scored * d),
    )


@fused(n_sums=7, by="column")
def error_sums(
    Y: Cell,
    trust: Cell,
    observed: Cell,
    at_bound: Cell,
    hidden: Cell,
    weight: Row,
    occluded: Row,
    errors: Errors,
) -> tuple:
    """Sum the rest of `CellSums`. A wrong cell is shared out among the terms of g."""
    one, zero = typed(1, Y), typed(0, Y)
    count = where(observed, weight, zero)
    typical, uniform, saturated, wild = wrong_terms(Y, at_bound, errors)
    wrong = where(hidden, zero, count * (one - trust))
    part = wrong / (typical + uniform + saturated + wild + typed(1e-36, Y))
    return (
        *(part * typical, part * uniform, part * saturated, part * wild),
        *(count, where(hidden, count, zero), where(occluded, count, zero)),
    )


@fused()
def complete(
    out: Out,
    Y: Cell,
    prediction: Cell,
    inflation: Cell,
    trust: Cell,
    gain: Column,
    origin: Column,
    errors: Errors,
) -> tuple:
    """Write, about `origin`, the prediction plus the trusted residual with its noise times `gain`.

    It stays within one width of the column's range, or one bad prediction could spoil the next.
    """
    one, width = typed(1, Y), errors.high - errors.low
    value = prediction + trust * (Y - prediction) * (one + (gain - one) / inflation)
    low, high = minimum(errors.low - width, trust * Y), maximum(errors.high + width, trust * Y)
    return (minimum(maximum(value, low), high) - origin,)
