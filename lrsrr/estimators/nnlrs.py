"""The nonnegative low-rank and sparse graph."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..problems.nnlrs import NNLRSProblem
from ..problems.reduction import Weight
from ..solver import Solver
from .base import AUTO, NONNEGATIVE
from .representation import SparseRepresentation


class NNLRS(SparseRepresentation):
    """A nonnegative, low-rank and sparse representation, which is a graph on the samples.

    It solves min ‖Z‖_* + code_penalty ‖Z‖₁ + noise_penalty ‖E‖₂,₁ subject to X = Z X + E and
    Z ≥ 0, by default to a duality gap of 1e-3. An iteration costs O(n_samples³).
    Under an "auto" `noise_penalty`, equal rows count as one.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        λ, the weight of E. "auto" follows the distance from a sample to its nearest neighbour.
    code_penalty : float or "auto", default="auto"
        β, the weight of sparsity. It has no units, and "auto" is 0.2.
    zero_diagonal : bool, default=False
        Forbid a sample to represent itself. This adds to the published model, and keeps a large
        `noise_penalty` from giving Z = I.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    representation_ : ndarray of shape (n_samples, n_samples)
        Z. Cells off the graph are exactly zero.
    low_rank_, sparse_ : ndarrays of shape (n_samples, n_features)
        Z X and E. X is their sum.
    outlier_scores_ : ndarray of shape (n_samples,)
        As in `LRR`.
    noise_penalty_, code_penalty_ : float
        The weights used.
    n_iter_ : int
    result_ : Result

    Examples
    --------
    >>> from lrsrr import NNLRS
    >>> from lrsrr.datasets import make_subspaces
    >>> data = make_subspaces(60, 30, n_subspaces=2, rank=3, random_state=0)
    >>> Z = NNLRS().fit(data.X).representation_
    >>> bool(Z.min() == 0 and Z[:30, 30:].sum() < 0.05 * Z.sum())
    True
    """

    _parameter_constraints = SparseRepresentation._parameter_constraints | {
        "code_penalty": [AUTO, NONNEGATIVE],
        "zero_diagonal": ["boolean"],
    }

    def __init__(
        self,
        noise_penalty: Weight = "auto",
        code_penalty: Weight = "auto",
        *,
        zero_diagonal: bool = False,
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(noise_penalty, solver=solver, random_state=random_state)
        self.code_penalty = code_penalty
        self.zero_diagonal = zero_diagonal

    def _problem(self, X: Array) -> NNLRSProblem:
        beta = NNLRSProblem.code_penalty if self.code_penalty == "auto" else self.code_penalty
        return NNLRSProblem(X, self.noise_penalty, beta, self.zero_diagonal)

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        self.code_penalty_, self.representation_ = problem.code_penalty, variables["Z"]
        Z, E = variables["Z"], variables["E"]
        self._split(X, X - E, E, empty=Z.max() < 1e-3 / len(Z), full=False)
        self._warn_if_trivial(all_noise=False, no_noise=len(Z) > 1 and Z.trace() > 0.99 * Z.sum())
