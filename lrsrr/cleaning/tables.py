"""A model's arrays as the kernels read them, in the library, device and precision of some rows.

Each table is built once, and stays where it is for as long as its model lives.
"""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from ..arrays import Array, like
from ..kernels.cells import Errors, Noise, Units
from ..kernels.codes import Subspace
from ..kernels.repairs import Range
from .search import Priors, Tables

if TYPE_CHECKING:
    from .cleaner import Cleaner

Table = TypeVar("Table")

_HEIGHTS = 0.3924, 1.0, 0.5, 0.0822  # of the four densities of wrong cells, at a width of 1
_CHEAP, _AFFORDABLE = 2**14, 2**16  # k² d, the cost of solving for one row


def kept(build: Callable[["Cleaner", Array], Table]) -> Callable[["Cleaner", Array], Table]:
    """Call `build(model, rows)` only once for a model and a kind of rows."""
    built: WeakKeyDictionary[Cleaner, dict[Any, Table]] = WeakKeyDictionary()

    @wraps(build)
    def fetch(model: "Cleaner", rows: Array) -> Table:
        kind, tables = (type(rows), rows.dtype, str(rows.device)), built.setdefault(model, {})
        if kind not in tables:
            tables[kind] = build(model, rows)
        return tables[kind]

    return fetch


@kept
def units(model: "Cleaner", rows: Array) -> Array:
    """Return the table of `Units`."""
    columns = model.columns
    return like(np.array(Units(model.centre, model.unit, columns.floor, columns.ceiling)), rows)


@kept
def ranges(model: "Cleaner", rows: Array) -> Array:
    """Return the table of `Range`."""
    ends = model.standardise(np.array([model.columns.low, model.columns.high]))
    return like(np.array(Range(model.centre, model.unit, *ends)), rows)


@kept
def susceptibility(model: "Cleaner", rows: Array) -> Array:
    return like(model.susceptibility.copy(), rows)


@kept
def noise(model: "Cleaner", rows: Array) -> Array:
    """Return the table of `Noise`."""
    columns, reach = model.columns, 3 * np.sqrt(model.marginal_variance())
    ends = np.array([columns.floor, columns.ceiling, columns.low, columns.high])
    floor, ceiling, low, high = model.standardise(ends)
    low, high = np.maximum(low, -reach), np.minimum(high, reach)
    slope, least = 1 / np.maximum(high - low, 1.0), (columns.resolution / model.unit) ** 2
    # The profile is measured on full rows, so it holds their inflation already.
    profile = model.profile / model.inflation()
    return like(np.array(Noise._make([floor, ceiling, low, slope, *profile, least])), rows)


@kept
def first_noise(model: "Cleaner", rows: Array) -> Array:
    """Return `noise` with no profile, which applies only once predictions are near."""
    table = noise(model, rows) * 1
    table[Noise._fields.index("profile0") : Noise._fields.index("profile3") + 1, :] = 1
    return table


@kept
def signal(model: "Cleaner", rows: Array) -> Array:
    """Return each column's variance without its noise."""
    return like(model.marginal_variance() - 1, rows)


@kept
def errors(model: "Cleaner", rows: Array) -> Array:
    """Return the table of `Errors`, with each term's normalising constant."""
    columns, odds = model.columns, model.error_rate / (1 - model.error_rate)
    centre, low, high = model.standardise(np.array([columns.centre, columns.low, columns.high]))
    spread = columns.spread / model.unit
    width = np.maximum(high - low, spread)
    shares = odds * model.error_shares * _HEIGHTS
    weights = shares[:, None] / np.array([spread, width, spread**0, spread])
    margin = 1e-3 * width  # Rounding must not put the extreme cells out of range.
    return like(np.array(Errors(centre, spread, low - margin, high + margin, *weights)), rows)


@kept
def for_search(model: "Cleaner", rows: Array) -> Tables:
    """Solve exactly if that is cheap, or affordable where rows have gaps or leverage is high."""
    (k, d), settings = model.basis.shape, model.settings
    exact = k * k * d <= (_AFFORDABLE if model.has_gaps or model.has_high_leverage else _CHEAP)
    of_model = model.error_rate, model.tail_share, model.signal_to_noise
    of_search = settings.contagion, settings.chance, settings.scale_prior, settings.cooling
    return Tables(
        Subspace.of(model.basis, model.variances, exact, rows),
        noise(model, rows),
        Priors._make(map(float, of_model + of_search)),
    )
