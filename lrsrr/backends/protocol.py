"""What a backend is asked, and what it answers."""

from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from ..arrays import Array
from ..devices import full_precision


class Factors(NamedTuple):
    """Singular triplets in descending order, standing for ``U @ diag(s) @ Vt``."""

    U: Array
    s: Array
    Vt: Array

    def product(self, out: Array | None = None) -> Array:
        """Multiply the factors out, into `out` if it is given."""
        U, s, Vt = self
        left, right = (U * s, Vt) if U.shape[0] < Vt.shape[1] else (U, s[:, None] * Vt)
        if isinstance(out, np.ndarray):
            return np.matmul(left, right, out=out)
        with full_precision(left):
            if out is None:
                return left @ right
            out[...] = left @ right
        return out

    def head(self, rank: int) -> "Factors":
        """Keep at most `rank` triplets."""
        rank = min(rank, self.s.shape[0])
        return Factors(self.U[:, :rank], self.s[:rank], self.Vt[:rank, :])

    def transposed(self) -> "Factors":
        """Return the factors of the transpose."""
        return Factors(self.Vt.T, self.s, self.U.T)


class Request(NamedTuple):
    """The triplets that are wanted. A backend may ignore everything but `rank`.

    Attributes
    ----------
    rank : int
        How many leading triplets to return. More are welcome.
    threshold : float or None
        The list may end at the first value at or below this, and that last triplet need not be
        accurate. None asks for the `rank` leading triplets, whatever their values.
    tolerance : float
        The error allowed, relative to the largest singular value.
    start : array of shape (k, n_columns) or None
        Right singular vectors of the previous matrix in this run.
    rng : numpy.random.Generator
        The run's source of randomness.
    """

    rank: int
    threshold: float | None
    tolerance: float
    start: Array | None
    rng: np.random.Generator


@runtime_checkable
class Backend(Protocol):
    """A way to compute leading singular triplets. It holds settings, never the state of a run.

    Answers are checked. One that raises, is inaccurate or misses a value above the threshold
    is replaced by an exact decomposition.

    Examples
    --------
    >>> import numpy as np
    >>> class Lapack:
    ...     def decompose(self, matrix, request):
    ...         return np.linalg.svd(matrix, full_matrices=False)
    >>> isinstance(Lapack(), Backend)
    True
    """

    def decompose(self, matrix: Array, request: Request) -> tuple[Array, Array, Array]:
        """Return ``U, s, Vt`` for the largest singular values of `matrix`, in any order."""
        ...
