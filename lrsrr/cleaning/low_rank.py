"""The model of clean rows that a finished decomposition X = L + E implies."""

import numpy as np

from ..arrays import Array, like, namespace, precision, to_host
from ..robust import NORMAL_MAD
from ..rows import map_rows
from ..rows.sampling import take_rows
from ..threads import borrowed_cores
from .calibration import calibrated, held_out_reading
from .cleaner import Cleaner
from .columns import FINEST

_SAMPLE_CELLS = 2**16
_GROSS = 5.0  # deviations of the noise, beyond which a cell of E counts towards the error rate


@borrowed_cores()  # Too little work to wake BLAS threads, which would spin long after it.
def cleaner_of_low_rank(X: Array, low_rank: Array, components: Array) -> Cleaner:
    """Model the rows of L, whose right singular vectors are given, with one level of noise."""
    (n, d), xp = X.shape, namespace(X)
    basis = to_host(components).astype(float)
    centre = to_host(xp.sum(low_rank, axis=0, dtype=xp.float64)) / n
    codes = low_rank @ components.T - like(basis @ centre, components)
    variances, axes = np.linalg.eigh(to_host(codes.T @ codes).astype(float) / n)
    variances, basis = np.maximum(variances[::-1], 0), axes[:, ::-1].T @ basis

    chosen = np.random.default_rng(0).permutation(n)[: -(-_SAMPLE_CELLS // d)]
    rows = take_rows(X, np.sort(chosen))
    errors = np.abs(rows - take_rows(low_rank, np.sort(chosen)))[rows == rows]
    # L can pass through as many cells as it has degrees of freedom. The rest show the noise.
    fitted = min(len(basis) * (n + d - len(basis)) / (n * d), 0.5)
    noise = np.quantile(errors, (1 + fitted) / 2) / NORMAL_MAD if errors.size else 0.0
    rounding = 2 * np.finfo(precision(X)).eps * np.abs(centre).max()
    unit = max(noise, FINEST * np.sqrt(variances.sum() / d) + rounding) or 1.0
    rate = np.sum(errors > _GROSS * unit) / max(errors.size, 1)

    seen = variances > 0.05 * unit**2
    model = Cleaner.gaussian(centre, np.full(d, unit), basis[seen], variances[seen] / unit**2, rate)
    reading = map_rows(rows, held_out_reading, model)
    return calibrated(model, reading[:, :-1], reading[:, -1])
