"""Singular value thresholding on any backend: rank prediction, checking and fallback."""

import logging
from time import perf_counter

import numpy as np

from lrsrr.arrays import Array, to_host
from lrsrr.backends.auto import Auto, name_of
from lrsrr.backends.checks import are_triplets, nothing_above
from lrsrr.backends.dense import Full, Gram
from lrsrr.backends.matrices import count_above, epsilon, library, on_host
from lrsrr.backends.protocol import Backend, Factors, Request
from lrsrr.backends.subspace import Subspace
from lrsrr.backends.truncated import Arpack, Randomized

logger = logging.getLogger(__name__)

FIRST_GUESS = 10


class Thresholder:
    """The proximal operator of one nuclear norm in one run.

    It predicts the rank from the last call, grows it until a value falls below the threshold,
    checks the answer, and falls back on an exact method when the backend fails.

    Parameters
    ----------
    backend : Backend
        What computes the singular triplets.
    rng : numpy.random.Generator
        The run's source of randomness.

    Attributes
    ----------
    rank : int
        Rank of the last result.
    used : str
        Name of the backend that gave the last result. A fallback reads ``"arpack>gram"``.
    seconds : float
        Time spent so far.
    tolerance : float
        Error allowed, relative to the largest singular value. It may be changed between calls.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr.backends import Thresholder, resolve
    >>> shrink = Thresholder(resolve("arpack"), np.random.default_rng(0))
    >>> shrink(np.diag(np.arange(30.0)), 26.5).s.round(6)
    array([2.5, 1.5, 0.5])
    """

    def __init__(self, backend: Backend, rng: np.random.Generator) -> None:
        self.backend, self.rng = backend, rng
        self.rank, self.used, self.seconds, self.tolerance = 0, "", 0.0, 1e-8
        self._guess = FIRST_GUESS
        self._start: Array | None = None

    def __call__(self, matrix: Array, threshold: float) -> Factors:
        """Return the triplets above `threshold`, with their values reduced by it."""
        threshold = float(threshold)
        factors = self._decompose(matrix, self._guess, threshold)
        rank = count_above(factors.s, threshold)
        self._guess, self.rank = rank + 1 + max(0, min(rank - self.rank, rank // 4)), rank
        U, s, Vt = factors.head(rank)
        return Factors(U, s - threshold, Vt)

    def leading(self, matrix: Array, rank: int) -> Factors:
        """Return `rank` leading triplets (all, if there are fewer), roughly, to start a solver."""
        factors = self._decompose(matrix, rank, None).head(rank)
        self.rank = factors.s.shape[0]
        return factors

    def _decompose(self, matrix: Array, rank: int, threshold: float | None) -> Factors:
        began = perf_counter()
        start = self._start
        request = Request(
            rank=min(rank, *matrix.shape),
            threshold=threshold,
            tolerance=max(self.tolerance, 100 * epsilon(matrix)),
            start=start if start is not None and start.shape[1] == matrix.shape[1] else None,
            rng=self.rng,
        )
        if isinstance(self.backend, (Arpack, Randomized)) and not on_host(matrix):
            raise ValueError(
                f"svd={name_of(self.backend)!r} runs on NumPy arrays only. "
                "On this device use 'auto', 'gram', 'subspace' or 'full'."
            )
        factors = self._first_sound(matrix, request)
        self._start = factors.Vt
        self.seconds += perf_counter() - began
        return factors

    def _first_sound(self, matrix: Array, request: Request) -> Factors:
        """Try the chosen backend, then the Gram matrix, then LAPACK."""
        backend = self.backend
        if isinstance(backend, Auto):
            backend = backend.choose(matrix, request)
        prefix = ""
        while not isinstance(backend, Full):
            self.used = prefix + name_of(backend)
            try:
                with np.errstate(all="ignore"):  # whatever overflows fails a check
                    if isinstance(backend, Gram):
                        return backend.decompose(matrix, request)
                    return _checked(backend, matrix, request)
            except Exception as error:  # a user's backend may raise anything
                logger.debug("Backend %s gave way to an exact method: %r", self.used, error)
            prefix = prefix or self.used + ">"
            backend = Full() if isinstance(backend, Gram) else Gram()
        self.used = prefix + "full"
        return backend.decompose(matrix, request)


def _checked(backend: Backend, matrix: Array, request: Request) -> Factors:
    """Grow the rank until a value falls below the threshold, and verify what lies above it."""
    threshold, most = request.threshold, min(matrix.shape)
    while True:
        factors = _descending(backend.decompose(matrix, request), matrix)
        found = factors.s.shape[0]
        if threshold is None:
            if found < request.rank:
                raise ValueError(f"{found} triplets came back; {request.rank} were asked for.")
            return factors
        rank = count_above(factors.s, threshold)
        if rank < found or found >= most or found < request.rank:
            break
        request = request._replace(rank=min(2 * found, most), start=factors.Vt)
    kept = factors.head(rank)
    self_checking = isinstance(backend, (Subspace, Randomized)) and rank < found
    if not (self_checking or are_triplets(matrix, kept, request.tolerance)):
        raise ValueError("The triplets are not accurate.")
    limit = threshold + request.tolerance * float(factors.s[0])
    if rank < most and not nothing_above(matrix, kept.Vt, limit, request.rng):
        raise ValueError("A singular value above the threshold may have been missed.")
    return factors


def _descending(triplets: tuple[Array, Array, Array], matrix: Array) -> Factors:
    xp = library(matrix)
    U, s, Vt = (xp.astype(factor, matrix.dtype, copy=False) for factor in triplets)
    if (U.shape[0], Vt.shape[1]) != matrix.shape or not U.shape[1] == s.shape[0] == Vt.shape[0]:
        raise ValueError(f"The factors have shapes {U.shape}, {s.shape} and {Vt.shape}.")
    if not xp.all(xp.isfinite(xp.sum(U, axis=0) + s + xp.sum(Vt, axis=1))):
        raise ValueError("The factors are not finite.")
    if np.all(np.diff(to_host(s)) <= 0):
        return Factors(U, s, Vt)
    order = xp.argsort(-s)
    return Factors(xp.take(U, order, axis=1), xp.take(s, order), xp.take(Vt, order, axis=0))
