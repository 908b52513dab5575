"""From a block of rows to its posterior."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from .regions import with_regions
from .search import Cells, Posterior, Search

if TYPE_CHECKING:
    from .cleaner import Cleaner

__all__ = ["Posterior", "code_rows"]

_SINGLE_FROM = 2**16  # cells of the basis, above which the products take most of the time
_FARTHEST = 1e15  # in units of the noise: its square fits in float32


def code_rows(X: Array, model: "Cleaner", single: bool = False) -> Posterior:
    """Find the posterior of each row of X. With `single`, it is in float32.

    A large model whose noise allows it iterates in float32 in any case.
    """
    xp, rough = namespace(X), model.basis.size > _SINGLE_FROM and model.allows_single
    plain = Search(model, standardised(X, model, single or rough)).run()
    posterior = with_regions(plain) if model.image_shape else plain.posterior()
    if single or not rough:
        return posterior
    parts: Iterable[Array] = posterior
    return Posterior._make(
        part if part is None or part.dtype == xp.bool else xp.astype(part, X.dtype, copy=False)
        for part in parts
    )


def standardised(X: Array, model: "Cleaner", single: bool = False) -> Cells:
    """Return the cells of X as the model sees them."""
    xp, columns = namespace(X), model.columns
    at_bound = (like(columns.floor, X) == X) | (like(columns.ceiling, X) == X)
    Y = xp.clip((X - like(model.centre, X)) / like(model.unit, X), -_FARTHEST, _FARTHEST)
    Y = xp.astype(Y, xp.float32) if single else Y
    observed, wrong = X == X, xp.empty_like(Y)
    kernels.error_density(wrong, Y, at_bound, like(model.errors(), Y))
    return Cells(xp.where(observed, Y, 0.0), observed, at_bound, wrong)
