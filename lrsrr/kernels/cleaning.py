"""The model of one cell, and the elementwise passes that apply and learn it.

A right cell is its prediction plus a residual r with the density

    f(r) = ((1 − κ) c₈ q⁸ + κ c₂ q²) / √(12 v),    q = 1 / (1 + r² / 12 v):

a Student t of 15 degrees of freedom mixed with a wider one of 3. Whole powers of one q need no
logarithm, so the passes vectorise. A wrong cell has a density g that ignores the prediction.
"""

import math
from typing import Any, NamedTuple

from numba.extending import register_jitable

from .fusing import Cell, Column, Out, Row, RowOut, fused
from .scalar import clip, maximum, minimum, sqrt, typed, where

_FARTHEST = 1e15  # in units of the noise: its square fits in float32
_FAR_TAIL = 0.3  # the t distribution's tail, over q⁸, from one to three deviations out
_HIGHEST_SCORE = 16.0  # that of a cell far out in the light tails

_formula = register_jitable(error_model="numpy", forceinline=True)


class Noise(NamedTuple):
    """How a column's right cells scatter, in units of its noise."""

    floor: Any  # a bound at which values pile up, or −∞
    ceiling: Any
    origin: Any  # the predictions at which `profile` begins and ends: origin, origin + 1 / slope
    slope: Any
    profile0: Any  # the variance against the prediction, as a cubic in Bernstein form
    profile1: Any
    profile2: Any
    profile3: Any
    least_variance: Any


class Errors(NamedTuple):
    """Where a column's wrong cells fall, in units of its noise. Each weight includes the prior."""

    centre: Any
    spread: Any
    low: Any
    high: Any
    typical: Any  # like another row's value
    uniform: Any  # anywhere between `low` and `high`
    saturated: Any  # at a bound
    wild: Any  # Cauchy


class Units(NamedTuple):
    """A column in the units of the data."""

    centre: Any
    unit: Any
    floor: Any
    ceiling: Any


@_formula
def _odds_ratio(rate: Any, usual_rate: Any) -> Any:
    one = typed(1, rate)
    return rate * (one - usual_rate) / ((one - rate) * usual_rate)


@_formula
def _precision(variance: Any) -> Any:
    return typed(1, variance) / (typed(12, variance) * variance)


@_formula
def _falloff(residual: Any, variance: Any) -> tuple:
    """Return q and 1 − q."""
    width, square = typed(12, variance) * variance, residual * residual
    inverse = typed(1, width) / (width + square)
    return width * inverse, square * inverse


@_formula
def _profile_terms(prediction: Any, noise: Noise) -> tuple:
    """Return the four terms whose sum is a column's variance at this prediction."""
    one, three = typed(1, prediction), typed(3, prediction)
    t = minimum(maximum((prediction - noise.origin) * noise.slope, one - one), one)
    u = one - t
    return (
        noise.profile0 * u * u * u,
        noise.profile1 * u * u * t * three,
        noise.profile2 * u * t * t * three,
        noise.profile3 * t * t * t,
    )


@_formula
def _right(residual: Any, variance: Any, at_bound: Any, tail_share: Any) -> tuple:
    """Return f, the share of it in the heavy tails, and the score 1 + 2 v ∂ log f / ∂v.

    The score averages 1 if v is right. A cell at a bound stands for all values beyond it, so f is
    then a probability: 1 if the prediction is at the bound too, and falling as the tails do.
    """
    one = typed(1, residual)
    precision = _precision(variance)
    size, (q, rest) = residual * residual * precision, _falloff(residual, variance)
    q2 = q * q
    root = sqrt(where(at_bound, one + size / typed(4, one), precision))
    light = (one - tail_share) * (q2 * q2) * q2 * where(at_bound, one, typed(1.5196, one) * root)
    heavy = tail_share * where(at_bound, root, typed(0.6366, one) * root)
    share = heavy / (light + heavy)
    score = (typed(16, one) - typed(12, one) * share) * rest
    return (light + heavy) * q2, share, score


@_formula
def _off_bound(Y: Any, prediction: Any, variance: Any, noise: Noise) -> Any:
    """Return the factor on f for a cell that is not at a bound.

    It is a half if the prediction is at one, and slight if the cell lies beyond one.
    """
    one = typed(1, prediction)
    room = maximum(minimum(prediction - noise.floor, noise.ceiling - prediction), one - one)
    q = _falloff(room, variance)[0]
    q4 = (q * q) * (q * q)
    beyond = (noise.floor > Y) | (noise.ceiling < Y)
    return where(beyond, typed(0.01, one), one - typed(0.5, one) * q4 * q4)


@_formula
def _wrong(Y: Any, at_bound: Any, errors: Errors) -> tuple:
    """Return the four terms of g, each times its prior odds."""
    one = typed(1, Y)
    zero, u = one - one, (Y - errors.centre) / errors.spread
    q = one / (one + u * u / typed(15, one))
    q4 = (q * q) * (q * q)
    inside = (errors.low <= Y) & (errors.high >= Y)
    return (
        where(at_bound, zero, errors.typical * q4 * q4),
        where(at_bound, zero, where(inside, errors.uniform, zero)),
        where(at_bound, errors.saturated, zero),
        where(at_bound, zero, errors.wild * q),
    )


@fused()
def standardise(Y: Out, observed: Out, at_bound: Out, X: Cell, units: Units) -> tuple:
    """Write each cell about its centre in units of its noise, with zero for a missing one."""
    Y = clip((X - units.centre) / units.unit, typed(_FARTHEST, X))
    return Y, X == X, (units.floor == X) | (units.ceiling == X)


@fused(n_sums=1, by="row")
def error_density(out: Out, Y: Cell, observed: Cell, at_bound: Cell, errors: Errors) -> tuple:
    """Write g times the prior odds of an error, or infinity if it is missing. Count the others."""
    typical, uniform, saturated, wild = _wrong(Y, at_bound, errors)
    density = where(observed, typical + uniform + saturated + wild, typed(math.inf, Y))
    return density, where(observed, Y * typed(0, Y) + typed(1, Y), typed(0, Y))


@fused(n_sums=1, by="row")
def hide(wrong: Out, observed: Out, density: Cell, hidden: Cell) -> tuple:
    """Write what `error_density` would have if the hidden cells were missing too."""
    one, wrong = typed(1, density), where(hidden, typed(math.inf, density), density)
    observed = wrong < typed(math.inf, density)
    return wrong, observed, where(observed, minimum(wrong + one, one), one - one)


@fused()
def leave_out(
    prediction: Out,
    variance: Out,
    inflation: Out,
    Y: Cell,
    fit: Cell,
    trust: Cell,
    information: Row,
    row_scale: Row,
    noise: Noise,
) -> tuple:
    """Write what the row's other cells predict of each cell, and the variance v about that.

    `inflation` comes in as the variance h of the fit, over that of the noise. Without the cell it
    would be c = h / (1 − γ h), where γ is the row's `information`; 1 + c goes out.
    """
    one = typed(1, Y)
    c = inflation / maximum(one - information * inflation, typed(1e-6, one))
    left_out = fit - trust * c * (Y - fit)
    bounded = minimum(maximum(left_out, minimum(noise.floor, Y)), maximum(noise.ceiling, Y))
    first, second, third, fourth = _profile_terms(bounded, noise)
    own = (first + second + third + fourth) * row_scale * (one + c)
    return bounded, own + noise.least_variance, one + c


@fused(n_sums=3, by="row")
def judge(
    trust: Out,
    pull: Out,
    Y: Cell,
    fit: Cell,
    prediction: Cell,
    variance: Cell,
    at_bound: Cell,
    wrong: Cell,
    rate: Row,
    noise: Noise,
    error_rate: float,
    tail_share: float,
) -> tuple:
    """Write the probability f / (f + odds × wrong) that a cell is right, and its pull on the fit.

    The odds are those of the row's `rate` over those of the usual `error_rate`. Sums that trust,
    and the scores of the trusted and of the doubted cells, for the row's scale. A cell at a bound
    says nothing of that scale, nor does one whose variance is all rounding.
    """
    one, residual = typed(1, Y), Y - prediction
    zero, inverse = one - one, typed(12, one) * _precision(variance)
    right, _, score = _right(residual, variance, at_bound, tail_share)
    right = right * where(at_bound, one, _off_bound(Y, prediction, variance, noise))
    rival = _odds_ratio(rate, error_rate) * wrong
    trust = where(rival > zero, right / (right + rival), one)
    scalable = where(at_bound, zero, one - noise.least_variance * inverse)
    square = minimum(residual * residual * inverse, typed(_HIGHEST_SCORE, one))
    doubted = where(wrong < typed(math.inf, one), (one - trust) * square, zero)
    return trust, trust * (Y - fit), trust, trust * (one + scalable * (score - one)), doubted


@fused(n_sums=2, by="row")
def resume(pull: Out, Y: Cell, fit: Cell, trust: Cell, noise: Noise) -> tuple:
    """Write the pull on the fit. Sum the trust, and the trusted squares over their variances."""
    first, second, third, fourth = _profile_terms(fit, noise)
    pull, variance = trust * (Y - fit), first + second + third + fourth + noise.least_variance
    return pull, trust, pull * (Y - fit) / variance


@fused()
def resumed_estimates(
    trusted: RowOut,
    rate: RowOut,
    scale: RowOut,
    count: Row,
    trust: Row,
    squares: Row,
    error_rate: float,
    contagion: float,
    chance: float,
    scale_prior: float,
) -> tuple:
    """Keep the trust that `resume` summed, and estimate the row's error rate and scale."""
    rate = _row_rate(count, trust, error_rate, contagion, chance)
    return trust, rate, (squares + scale_prior) / (trust + scale_prior)


@_formula
def _row_rate(count: Any, trusted: Any, error_rate: Any, contagion: Any, chance: Any) -> Any:
    return maximum(contagion * (count - trusted - chance) / (count + typed(1, count)), error_rate)


@fused()
def tally(
    trusted: RowOut, scores: RowOut, count: Row, trust: Row, own: Row, doubted_own: Row
) -> tuple:
    """Keep the sums of `judge`. Most cells cannot be wrong, so any beyond half add their scores.

    A scale that is far too large makes right cells look wrong too. Their scores are then small,
    which brings it down.
    """
    doubted = count - trust
    return trust, own + doubted_own * _excess(count, trust) / maximum(doubted, typed(1e-9, trust))


@_formula
def _excess(count: Any, trusted: Any) -> Any:
    return maximum(count / typed(2, count) - trusted, typed(0, count))


@fused()
def first_scale(scale: RowOut, trusted: Row, scores: Row, signal_to_noise: float) -> tuple:
    """Raise a scale at which cells were judged one by one to the size of the row's whole signal."""
    size = scale * scores / (trusted + typed(1e-9, scale))
    return (signal_to_noise * maximum(size, typed(1, scale)),)


@fused()
def code_level(level: RowOut, scale: Row, cool: float) -> tuple:
    """Write the noise variance that the codes are fitted under.

    Once wrong cells are out, a row with more noise is taken to have more signal too.
    """
    return (where(cool > typed(0, scale), scale, minimum(scale, sqrt(sqrt(scale)))),)


@fused()
def row_estimates(
    rate: RowOut,
    scale: RowOut,
    count: Row,
    trusted: Row,
    scores: Row,
    length: Row,
    error_rate: float,
    contagion: float,
    chance: float,
    scale_prior: float,
    cooling: float,
    cool: float,
) -> tuple:
    """Take an EM step for a row's error rate and scale.

    `length` is the mean square of its codes. If `cool` is not zero, the rate falls by at most the
    factor `cooling`, and the scale is pushed down by it.
    """
    one = typed(1, rate)
    rate = maximum(_row_rate(count, trusted, error_rate, contagion, chance), cool * cooling * rate)
    # As in a multivariate t, a row that lies far out is expected to be noisier too.
    total = scale * scores + scale_prior * maximum(length, one)
    scale = total / (scale_prior + trusted + _excess(count, trusted))
    # Wrong cells that are still in the fit hold the scale up, so push it down at first.
    return rate, where(cool > one - one, maximum(cooling * scale, minimum(scale, one)), scale)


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
    _, in_tails, score = _right(residual, variance, at_bound, tail_share)
    a, b, c, d = _profile_terms(prediction, noise)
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
    typical, uniform, saturated, wild = _wrong(Y, at_bound, errors)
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


@fused()
def clean_density(
    out: Out,
    Y: Cell,
    prediction: Cell,
    variance: Cell,
    at_bound: Cell,
    wrong: Cell,
    visible: Cell,
    rate: Row,
    doubt: Column,
    least_doubt: float,
    error_rate: float,
    tail_share: float,
) -> tuple:
    """Write f + odds × wrong, and 1 for a missing cell.

    The variance grows by `least_doubt`, and by `doubt` too for a cell that is not `visible`. In a
    region, many cells at a bound add up, so their chance is made to follow the tail more closely.
    """
    one = typed(1, Y)
    variance = variance + where(visible, least_doubt, doubt + least_doubt)
    right = _right(Y - prediction, variance, at_bound, tail_share)[0]
    far = typed(_FAR_TAIL, one)
    right = where(at_bound, right * (far + (one - far) * right), right)
    density = right + _odds_ratio(rate, error_rate) * wrong + typed(1e-36, Y)
    return (where(wrong < typed(math.inf, Y), density, one),)


@fused()
def cell_density(
    out: Out,
    Y: Cell,
    prediction: Cell,
    variance: Cell,
    at_bound: Cell,
    wrong: Cell,
    tail_share: float,
) -> tuple:
    """Write f + wrong."""
    return (_right(Y - prediction, variance, at_bound, tail_share)[0] + wrong + typed(1e-36, Y),)
