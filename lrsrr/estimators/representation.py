"""What the self-expressive models share: Z, and the split of X that it gives."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from scipy import sparse

from ..arrays import Array, like, namespace
from ..backends import Factors
from ..memory import require_memory
from ..problems.leave_one_out import left_out_errors
from ..problems.penalties import row_norms
from ..problems.reduction import Weight
from ..rows.copies import Copies, find_copies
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
        problem, variables = self._represent(X)
        self.noise_penalty_ = variables["noise_penalty"]
        self._keep(variables, problem, X)
        return self

    def _represent(self, X: Array) -> tuple[Problem, dict[str, Array]]:
        """Return the problem, and its solution for the rows of X."""
        problem = self._problem(X)
        return problem, self._solve(problem).variables

    @abstractmethod
    def _problem(self, X: Array) -> Problem: ...

    @abstractmethod
    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _leverage(self, X: Array) -> Array:
        """Return the weight that each row has in its own representation."""

    def _split(self, X: Array, low_rank: Array, E: Array, *, empty: bool, full: bool) -> None:
        """Keep the parts of X, and warn if Z is `empty`, or has `full` rank and E is zero."""
        xp = namespace(X)
        self.low_rank_, self.sparse_ = low_rank, X - low_rank
        errors, lengths = row_norms(E), row_norms(X)
        self.outlier_scores_ = left_out_errors(errors, lengths, self._leverage(X))
        size = float(xp.max(lengths))
        exact = float(xp.max(errors)) < _NEGLIGIBLE * size
        parameter = "noise_penalty" + ("" if getattr(self, "noise", True) else ", and set noise")
        self._warn_if_trivial(
            all_noise=empty and size > 0, no_noise=full and exact, parameter=parameter
        )


class SparseRepresentation(Representation):
    """A model whose Z links each sample to a few others."""

    def _represent(self, X: Array) -> tuple[Problem, dict[str, Array]]:
        copies = find_copies(X)
        if self.noise_penalty != "auto" or len(copies.first) in (1, len(X)):
            return super()._represent(X)
        # Copies of a row would represent each other, and so leave the graph.
        problem, found = super()._represent(X[copies.first])
        found.update(Z=_among_copies(found["Z"], copies), E=found["E"][copies.group])
        return problem, found

    def _leverage(self, X: Array) -> Array:
        return self.representation_.diagonal()


def _among_copies(Z: Array, copies: Copies) -> Array:
    """Spread Z over all the rows. Copies share the links to them, and have none to each other."""
    n, own = len(copies.group), Z.diagonal()
    rows = np.arange(n + 1, dtype=np.int32)
    member = sparse.csr_array((np.ones(n, Z.dtype), copies.group.astype(np.int32), rows))
    links = sparse.csr_array(Z) - sparse.diags_array(own)
    share = sparse.diags_array((1 / copies.size).astype(Z.dtype))
    spread = member @ links @ member.T @ share + sparse.diags_array(own[copies.group])
    return sparse.csr_array(spread) if sparse.issparse(Z) else spread.toarray()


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
            beside=U,
        )
        return self.factors_.product()

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        self.factors_ = Factors(variables["U"], variables["s"], variables["Vt"])
        rank = variables["s"].shape[0]
        empty, full = rank == 0, 1 < min(X.shape) <= rank
        self._split(X, self._rebuild(X), variables["E"], empty=empty, full=full)

    def _leverage(self, X: Array) -> Array:
        # Z weighs the copies of a row alike, and they cannot vouch for each other.
        return self._diagonal(X) * like(find_copies(X).size, X)

    def _diagonal(self, X: Array) -> Array:
        """Return the diagonal of the matrix that takes the rows of X to their fit."""
        if "leverage" in self.result_.variables:  # The factors are only a part of that matrix.
            return self.result_.variables["leverage"]
        U, s, Vt = self.factors_
        return namespace(U).vecdot(U * s, Vt.T)

    def _rebuild(self, X: Array) -> Array:
        """Return Z times the dictionary."""
        U, s, Vt = self.factors_
        return (U * s) @ (Vt @ X)
