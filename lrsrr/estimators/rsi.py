"""Robust shape interaction."""

from typing import Any

from ..arrays import Array
from ..problems.rsi import RSIProblem
from .representation import FactoredRepresentation


class RSI(FactoredRepresentation):
    """Robust shape interaction: remove outlying samples, then represent the clean data by itself.

    It solves min ‖D‖_* + noise_penalty ‖E‖₂,₁ subject to X = D + E. Z is the shape interaction
    matrix of D, which is the least in nuclear norm with D = Z D.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        λ, the weight of E. It has no units, and at 1 or more nothing is removed.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    dictionary_ : ndarray of shape (n_samples, n_features)
        D, the clean data.
    low_rank_, sparse_ : ndarrays of shape (n_samples, n_features)
        Z X and the rest of X, as for every representation. They are close to D and E.
    representation_, factors_, outlier_scores_, noise_penalty_, n_iter_, result_
        As in `LRR`.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import RSI
    >>> rng = np.random.default_rng(0)
    >>> X = rng.standard_normal((60, 3)) @ rng.standard_normal((3, 20))
    >>> X[7] = rng.standard_normal(20)
    >>> len(RSI().fit(X).factors_.s)
    3
    """

    def _problem(self, X: Array) -> RSIProblem:
        return RSIProblem(X, self.noise_penalty)

    def _leverage(self, X: Array) -> Array:
        return 0 * X[:, 0]  # A row pays for its length in D, so it gains nothing from itself.

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        super()._keep(variables, problem, X)
        self.dictionary_ = X - variables["E"]
