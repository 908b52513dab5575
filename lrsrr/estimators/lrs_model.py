"""Eq. 4 as the decomposition of `LRSRegressor` and `LRSClassifier`."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions

from ..arrays import Array, like, namespace, to_host
from ..cleaning.learning import SINGLE_CELLS
from ..cleaning.start import on_dictionary, starts_of
from ..devices import full_precision
from ..problems.lrs_rr import (
    LRSRegressionProblem,
    atoms_are_cheaper,
    automatic_weights,
    blocks,
    each,
    full_rank_start,
)
from ..rows import Block, split_rows
from ..rows.sampling import Sample, take_rows
from ..solver import Solver
from ..threads import borrowed_cores
from .base import AUTO, COUNT, NONNEGATIVE
from .supervised import SupervisedModel, Training

_NEAR_GROWTH = 1.5  # Automatic weights keep the solution near its start.
_SINGLE_SIGNAL = 1e4  # times the noise, in variance


def _unflagged(block: Block, centre: Array, unit: Array, single: bool) -> Array:
    """Return the standardised rows with NaN for each flagged cell, which has no weight in ‖E‖₁."""
    xp = namespace(block.X)
    X = xp.where(block.cleaned == block.X, (block.X - centre) / unit, xp.nan)
    return xp.astype(X, xp.float32) if single else X


class LRSModel(SupervisedModel):
    """A `SupervisedModel` whose decomposition is eq. 4."""

    _accepts_device = _accepts_dask = True
    _parameter_constraints = SupervisedModel._parameter_constraints | {
        "code_penalty": [AUTO, NONNEGATIVE],
        "n_atoms": [AUTO, COUNT],
        "loss": [StrOptions({"auto", "squared", "huber", "tukey"})],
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
        loss: str = "auto",
        refit: bool = True,
        n_subspaces: int | str = "auto",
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
        self.n_subspaces = n_subspaces
        self.threshold = threshold
        self.image_shape = image_shape
        self.solver = solver
        self.random_state = random_state

    @property
    def low_rank_(self) -> Array:
        """The clean part of the training X, built on demand."""
        with full_precision(self.codes_):
            return self.codes_ @ self.dictionary_

    def _solve_objective(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        """The compact method works on blocks, beside which BLAS threads would only spin."""
        with nullcontext() if self._by_ladmap() else borrowed_cores():
            return super()._solve_objective(training)

    def _decompose(self, training: Training) -> tuple[np.ndarray, np.ndarray]:
        problem, sample = self._problem(training), training.sample
        found, starts = self._solve(problem).variables, each(problem.start or ())
        del problem, found["sparse"]
        T, b = found["coef"].T, found["intercept"]

        self._keep(found["codes"], to_host(found["dictionary"]), training)
        found.update(codes=self.codes_, dictionary=self.dictionary_, sparse=self.sparse_)
        found.update(coef=T.T / training.unit, intercept=b - training.centre / training.unit @ T)
        self._check_solution(sample)
        # A dictionary of full rank holds the errors too, and so can repair nothing.
        if not self._by_ladmap() and len(starts[0].components) < min(training.X.shape):
            codes, A = take_rows(self.codes_, sample.indices), to_host(self.dictionary_)
            self.cleaner_ = on_dictionary(
                self.cleaner_, starts, codes, A, sample, self._thresholder()
            )
        return T, b

    def _by_ladmap(self) -> bool:
        return (self.solver or Solver()).method == "ladmap"

    def _single_suffices(self, X: Array) -> bool:
        """Tell whether float32 would pay, and stay far below what a sweep is to resolve."""
        plain = self.refit and not self._by_ladmap() and (self.solver or Solver()).tol is None
        models = self.cleaner_.subspaces or [self.cleaner_]
        noisy = max(model.signal_to_noise for model in models) < _SINGLE_SIGNAL
        return plain and noisy and X.shape[0] * X.shape[1] > SINGLE_CELLS

    def _problem(self, training: Training) -> LRSRegressionProblem:
        """Start from the model of clean rows, whose weakest component sets the weights."""
        X, Y, W, weights = training.X, training.Y, training.output_weights, training.sample_weight
        xp, rank = namespace(X), None
        if self.n_atoms != "auto":
            rank = int(self.n_atoms) // self.n_subspaces_ - 1
        cleaned, n_rows = training.take_cleaned(), len(training.sample.indices)
        starts = starts_of(self.cleaner_, cleaned, training.centre, training.unit, n_rows, rank)
        room = len(starts) == 1 and (rank is None or rank >= min(X.shape))
        if self.noise_penalty == "auto":
            rows, single = split_rows(X, cleaned=cleaned), self._single_suffices(X)
            X = rows.collect(_unflagged, training.centre, training.unit, single)
            starts = tuple(s._replace(scores=xp.astype(s.scores, X.dtype)) for s in starts)
        elif room and atoms_are_cheaper(X, starts[0], float(self.noise_penalty), weights):
            starts = (full_rank_start(X, starts[0], self._thresholder(), weights),)

        automatic = automatic_weights(starts, Y, W, weights, spare_atoms=self._by_ladmap())
        automatic["n_atoms"] = sum(len(start.components) + 1 for start in starts)
        if self.loss in ("huber", "tukey"):
            automatic["target_weight"] = 0.0
        values = self._settle_weights(automatic, W)
        if self._is_automatic():
            values = values | {"growth": _NEAR_GROWTH}
        return LRSRegressionProblem(X, Y, **values, sample_weight=weights, start=starts)

    def _keep(self, codes: Array, A: np.ndarray, training: Training) -> None:
        """Store the decomposition in the user's units."""
        A, codes = A * training.unit, namespace(codes).astype(codes, training.X.dtype, copy=False)
        if self._by_ladmap():  # It has no constant code to carry the centre.
            codes, A = (
                np.pad(codes, [(0, 0), (0, 1)], constant_values=1),
                np.vstack([A, training.centre]),
            )
        else:
            A = A + np.outer(self.result_.variables["constant"], training.centre)
        self.codes_, self.dictionary_, self.n_atoms_ = codes, like(A, codes), len(A)
        self.sparse_ = split_rows(training.X, Z=codes).collect(blocks.errors, A)

    def _check_solution(self, sample: Sample) -> None:
        """Automatic weights keep the start's rank, so only a given λ1 can be trivial."""
        if self.noise_penalty == "auto":
            return
        xp, rank = namespace(sample.X), self.result_.history["rank"][-1]
        errors = float(xp.linalg.vector_norm(take_rows(self.sparse_, sample.indices)))
        rows = xp.where(sample.X == sample.X, sample.X - like(sample.centre, sample.X), 0.0)
        size = float(xp.linalg.vector_norm(rows - xp.mean(rows, axis=0)))
        self._warn_if_trivial(
            all_noise=bool(rank <= 1 and errors >= 0.999 * size > 0),
            no_noise=bool(rank >= 0.9 * min(rows.shape) > 1 and errors < 0.01 * size),
        )
