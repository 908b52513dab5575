"""Where the search for a row's posterior starts, and what it leaves."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, zeros
from ..kernels import cleaning as kernels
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

    def standardised(self, model: "Cleaner", Y: Array) -> Array:
        """Return the rows about a model's centre and in its units, as Y is."""
        rows = namespace(Y).astype(self.rows, Y.dtype, copy=False) * like(self.unit / model.unit, Y)
        rows += like(model.standardise(self.centre), Y)
        return rows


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
    Y, prepared = cells.Y, tables.for_search(model, cells.Y)
    search, (V, precisions, *_), priors = _blank(model, Y), prepared.subspace, prepared.priors
    search.codes.z[...] = guess.standardised(model, Y) @ V.T / (1 + precisions)
    product(search.codes.z, V, search.codes.fit)
    search.trust[...] = namespace(Y).astype(guess.trust, Y.dtype, copy=False)
    sums = kernels.resume(search.pull, Y, search.codes.fit, search.trust, prepared.noise)
    kernels.resumed_estimates(
        *(search.trusted, search.rate, search.row_scale, cells.n_observed, sums[:, 0], sums[:, 1]),
        *(priors.error_rate, priors.contagion, priors.chance, priors.scale_prior),
    )
    return search


def posterior_at(search: Search, cells: Cells) -> Posterior:
    """Return what a search has found."""
    found = search.trust, search.prediction, search.variance, search.inflation, search.codes.z
    return Posterior(*cells[:3], *found, search.row_scale, None)


def _blank(model: "Cleaner", Y: Array) -> Search:
    by_cell, by_row = zeros(5, Y.shape, Y), zeros(5, Y.shape[:1], Y)
    return Search._make([*by_cell, *by_row, Codes.at_zero(Y, len(model.basis))])
