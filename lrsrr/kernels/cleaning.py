"""The elementwise passes that apply the model of `cells` in the search for a row's posterior."""

import math
from typing import Any

from .cells import (
    Errors,
    Noise,
    Units,
    formula,
    odds_ratio,
    off_bound,
    profile_terms,
    right_density,
    tail_precision,
    wrong_terms,
)
from .fusing import Cell, Column, Out, Row, RowOut, fused
from .scalar import clip, maximum, minimum, sqrt, typed, where

_FARTHEST = 1e15  # in units of the noise: its square fits in float32
_FAR_TAIL = 0.3  # the t distribution's tail, over q⁸, from one to three deviations out
_HIGHEST_SCORE = 16.0  # that of a cell far out in the light tails


@fused()
def standardise(Y: Out, observed: Out, at_bound: Out, X: Cell, units: Units) -> tuple:
    """Write each cell about its centre in units of its noise, with zero for a missing one."""
    Y = clip((X - units.centre) / units.unit, typed(_FARTHEST, X))
    return Y, X == X, (units.floor == X) | (units.ceiling == X)


@fused(n_sums=1, by="row")
def error_density(out: Out, Y: Cell, observed: Cell, at_bound: Cell, errors: Errors) -> tuple:
    """Write g times the prior odds of an error, or infinity if it is missing. Count the others."""
    typical, uniform, saturated, wild = wrong_terms(Y, at_bound, errors)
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
    first, second, third, fourth = profile_terms(bounded, noise)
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
    zero, inverse = one - one, typed(12, one) * tail_precision(variance)
    right, _, score = right_density(residual, variance, at_bound, tail_share)
    right = right * where(at_bound, one, off_bound(Y, prediction, variance, noise))
    rival = odds_ratio(rate, error_rate) * wrong
    trust = where(rival > zero, right / (right + rival), one)
    scalable = where(at_bound, zero, one - noise.least_variance * inverse)
    square = minimum(residual * residual * inverse, typed(_HIGHEST_SCORE, one))
    doubted = where(wrong < typed(math.inf, one), (one - trust) * square, zero)
    return trust, trust * (Y - fit), trust, trust * (one + scalable * (score - one)), doubted


@fused(n_sums=2, by="row")
def resume(pull: Out, Y: Cell, fit: Cell, trust: Cell, noise: Noise) -> tuple:
    """Write the pull on the fit. Sum the trust, and the trusted squares over their variances."""
    first, second, third, fourth = profile_terms(fit, noise)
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


@formula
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


@formula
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
    right = right_density(Y - prediction, variance, at_bound, tail_share)[0]
    far = typed(_FAR_TAIL, one)
    right = where(at_bound, right * (far + (one - far) * right), right)
    density = right + odds_ratio(rate, error_rate) * wrong + typed(1e-36, Y)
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
    return (
        right_density(Y - prediction, variance, at_bound, tail_share)[0] + wrong + typed(1e-36, Y),
    )
