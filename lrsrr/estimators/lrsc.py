"""Low-rank subspace clustering's closed forms."""

from typing import Any

import numpy as np
from sklearn.utils._param_validation import StrOptions

from ..arrays import Array
from ..problems.lrsc import LRSCProblem
from ..problems.reduction import Weight
from ..solver import Solver
from .base import AUTO, POSITIVE
from .representation import FactoredRepresentation


class LRSC(FactoredRepresentation):
    """Low-rank representation under dense noise, solved by one SVD.

    It minimises ‖Z‖_* + noise_penalty ‖E‖²_F. In two of its three forms, the dictionary is the
    clean data A = X − E.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        The weight of E, which is 1 / (2ε) in the slides. "auto" cuts the singular values between
        the signal and the noise.
    form : {"direct", "relaxed", "exact"}, default="direct"
        "direct" has X = Z X + E. "relaxed" adds expression_penalty ‖A − Z A‖²_F to the objective.
        "exact" has A = Z A.
    expression_penalty : float or "auto", default="auto"
        For "relaxed" only; τ / (2ε) in the slides. "auto" is the weight of E.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    representation_, factors_, low_rank_, sparse_, outlier_scores_, n_iter_, result_
        As in `LRR`.
    dictionary_ : ndarray of shape (n_samples, n_features)
        A, or X in the "direct" form.
    noise_penalty_, expression_penalty_ : float
        The weights used. The second is None unless the form is "relaxed".

    Examples
    --------
    >>> from lrsrr import LRSC
    >>> from lrsrr.datasets import make_subspaces
    >>> data = make_subspaces(100, 40, n_subspaces=3, rank=2, noise=0.01, random_state=0)
    >>> len(LRSC(form="exact").fit(data.X).factors_.s)
    6
    """

    _parameter_constraints = FactoredRepresentation._parameter_constraints | {
        "form": [StrOptions({"direct", "relaxed", "exact"})],
        "expression_penalty": [AUTO, POSITIVE],
    }

    def __init__(
        self,
        noise_penalty: Weight = "auto",
        *,
        form: str = "direct",
        expression_penalty: Weight = "auto",
        solver: Solver | None = None,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        super().__init__(noise_penalty, solver=solver, random_state=random_state)
        self.form = form
        self.expression_penalty = expression_penalty

    def _problem(self, X: Array) -> LRSCProblem:
        return LRSCProblem(X, self.noise_penalty, self.form, self.expression_penalty)

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        super()._keep(variables, problem, X)
        self.dictionary_ = X.copy() if self.form == "direct" else X - variables["E"]
        self.expression_penalty_ = variables.get("expression_penalty")
