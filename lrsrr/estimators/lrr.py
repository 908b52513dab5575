"""Low-rank representation."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils._param_validation import StrOptions

from ..arrays import Array, like
from ..inputs import as_numbers
from ..problems.lrr import LRRProblem
from ..problems.penalties import NOISES
from ..problems.reduction import Weight
from ..solver import Solver
from .representation import FactoredRepresentation


class LRR(FactoredRepresentation):
    """Low-rank representation: min ‖Z‖_* + noise_penalty · noise(E) subject to X = Z X + E.

    For samples from independent subspaces, Z links only samples of the same subspace. CuPy and
    PyTorch arrays stay on their device.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        λ, the weight of E. "auto" keeps the directions that stand above the noise.
    noise : {"l21", "l1", "frobenius", None}, default="l21"
        What is wrong with X: a few samples (the sum of row norms), a few cells (the sum of
        absolute values), every cell slightly (the sum of squares), or nothing.
    dictionary : array of shape (n_atoms, n_features), optional
        Represent X by these rows instead of its own.
    solver : Solver, optional
        ``Solver(method="ladmap")`` runs the slides' algorithm.
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    representation_ : array of shape (n_samples, n_atoms)
        Z, built on demand.
    factors_ : lrsrr.backends.Factors
        The skinny SVD of Z.
    low_rank_, sparse_ : arrays of shape (n_samples, n_features)
        Z times the dictionary, and E. X is their sum.
    outlier_scores_ : array of shape (n_samples,)
        How far each row is from what the other rows make of it: the length of its row of E, over
        one less its weight in its own representation. A row that represents itself scores high.
    noise_penalty_ : float
        The weight used.
    n_iter_ : int
    result_ : Result
        The objective, the duality gap and the history.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import LRR
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 3)) @ rng.standard_normal((3, 20))
    >>> X[7] = rng.standard_normal(20)
    >>> int(LRR().fit(X).outlier_scores_.argmax())
    7
    """

    _accepts_device = True
    _parameter_constraints = FactoredRepresentation._parameter_constraints | {
        "noise": [StrOptions(set(NOISES)), None],
        "dictionary": ["array-like", None],
    }

    def __init__(
        self,
        noise_penalty: Weight = "auto",
        *,
        noise: str | None = "l21",
        dictionary: Any = None,
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(noise_penalty, solver=solver, random_state=random_state)
        self.noise = noise
        self.dictionary = dictionary

    def _problem(self, X: Array) -> LRRProblem:
        atoms = self.dictionary
        if atoms is not None:
            atoms = like(check_array(as_numbers(atoms, "dictionary"), input_name="dictionary"), X)
            if atoms.shape[1] != X.shape[1]:
                raise ValueError(f"dictionary has {atoms.shape[1]} features; X has {X.shape[1]}.")
        return LRRProblem(X, self.noise_penalty, self.noise, atoms)

    def _diagonal(self, X: Array) -> Array:
        return super()._diagonal(X) if self.dictionary is None else 0 * X[:, 0]

    def _rebuild(self, X: Array) -> Array:
        return X - self.result_.variables["E"]
