"""Backends by name, and the choice among them."""

from dataclasses import dataclass

from ..arrays import Array
from .dense import Full, Gram
from .protocol import Backend, Request
from .subspace import Subspace
from .truncated import Arpack, Randomized


@dataclass(frozen=True)
class Auto:
    """Choose the cheapest backend for each matrix, from its shape and the rank expected."""

    def choose(self, matrix: Array, request: Request, crowding: int = 0) -> Backend:
        """Compare costs in floating-point operations, with each call's overhead counted in.

        `crowding` counts the values lately just above the threshold, which slow power steps down.
        """
        short, long = sorted(matrix.shape)
        if long * short**2 < 8_000 or (short == 1 and long < 10_000):
            return Full()
        width = request.rank + Subspace.n_oversamples
        gram = short**2 * (long + 5 * short + 5_000) + 2 * long * short * request.rank
        step = 4 * long * short * max(width, 16) + width**2 * (12 * long + 8_000) + 8e6
        if request.threshold is None:
            return Subspace() if 2 * step < gram else Gram()
        n_steps = (7 if request.start is None else 3.5) + crowding / 2
        check = 8 * (16 * long * short + 2e6)
        return Subspace(max_steps=int(gram / step) + 2) if n_steps * step + check < gram else Gram()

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
        raise TypeError(f"svd must be a name or an object with a `decompose` method; got {svd!r}.")
    return svd
