"""From a block of rows to its posterior."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..arrays import Array, namespace
from .posterior import Guess, Posterior, first_search, posterior_at, resumed_search, standardised
from .regions import with_regions, within_regions
from .search import Cells, take_steps
from .tables import for_search

if TYPE_CHECKING:
    from .cleaner import Cleaner

_SINGLE_FROM = 2**16  # cells of the basis, above which the products take most of the time


def code_rows(
    X: Array, model: "Cleaner", single: bool = False, guess: Guess | None = None
) -> Posterior:
    """Find the posterior of each row of X, in fewer steps if there is a `guess`.

    With `single`, it is in float32. A large model whose noise allows it iterates in float32 in any
    case.
    """
    xp, rough = namespace(X), model.basis.size > _SINGLE_FROM and model.allows_single
    cells = standardised(X, model, single or rough)
    posterior = _search(model, cells, guess)
    if single or not rough:
        return posterior
    parts: Iterable[Array] = posterior
    return Posterior._make(
        part if part is None or part.dtype == xp.bool else xp.astype(part, X.dtype, copy=False)
        for part in parts
    )


def _search(model: "Cleaner", cells: Cells, guess: Guess | None) -> Posterior:
    if guess and guess.occluded is not None:
        return within_regions(model, cells, guess)
    search = resumed_search(model, cells, guess) if guess else first_search(model, cells)
    n_steps = model.settings.later_steps if guess else model.n_steps
    placed = guess is not None and not model.has_high_leverage
    take_steps(search, cells, for_search(model, cells.Y), n_steps, guess is None, placed)
    return with_regions(model, cells, search) if model.image_shape else posterior_at(search, cells)
