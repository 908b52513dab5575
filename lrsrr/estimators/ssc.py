"""Sparse subspace clustering's representation."""

from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions

from ..arrays import Array
from ..problems.reduction import Weight
from ..problems.ssc import SSCProblem
from ..solver import Solver
from .representation import SparseRepresentation


class SSC(SparseRepresentation):
    """Write each sample as a sparse combination of the others.

    It solves min ‖Z‖₁ + noise_penalty · noise(E) subject to X = Z X + E and diag(Z) = 0, exactly,
    by an active-set method. Under an "auto" `noise_penalty`, equal rows count as one.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        λ, the weight of E. "auto" makes leaving a typical sample uncoded several times dearer
        than coding it.
    noise : {"frobenius", "l1"}, default="frobenius"
        The sum of squares, for noise in every cell, or of absolute values, for outlying cells.
        "l1" with a large weight gives the noiseless model.
    affine : bool, default=False
        Make each row of Z sum to one, for subspaces that miss the origin.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Breaks ties between equally good codes under "l1".

    Attributes
    ----------
    representation_ : scipy.sparse.csr_array of shape (n_samples, n_samples)
        Z.
    low_rank_, sparse_ : ndarrays of shape (n_samples, n_features)
        Z X and E. X is their sum.
    outlier_scores_ : ndarray of shape (n_samples,)
        The length of each row of E.
    noise_penalty_ : float
        The weight used.
    n_iter_ : int
    result_ : Result

    Examples
    --------
    >>> from lrsrr import SSC
    >>> from lrsrr.datasets import make_subspaces
    >>> data = make_subspaces(60, 30, n_subspaces=2, rank=3, random_state=0)
    >>> Z = abs(SSC().fit(data.X).representation_)
    >>> bool(Z.nnz < 6 * 60 and Z[:30, 30:].sum() < 0.05 * Z.sum())
    True
    """

    _parameter_constraints = SparseRepresentation._parameter_constraints | {
        "noise": [StrOptions({"frobenius", "l1"})],
        "affine": ["boolean"],
    }

    def __init__(
        self,
        noise_penalty: Weight = "auto",
        *,
        noise: str = "frobenius",
        affine: bool = False,
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(noise_penalty, solver=solver, random_state=random_state)
        self.noise = noise
        self.affine = affine

    def _problem(self, X: Array) -> SSCProblem:
        return SSCProblem(X, self.noise_penalty, self.noise, self.affine)

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        self.representation_, E = variables["Z"], variables["E"]
        self._split(X, X - E, E, empty=variables["Z"].nnz == 0, full=False)
