"""Where the search for a row's posterior starts, and what it leaves."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, zeros
from ..kernels import cleaning as kernels
from ..kernels import maximum
from ..kernels.codes import Codes
from ..kernels.matrices import product
from . import tables
from .search import Cells, Search, leave_out, weigh

if TYPE_CHECKING:
    from .cleaner import Cleaner


class Posterior(NamedTuple):
    """A block of rows as a `Cleaner` explains them. See `Cells` and `Search` for the fields."""

    Y: Array
    observed: Array
    at_bound: Array
    trust: Array
    prediction: Array
    variance: Array
    inflation: Array
    codes: Array
    row_scale: Array
    occluded: Array | None  # for images, whether a cell lies in an occluded region


class Guess(NamedTuple):
    """A start for the search: the clean rows are about `centre + unit × rows`."""

    rows: Array
    centre: np.ndarray
    unit: np.ndarray
    trust: Array
    occluded: Array | None = None  # if given, no other regions are looked for


def standardised(X: Array, model: "Cleaner", single: bool = False) -> Cells:
    """Return the cells of X as the model sees them."""
    xp = namespace(X)
    Y = xp.empty_like(X, dtype=xp.float32 if single else X.dtype)
    observed, at_bound = xp.empty_like(X, dtype=xp.bool), xp.empty_like(X, dtype=xp.bool)
    kernels.standardise(Y, observed, at_bound, X, tables.units(model, X))
    wrong = xp.empty_like(Y)
    count = kernels.error_density(wrong, Y, observed, at_bound, tables.errors(model, Y))
    return Cells(Y, observed, at_bound, wrong, count[:, 0])


def first_search(model: "Cleaner", cells: Cells) -> Search:
    """Return the iterates once each cell has been judged by its column alone."""
    Y, settings = cells.Y, model.settings
    search, noise = _blank(model, Y), tables.first_noise(model, Y)
    search.inflation[...] = tables.signal(model, Y)
    search.row_scale[...] = settings.first_scale
    search.rate[...] = max(settings.first_rate, model.error_rate)
    leave_out(search, cells, noise)
    sums = weigh(search, cells, tables.for_search(model, Y), noise)
    kernels.first_scale(search.row_scale, sums[:, 0], sums[:, 1], model.signal_to_noise)
    return search


def resumed_search(model: "Cleaner", cells: Cells, guess: Guess) -> Search:
    """Return iterates with the guess's trust, the codes of its rows, and the scale they leave."""
    xp, Y, settings = namespace(cells.Y), cells.Y, model.settings
    search, (V, precisions, *_) = _blank(model, Y), tables.for_search(model, Y).subspace
    stretch, shift = like(guess.unit / model.unit, Y), like(model.standardise(guess.centre), Y)
    rows, codes = xp.astype(guess.rows, Y.dtype, copy=False), search.codes
    codes.z[...] = (rows @ (V * stretch).T + V @ shift) / (1 + precisions)
    product(codes.z, V, codes.fit)
    search.trust[...] = xp.astype(guess.trust, Y.dtype, copy=False)

    sums = kernels.resume(search.pull, Y, codes.fit, search.trust, tables.noise(model, Y))
    search.trusted[...], with_prior = sums[:, 0], sums + settings.scale_prior
    search.row_scale[...] = with_prior[:, 1] / with_prior[:, 0]
    doubted = (cells.n_observed - search.trusted - settings.chance) / (cells.n_observed + 1)
    search.rate[...] = maximum(settings.contagion * doubted, model.error_rate)
    return search


def posterior_at(search: Search, cells: Cells) -> Posterior:
    """Return what a search has found."""
    found = search.trust, search.prediction, search.variance, search.inflation, search.codes.z
    return Posterior(*cells[:3], *found, search.row_scale, None)


def _blank(model: "Cleaner", Y: Array) -> Search:
    by_cell, by_row = zeros(5, Y.shape, Y), zeros(5, Y.shape[:1], Y)
    return Search._make([*by_cell, *by_row, Codes.at_zero(Y, len(model.basis))])
