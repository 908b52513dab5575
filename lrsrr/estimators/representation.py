"""What the self-expressive models share: Z, and the split of X that it gives."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from ..arrays import Array, namespace
from ..backends import Factors
from ..memory import require_memory
from ..problems.penalties import row_norms
from ..problems.reduction import Weight
from ..solver import Problem, Solver
from .base import AUTO, POSITIVE, Estimator

_NEGLIGIBLE = 1e-5  # of X, for a residual that only the solver's tolerance keeps from zero


class Representation(Estimator, ABC):
    """A model that writes each sample as a combination of the others."""

    _parameter_constraints = Estimator._parameter_constraints | {"noise_penalty": [AUTO, POSITIVE]}

    def __init__(
        self,
        noise_penalty: Weight = "auto",
        *,
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.noise_penalty = noise_penalty
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Find the representation of the rows of X. `y` is ignored."""
        X = self._check_X(X, reset=True)
        problem = self._problem(X)
        variables = self._solve(problem).variables
        self.noise_penalty_ = variables["noise_penalty"]
        self._keep(variables, problem, X)
        return self

    @abstractmethod
    def _problem(self, X: Array) -> Problem: ...

    @abstractmethod
    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        """Set the fitted attributes."""

    def _split(self, X: Array, low_rank: Array, E: Array, *, empty: bool, full: bool) -> None:
        """Keep the parts of X, and warn if Z is `empty`, or has `full` rank and E is zero."""
        xp = namespace(X)
        self.low_rank_, self.sparse_ = low_rank, X - low_rank
        self.outlier_scores_ = row_norms(E)
        size = float(xp.max(row_norms(X)))
        exact = float(xp.max(self.outlier_scores_)) < _NEGLIGIBLE * size
        parameter = "noise_penalty" + ("" if getattr(self, "noise", True) else ", and set noise")
        self._warn_if_trivial(
            all_noise=empty and size > 0, no_noise=full and exact, parameter=parameter
        )


class FactoredRepresentation(Representation):
    """A model whose Z has low rank, and is kept as its skinny SVD."""

    @property
    def representation_(self) -> Array:
        """Z, multiplied out from `factors_` at each use."""
        U, _, Vt = self.factors_
        shape = U.shape[0], Vt.shape[1]
        require_memory(
            shape[0] * shape[1] * namespace(U).finfo(U.dtype).bits / 8,
            f"representation_, of shape {shape},",
            "Use its skinny SVD in factors_.",
        )
        return self.factors_.product()

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        self.factors_ = Factors(variables["U"], variables["s"], variables["Vt"])
        rank = variables["s"].shape[0]
        empty, full = rank == 0, 1 < min(X.shape) <= rank
        self._split(X, self._rebuild(X), variables["E"], empty=empty, full=full)

    def _rebuild(self, X: Array) -> Array:
        """Return Z times the dictionary."""
        U, s, Vt = self.factors_
        return (U * s) @ (Vt @ X)
