"""The model of one cell, and the elementwise passes that apply and learn it.

A right cell is its prediction plus a residual r with the density

    f(r) = ((1 − κ) c₈ q⁸ + κ c₂ q²) / √(12 v),    q = 1 / (1 + r² / 12 v):

a Student t of 15 degrees of freedom mixed with a wider one of 3. Whole powers of one q need no
logarithm, so the passes vectorise. A wrong cell has a density g that ignores the prediction.
"""

import math
from typing import Any, NamedTuple

from numba.extending import register_jitable

from .fusing import Cell, Column, Out, Row, fused
from .scalar import maximum, minimum, sqrt, typed, where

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
    precision = one / (typed(12, one) * variance)
    size = residual * residual * precision
    q = one / (one + size)
    q2 = q * q
    root = sqrt(where(at_bound, one + size / typed(4, one), precision))
    light = (one - tail_share) * (q2 * q2) * q2 * where(at_bound, one, typed(1.5196, one) * root)
    heavy = tail_share * where(at_bound, root, typed(0.6366, one) * root)
    share = heavy / (light + heavy)
    score = (typed(16, one) - typed(12, one) * share) * size * q
    return (light + heavy) * q2, share, score


@_formula
def _off_bound(Y: Any, prediction: Any, variance: Any, noise: Noise) -> Any:
    """Return the factor on f for a cell that is not at a bound.

    It is a half if the prediction is at one, and slight if the cell lies beyond one.
    """
    one = typed(1, prediction)
    room = maximum(minimum(prediction - noise.floor, noise.ceiling - prediction), one - one)
    q = one / (one + room * room / (typed(12, one) * variance))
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
def error_density(out: Out, Y: Cell, at_bound: Cell, errors: Errors) -> tuple:
    """Write g times the prior odds of an error. It is infinite where Y is missing."""
    typical, uniform, saturated, wild = _wrong(Y, at_bound, errors)
    return (where(Y == Y, typical + uniform + saturated + wild, typed(math.inf, Y)),)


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


@fused(n_sums=2, by="row")
def judge(
    trust: Out,
    pull: Out,
    Y: Cell,
    fit: Cell,
    prediction: Cell,
    variance: Cell,
    at_bound: Cell,
    wrong: Cell,
    odds: Row,
    noise: Noise,
    tail_share: float,
) -> tuple:
    """Write the probability f / (f + odds × wrong) that a cell is right, and its pull on the fit.

    Sums that trust, and the trusted scores for the row's scale. A cell at a bound says nothing of
    that scale, nor does one whose variance is all rounding.
    """
    one = typed(1, Y)
    right, _, score = _right(Y - prediction, variance, at_bound, tail_share)
    right = right * where(at_bound, one, _off_bound(Y, prediction, variance, noise))
    rival = odds * wrong
    trust = where(rival > one - one, right / (right + rival), one)
    scalable = where(at_bound, one - one, one - noise.least_variance / variance)
    return trust, trust * (Y - fit), trust, trust * (one + scalable * (score - one))


@fused(n_sums=1, by="row")
def weighted_squares(X: Cell, weights: Cell) -> tuple:
    """Sum each row's weighted squares."""
    return (weights * X * X,)


@fused()
def advance(X: Out, change: Cell, length: Row) -> tuple:
    """Add to each row its `length` times the `change`."""
    return (X + length * change,)


@fused()
def row_estimates(
    rate: Out,
    scale: Out,
    count: Cell,
    trusted: Cell,
    scores: Cell,
    doubted_score: Cell,
    length: Cell,
    error_rate: float,
    contagion: float,
    chance: float,
    scale_prior: float,
    cooling: float,
    cool: float,
) -> tuple:
    """Take an EM step for rows' error rates and scales. Each argument is one line of rows.

    `length` is the mean square of a row's codes. If `cool` is not zero, the rate falls by at most
    the factor `cooling`, and the scale is pushed down by it.
    """
    one, doubted = typed(1, rate), count - trusted
    found = maximum(contagion * (doubted - chance) / (count + one), error_rate)
    rate = maximum(found, cool * cooling * rate)
    # Most cells cannot be wrong. Any beyond half count as right.
    excess = maximum(doubted - count / (one + one), one - one)
    # As in a multivariate t, a row that lies far out is expected to be noisier too.
    total = scale * (scores + doubted_score * excess) + scale_prior * maximum(length, one)
    scale = total / (scale_prior + trusted + excess)
    # Wrong cells that are still in the fit hold the scale up, so push it down at first.
    return rate, where(cool > one - one, maximum(cooling * scale, minimum(scale, one)), scale)


@fused(n_sums=12, by="column")
def noise_sums(
    Y: Cell,
    prediction: Cell,
    variance: Cell,
    inflation: Cell,
    trust: Cell,
    at_bound: Cell,
    weight: Row,
    noise: Noise,
    tail_share: float,
) -> tuple:
    """Sum over the right cells what `cleaning.sums.CellSums` lists, from `right` on.

    A profile term counts a cell by its share of the cell's variance.
    """
    residual, count = Y - prediction, weight * trust
    _, in_tails, score = _right(residual, variance, at_bound, tail_share)
    a, b, c, d = _profile_terms(prediction, noise)
    part = count / (a + b + c + d)
    scored, squares = part * score, count * residual * residual / inflation
    shares, scores = (part * a, part * b, part * c, part * d), (scored * a, scored * b)
    return (
        count,
        count * in_tails,
        squares,
        count * Y * Y,
        *shares,
        *scores,
        scored * c,
        scored * d,
    )


@fused(n_sums=4, by="column")
def error_sums(Y: Cell, at_bound: Cell, wrong: Cell, weight: Row, errors: Errors) -> tuple:
    """Sum the probabilities that cells are wrong, by the term of g that accounts for them."""
    typical, uniform, saturated, wild = _wrong(Y, at_bound, errors)
    part = weight * wrong / (typical + uniform + saturated + wild + typed(1e-36, Y))
    return part * typical, part * uniform, part * saturated, part * wild


@fused()
def complete(
    out: Out, Y: Cell, prediction: Cell, inflation: Cell, trust: Cell, gain: Column, errors: Errors
) -> tuple:
    """Write the prediction plus the trusted residual, with its noise times the column's gain.

    It stays within one width of the column's range, or one bad prediction could spoil the next.
    """
    one, width = typed(1, Y), errors.high - errors.low
    value = prediction + trust * (Y - prediction) * (one + (gain - one) / inflation)
    low, high = minimum(errors.low - width, trust * Y), maximum(errors.high + width, trust * Y)
    return (minimum(maximum(value, low), high),)


@fused()
def clean_density(
    out: Out,
    Y: Cell,
    prediction: Cell,
    variance: Cell,
    at_bound: Cell,
    wrong: Cell,
    visible: Cell,
    odds: Row,
    doubt: Column,
    least_doubt: float,
    tail_share: float,
) -> tuple:
    """Write f + odds × wrong, and 1 for a missing cell.

    The variance grows by `least_doubt`, and by `doubt` too for a cell that is not `visible`.
    """
    one = typed(1, Y)
    variance = variance + where(visible, least_doubt, doubt + least_doubt)
    right = _right(Y - prediction, variance, at_bound, tail_share)[0]
    return (where(wrong < typed(math.inf, Y), right + odds * wrong + typed(1e-36, Y), one),)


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
