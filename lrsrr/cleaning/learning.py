"""Learning a `Cleaner` from a sample of rows and a solver's low-rank part of them."""

from dataclasses import replace

import numpy as np

from ..backends import Factors, Thresholder
from ..robust import NORMAL_MAD, centre_and_spread, quantile
from ..rows.sampling import Sample
from ..threads import thread_map
from .cleaner import Cleaner

_CUTOFF, _IMAGE_CUTOFF = 3.2, 2.0
_LEARNING_SLACK = 1.0
_FOLDS = 5
_MOST_ROUNDS = 15
_MOST_COMPONENTS = 128
_SCALE_ROWS = 500
_IMAGE_RANKS = 4, 12, 36  # An occlusion must be found before there are components to fit it.


def subspace_cleaner(
    sample: Sample,
    low_rank: np.ndarray,
    rank: int,
    svd: Thresholder,
    dtype: np.dtype,
    image_shape: tuple[int, ...] | None = None,
) -> Cleaner:
    """Return the cleaner whose subspace is that of `low_rank`, and whose noise is the rest."""
    residual = sample.X - low_rank
    # An l1 fit passes through many cells exactly, and those say nothing about the noise.
    floor = _least_unit(sample, dtype)
    exact = np.abs(residual) <= floor
    if np.mean(exact) < 0.75:
        residual[exact] = np.nan
    unit = _noise_unit(residual, floor)
    centre = low_rank.mean(axis=0)
    factors = svd.leading((low_rank - centre) / unit, max(rank, 1))
    cutoffs = np.full(len(unit), _IMAGE_CUTOFF if image_shape else _CUTOFF)
    return _gaussian(centre, unit, factors, cutoffs, image_shape)


class CrossFit:
    """Refines a low-rank fit into a cleaner that has every component above the noise.

    Each round cleans each fold of the rows with a model of the other folds. So no cell vouches
    for itself, and the residuals are those that new rows will have.

    Attributes
    ----------
    cutoffs : ndarray of shape (d,)
        The strictest worth using.
    widest : ndarray of shape (d,)
        Cutoffs that no cell of the sample reaches.
    cleaned : ndarray of shape (n, d)
        The sample after the last round.
    """

    def __init__(
        self,
        sample: Sample,
        low_rank: np.ndarray,
        rank: int,
        svd: Thresholder,
        dtype: np.dtype,
        image_shape: tuple[int, ...] | None = None,
    ) -> None:
        X = sample.X
        self.X, self.svd, self.image_shape = X, svd, image_shape
        self.cutoffs = np.full(X.shape[1], _IMAGE_CUTOFF if image_shape else _CUTOFF)
        floor, residual = _least_unit(sample, dtype), X - low_rank
        self.unit = _noise_unit(residual, floor)
        self.cleaned = np.where(np.abs(residual) < 2 * _CUTOFF * self.unit, X, low_rank)
        # Folds interleave along a direction in the data, so the order of the rows is immaterial.
        place = (self.cleaned / self.unit) @ np.random.default_rng(0).standard_normal(X.shape[1])
        order = np.argsort(place, kind="stable")
        self.folds = [order[start::_FOLDS] for start in range(min(_FOLDS, len(X)))]

        ranks = [*(_IMAGE_RANKS if image_shape else ()), max(_MOST_COMPONENTS, 2 * rank)]
        for number in range(_MOST_ROUNDS):
            self.rank = ranks[min(number, len(ranks) - 1)]
            self._fit_folds()
            before, unit = self.cleaned, self.unit
            self.cleaned, residual = self._clean(self.cutoffs * _LEARNING_SLACK, np.arange(len(X)))
            self.unit = _noise_unit(residual, floor)
            moved = np.sqrt(np.mean(((self.cleaned - before) / self.unit) ** 2))
            steady = np.median(self.unit / unit) > 0.85 and moved < _MOVED
            if steady and self.rank == ranks[-1]:
                break
        self.unit = unit
        self.widest = np.maximum(
            self.cutoffs, 2 * np.nan_to_num(np.abs(residual)).max(axis=0) / unit
        )

    def _fit_folds(self) -> None:
        """Model all the rows, and from that, by one step of subspace iteration, each complement."""
        self.centre = self.cleaned.mean(axis=0)
        C = (self.cleaned - self.centre) / self.unit
        self.factors = U, s, _ = self.svd.leading(C, self.rank)
        self.models = []
        for fold in self.folds:
            others = np.ones(len(C), dtype=bool)
            others[fold] = len(C) == 1
            Q = np.where(others[:, None], U - U[others].mean(axis=0), 0.0)
            squares, axes = np.linalg.eigh(Q.T @ Q)
            keep = squares > 1e-10
            Q = Q @ (axes[:, keep] / np.sqrt(squares[keep]))
            _, s, Vt = self.svd.leading(Q.T @ C, Q.shape[1]) if keep.any() else self.factors.head(0)
            centre = self.centre + self.unit * (others @ C) / others.sum()
            factors = Factors(Q[others], s, Vt)
            self.models.append(
                _gaussian(centre, self.unit, factors, self.cutoffs, self.image_shape)
            )

    def _clean(self, cutoffs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows cleaned, and each cell's residual from the other cells of its row."""
        cleaned, residual = np.empty((2, len(rows), self.X.shape[1]))

        def clean_part(task: tuple[Cleaner, np.ndarray]) -> None:
            model, places = task
            coding = model.code(self.X[rows[places]])
            leverage = (model.variances / (model.variances + 1)) @ model.basis**2
            cleaned[places] = model.mended(coding)
            residual[places] = coding.residual * model.unit / (1 - coding.weights * leverage)

        tasks = []
        for model, fold in zip(self.models, self.folds, strict=True):
            places, model = np.flatnonzero(np.isin(rows, fold)), replace(model, cutoffs=cutoffs)
            count = -(-len(places) * self.X.shape[1] // 2**19)
            tasks += [(model, part) for part in np.array_split(places, count)] if count else []
        thread_map(clean_part, tasks)
        return cleaned, residual

    def clean(self, cutoffs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Clean some rows of the sample, each with the model that has not seen it."""
        if np.array_equal(cutoffs, self.cutoffs * _LEARNING_SLACK):
            return self.cleaned[rows]
        return self._clean(cutoffs, rows)[0]

    def cleaner(self, cutoffs: np.ndarray) -> Cleaner:
        """Return the model of all the rows."""
        return _gaussian(self.centre, self.unit, self.factors, cutoffs, self.image_shape)


_MOVED = 0.7


def _gaussian(
    centre: np.ndarray,
    unit: np.ndarray,
    factors: Factors,
    cutoffs: np.ndarray,
    image_shape: tuple[int, ...] | None,
) -> Cleaner:
    """Keep the components whose variance exceeds the noise's."""
    variances = factors.s**2 / len(factors.U)
    U, s, Vt = factors.head(int(np.sum(variances > 1.05)))
    codes = U[:, : len(s)] * s
    code_centre, code_spread = centre_and_spread(codes)
    return Cleaner(
        centre, unit, Vt, variances[: len(s)] - 1, cutoffs, image_shape,
        code_centre, np.maximum(code_spread, 1.0),
    )  # fmt: skip


def _least_unit(sample: Sample, dtype: np.dtype) -> np.ndarray:
    """Return the noise that rounding and the solver's tolerance leave in each column."""
    floor = 2e-5 * sample.spread + 2 * np.finfo(dtype).eps * np.abs(sample.centre)
    return np.where(floor > 0, floor, np.median(floor[floor > 0]) if floor.any() else 1.0)


def _noise_unit(residual: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Return each column's noise, drawn toward that of its peers where rows are few."""
    scale = quantile(np.abs(residual[:: -(-len(residual) // _SCALE_ROWS)])) / NORMAL_MAD / floor
    return floor * np.sqrt(1 + scale**2 + np.median(scale) ** 2 * (_POOL + 20 / len(residual)))


_POOL = 0.05
