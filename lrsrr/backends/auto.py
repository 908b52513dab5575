"""Backends by name, and the choice among them."""

from dataclasses import dataclass

from lrsrr.arrays import Array
from lrsrr.backends.dense import Full, Gram
from lrsrr.backends.protocol import Backend, Request
from lrsrr.backends.subspace import Subspace
from lrsrr.backends.truncated import Arpack, Randomized


@dataclass(frozen=True)
class Auto:
    """Choose the cheapest backend for each matrix, from its shape and the rank expected."""

    def choose(self, matrix: Array, request: Request) -> Backend:
        short = min(matrix.shape)
        if short <= 12 and max(matrix.shape) <= 64:
            return Full()
        share = 3 if request.threshold is None else 12
        return Subspace() if short >= 200 and share * (request.rank + 8) <= short else Gram()

    def decompose(self, matrix: Array, request: Request) -> tuple[Array, Array, Array]:
        return self.choose(matrix, request).decompose(matrix, request)


def name_of(backend: Backend) -> str:
    name = type(backend).__name__
    return name.lower() if type(backend) in BY_NAME.values() else name


BY_NAME = {kind.__name__.lower(): kind for kind in (Auto, Full, Arpack, Randomized, Gram, Subspace)}


def resolve(svd: str | Backend) -> Backend:
    """Return the backend that a name stands for, or the user's own object unchanged."""
    if isinstance(svd, str):
        if svd not in BY_NAME:
            raise ValueError(f"svd must be one of {list(BY_NAME)} or a backend; got {svd!r}.")
        return BY_NAME[svd]()
    if isinstance(svd, type) or not isinstance(svd, Backend):
        raise TypeError(
            f"svd must be a name or an instance with a decompose(matrix, request) method; got {svd!r}."
        )
    return svd
