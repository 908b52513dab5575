"""Learning a `Cleaner` by cross-fitted EM.

In a round, each fold of the rows is coded by a model of the other folds. So no cell vouches for
itself, and the noise and the error rate are those that new rows will show.
"""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, like, take
from ..backends import Thresholder
from ..robust import count_observed
from ..rows import split_rows
from ..rows.local import LocalRows, add_up
from ..rows.sampling import as_counts, in_precision_of
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from ..threads import borrowed_cores, thread_map
from . import estimates
from .calibration import calibrated, repairs_and_scales
from .cleaner import Cleaner
from .columns import describe_columns
from .folds import fold_places
from .pictures import texture_density
from .sums import CellSums, Moments, Summing, sum_folds, sum_rows, take_cleaned

if TYPE_CHECKING:
    from .problem import CleaningProblem

SINGLE_CELLS = 2**19  # Above this many, float32 pays.
_BLIND_ROUNDS = 2  # whose models predict too little to be judged by, or resumed from
_RESUMABLE = 0.25  # Above this error rate, a row that has gone astray needs a whole new search.
_SPARE_AXES = 16
_GAPS = 0.02  # of the cells
_FALLING = 0.35  # in log noise: its variance has halved in a round
_THREAD_WORK = 2**20  # w² d for a probe of w rows, below which threads wait for the interpreter


def first_model(problem: "CleaningProblem") -> Cleaner:
    """Return a model of the columns one by one, with a noise that covers them generously."""
    X, settings = problem.sample.X, problem.settings
    columns = problem.whole.columns if problem.whole else describe_columns(problem.sample)
    no_axes = np.empty((0, X.shape[1]))
    return Cleaner.gaussian(
        *(columns.centre, settings.first_noise * columns.spread, no_axes, np.empty(0)),
        error_rate=settings.first_rate,
        columns=columns,
        has_gaps=count_observed(X) < (1 - _GAPS) * math.prod(X.shape),
        settings=settings,
    )


class Learning(Method):
    """Rounds on a sample until it settles, and then one on all the rows if there are more."""

    convex, tol, max_iter, schedule = False, 0.01, 100, NO_PENALTY
    sums: CellSums  # of the latest round

    def __init__(self, problem: "CleaningProblem", run: Run, start: Cleaner | None = None) -> None:
        self.problem, sample, self.rng = problem, problem.sample, np.random.default_rng(0)
        self.places, self.weights = fold_places(sample), as_counts(sample.weights)
        self.folds = [
            LocalRows(in_precision_of(problem.X, take(sample.X, fold)), {"w": self.weights[fold]})
            for fold in self.places
        ]
        # The models are found side by side, so each has its own stream of random numbers.
        streams = np.random.default_rng(run.rng.integers(2**31)).spawn(len(self.folds))
        self.svds = [run.thresholder(), *(Thresholder(run.backend, rng) for rng in streams)]

        self.model = start or first_model(problem)
        self.fold_models = [self.model] * len(self.folds)
        self.axes, self.growth = self.model.basis, len(self.model.basis)
        self.most_rank, self.gain = problem.rank, np.ones(len(sample.centre))
        self.rounds, self.least_noise, self.rates = 0, np.inf, list[float]()

    def sweep(self, penalty: float) -> Residuals:
        """Return how far the noise fell, and how far the error rate moved beyond chance."""
        before, judges = self.model, self.fold_models
        self.take_round(remember=self.rounds >= _BLIND_ROUNDS and before.error_rate < _RESUMABLE)

        noise = self.bounds().objective
        fall, self.least_noise = self.least_noise - noise, min(self.least_noise, noise)
        if fall > 0:
            self.best = before, judges, self.sums
        elif fall < -2 * _FALLING:  # The last step overreached, so the one before it stands.
            self.model, self.fold_models, self.sums = self.best
            self.forget()
            return Residuals(0.0, 0.0)
        if fall > _FALLING and self.rounds > 1:
            # Some columns lag in a steep fall, and rows that followed it would flag them for good.
            self.change(settings=before.settings._replace(scale_prior=float(len(before.unit))))
            self.model = replace(self.model, settings=before.settings)
        moved = self._rates_moved(before)
        if self.rounds <= _BLIND_ROUNDS:
            return Residuals(1.0, 1.0)
        return Residuals(float(np.clip(fall, 0.0, 1.0)), moved)

    @borrowed_cores()
    def take_round(self, remember: bool) -> None:
        """Take a step of EM. With `remember`, each row's next search goes on from this one."""
        rank, how = len(self.model.basis), self.summing(remember)
        sums, moments = sum_folds(self.folds, self.fold_models, how)
        self._learn_cells(sums, sum(part.weight for part in moments))
        others = [moments[:fold] + moments[fold + 1 :] or moments for fold in range(len(moments))]
        found = self._subspaces([moments, *others], how)
        (self.model, *self.fold_models), self.axes = (model for model, _ in found), found[0][1]
        self.svds[0].rank, self.growth = len(self.model.basis), len(self.model.basis) - rank

    def change(self, **fields: Any) -> None:
        """Set some fields of the model and of each fold's."""
        self.model, *self.fold_models = (
            replace(model, **fields) for model in (self.model, *self.fold_models)
        )

    def forget(self) -> None:
        """Have each row's next search start afresh."""
        for rows in self.folds:
            rows.sum(lambda block: setattr(block, "guess", None))

    def summing(self, remember: bool = False) -> Summing:
        """Return how the next round is to be summed."""
        model, probe = self.model, self._probe()
        return Summing(model.centre, model.unit, probe, self.gain, self.in_single(), remember)

    def in_single(self) -> bool:
        """Tell whether float32 would pay, and is fine enough."""
        return math.prod(self.problem.sample.X.shape) > SINGLE_CELLS and self.model.allows_single

    def _rates_moved(self, before: Cleaner) -> float:
        """Return the change in the shares of wrong cells and occluded images, beyond chance."""
        # An error rate that returns to an earlier one is cycling, and will get no better.
        self.rates.append(before.error_rate)
        earlier = np.sqrt(self.rates[_BLIND_ROUNDS:] or self.rates)
        moved = np.abs(self.model.error_rate**0.5 - earlier).min()
        moved -= 0.5 / np.sqrt(max(self.sums.observed.sum(), 1))  # the standard error of a root
        return max(4 * moved, abs(self.model.occluded_share - before.occluded_share))

    def _learn_cells(self, sums: CellSums, n_rows: float) -> None:
        """Update the noise and the errors from the sums over that many rows."""
        model, self.sums = self.model, sums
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
        share = sums.right / n_rows
        self.gain = estimates.gain(share)
        self.noise = float(np.mean(self.gain**2 * share))  # of a completed cell

    def _probe(self) -> np.ndarray:
        """Return the last axes and some new ones, so the rank may grow twice as much as it did."""
        (n, d), rank = self.problem.sample.X.shape, len(self.model.basis)
        wanted = max(rank + min(max(2 * self.growth, 0), rank), _SPARE_AXES)
        width = min(n, d, min(wanted, self._most()) + _SPARE_AXES)
        return estimates.widened_probe(self.axes, width, self.rng)

    def _most(self) -> int:
        if self.most_rank is not None:
            return self.most_rank
        return estimates.most_components(self.model, self.weights.sum())

    def _subspaces(
        self, unions: list[list[Moments]], how: Summing
    ) -> list[tuple[Cleaner, np.ndarray]]:
        """Return the model, and all the axes found, for each of some unions of parts."""
        most, whole, numbers = self._most(), self.problem.whole, range(len(unions))

        def fit(number: int) -> tuple[Cleaner, np.ndarray]:
            moments, svd = Moments._make(add_up(unions[number])), self.svds[number]
            model, axes = estimates.with_subspace(self.model, moments, how, self.noise, most, svd)
            if whole:
                share = self.problem.borrowed * estimates.kinship(model, whole)
                model = estimates.borrowing(model, whole, share, svd)
            return model, axes

        worth_threads = len(how.probe) * how.probe.size > _THREAD_WORK
        return thread_map(fit, numbers) if worth_threads else list(map(fit, numbers))

    def bounds(self) -> Bounds:
        """The objective is the mean logarithm of the columns' noise over their spread."""
        return Bounds(float(np.mean(np.log(self.model.unit / self.model.columns.spread))))

    def variables(self) -> dict[str, Any]:
        of_all_rows = {} if self.problem.sample.complete else self._learn_from_all_rows()
        return self.solution() | of_all_rows

    def _learn_from_all_rows(self) -> dict[str, Array]:
        X, weights = self.problem.X, self.problem.sample_weight
        # A search that goes on from these repairs would look for no new regions.
        keep = self.problem.keep_all and not self.problem.image_shape
        rows = split_rows(X, w=as_counts(np.ones(X.shape[0]) if weights is None else weights))
        how = self.summing()._replace(repair=keep)
        sums, moments = sum_rows(rows, self.model, how)
        self._learn_cells(sums, moments.weight)
        self.model = self._subspaces([[moments]], how)[0][0]
        return {"all_cleaned": rows.collect(take_cleaned)} if keep else {}

    def solution(self) -> dict[str, Any]:
        """Return the variables, once each fold is repaired by the model that has not seen it."""
        sums, X = self.sums, self.problem.sample.X
        susceptibility = estimates.susceptibility(self.model, sums)
        wrong = susceptibility @ sums.wrong.sum(axis=0) + sums.hidden.sum()
        error_rate = float(wrong / max(sums.observed.sum(), 1.0))
        self.change(susceptibility=susceptibility, threshold=self.problem.threshold)
        self.forget()  # The limits must be those of rows that are searched as new ones are.
        order = np.argsort(np.concatenate(self.places))
        held_out = repairs_and_scales(self.folds, self.fold_models, self.in_single())
        cleaned, row_scale = (like(take(values, order), X) for values in held_out)
        cleaner = calibrated(self.model, cleaned, row_scale)
        return {"cleaner": cleaner, "cleaned": cleaned, "error_rate": error_rate}
