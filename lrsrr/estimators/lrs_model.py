"""The fit that `LRSRegressor` and `LRSClassifier` share."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions
from sklearn.utils.validation import _check_sample_weight

from ..arrays import Array, is_foreign, like, to_host
from ..cleaning import CrossFit
from ..cleaning.images import without_solid_patches
from ..cleaning.survey import survey_rows
from ..memory import require_memory
from ..problems.lrs_rr import (
    LRSRegressionProblem,
    atoms_are_cheaper,
    automatic_weights,
    full_rank_start,
)
from ..ridge import RidgePath, influence
from ..robust import quantile
from ..rows.sampling import Sample, sample_rows, take_rows
from ..solver import Solver
from ..threads import borrowed_cores
from .base import AUTO, COUNT, NONNEGATIVE
from .cleaning_model import CleaningModel, on_host, target_spread
from .refit import Refit

_SMALL = 2**17  # cells


class LRSModel(CleaningModel):
    """Solves eq. 4, learns a cleaner from its low-rank part, and refits the ridge."""

    _accepts_device = _accepts_dask = True
    _parameter_constraints = CleaningModel._parameter_constraints | {
        "code_penalty": [AUTO, NONNEGATIVE],
        "n_atoms": [AUTO, COUNT],
        "loss": [StrOptions({"squared", "huber", "tukey"})],
    }
    #: Whether Y holds class indicators.
    _targets_are_classes = False

    def __init__(
        self,
        *,
        noise_penalty: float | str = "auto",
        code_penalty: float | str = "auto",
        target_weight: float | str = "auto",
        ridge: float | str = "auto",
        output_weights: Any = "auto",
        n_atoms: int | str = "auto",
        loss: str = "squared",
        refit: bool = True,
        image_shape: tuple[int, ...] | None = None,
        solver: Solver | None = None,
        random_state: Any = None,
    ) -> None:
        self.noise_penalty = noise_penalty
        self.code_penalty = code_penalty
        self.target_weight = target_weight
        self.ridge = ridge
        self.output_weights = output_weights
        self.n_atoms = n_atoms
        self.loss = loss
        self.refit = refit
        self.image_shape = image_shape
        self.solver = solver
        self.random_state = random_state

    @property
    def low_rank_(self) -> Array:
        """The clean part of the training X, built on demand."""
        return self.codes_ @ self.dictionary_

    def _fit(self, X: Array, Y: np.ndarray, sample_weight: Any = None) -> None:
        image_shape = self._check_image_shape(X.shape[1])
        weights = _check_sample_weight(on_host(sample_weight), Y, ensure_non_negative=True)
        weights = weights.astype(float)
        if not weights.any():
            raise ValueError("sample_weight must contain at least one non-zero weight.")
        W = self._check_output_weights(target_spread(Y, weights))
        if not is_foreign(X):
            require_memory(
                3 * X.nbytes + 80 * min(X.size, max(4096, X.shape[1]) * X.shape[1]),
                f"Fitting {X.shape[0]} × {X.shape[1]} cells",
                "Pass float32, fewer rows, or a Dask array on a cluster.",
            )
        # On small data, waking a second BLAS thread costs more than it saves.
        with borrowed_cores() if X.shape[0] * X.shape[1] < _SMALL else nullcontext():
            self._fit_checked(X, Y, W, weights, sample_weight is not None, image_shape)

    def _fit_checked(
        self,
        X: Array,
        Y: np.ndarray,
        W: np.ndarray,
        weights: np.ndarray,
        weighted: bool,
        image_shape: tuple[int, ...] | None,
    ) -> None:
        sample = sample_rows(X, Y, weights)
        coef, intercept = self._decompose(X, Y, W, weights if weighted else None, sample)

        if image_shape:  # Pixels share a unit; one that seldom varies must not count for more.
            sample = sample._replace(spread=np.full_like(sample.spread, sample.spread.mean()))
        refit = Refit(sample, Y, self.ridge, self.loss, self._targets_are_classes)
        cleaned = self._learn_cleaner(sample, refit, image_shape)
        if self.refit:
            found = refit.fit(X, weights, self.cleaner_, cleaned)
            coef, intercept, self.refit_ridge_ = found.coef, found.intercept, found.strength
        self._keep_linear_map(coef, intercept, X)

    def _learn_cleaner(
        self, sample: Sample, refit: Refit, image_shape: tuple[int, ...] | None
    ) -> np.ndarray:
        """Set `cleaner_`, starting from the low-rank part. Return the sample, cleaned."""
        hide = False
        if image_shape:
            visible = without_solid_patches(sample.X, image_shape)
            masked = sample._replace(X=visible, centre=quantile(visible))
            if hide := refit.can_spare(masked):
                sample = masked
        low_rank = take_rows(self.codes_, sample.indices) @ to_host(self.dictionary_)
        rank = int(self.result_.history["rank"][-1])
        folds = CrossFit(sample, low_rank, rank, self._thresholder(), image_shape)
        cutoffs = refit.choose_cutoffs(folds)
        if not np.array_equal(cutoffs, folds.cutoffs):
            folds.relearn(cutoffs)
        self.cleaner_ = replace(folds.cleaner(), hides_solid_patches=hide)
        return folds.cleaned

    def _decompose(
        self, X: Array, Y: np.ndarray, W: np.ndarray, weights: np.ndarray | None, sample: Sample
    ) -> tuple[np.ndarray, np.ndarray]:
        """Solve eq. 4, and keep its solution in the user's units. Return T and b."""
        X, centre, unit = self._standardised(X, sample)
        problem = self._problem(X, Y, W, weights, sample.rescaled(centre, unit))
        if self.loss != "squared" and (problem.target_weight or not self.refit):
            problem = replace(problem, Y=self._believed_responses(problem, sample))
        found = self._solve(problem).variables
        del problem, X

        coef = found["coef"].T / unit[:, None]
        intercept = found["intercept"] - centre @ coef
        codes, A = found["codes"], to_host(found["dictionary"]) * unit
        if centre.any():
            codes, A = _with_centre(codes, A, centre)
        found["sparse"] *= like(unit, codes)
        self.codes_, self.dictionary_, self.sparse_ = codes, like(A, codes), found["sparse"]
        found.update(codes=codes, dictionary=self.dictionary_, coef=coef.T, intercept=intercept)
        self._check_solution(sample)
        return coef, intercept

    def _problem(
        self, X: Array, Y: np.ndarray, W: np.ndarray, weights: np.ndarray | None, sample: Sample
    ) -> LRSRegressionProblem:
        """Fill in the automatic weights from the weakest component that the sample shows."""
        found = survey_rows(sample, self._thresholder())
        start, most = found.start(X, found.rank), min(X.shape)
        room = np.inf if self.n_atoms == "auto" else int(self.n_atoms)
        given = self.noise_penalty != "auto" and room > most
        full = given and atoms_are_cheaper(X, start, float(self.noise_penalty), weights)
        if full:
            start = full_rank_start(X, start, self._thresholder(), weights)
        needed = len(start.components) + 1
        spare = needed < room < np.inf or (self.solver or Solver()).method == "ladmap"
        automatic = automatic_weights(start, Y, W, weights, spare) | {"n_atoms": needed}
        if self.loss != "squared":
            automatic["target_weight"] = 0.0
        if needed < room < np.inf and not full:
            start = found.start(X, int(room) - 1)
        values = self._settle_weights(automatic, W)
        return LRSRegressionProblem(X, Y, **values, sample_weight=weights, start=start)

    def _believed_responses(self, problem: LRSRegressionProblem, sample: Sample) -> np.ndarray:
        """Repair wrong responses from an unsupervised solution, so that they cannot bend Z A."""
        codes = self._solve(replace(problem, target_weight=0.0)).variables["codes"]
        path = RidgePath(take_rows(codes, sample.indices), sample.weights)
        found = path.fit(problem.Y[sample.indices], self.loss)
        fitted = to_host(codes @ like(found.coef, codes)) + found.intercept
        return fitted + influence(problem.Y - fitted, found.limit, self.loss)

    def _check_solution(self, sample: Sample) -> None:
        """Automatic weights keep the survey's rank, so only a given λ1 can be trivial."""
        if self.noise_penalty == "auto":
            return
        errors = np.linalg.norm(take_rows(self.sparse_, sample.indices))
        rows, rank = np.nan_to_num(sample.X - sample.centre), self.result_.history["rank"][-1]
        size = np.linalg.norm(rows - rows.mean(axis=0))
        self._warn_if_trivial(
            all_noise=bool(rank <= 1 and errors >= 0.999 * size > 0),
            no_noise=bool(rank >= 0.9 * min(rows.shape) > 1 and errors < 0.01 * size),
        )


def _with_centre(codes: Array, A: np.ndarray, centre: np.ndarray) -> tuple[Array, np.ndarray]:
    """Add the centre to the product, through the atom with a constant code if there is one."""
    first = to_host(codes[:, 0])
    if first[0] > 0 and (first == first[0]).all():
        return codes, np.vstack([A[0] + centre / first[0], A[1:]])
    return np.pad(codes, [(0, 0), (0, 1)], constant_values=1), np.vstack([A, centre])
