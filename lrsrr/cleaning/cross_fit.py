"""Refining a low-rank fit into a cleaner that has every component above the noise."""

from dataclasses import replace

import numpy as np

from ..backends import Factors, Thresholder
from ..rows.sampling import Sample
from ..threads import even_slices, thread_map
from .cleaner import CUTOFF, Cleaner
from .learning import gaussian, noise_unit

_FOLDS, _FEW_ROWS = 5, 400  # Twice the folds where every row held out is missed.
_MOST_ROUNDS = 15
_COMPONENTS = 128
_IMAGE_RANKS = 2, 5, 12, 36  # An occlusion must be found before there are components to fit it.
_CELLS_PER_TASK = 2**18
_LARGE = 2**20  # cells; beyond this a round is dear, and a few unsettled cells matter little
_MOVED = 0.25  # the mean squared change of a cell, in noise units, at which the rounds may end
_STEADY = 0.9  # the share of the noise that a round must leave for the rounds to end


class CrossFit:
    """Rounds in which each fold of the rows is cleaned by a model of the other folds.

    So no cell vouches for itself, and the residuals are those that new rows will have.

    Attributes
    ----------
    cutoffs : ndarray of shape (d,)
        Those used in learning.
    cleaned : ndarray of shape (n, d)
        The sample after the last round.
    """

    def __init__(
        self,
        sample: Sample,
        low_rank: np.ndarray,
        rank: int,
        svd: Thresholder,
        image_shape: tuple[int, ...] | None = None,
    ) -> None:
        X = sample.X
        self.sample, self.X, self.svd, self.image_shape = sample, X, svd, image_shape
        residual = X - low_rank
        self._next_unit = unit = noise_unit(residual, sample)
        self.cleaned = np.where(np.abs(residual, out=residual) < 2 * CUTOFF * unit, X, low_rank)
        if image_shape:  # The low-rank part may have followed a solid patch that is now missing.
            self.cleaned = np.where(np.isnan(X), sample.centre, self.cleaned)
        self.folds, self.large = _folds(sample), X.size > _LARGE

        self.rank = max(_COMPONENTS, 2 * rank)
        for small_rank in _IMAGE_RANKS if image_shape else ():
            self._round(small_rank)
        for _ in range(_MOST_ROUNDS):
            if self._round(self.rank):
                break

    def relearn(self, cutoffs: np.ndarray) -> None:
        """Move to other cutoffs. The model regains the variation that stricter ones removed."""
        limits = cutoffs * self.unit
        for _ in range(1 if self.large else _MOST_ROUNDS):
            # Neither a falling nor a rising noise estimate may tighten them.
            if self._round(self.rank, np.maximum(cutoffs, limits / self._next_unit)):
                break

    def _round(self, rank: int, cutoffs: np.ndarray | None = None) -> bool:
        """Refit and clean once. Tell whether the noise and the cleaned rows have settled."""
        self.unit, before = self._next_unit, self.cleaned
        # In very precise data, true values have long tails and gross errors lie far beyond them.
        precision = np.median(self.sample.spread / self.unit)
        usual = np.full(len(self.unit), np.clip(precision**0.5 / 6, CUTOFF, 4 * CUTOFF))
        self.cutoffs = usual if cutoffs is None else cutoffs
        self._fit_folds(rank)
        self.cleaned, self._residual = self._clean(self.cutoffs, np.arange(len(self.X)))
        self._next_unit = noise_unit(self._residual, self.sample)
        before -= self.cleaned
        moved = np.einsum("ij,ij->j", before, before) @ self._next_unit**-2 / before.size
        return bool(
            np.median(self._next_unit / self.unit) > _STEADY
            and moved < _MOVED * (1 + 3 * self.large)
        )

    def wide_cutoffs(self) -> list[np.ndarray]:
        """Return cutoffs well beyond the sample's largest residual, and well beyond its range."""
        return [
            np.maximum(CUTOFF, 4 * np.fmax.reduce(np.abs(sizes), axis=0, initial=0) / self.unit)
            for sizes in (self._residual, self.X - self.sample.centre)
        ]

    def _fit_folds(self, rank: int) -> None:
        """Model all the rows, and from that, by one step of subspace iteration, each complement."""
        self.centre = self.cleaned.mean(axis=0)
        C = self.cleaned - self.centre
        C /= self.unit
        self.factors = self.svd.leading(C, rank)
        U = self.factors.U
        scores = np.c_[np.full(len(U), len(U) ** -0.5), U]
        products = scores.T @ C
        self.models = []
        for fold in self.folds:
            out = fold if len(C) > 1 else fold[:0]
            others, B = np.delete(scores, out, axis=0), products - scores[out].T @ C[out]
            shift = B[0] * len(U) ** 0.5 / len(others)
            B, others = B[1:] - np.outer(others[:, 1:].sum(axis=0), shift), others[:, 1:]
            others -= others.mean(axis=0)
            squares, axes = np.linalg.eigh(others.T @ others)
            whiten = axes * np.where(squares > 1e-10, np.maximum(squares, 1e-10) ** -0.5, 0.0)
            _, s, Vt = self.svd.leading(whiten.T @ B, len(B))
            centre, factors = self.centre + self.unit * shift, Factors(others[:, :0], s, Vt)
            self.models.append(gaussian(centre, self.unit, factors, self.cutoffs, self.image_shape))

    def _clean(self, cutoffs: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows cleaned, and each cell's residual from the other cells of its row."""
        cleaned, residual = (np.empty((len(rows), self.X.shape[1])) for _ in range(2))

        # Where the noise dwarfs float32's rounding, a large sample is coded at twice the speed.
        rough = self.large and self.factors.s[0] < 1e3 * self.X.size**0.5

        def clean_part(task: tuple[Cleaner, np.ndarray]) -> None:
            model, places = task
            coding = model.code(self.X[rows[places]], rough)
            leverage = (model.variances / (model.variances + 1)) @ model.basis**2
            cleaned[places] = model.mended(coding)
            residual[places] = coding.residual * model.unit / (1 - coding.weights * leverage)

        tasks, length = [], max(100, _CELLS_PER_TASK // 2 // len(cutoffs))
        for model, fold in zip(self.models, self.folds, strict=True):
            places, model = np.flatnonzero(np.isin(rows, fold)), replace(model, cutoffs=cutoffs)
            parts = even_slices(len(places), len(places) // length)
            tasks += [(model, places[part]) for part in parts if len(places)]
        if cleaned.size < _CELLS_PER_TASK // 2:  # Threads would only contend for the interpreter.
            list(map(clean_part, tasks))
        else:
            thread_map(clean_part, tasks)
        return cleaned, residual

    def clean(self, cutoffs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Clean some rows of the sample, each with the model that has not seen it."""
        if np.array_equal(cutoffs, self.cutoffs):
            return self.cleaned[rows]
        return self._clean(cutoffs, rows)[0]

    def cleaner(self) -> Cleaner:
        """Return the model of all the rows."""
        return gaussian(self.centre, self.unit, self.factors, self.cutoffs, self.image_shape)


def _folds(sample: Sample) -> list[np.ndarray]:
    """Interleave the rows along a fixed direction, so that their order and units are immaterial."""
    n, some = len(sample.X), slice(None, None, max(1, sample.X.shape[1] // 400))
    unit = np.where(sample.spread > 0, sample.spread, np.inf)[some]
    tame = np.nan_to_num(np.tanh((sample.X[:, some] - sample.centre[some]) / unit))
    place = tame @ np.random.default_rng(0).standard_normal(len(unit))
    order, count = np.argsort(place, kind="stable"), min(_FOLDS * (1 + (n < _FEW_ROWS)), n)
    return [order[start::count] for start in range(count)]
