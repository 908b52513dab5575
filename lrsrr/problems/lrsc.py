"""Low-rank subspace clustering: the three models that a filter on singular values solves."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array, like, namespace, to_host
from ..backends import Factors
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from .penalties import inner
from .reduction import Reduction, Weight


class ClosedForm(Method):
    """A global optimum that is known before the first sweep."""

    schedule = NO_PENALTY

    def __init__(self, solution: dict[str, Array], objective: float) -> None:
        self.solution, self.objective = solution, objective

    def sweep(self, penalty: float) -> Residuals:
        return Residuals(0.0, 0.0)

    def bounds(self) -> Bounds:
        return Bounds(self.objective, self.objective)

    def variables(self) -> dict[str, Array]:
        return self.solution


def soft_filter(squares: np.ndarray, weight: float) -> tuple[np.ndarray, np.ndarray]:
    """Minimise z + weight σ² (1 − z)² for each σ². Return the minimisers and the minima."""
    left = 1 / np.maximum(2 * weight * squares, 1)
    return 1 - left, 1 - left + weight * squares * left**2


def _clean_values(s: np.ndarray, weight: float, expression: float) -> np.ndarray:
    """Polynomial thresholding: minimise soft_filter's minimum at a² plus weight (σ − a)²."""
    dropped, kept = s * weight / (weight + expression), s
    for _ in range(60):  # Newton's method falls from σ to the largest root of a⁴ − σa³ + 1/(4τλ).
        value = kept - s + 1 / (4 * expression * kept**2 * weight * kept)
        kept = np.maximum(kept - value * kept / (4 * kept - 3 * s), 0.7501 * s)
    both = np.array([dropped, kept])
    costs = soft_filter(both**2, expression)[1] + weight * (s - both) ** 2
    return np.choose(costs.argmin(axis=0), both)


def _filter(problem: "LRSCProblem", run: Run) -> Method:
    data = Reduction(problem.X, run.thresholder(), "frobenius", problem.noise_penalty)
    xp, extra = namespace(data.X), {}
    s = to_host(data.s * xp.linalg.vector_norm(data.U, axis=0))  # zero for a zero matrix
    if problem.noise_penalty == "auto":  # so that every form cuts near the same singular value
        data.weight *= {"direct": 1, "exact": 2, "relaxed": 4}[problem.form]
    weight = data.weight
    if problem.form == "direct":
        z, costs = soft_filter(s**2, weight)
        clean = z * s
    elif problem.form == "exact":
        z, costs = 1.0 * (weight * s**2 > 1), np.minimum(1, weight * s**2)
        clean = z * s
    else:
        expression = weight if problem.expression_penalty == "auto" else problem.expression_penalty
        clean = _clean_values(s, weight, expression) if s[0] else s
        z, costs = soft_filter(clean**2, expression)
        costs, extra = costs + weight * (s - clean) ** 2, {"expression_penalty": expression}
    W = Factors(data.U, like(z, data.s), like(np.eye(len(s)), data.s)).head(int((z > 0).sum()))
    E = data.residual(data.U * like(clean, data.s), data.Vt)
    objective = float(costs.sum() + weight * float(inner(data.remainder, data.remainder)))
    return ClosedForm(data.solution(W, E=E) | extra, objective)


@dataclass(frozen=True)
class LRSCProblem:
    """min ‖Z‖_* + noise_penalty ‖E‖²_F, with X = A + E in the last two of three forms.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
    noise_penalty : float or "auto"
    form : {"direct", "relaxed", "exact"}
        "direct" has X = Z X + E. "relaxed" adds expression_penalty ‖A − Z A‖²_F. "exact" has
        A = Z A.
    expression_penalty : float or "auto"

    Notes
    -----
    The variables are those of `LRRProblem`, and the "expression_penalty" used, if any.
    """

    X: Array
    noise_penalty: Weight = "auto"
    form: str = "direct"
    expression_penalty: Weight = "auto"

    methods: ClassVar = {"auto": _filter}
