"""Refining a low-rank fit into a cleaner that has every component above the noise."""

from dataclasses import replace

import numpy as np

from ..backends import Factors, Thresholder
from ..rows.sampling import Sample
from ..threads import even_slices, thread_map
from .cleaner import Cleaner
from .learning import CUTOFF, gaussian, noise_unit

_FOLDS = 5
_MOST_ROUNDS = 15
_COMPONENTS = 128
_IMAGE_RANKS = 2, 5, 12, 36  # An occlusion must be found before there are components to fit it.
_CELLS_PER_TASK = 2**18
_STEADY = 0.85  # the share of the noise that a round must leave for the rounds to end


class CrossFit:
    """Rounds in which each fold of the rows is cleaned by a model of the other folds.

    So no cell vouches for itself, and the residuals are those that new rows will have.

    Attributes
    ----------
    cutoffs : ndarray of shape (d,)
        Those used in learning.
    widest, loosest : ndarray of shape (d,)
        Cutoffs well beyond the sample's largest residual, and well beyond its range.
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
        self.X, self.svd, self.image_shape = (X := sample.X), svd, image_shape
        self.cutoffs = np.full(X.shape[1], CUTOFF)
        residual = X - low_rank
        next_unit = noise_unit(residual, sample)
        self.cleaned = np.where(np.abs(residual) < 2 * CUTOFF * next_unit, X, low_rank)
        if image_shape:  # The low-rank part may have followed a solid patch that is now missing.
            self.cleaned = np.where(np.isnan(X), sample.centre, self.cleaned)
        # Folds interleave along a direction in the data, so the order of the rows is immaterial.
        direction = np.random.default_rng(0).standard_normal(X.shape[1]) / next_unit
        order = np.argsort(self.cleaned @ direction, kind="stable")
        self.folds = [order[start::_FOLDS] for start in range(min(_FOLDS, len(X)))]

        ranks = [*(_IMAGE_RANKS if image_shape else ()), max(_COMPONENTS, 2 * rank)]
        for number in range(_MOST_ROUNDS):
            self.unit, before = next_unit, self.cleaned
            self._fit_folds(ranks[min(number, len(ranks) - 1)])
            self.cleaned, residual = self._clean(self.cutoffs, np.arange(len(X)))
            next_unit = noise_unit(residual, sample)
            before -= self.cleaned
            moved = np.sqrt(np.einsum("ij,ij->j", before, before) @ next_unit**-2 / X.size)
            steady = np.median(next_unit / self.unit) > _STEADY and moved < 1
            if steady and number >= len(ranks) - 1:
                break
        self.widest, self.loosest = (
            np.maximum(CUTOFF, 4 * np.fmax.reduce(np.abs(sizes), axis=0, initial=0) / self.unit)
            for sizes in (residual, X - sample.centre)
        )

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
        rough = self.X.size > 4 * _CELLS_PER_TASK and self.factors.s[0] < 1e3 * self.X.size**0.5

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

    def cleaner(self, cutoffs: np.ndarray) -> Cleaner:
        """Return the model of all the rows."""
        return gaussian(self.centre, self.unit, self.factors, cutoffs, self.image_shape)
