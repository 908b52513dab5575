"""The model of one cell.

A right cell is its prediction plus a residual r with the density

    f(r) = ((1 − κ) c₈ q⁸ + κ c₂ q²) / √(12 v),    q = 1 / (1 + r² / 12 v):

a Student t of 15 degrees of freedom mixed with a wider one of 3. Whole powers of one q need no
logarithm, so the passes vectorise. A wrong cell has a density g that ignores the prediction.
"""

from typing import Any, NamedTuple

from numba.extending import register_jitable

from .scalar import maximum, minimum, sqrt, typed, where

formula = register_jitable(error_model="numpy", forceinline=True)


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


@formula
def odds_ratio(rate: Any, usual_rate: Any) -> Any:
    one = typed(1, rate)
    return rate * (one - usual_rate) / ((one - rate) * usual_rate)


@formula
def tail_precision(variance: Any) -> Any:
    return typed(1, variance) / (typed(12, variance) * variance)


@formula
def _falloff(residual: Any, variance: Any) -> tuple:
    """Return q and 1 − q."""
    width, square = typed(12, variance) * variance, residual * residual
    inverse = typed(1, width) / (width + square)
    return width * inverse, square * inverse


@formula
def profile_terms(prediction: Any, noise: Noise) -> tuple:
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


@formula
def right_density(residual: Any, variance: Any, at_bound: Any, tail_share: Any) -> tuple:
    """Return f, the share of it in the heavy tails, and the score 1 + 2 v ∂ log f / ∂v.

    The score averages 1 if v is right. A cell at a bound stands for all values beyond it, so f is
    then a probability: 1 if the prediction is at the bound too, and falling as the tails do.
    """
    one = typed(1, residual)
    precision = tail_precision(variance)
    size, (q, rest) = residual * residual * precision, _falloff(residual, variance)
    q2 = q * q
    root = sqrt(where(at_bound, one + size / typed(4, one), precision))
    light = (one - tail_share) * (q2 * q2) * q2 * where(at_bound, one, typed(1.5196, one) * root)
    heavy = tail_share * where(at_bound, root, typed(0.6366, one) * root)
    share = heavy / (light + heavy)
    score = (typed(16, one) - typed(12, one) * share) * rest
    return (light + heavy) * q2, share, score


@formula
def off_bound(Y: Any, prediction: Any, variance: Any, noise: Noise) -> Any:
    """Return the factor on f for a cell that is not at a bound.

    It is a half if the prediction is at one, and slight if the cell lies beyond one.
    """
    one = typed(1, prediction)
    room = maximum(minimum(prediction - noise.floor, noise.ceiling - prediction), one - one)
    q = _falloff(room, variance)[0]
    q4 = (q * q) * (q * q)
    beyond = (noise.floor > Y) | (noise.ceiling < Y)
    return where(beyond, typed(0.01, one), one - typed(0.5, one) * q4 * q4)


@formula
def wrong_terms(Y: Any, at_bound: Any, errors: Errors) -> tuple:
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
