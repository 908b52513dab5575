"""Truncated SVDs from SciPy and scikit-learn. They run on NumPy arrays only.

Both alternate between NumPy's BLAS and SciPy's. With threads, each library's idle workers spin on
the cores that the other needs, which is up to ten times slower than one thread. So they get one.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.linalg import svds

from ..arrays import Array
from ..threads import borrowed_cores
from .matrices import densify
from .protocol import Factors, Request
from .subspace import refine


@dataclass(frozen=True)
class Arpack:
    """Implicitly restarted Lanczos. It only multiplies by the matrix, so operators stay cheap."""

    @borrowed_cores()
    def decompose(self, matrix: Array, request: Request) -> Factors:
        start = request.rng.standard_normal(min(matrix.shape)).astype(matrix.dtype)
        # svds squares its tolerance, and raises when k is the full rank or the matrix is zero.
        U, s, Vt = svds(matrix, request.rank, tol=request.tolerance**0.5 / 4, v0=start)
        return Factors(U, s, Vt)


@dataclass(frozen=True)
class Randomized:
    """scikit-learn's `randomized_svd`, with further power steps until the tolerance is met.

    Parameters
    ----------
    n_oversamples : int, default=10
        Directions carried beyond the rank asked for.
    n_iter : int, default=2
        Power steps taken before the first test of accuracy.
    """

    n_oversamples: int = 10
    n_iter: int = 2

    def decompose(self, matrix: Array, request: Request) -> Factors:
        from sklearn.utils.extmath import randomized_svd

        matrix = densify(matrix)
        with borrowed_cores():
            _, _, Vt = randomized_svd(
                matrix,
                min(request.rank + self.n_oversamples, *matrix.shape),
                n_oversamples=0,
                n_iter=self.n_iter,
                power_iteration_normalizer="QR",
                flip_sign=False,
                random_state=int(request.rng.integers(np.iinfo(np.int32).max)),
            )
        return refine(matrix, Vt.T, request, max_steps=40)
