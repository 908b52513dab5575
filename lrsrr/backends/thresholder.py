"""Singular value thresholding on any backend: rank prediction, checking and fallback."""

import logging
from contextlib import suppress
from time import perf_counter

import numpy as np

from ..arrays import Array, like, to_host
from ..devices import full_precision
from .auto import Auto, name_of
from .checks import are_leading, are_triplets, descending, nothing_above
from .dense import Full, Gram
from .matrices import count_above, epsilon, on_host
from .protocol import Backend, Factors, Request
from .subspace import Subspace
from .truncated import Arpack, Randomized

logger = logging.getLogger(__name__)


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
    expected : int
        How many triplets the next call asks for first. Set it if you know better.
    used : str
        Name of the backend that gave the last result. A fallback reads ``"arpack>gram"``.
    seconds : float
        Time spent so far.
    tolerance : float
        Error allowed, relative to the largest singular value. It may be changed between calls.
    thorough : bool
        Whether even `Subspace` is tested for a missed value. Its warm start finds one within a few
        calls, so a method that certifies its own solution may turn this off.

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
        self.expected, self.thorough = 10, True
        self._crowding = self._failures = self._pause = 0
        self._start: Array | None = None

    def __call__(self, matrix: Array, threshold: float) -> Factors:
        """Return the triplets above `threshold`, with their values reduced by it."""
        threshold = float(threshold)
        factors = self._decompose(matrix, self.expected, threshold)
        values = to_host(factors.s)
        rank = count_above(values, threshold)
        self._crowding = rank - count_above(values, 1.25 * threshold)
        self.expected, self.rank = rank + 1 + max(0, min(rank - self.rank, rank // 4)), rank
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
            rank=max(1, min(rank, *matrix.shape)),
            threshold=threshold,
            tolerance=max(self.tolerance, 100 * epsilon(matrix)),
            start=start if start is not None and start.shape[1] == matrix.shape[1] else None,
            rng=self.rng,
        )
        if isinstance(self.backend, Arpack | Randomized) and not on_host(matrix):
            raise ValueError(
                f"svd={name_of(self.backend)!r} runs on NumPy arrays only. "
                "On this device use 'auto', 'gram', 'subspace' or 'full'."
            )
        with np.errstate(all="ignore"), full_precision(matrix):  # Whatever overflows fails a check.
            factors = self._first_sound(matrix, request)
        self._start = factors.Vt
        self.seconds += perf_counter() - began
        return factors

    def _first_sound(self, matrix: Array, request: Request) -> Factors:
        """Try the chosen backend, then the Gram matrix, then LAPACK."""
        try:
            return self._grow(matrix, request)
        except Exception as error:  # A user's backend may raise anything.
            logger.debug("Backend %s gave way to an exact method: %r", self.used, error)
            if self.used == "full":
                raise
        failed = self.used
        self._failures += 1
        self._pause = self._failures
        if failed != "gram":
            with suppress(FloatingPointError, np.linalg.LinAlgError):
                self.used = f"{failed}>gram"
                return Gram().decompose(matrix, request)
        self.used = f"{failed}>full"
        return Full().decompose(matrix, request)

    def _choose(self, matrix: Array, request: Request) -> Backend:
        if not isinstance(self.backend, Auto):
            return self.backend
        choice = self.backend.choose(matrix, request, self._crowding)
        if self._pause and isinstance(choice, Subspace):  # A hard spectrum tends to stay hard.
            self._pause -= 1
            return Gram()
        return choice

    def _grow(self, matrix: Array, request: Request) -> Factors:
        """Ask for more triplets until none above the threshold is left out."""
        threshold, most, misses = request.threshold, min(matrix.shape), 0
        given, model = matrix, np.empty(0, matrix.dtype) if on_host(matrix) else matrix
        while misses < 2:
            backend = self._choose(matrix, request)
            self.used = name_of(backend)
            if isinstance(backend, Full | Gram):
                return backend.decompose(given, request)
            if isinstance(backend, Subspace) and _single_suffices(matrix, request):
                matrix = matrix.astype(np.float32)
            factors = descending(backend.decompose(matrix, request), matrix)
            found = factors.s.shape[0]
            power_steps = isinstance(backend, Subspace | Randomized)  # sound by construction
            if threshold is None and found >= request.rank:
                wanted = factors.head(request.rank)
                if power_steps or are_leading(matrix, wanted, request.tolerance, self.rng):
                    return factors
                raise ValueError("These are not the leading triplets.")
            if threshold is None or (found < request.rank and factors.s[-1] > threshold):
                raise ValueError(f"{found} triplets came back; {request.rank} were asked for.")
            kept = factors.head(count_above(factors.s, threshold))
            rank = kept.s.shape[0]
            if rank < found or found >= most:
                refined = power_steps and rank < found
                if not (refined or are_triplets(matrix, kept, request.tolerance)):
                    raise ValueError("The triplets are not accurate.")
                limit = threshold + request.tolerance * float(factors.s[0])
                complete = rank >= most or (isinstance(backend, Subspace) and not self.thorough)
                if complete or nothing_above(matrix, kept.Vt, limit, self.rng):
                    return Factors(*(like(factor, model) for factor in factors))
                misses += 1
            request = request._replace(rank=min(2 * found, most), start=factors.Vt)
        raise ValueError("A singular value above the threshold may have been missed.")


def _single_suffices(matrix: Array, request: Request) -> bool:
    """Tell whether power steps may run on a single-precision copy, which halves their cost."""
    double = isinstance(matrix, np.ndarray) and matrix.dtype == np.float64
    return double and request.tolerance >= 1e-5 and 1e-12 < (request.threshold or 0) < 1e12
