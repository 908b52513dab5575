"""Rows that no subspace explains."""

import numpy as np
from numpy.typing import NDArray

from .coordinates import unit_rows
from .neighbours import nearest

_REGRESSORS, _DRAWS = 10, 5
_RIDGE = 1e-5  # above the rounding of cosines in single precision
_EXCESS = 6  # times the median squared residual
_CHANCE = 0.5  # of the squared residual that random rows leave


def unexplained_rows(X: NDArray, seed: int) -> NDArray:
    """Return True for each row that is badly rebuilt, and hardly better by its neighbours.

    Each unit row is regressed on its nearest neighbours by angle, and on as many random rows.
    It is unexplained if the first squared residual is several times the median of all, and over
    half of the second. The second test spares a cluster that is merely noisier than the rest.
    """
    n = len(X)
    if n <= 2 * _REGRESSORS:
        return np.zeros(n, dtype=bool)
    rows = unit_rows(X).astype(np.float32)
    products = rows @ rows.T

    def residuals(others: NDArray) -> NDArray:
        gram = products[others[:, :, None], others[:, None]] + _RIDGE * np.eye(_REGRESSORS)
        cosines = np.take_along_axis(products, others, axis=1)[:, :, None]
        return np.maximum(1 - np.sum(cosines * np.linalg.solve(gram, cosines), axis=(1, 2)), _RIDGE)

    shifts = np.random.default_rng(seed).integers(1, n, (_DRAWS, n, _REGRESSORS))
    near = residuals(nearest(products, _REGRESSORS))
    chance = np.median([residuals((np.arange(n)[:, None] + s) % n) for s in shifts], axis=0)
    return (near > _EXCESS * np.median(near)) & (near > _CHANCE * chance)
