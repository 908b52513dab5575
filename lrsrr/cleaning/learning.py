"""Learning a `Cleaner` by cross-fitted EM, as a problem for `Solver`.

In a round, each fold of the rows is coded by a model of the other folds. So no cell vouches for
itself, and the noise and the error rate are those that new rows will show.
"""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Array, like, namespace, take, to_host
from ..backends import Thresholder
from ..rows import Block, map_rows, split_rows
from ..rows.local import LocalRows, add_up
from ..rows.sampling import Sample, as_counts, in_precision_of
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from ..threads import borrowed_cores, thread_map
from . import estimates
from .calibration import calibrated, held_out_reading
from .cleaner import Cleaner
from .columns import describe_columns
from .pictures import texture_density
from .settings import Settings
from .sums import CellSums, Moments, Summing, forget, pool, sum_folds, sum_rows

_MOST_FOLDS = 5
_FOLD_LOSS = 0.02  # of the noise variance
_FRESH_ROUNDS = 2
_FRESH_REGION_ROUNDS = 3
_THREAD_WORK = 2**20  # w² d, for a probe of w rows
_RESOLVED = 1e-4
_SPARE_AXES = 16
_GAPS = 0.02  # of the cells
_FALLING = 0.35  # in log noise: its variance has halved in a round
SINGLE_CELLS = 2**19  # Above this many, float32 pays.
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
        self.rng, xp = np.random.default_rng(0), namespace(sample.X)
        columns = problem.whole.columns if problem.whole else describe_columns(sample)
        no_axes = np.empty((0, d))
        settings = problem.settings
        self.model = Cleaner.gaussian(
            *(columns.centre, settings.first_noise * columns.spread, no_axes, np.empty(0)),
            error_rate=settings.first_rate,
            columns=columns,
            has_gaps=int(xp.count_nonzero(xp.isnan(sample.X))) > _GAPS * len(sample.indices) * d,
            settings=settings,
        )
        self.places, self.weights = _folds(sample), as_counts(sample.weights)
        self.folds = [
            LocalRows(
                in_precision_of(problem.X, take(sample.X, places)), {"w": self.weights[places]}
            )
            for places in self.places
        ]
        # The models are found side by side, so each has its own stream of random numbers.
        streams = np.random.default_rng(run.rng.integers(2**31)).spawn(len(self.folds))
        self.svds = [run.thresholder(), *(Thresholder(run.backend, rng) for rng in streams)]
        self.fold_models = [self.model] * len(self.folds)
        self.axes, self.gain, self.rounds, self.growth = no_axes, np.ones(d), 0, 0
        self.fresh_until = _FRESH_ROUNDS
        self.least_noise, self.rates = np.inf, list[float]()

    def sweep(self, penalty: float) -> Residuals:
        """Return how far the noise fell, and how far the error rate moved beyond chance."""
        before, judges = self.model, self.fold_models
        how = self._summing()._replace(remember=self.rounds >= self.fresh_until)
        with borrowed_cores():
            moments = self._learn_cells(sum_folds(self.folds, judges, how))
            others = [
                moments[:fold] + moments[fold + 1 :] or moments for fold in range(len(moments))
            ]
            found = self._subspaces([moments, *others], how.probe)
        (self.model, *self.fold_models), self.axes = (model for model, _ in found), found[0][1]
        self.svds[0].rank = rank = len(self.model.basis)
        self.growth = rank - len(before.basis)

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
        self._forget()
        self.fresh_until = self.rounds + _FRESH_REGION_ROUNDS
        models = [
            replace(model, image_shape=self.problem.image_shape, occluded_share=_FIRST_OCCLUDED)
            for model in (self.model, *self.fold_models)
        ]
        leading = [replace(model.leading(_UNTAINTED), occluded_share=1.0) for model in models]
        if self._survey(leading[1:2]).occluded_share() > _MOSTLY_OCCLUDED:
            self.model, *self.fold_models = leading
            self.least_noise = np.inf
            return True
        sums = self._survey(models[1:])
        if rare := sums.occluded_share() < _RARELY_OCCLUDED:
            texture = texture_density(sums.textures)
            models = [replace(model, texture=texture, occluded_share=0.0) for model in models]
        self.model, *self.fold_models = models
        return not rare

    def _forget(self) -> None:
        for rows in self.folds:
            rows.sum(forget)

    def _survey(self, models: list[Cleaner]) -> CellSums:
        """Sum over as many folds as there are models."""
        found = sum_folds(self.folds[: len(models)], models, self._summing())
        return CellSums(*add_up(cells for cells, _ in found))

    def _summing(self) -> Summing:
        large = math.prod(self.problem.sample.X.shape) > SINGLE_CELLS
        return Summing(self._probe(), self.gain, single=large and self.model.allows_single)

    def _learn_cells(self, found: list[tuple[CellSums, Moments]]) -> list[Moments]:
        """Update the noise and the errors from the sums over some parts. Return their moments."""
        model = self.model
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
        return moments

    def _probe(self) -> np.ndarray:
        """Return the last axes and some new ones, as rows that multiply the data's own units.

        There is room for the rank to grow twice as much as it last did.
        """
        (n, d), rank = self.problem.sample.X.shape, len(self.model.basis)
        wanted = max(rank + int(np.clip(2 * self.growth, 0, rank)), _SPARE_AXES)
        width = min(n, d, min(wanted, self._most()) + _SPARE_AXES)
        axes = self.axes[:width]
        fresh = self.rng.standard_normal((width - len(axes), d)) / np.sqrt(d)
        return np.vstack([axes, fresh - fresh @ axes.T @ axes]) / self.model.unit

    def _most(self) -> int:
        if self.problem.rank is not None:
            return self.problem.rank
        return estimates.most_components(self.model, self.weights.sum())

    def _subspaces(
        self, unions: list[list[Moments]], probe: np.ndarray
    ) -> list[tuple[Cleaner, np.ndarray]]:
        """Return the model, and all the axes found, for each of some unions of parts."""
        most, whole = self._most(), self.problem.whole

        def fit(number: int) -> tuple[Cleaner, np.ndarray]:
            moments, svd = pool(unions[number], probe), self.svds[number]
            model, axes = estimates.with_subspace(self.model, moments, probe, self.noise, most, svd)
            if whole:
                share = self.problem.borrowed * estimates.kinship(model, whole)
                model = estimates.borrowing(model, whole, share, svd)
            return model, axes

        numbers = range(len(unions))
        return (
            thread_map(fit, numbers)
            if len(probe) * probe.size > _THREAD_WORK
            else [*map(fit, numbers)]
        )

    def bounds(self) -> Bounds:
        """The objective is the mean logarithm of the columns' noise over their spread."""
        return Bounds(float(np.mean(np.log(self.model.unit / self.model.columns.spread))))

    def variables(self) -> dict[str, Any]:
        problem, sample = self.problem, self.problem.sample
        if not sample.complete:
            weights = problem.sample_weight
            weights = as_counts(np.ones(problem.X.shape[0]) if weights is None else weights)
            how = self._summing()
            moments = self._learn_cells(
                [sum_rows(split_rows(problem.X, w=weights), self.model, how)]
            )
            self.model = self._subspaces([moments], how.probe)[0][0]
        sums = self.sums
        susceptibility = estimates.susceptibility(self.model, sums)
        wrong = susceptibility @ sums.wrong.sum(axis=0) + sums.hidden
        error_rate = wrong / max(sums.observed.sum(), 1.0)
        verdict: dict[str, Any] = {"susceptibility": susceptibility, "threshold": problem.threshold}
        if self.model.image_shape:
            self._forget()
        pairs, xp = zip(self.folds, self.fold_models, strict=True), namespace(sample.X)
        parts = [rows.collect(held_out_reading, replace(model, **verdict)) for rows, model in pairs]
        held_out = like(take(xp.concat(parts), np.argsort(np.concatenate(self.places))), sample.X)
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
    direction = np.random.default_rng(0).standard_normal(len(unit))
    place = to_host(map_rows(sample.X, _place, sample.centre, unit, direction))
    labels = np.arange(len(place)) if sample.groups is None else sample.groups
    _, group, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    rank = np.argsort(np.argsort(np.bincount(group, place) / sizes, kind="stable"))
    order, count = np.argsort(place, kind="stable"), min(_count_folds(*sample.X.shape), len(sizes))
    return [order[rank[group[order]] % count == fold] for fold in range(count)]


def _count_folds(n: int, d: int) -> int:
    """With one of F folds left out, the noise seems larger by at most d / (n (F − 1))."""
    return min(1 + math.ceil(d / (n * _FOLD_LOSS)), _MOST_FOLDS)


def _place(block: Block, centre: Array, unit: Array, direction: Array) -> Array:
    xp, X = namespace(block.X), block.X
    return xp.tanh(xp.where(X == X, (X - centre) / unit, 0.0)) @ direction
