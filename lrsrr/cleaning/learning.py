"""Learning a `Cleaner` by cross-fitted EM, as a problem for `Solver`.

In a round, each fold of the rows is coded by a model of the other folds. So no cell vouches for
itself, and the noise and the error rate are those that new rows will show.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Array, to_host
from ..rows import Rows, split_rows
from ..rows.local import add_up
from ..rows.sampling import Sample, as_counts, rows_in_place
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from ..threads import borrowed_cores
from . import estimates
from .calibration import calibrated, held_out_reading
from .cleaner import Cleaner
from .columns import describe_columns
from .pictures import texture_density
from .settings import Settings
from .sums import CellSums, Moments, pool, sum_rows

_FOLDS = 5
_SPARE_AXES = 16
_GAPS = 0.02  # of the cells
_FALLING = 0.35  # in log noise: its variance has halved in a round
_SINGLE_CELLS = 2**19  # Above this many, float32 pays.
_UNTAINTED = 5  # leading components, too smooth to draw an occluder
_MOSTLY_OCCLUDED = 0.5  # the share in which those must find regions, at no price, to be kept alone
_FIRST_OCCLUDED = 0.5  # the share otherwise assumed at first, so that regions are cheap
_RARELY_OCCLUDED = 0.06  # Chance alone finds regions in up to a twentieth of clean images.


class Learning(Method):
    """Rounds on a sample until it settles, and then one on all the rows if there are more."""

    convex, tol, max_iter, schedule = False, 0.01, 100, NO_PENALTY
    sums: CellSums  # of the latest round

    def __init__(self, problem: "CleaningProblem", run: Run) -> None:
        self.problem, sample, d = problem, problem.sample, problem.X.shape[1]
        self.svd, self.rng = run.thresholder(), np.random.default_rng(0)
        columns = problem.whole.columns if problem.whole else describe_columns(sample)
        no_axes = np.empty((0, d))
        settings = problem.settings
        self.model = Cleaner.gaussian(
            *(columns.centre, settings.first_noise * columns.spread, no_axes, np.empty(0)),
            error_rate=settings.first_rate,
            columns=columns,
            has_gaps=bool(np.isnan(sample.X).mean() > _GAPS),
            settings=settings,
        )
        self.places, self.weights = _folds(sample), as_counts(sample.weights)
        self.folds = [
            split_rows(rows_in_place(problem.X, sample, places), w=self.weights[places])
            for places in self.places
        ]
        self.fold_models = [self.model] * len(self.folds)
        self.axes, self.gain, self.rounds = no_axes, np.ones(d), 0
        self.least_noise, self.rates = np.inf, list[float]()

    def sweep(self, penalty: float) -> Residuals:
        """Return how far the noise fell, and how far the error rate moved beyond chance."""
        before, judges = self.model, self.fold_models
        moments, probe = self._learn_cells(self.folds, self.fold_models)
        with borrowed_cores():
            self.fold_models = [
                self._subspace(moments[:fold] + moments[fold + 1 :] or moments, probe)[0]
                for fold in range(len(moments))
            ]
            self.model, self.axes = self._subspace(moments, probe)
        self.svd.rank = len(self.model.basis)

        noise = self.bounds().objective
        fall, self.least_noise = self.least_noise - noise, min(self.least_noise, noise)
        if fall > 0:
            self.best = before, judges, self.sums
        elif fall < -2 * _FALLING:  # The last step overreached, so the one before it stands.
            self.model, self.fold_models, self.sums = self.best
            return Residuals(0.0, 0.0)
        if fall > _FALLING and self.rounds > 1:
            # Some columns lag in a steep fall, and rows that followed it would flag them for good.
            held = before.settings._replace(scale_prior=float(len(before.unit)))
            self.fold_models = [replace(model, settings=held) for model in self.fold_models]
        moved = self._rates_moved(before)
        if self.rounds <= 2:  # Nothing has been predicted yet.
            return Residuals(1.0, 1.0)
        return Residuals(float(np.clip(fall, 0.0, 1.0)), moved)

    def _rates_moved(self, before: Cleaner) -> float:
        """Return the change in the shares of wrong cells and occluded images, beyond chance."""
        # An error rate that returns to an earlier one is cycling, and will get no better.
        self.rates.append(before.error_rate)
        moved = np.abs(self.model.error_rate**0.5 - np.sqrt(self.rates[2:] or self.rates)).min()
        moved -= 0.5 / np.sqrt(max(self.sums.observed.sum(), 1))  # the standard error of a root
        return max(4 * moved, abs(self.model.occluded_share - before.occluded_share))

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        """Look for regions only once the plain model has settled: before that, it explains none."""
        if self.model.image_shape != self.problem.image_shape and max(residuals) <= 3 * tol:
            return not self._seek_regions()
        return max(residuals) <= tol

    def _seek_regions(self) -> bool:
        """Turn regions on, and tell whether the training images have enough to learn anew for.

        If most have one, the weaker components have learned to draw them, and are dropped. If few
        do, they are likelier rare content than occluders, and the model keeps what it has of them.
        """
        models = [
            replace(model, image_shape=self.problem.image_shape, occluded_share=_FIRST_OCCLUDED)
            for model in (self.model, *self.fold_models)
        ]
        leading = [replace(model.leading(_UNTAINTED), occluded_share=1.0) for model in models]
        if self._survey(self.folds[0], leading[1]).occluded_share() > _MOSTLY_OCCLUDED:
            self.model, *self.fold_models = leading
            self.least_noise = np.inf
            return True
        surveys = map(self._survey, self.folds, models[1:])
        sums = CellSums(*add_up(surveys))
        if rare := sums.occluded_share() < _RARELY_OCCLUDED:
            texture = texture_density(sums.textures)
            models = [replace(model, texture=texture, occluded_share=0.0) for model in models]
        self.model, *self.fold_models = models
        return not rare

    def _survey(self, rows: Rows, model: Cleaner) -> CellSums:
        return sum_rows(rows, model, self._probe(), self.gain, self._single())[0]

    def _single(self) -> bool:
        return self.problem.sample.X.size > _SINGLE_CELLS and self.model.allows_single

    def _learn_cells(
        self, parts: list[Rows], models: list[Cleaner]
    ) -> tuple[list[Moments], np.ndarray]:
        """Code each part by its model, and update the noise and the errors."""
        model, probe, single = self.model, self._probe(), self._single()
        pairs = zip(parts, models, strict=True)
        found = [sum_rows(rows, coder, probe, self.gain, single) for rows, coder in pairs]
        self.sums = sums = CellSums(*add_up(cells for cells, _ in found))
        moments = [part for _, part in found]
        self.rounds += 1
        self.model = estimates.with_noise(model, sums)
        if self.rounds == 1:  # The first noise is too vague to say anything of its shape.
            self.model = replace(self.model, profile=model.profile, tail_share=model.tail_share)
        else:
            self.model = estimates.with_errors(self.model, sums)
        if model.image_shape:
            self.model = replace(self.model, texture=texture_density(sums.textures))
        if self.problem.whole:
            self.model = estimates.leaning(self.model, self.problem.whole)
        share = sums.right / sum(part.weight for part in moments)
        self.gain = estimates.gain(share)
        self.noise = float(np.mean(self.gain**2 * share))  # of a completed cell
        return moments, probe

    def _probe(self) -> np.ndarray:
        """Return the last axes and some new ones, as rows that multiply the data's own units."""
        (n, d), rank = self.problem.sample.X.shape, len(self.model.basis)
        width = min(n, d, min(max(2 * rank, _SPARE_AXES), self._most()) + _SPARE_AXES)
        axes = self.axes[:width]
        fresh = self.rng.standard_normal((width - len(axes), d)) / np.sqrt(d)
        return np.vstack([axes, fresh - fresh @ axes.T @ axes]) / self.model.unit

    def _most(self) -> int:
        if self.problem.rank is not None:
            return self.problem.rank
        return estimates.most_components(self.model, self.weights.sum())

    def _subspace(self, parts: list[Moments], probe: np.ndarray) -> tuple[Cleaner, np.ndarray]:
        model, axes = estimates.with_subspace(
            self.model, pool(parts, probe), probe, self.noise, self._most(), self.svd
        )
        if whole := self.problem.whole:
            share = self.problem.borrowed * estimates.kinship(model, whole)
            model = estimates.borrowing(model, whole, share, self.svd)
        return model, axes

    def bounds(self) -> Bounds:
        """The objective is the mean logarithm of the columns' noise over their spread."""
        return Bounds(float(np.mean(np.log(self.model.unit / self.model.columns.spread))))

    def variables(self) -> dict[str, Any]:
        problem, sample = self.problem, self.problem.sample
        if not sample.complete:
            weights = problem.sample_weight
            weights = as_counts(np.ones(problem.X.shape[0]) if weights is None else weights)
            moments, probe = self._learn_cells([split_rows(problem.X, w=weights)], [self.model])
            self.model, _ = self._subspace(moments, probe)
        sums = self.sums
        susceptibility = estimates.susceptibility(self.model, sums)
        wrong = susceptibility @ sums.wrong.sum(axis=0) + sums.hidden
        error_rate = wrong / max(sums.observed.sum(), 1.0)
        verdict: dict[str, Any] = {"susceptibility": susceptibility, "threshold": problem.threshold}
        held_out = np.empty((len(sample.X), sample.X.shape[1] + 1))
        for places, rows, model in zip(self.places, self.folds, self.fold_models, strict=True):
            held_out[places] = to_host(rows.collect(held_out_reading, replace(model, **verdict)))
        cleaned, row_scale = held_out[:, :-1], held_out[:, -1]
        cleaner = calibrated(replace(self.model, **verdict), cleaned, row_scale)
        return {"cleaner": cleaner, "cleaned": cleaned, "error_rate": float(error_rate)}


@dataclass(frozen=True)
class CleaningProblem:
    """Learn the model of clean rows and wrong cells.

    The variables are "cleaner", "error_rate", and "cleaned": the sample, each row repaired by a
    model that has not seen it.

    Parameters
    ----------
    X : array of shape (n, d)
        NaN marks a missing cell.
    sample : Sample
        Of X, under the same weights.
    sample_weight : ndarray of shape (n,), optional
    rank : int, optional
        The most components to keep.
    threshold, image_shape, settings
        As in `Cleaner`.
    whole : Cleaner, optional
        If the sample is of one subspace, the model of all the rows.
    borrowed : float
        The share of that model's covariance to add to the subspace's own.
    """

    X: Array
    sample: Sample
    sample_weight: np.ndarray | None = None
    rank: int | None = None
    threshold: float = 0.5
    image_shape: tuple[int, ...] | None = None
    settings: Settings = field(default_factory=Settings)
    whole: Cleaner | None = None
    borrowed: float = 0.0

    methods = {"auto": Learning, "ladmap": Learning}


def _folds(sample: Sample) -> list[np.ndarray]:
    """Interleave the rows along a fixed direction, so that their order and units are immaterial.

    The rows of a group stay in one fold.
    """
    unit = np.where(sample.spread > 0, sample.spread, np.inf)
    tame = np.nan_to_num(np.tanh((sample.X - sample.centre) / unit))
    place = tame @ np.random.default_rng(0).standard_normal(len(unit))
    labels = np.arange(len(place)) if sample.groups is None else sample.groups
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(np.bincount(group, place) / sizes, kind="stable"))
    order, count = np.argsort(place, kind="stable"), min(_FOLDS, len(sizes))
    return [order[rank[group[order]] % count == fold] for fold in range(count)]
