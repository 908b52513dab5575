"""Eq. 4 as the decomposition of `LRSRegressor` and `LRSClassifier`."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions

from ..arrays import Array, like, to_host
from ..problems.lrs_rr import (
    LRSRegressionProblem,
    atoms_are_cheaper,
    automatic_weights,
    full_rank_start,
)
from ..regression.ridge import RidgePath, influence
from ..rows.sampling import Sample, take_rows
from ..solver import Solver
from .base import AUTO, COUNT, NONNEGATIVE
from .supervised import SupervisedModel, Training


class LRSModel(SupervisedModel):
    """A `SupervisedModel` whose decomposition is eq. 4."""

    _accepts_device = _accepts_dask = True
    _parameter_constraints = SupervisedModel._parameter_constraints | {
        "code_penalty": [AUTO, NONNEGATIVE],
        "n_atoms": [AUTO, COUNT],
        "loss": [StrOptions({"squared", "huber", "tukey"})],
    }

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
        threshold: float = 0.5,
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
        self.threshold = threshold
        self.image_shape = image_shape
        self.solver = solver
        self.random_state = random_state

    @property
    def low_rank_(self) -> Array:
        """The clean part of the training X, built on demand."""
        return self.codes_ @ self.dictionary_

    def _start_rank(self) -> int | None:
        return None if self.n_atoms == "auto" else int(self.n_atoms) - 1

    def _decompose(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        problem, centre, unit = self._problem(training), training.centre, training.unit
        if self.loss != "squared" and (problem.target_weight or not self.refit):
            problem = replace(problem, Y=self._believed_responses(problem, training.sample))
        found = self._solve(problem).variables
        T, b = found["coef"].T, found["intercept"]

        codes, A = found["codes"], to_host(found["dictionary"]) * unit
        if centre.any():
            codes, A = _with_centre(codes, A, centre)
        found["sparse"] *= like(unit, codes)
        self.codes_, self.dictionary_, self.sparse_ = codes, like(A, codes), found["sparse"]
        found.update(codes=codes, dictionary=self.dictionary_, coef=T.T / unit)
        found["intercept"] = b - found["coef"] @ centre
        self._check_solution(training.sample)
        return T, b

    def _problem(self, training: Training) -> LRSRegressionProblem:
        """Fill in the automatic weights, from the weakest component of the start."""
        X, Y, W, weights, start = training[:5]
        room = np.inf if self.n_atoms == "auto" else int(self.n_atoms)
        given = self.noise_penalty != "auto" and room > min(X.shape)
        if given and atoms_are_cheaper(X, start, float(self.noise_penalty), weights):
            start = full_rank_start(X, start, self._thresholder(), weights)
        spare = self.n_atoms != "auto" or (self.solver or Solver()).method == "ladmap"
        automatic = automatic_weights(start, Y, W, weights, spare)
        automatic["n_atoms"] = len(start.components) + 1
        if self.loss != "squared":
            automatic["target_weight"] = 0.0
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
        """Automatic weights keep the start's rank, so only a given λ1 can be trivial."""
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
