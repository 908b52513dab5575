"""The data and weights of eq. 4, and the methods that solve it."""

from dataclasses import dataclass

import numpy as np

from ...arrays import Array
from .compact import Compact
from .ladmap import Ladmap
from .start import Starts


@dataclass(frozen=True)
class LRSRegressionProblem:
    """Minimise, subject to X = Z A + E and Z ≥ 0,

        η/2 ‖(Y − Z A T − b) W‖² + ηγ/2 ‖T W‖² + ‖A‖_* + ‖Z‖_* + λ2 ‖Z‖₁ + λ1 ‖E‖₁.

    It is not convex. The variables are "codes" (Z), "dictionary" (A), "sparse" (E, zero where X
    is missing), "coef" (T transposed) and "intercept" (b). The compact method adds "constant",
    a vector c for which Z c is 1 in every row.

    Parameters
    ----------
    X : array of shape (n, d)
        Floating point. NaN marks a missing cell.
    Y : ndarray of shape (n, m) or (n,)
    noise_penalty, code_penalty, target_weight, ridge : float
        λ1, λ2, η and γ.
    n_atoms : int
        Rows of A, one of which has a constant code. "ladmap" ignores it and uses n.
    output_weights : ndarray of shape (m,), optional
        The diagonal of W.
    sample_weight : ndarray of shape (n,), optional
        A row of weight 2 counts as two copies of it.
    start : Start or tuple of Start, optional
        Where the compact method begins. Atoms beyond its components and the mean stay at zero.
        By default, ``n_atoms − 1`` principal components of X with its wild cells clipped.
        With a start for each of several subspaces, each has atoms of its own, one of them for its
        mean, and a row's codes are zero on all the others. `n_atoms` is then ignored.
    growth : float
        The factor on the compact method's penalty in each sweep. A larger one ends sooner, but
        the iterates cannot travel as far from their start.
    """

    X: Array
    Y: np.ndarray
    noise_penalty: float
    code_penalty: float = 0.0
    target_weight: float = 1.0
    ridge: float = 1e-6
    n_atoms: int = 32
    output_weights: np.ndarray | None = None
    sample_weight: np.ndarray | None = None
    start: Starts | None = None
    growth: float = 1.17

    methods = {"auto": Compact, "ladmap": Ladmap}

    def __post_init__(self) -> None:
        vars(self)["Y"] = np.asarray(self.Y, dtype=float).reshape(self.X.shape[0], -1)

    @property
    def W(self) -> np.ndarray:
        given = self.output_weights
        return np.ones(self.Y.shape[1]) if given is None else np.asarray(given, dtype=float)

    def objective(
        self, nuclear: float, codes: float, errors: float, misfit: np.ndarray, T: np.ndarray
    ) -> float:
        """Combine ‖A‖_* + ‖Z‖_*, ‖Z‖₁, ‖E‖₁, each target's squared residual, and T."""
        responses = self.W**2 @ (misfit + self.ridge * np.sum(T**2, axis=0))
        penalties = nuclear + self.code_penalty * codes + self.noise_penalty * errors
        return float(self.target_weight / 2 * responses + penalties)
