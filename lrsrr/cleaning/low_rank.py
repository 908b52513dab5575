"""Between a decomposition X = L + E and the model of clean rows, in both directions."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..arrays import Array, like, namespace, persisted, precision, to_host
from ..robust import NORMAL_MAD, count_observed
from ..rows.local import LocalRows
from ..rows.sampling import sample_rows, take_rows
from ..solver import Solver
from ..threads import borrowed_cores
from .calibration import calibrated, repairs_and_scales
from .cleaner import Cleaner
from .columns import FINEST
from .problem import CleaningProblem

_SAMPLE_CELLS = 2**16
_GROSS = 5.0  # deviations of the noise, beyond which a cell of E counts towards the error rate
_EXACT = 1e-4  # of L: a hundred times the residual at which an exact pursuit stops


def is_exact(X: Array, parts: dict[str, Array]) -> bool:
    """Tell whether the cells that L passes through leave no doubt about it.

    Two rows of a space of rank r can agree in r − 1 cells. So if one passes through more than
    (observed + r) / 2 cells, no other comes near it. That must hold in every row and column, and
    each component must be far larger than the tolerance, or it may be fitting faint noise.
    """
    values, components = (to_host(parts[name]) for name in ("singular_values", "components"))
    values, sparse, xp = values.astype(float), parts["sparse"], namespace(X)
    if np.any(values < _EXACT * np.linalg.norm(values)):
        return False
    size = np.sqrt(values**2 @ components**2 / X.shape[0])  # of L, in each column
    # Pursuit is as accurate in a faint column as in a usual one, but must get two digits right.
    allowed = np.clip(_EXACT * np.median(size), _EXACT * size, _EXACT**0.5 * size)
    tolerance = like(allowed + np.finfo(precision(X)).eps * size.max(), X)
    observed, wrong = X == X, _outside(sparse, -tolerance, tolerance)
    margins = (
        xp.count_nonzero(observed, axis=axis) - 2 * xp.count_nonzero(wrong, axis=axis)
        for axis in (0, 1)
    )
    return all(int(xp.min(margin)) > len(values) for margin in margins)


def _outside(values: Array, low: Array, high: Array) -> Array:
    return (values < low) | (values > high)


def learn_low_rank(X: Array, sparse: Array, solver: Solver, random_state: Any) -> Cleaner:
    """Learn the model of clean rows, and keep the components that stand clear of the noise.

    The gross cells of pursuit's `sparse` part are hidden from learning. Errors that recur in a few
    rows, as a passer-by does in a video, would otherwise predict each other and become components.
    """
    xp, whole = namespace(X), sample_rows(X)
    limit, centre = like(_GROSS * whole.spread, X), like(whole.centre, X)
    far = _outside(X, centre - limit, centre + limit)
    X = xp.where(far & _outside(sparse, -limit, limit), xp.nan, X)
    sample = sample_rows(X)
    (n, d), observed = sample.X.shape, count_observed(sample.X)
    # A matrix of rank r has r (n + d − r) degrees of freedom, which the cells must outnumber.
    ranks = np.arange(1, min(n, d))
    most = max(int(np.sum(ranks * (n + d - ranks) < observed)), 1)
    problem = CleaningProblem(X, sample, rank=most)
    model = solver.solve(problem, random_state=random_state).variables["cleaner"]
    right = max(observed, 1) / (n * d) * (1 - model.error_rate)
    model = _without_noise(model, n if sample.complete else X.shape[0], noise=1 / right)
    hidden = 1 - observed / (n * d) / (count_observed(whole.X) / math.prod(whole.X.shape) or 1.0)
    return _with_wild_errors(model, max(float(hidden), 0.0))


def _with_wild_errors(model: Cleaner, rate: float) -> Cleaner:
    """Expect, in every column, this further share of cells to be far out."""
    rates = model.error_rate * model.error_shares + [0, 0, 0, rate]
    total = float(rates.sum())
    susceptibility = (model.error_rate * model.susceptibility + rate) / total
    shares = rates / total
    return replace(
        model, error_rate=min(total, 0.5), error_shares=shares, susceptibility=susceptibility
    )


def _without_noise(model: Cleaner, n_rows: int, noise: float) -> Cleaner:
    """Drop the components, and the part of the centre outside them, that add more than they fit.

    With β = d / n, a component pays if its variance, over that of the `noise`, exceeds
    1 + β + 8 β / (1 + β + √(β² + 14 β + 1)) (Gavish and Donoho). The rest of the centre pays if
    its square exceeds twice the β that noise gives it (Mallows).
    """
    beta = len(model.unit) / n_rows
    edge = 1 + beta + 8 * beta / (1 + beta + math.sqrt(beta**2 + 14 * beta + 1))
    kept = model.variances > noise * edge
    basis, centre = model.basis[kept], model.centre / model.unit
    outside = centre - (basis @ centre) @ basis
    if outside @ outside < 2 * noise * beta:
        model = replace(model, centre=model.centre - outside * model.unit)
    by_component = "basis", "variances", "code_centre", "code_spread"
    return replace(model, **{name: getattr(model, name)[kept] for name in by_component})


def parts_of(X: Array, model: Cleaner) -> dict[str, Array]:
    """Return the variables of `RobustPCAProblem` for the L that `model` finds in X."""
    xp, low_rank = namespace(X), persisted(model.project(X))
    # The rows of L lie in the span of the basis and the centre, so its SVD is a small one.
    centre = model.centre / model.unit
    outside = np.linalg.norm(centre - (model.basis @ centre) @ model.basis)
    apart = outside > math.sqrt(len(centre) / X.shape[0])  # as `_without_noise` leaves it, or zero
    directions = np.vstack([model.basis, centre]) if apart else model.basis
    span = np.linalg.qr((directions * model.unit).T).Q
    scores = low_rank @ like(span, X)
    values, axes = _singular_pairs(xp.astype(scores, xp.float64))
    return {
        "low_rank": low_rank,
        "sparse": xp.where(X == X, X - low_rank, 0.0),
        "singular_values": like(values, X),
        "components": like(axes @ span.T, X),
    }


def _singular_pairs(A: Array) -> tuple[np.ndarray, np.ndarray]:
    """Return the singular values and right vectors of a tall matrix, by sums over its rows.

    Squaring blurs the small values, so they are measured afresh along the vectors.
    """
    xp = namespace(A)
    axes = np.linalg.eigh(to_host(A.T @ A)).eigenvectors
    values = np.sqrt(to_host(xp.sum((A @ like(axes, A)) ** 2, axis=0)))
    order = np.argsort(-values)
    return values[order], axes.T[order]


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
    rows, fits = (to_host(take_rows(array, np.sort(chosen))) for array in (X, low_rank))
    errors = np.abs(rows - fits)[rows == rows]
    # L can pass through as many cells as it has degrees of freedom. The rest show the noise.
    fitted = min(len(basis) * (n + d - len(basis)) / (n * d), 0.5)
    noise = np.quantile(errors, (1 + fitted) / 2) / NORMAL_MAD if errors.size else 0.0
    rounding = 2 * np.finfo(precision(X)).eps * np.abs(centre).max()
    unit = max(noise, FINEST * np.sqrt(variances.sum() / d) + rounding) or 1.0
    rate = np.sum(errors > _GROSS * unit) / max(errors.size, 1)

    seen = variances > 0.05 * unit**2
    model = Cleaner.gaussian(centre, np.full(d, unit), basis[seen], variances[seen] / unit**2, rate)
    return calibrated(model, *repairs_and_scales([LocalRows(rows, {})], [model]))
