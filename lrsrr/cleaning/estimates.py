"""From sums over rows to a better model: the M step."""

from dataclasses import replace

import numpy as np
from scipy.linalg import lapack

from ..arrays import like
from ..backends import Thresholder
from .cleaner import Cleaner
from .sums import CellSums, Moments, Summing

_OVERSHOOT = 1.5  # EM creeps, so each factor is raised to this power.
_MOST_RATE = 0.5  # Beyond it, the wrong cells would be the rule.
_LEAST_SHARE = 0.3  # of right cells in a column. A larger gain than one over this adds only noise.


def gain(share: np.ndarray) -> np.ndarray:
    """Return the factor by which a column's share of right cells makes up for the others."""
    return 1 / np.maximum(share, _LEAST_SHARE)


def most_components(model: Cleaner, n_rows: float) -> int:
    """Return the limit on the rank, where the user has set none."""
    return max(model.settings.components, 2 * model.strong_components(n_rows))


def with_errors(model: Cleaner, sums: CellSums) -> Cleaner:
    """Estimate how often cells are wrong, and in which ways."""
    count, settings = max(sums.observed.sum(), 1.0), model.settings
    rates = _overshoot(sums.wrong.sum(axis=1) / count, model.error_rate * model.error_shares)
    rate = float(np.clip(rates.sum(), settings.least_rate, _MOST_RATE))
    # A kind of error whose share reached zero could never come back.
    rates = np.maximum(rates, rate * np.array([1e-3, 1e-3, 1e-3, settings.least_wild_share]))
    return replace(
        model,
        error_rate=rate,
        error_shares=rates / rates.sum(),
        occluded_share=sums.occluded_share(),
    )


def susceptibility(model: Cleaner, sums: CellSums) -> np.ndarray:
    """Return each column's error rate over the model's, counting only errors with evidence.

    In a column that nothing predicts, an error cannot be told from a long tail. Such a column has
    no vote on the rate, and expects no errors if the voters have none.
    """
    least = model.settings.least_rate
    left = model.inflation() * (sums.squared_noise + 1e-9) / (sums.squares + 1e-9)
    by_chance = 2 / np.sqrt(sums.right + 1)
    explained = np.maximum(1 - left - by_chance, 0)
    rate = (explained @ sums.wrong.sum(axis=0) - 1) / (explained @ sums.observed + 1)
    return np.minimum((max(rate - least, 0) + least * explained) / model.error_rate, 1.0)


def with_noise(model: Cleaner, sums: CellSums) -> Cleaner:
    """Estimate each column's noise, its profile, and the weight of its tails."""
    right = max(sums.right.sum(), 1e-9)
    odds = (sums.in_tails.sum() + 1e-9) / max(right - sums.in_tails.sum(), 1e-9)
    odds = _overshoot(odds, model.tail_share / (1 - model.tail_share))
    # Errors and heavy tails explain the same cells. If the tails died out, they could not return.
    least = min(model.error_rate**0.5 / 2, model.settings.least_tail_share)
    tail_share = float(np.clip(odds / (1 + odds), least, 1 - least))

    spread, seen = model.columns.spread, sums.right > 1e-6
    variance = np.where(seen, sums.squared_noise * model.unit**2 / (sums.right + 1e-9), spread**2)
    # Left alone, a column's noise can sink to nothing while its leverage rises to 1 (Heywood).
    variance *= np.maximum(model.inflation() / model.settings.most_inflation, 1)
    # A column that is mostly flagged has lost its way, and must be learned afresh.
    lost = sums.right < sums.observed * (1 - model.error_rate) / 3
    variance = np.where(lost, spread**2, variance)
    # The median column counts for one more cell, so that no column claims to have no noise.
    variance += np.median(variance / spread**2) * spread**2 / (sums.right + 1)
    unit = np.sqrt(variance + model.columns.resolution**2)

    # The rows' scales have a geometric mean of 1, so the profile takes over whatever they share.
    profile = _profile(model, sums) * np.exp(sums.log_row_scale.sum() / right)
    profile = np.maximum(profile * model.unit**2, model.columns.resolution**2) / unit**2
    return replace(model, unit=unit, profile=np.where(lost, 1.0, profile), tail_share=tail_share)


def _profile(model: Cleaner, sums: CellSums) -> np.ndarray:
    """Scale each term by its mean score, and shrink each column's shape to the common one."""
    counts, scores = sums.profile_counts + 1e-2, sums.profile_scores
    factor = (scores.sum(axis=0) + 1e-2) / (sums.right + 1e-2)
    own = np.log(model.profile * factor) + 2 * np.log((scores / factor + 1e-2) / counts)
    level = np.vecdot(own.T, counts.T) / counts.sum(axis=0)
    shape = (np.vecdot(own - level, counts) / counts.sum(axis=1))[:, None]
    belief = counts / (counts + model.settings.profile_prior)
    profile = np.exp(belief * own + (1 - belief) * (level + shape))
    return np.maximum(profile, model.settings.profile_floor * profile.mean(axis=0))


def _overshoot(new: np.ndarray, old: np.ndarray | float) -> np.ndarray:
    return new * np.clip(new / old, 0.5, 2) ** (_OVERSHOOT - 1)


def kinship(model: Cleaner, whole: Cleaner) -> float:
    """Return 1 for a subspace as noisy as the whole, and near 0 for one that predicts far better.

    The first leans on the whole, and the second has nothing to learn from it.
    """
    return min(float(np.median(model.unit / whole.unit)), 1.0) ** 2


def leaning(model: Cleaner, whole: Cleaner) -> Cleaner:
    """Hold a subspace's noise and errors to the whole's, since few rows make both look slight."""
    unit = np.maximum(model.unit, whole.unit * np.median(model.unit / whole.unit))
    profile = model.profile * (model.unit / unit) ** 2
    rate = min(model.error_rate, whole.error_rate / kinship(model, whole))
    return replace(model, unit=unit, profile=profile, error_rate=rate)


def borrowing(model: Cleaner, whole: Cleaner, share: float, svd: Thresholder) -> Cleaner:
    """Add a share of the whole's covariance, which holds what a few rows cannot show."""
    theirs = np.sqrt(share) * whole.loadings() * (whole.unit / model.unit)
    theirs = theirs[np.vecdot(theirs, theirs) > 0.1]  # The rest would be lost in the noise.
    if not len(theirs):
        return model
    loadings = np.vstack([model.loadings(), theirs])
    _, values, Vt = svd.leading(loadings, max(len(model.basis), len(whole.basis)))
    kept = values > 0.1
    return replace(model, basis=Vt[kept], variances=values[kept] ** 2)


def with_subspace(
    model: Cleaner, moments: Moments, how: Summing, noise: float, most: int, svd: Thresholder
) -> tuple[Cleaner, np.ndarray]:
    """Keep the components that stand above the `noise` variance. Return all the axes found, too."""
    centre, variances, axes = principal_axes(moments, how, model.unit, svd)
    basis, variances = components(variances, axes, moments.weight, noise, most)
    return replace(model, centre=centre, basis=basis, variances=variances), axes


def principal_axes(
    moments: Moments, how: Summing, unit: np.ndarray, svd: Thresholder
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean of the rows, and the leading variances and axes of the rows over `unit`.

    With C the covariance and Q the probe, C ≈ Fᵀ F for F = L⁻¹ Q C, where L Lᵀ = Q C Qᵀ (Nyström).
    That is exact if C has no higher a rank than Q.
    """
    dtype = np.float32 if how.single else np.float64  # The sketch is no finer.
    mean, probe = moments.total / moments.weight, how.probe
    sketch = np.multiply.outer(probe @ moments.total, -mean, dtype=dtype)
    sketch += moments.sketch
    core, centre = (sketch @ like(probe, sketch).T).astype(float), how.origin + how.unit * mean
    scale = np.maximum(core.diagonal(), 1e-30) ** -0.5  # The components differ hugely in size.
    core *= scale * scale[:, None]
    # Pivoting leaves out the rows of the probe that see nothing beyond the others.
    root, pivots, rank, _ = lapack.dpstrf(core, tol=1e-9)
    if not rank:
        return centre, np.empty(0), probe[:0]
    kept, inverse = pivots[:rank] - 1, lapack.dtrtri(np.triu(root[:rank, :rank]))[0]
    mixing = np.zeros((len(probe), rank), dtype)
    mixing[kept] = inverse * scale[kept, None]
    factor = mixing.T @ sketch * (how.unit / unit / moments.weight**0.5)
    _, values, Vt = svd.leading(factor, rank)
    return centre, values**2, Vt


def widened_probe(axes: np.ndarray, width: int, rng: np.random.Generator) -> np.ndarray:
    """Return some orthonormal axes, and random rows outside them up to that `width`."""
    (k, d), axes = axes.shape, axes[:width]
    if k >= width:
        return axes
    fresh = rng.standard_normal((width - k, d)) / np.sqrt(d)
    return np.vstack([axes, fresh - fresh @ axes.T @ axes])


def components(
    variances: np.ndarray, axes: np.ndarray, n_rows: float, noise: float, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Take the noise out of the variances along some rows' principal axes, and choose a rank.

    Noise of variance 1 in n rows adds 1 + d / n to a component's variance, and alone reaches
    (1 + √(d / n))² (Marchenko and Pastur). Real spectra run on below that edge, so as many
    components again are kept, shrunk by their small variances.
    """
    aspect = axes.shape[1] / n_rows
    variances = variances - noise * (1 + aspect)
    clear = np.count_nonzero(variances > 2 * noise * aspect**0.5)
    rank = min(2 * clear, np.count_nonzero(variances > 1e-3 * noise), most)
    return np.ascontiguousarray(axes[:rank]), variances[:rank]
