"""Where the compact method begins: a rough factor model of the clean rows."""

from typing import NamedTuple, TypeAlias

import numpy as np
from array_api_compat import is_dask_array

from ...arrays import Array, like, to_host
from ...backends import Thresholder
from ...rows import Rows, split_rows
from ...rows.sampling import sample_rows
from . import blocks

_ROUNDS = 24
_FALL = 0.75  # The bound falls no faster, so that true values in long tails can catch up with it.
_CLIP = 1.5  # deviations. For normal residuals r, b = 2 E min(|r|, b) is solved by about this b.
_SIGN_MARGIN = 1.5  # Keeping Z nonnegative makes atoms dearer than their singular values show.


class Start(NamedTuple):
    """The clean rows are about ``mean + scores @ components``.

    Attributes
    ----------
    mean : ndarray of shape (d,)
    components : ndarray of shape (r, d)
        Orthonormal rows. r may be zero.
    scores : array of shape (n, r)
        In the library of X. The columns are roughly centred and uncorrelated, and fall in size.
    noise : float
        The typical size of a right cell's residual.
    members : ndarray of shape (n,), optional
        If this is one of several subspaces, True for the rows that lie on it.
    """

    mean: np.ndarray
    components: np.ndarray
    scores: Array
    noise: float
    members: np.ndarray | None = None

    def weights(self, sample_weight: np.ndarray | None) -> np.ndarray:
        """Return a weight for each row, which is zero off this subspace."""
        weights = row_weights(self.scores, sample_weight)
        return weights if self.members is None else weights * self.members


Starts: TypeAlias = Start | tuple[Start, ...]


def each(start: Starts) -> tuple[Start, ...]:
    """Return a start for each subspace."""
    return (start,) if isinstance(start, Start) else start


class Spectrum(NamedTuple):
    """The sizes that a `Start` shows, from which weights and thresholds follow."""

    n: float  # the rows' total weight
    d: int
    singular_values: np.ndarray  # of the centred clean rows
    noise: float
    deviation: float  # the root mean square of a right cell about its mean; never zero

    @property
    def norm(self) -> float:
        """The Frobenius norm of the centred rows, had they no errors."""
        return self.deviation * (self.n * self.d) ** 0.5

    @property
    def weakest(self) -> float:
        """The least singular value that noise cannot explain, or zero if there is none."""
        clear = self.singular_values > self.noise * _noise_edge(self.n, self.d)
        return float(min(self.singular_values[clear], default=0.0))


def row_weights(X: Array, sample_weight: np.ndarray | None) -> np.ndarray:
    """Return a weight for each row."""
    return np.ones(X.shape[0]) if sample_weight is None else np.asarray(sample_weight, dtype=float)


def centred_scores(start: Start, weights: np.ndarray) -> tuple[Array, np.ndarray]:
    """Return the scores less their weighted mean, and that mean. Dask's come to the host."""
    scores = to_host(start.scores) if is_dask_array(start.scores) else start.scores
    centre = like(weights / weights.sum(), scores) @ scores
    return scores - centre, to_host(centre).astype(float)


def spectrum(start: Starts, sample_weight: np.ndarray | None = None) -> Spectrum:
    """Measure the start, taking its scores for uncorrelated."""
    parts = [_spectrum(part, part.weights(sample_weight)) for part in each(start)]
    counts = np.array([part.n for part in parts])
    sizes = np.array([(part.noise, part.deviation) for part in parts])
    noise, deviation = np.sqrt(counts @ sizes**2 / counts.sum()).tolist()
    values = np.concatenate([part.singular_values for part in parts])
    return Spectrum(float(counts.sum()), parts[0].d, values, noise, deviation)


def _spectrum(start: Start, weights: np.ndarray) -> Spectrum:
    n, d, (scores, _) = float(weights.sum()), len(start.mean), centred_scores(start, weights)
    variances = to_host(like(weights / n, scores) @ scores**2).astype(float)
    deviation = np.sqrt(variances.sum() / d + start.noise**2) or np.abs(start.mean).max() or 1.0
    return Spectrum(n, d, np.sqrt(n * variances), float(start.noise), float(deviation))


def clipped_start(
    X: Array, rank: int, svd: Thresholder, sample_weight: np.ndarray | None = None
) -> Start:
    """Fit `rank` components to X, with each cell held within a few deviations of the last fit.

    A round is one step of subspace iteration, so the rows meet only in rank × d sums.
    """
    weights = row_weights(X, sample_weight)
    sample = sample_rows(X, weights=weights)  # Medians are not sums.
    rows = split_rows(X, w=weights)
    mean, spread, bound = sample.centre, sample.spread, _CLIP
    unit = float(np.sqrt(np.mean(spread**2))) / _CLIP  # The noise is bound × unit.
    edge = _noise_edge(weights.sum(), len(mean))
    rows.sum(blocks.clip_about, mean, bound * spread)
    components = np.linalg.qr(svd.rng.standard_normal((len(mean), rank)))[0].T
    for _ in range(_ROUNDS):
        mean, values, components = _power_step(rows, mean, components, svd)
        # A component that the noise could explain would let the wild cells out, round by round.
        clear = components[values > edge * bound * unit]
        # So would one that leans on a single column, since it follows a cell by its leverage.
        room = spread * np.maximum(1 - np.sum(clear**2, axis=0), 0)
        clipped, counts = rows.sum(blocks.clip_about_fit, mean, clear, bound * room)
        bound = max(2 * float(clipped.sum() / (counts @ room or 1.0)), _FALL * bound)
    return Start(mean, components, rows.collect(blocks.scores, mean, components), bound * unit)


def atoms_are_cheaper(
    X: Array, start: Start, noise_penalty: float, sample_weight: np.ndarray | None = None
) -> bool:
    """Tell whether eq. 4 would rather hold the start's residual R in Z A than in E.

    As errors it costs λ1 ‖R‖₁. As atoms it costs 2 Σ √σ, at most 2 m √(‖R‖ / √m) for
    m = min(n, d). If that is less, the solution has full rank, and needs `full_rank_start` and
    m + 1 atoms.
    """
    weights = row_weights(X, sample_weight)
    rows, m = split_rows(X, w=weights, S=start.scores), min(np.count_nonzero(weights), X.shape[1])
    absolute, squared = rows.sum(blocks.residual_norms, start.mean, start.components)
    return bool(noise_penalty * absolute > _SIGN_MARGIN * 2 * m * (squared / m) ** 0.25)


def full_rank_start(
    X: Array, start: Start, svd: Thresholder, sample_weight: np.ndarray | None = None
) -> Start:
    """Return the principal components of X itself, with its missing cells taken from `start`."""
    rows = split_rows(X, w=row_weights(X, sample_weight), S=start.scores)
    rows.sum(blocks.fill, start.mean, start.components)
    mean = start.mean
    components = np.linalg.qr(svd.rng.standard_normal((len(mean), min(X.shape))))[0].T
    for _ in range(3):  # One step finds the span, and the others turn towards the principal axes.
        mean, _, components = _power_step(rows, mean, components, svd)
    return Start(mean, components, rows.collect(blocks.scores, mean, components), start.noise)


def _noise_edge(n: float, d: int) -> float:
    """Return the largest singular value of n × d cells of unit noise."""
    return n**0.5 + d**0.5


def _power_step(
    rows: Rows, mean: np.ndarray, components: np.ndarray, svd: Thresholder
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean of the blocks' C, and the singular values and right vectors of Qᵀ C̃.

    C̃ is C centred, and Q is an orthonormal basis of its scores on `components`.
    """
    total, sums, cross = rows.sum(blocks.score_moments, mean, components)
    shift = sums / total
    cross -= np.outer(components @ shift, sums)
    squares, V = np.linalg.eigh(cross @ components.T)
    least = np.finfo(rows.dtype).eps * squares[-1] or 1.0
    projected = (V / np.sqrt(np.maximum(squares, abs(least)))).T @ cross
    _, values, Vt = svd.leading(projected, len(components))
    return mean + shift, values, Vt
