"""Latent low-rank representation."""

from typing import Any

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ..arrays import Array, like
from ..backends import Factors
from ..problems.latent_lrr import LatentLRRProblem
from .representation import FactoredRepresentation


class LatentLRR(OneToOneFeatureMixin, TransformerMixin, FactoredRepresentation):
    """LRR for too few samples: X is principal features Z X, salient features X L, and noise.

    It solves min ‖Z‖_* + ‖L‖_* + noise_penalty ‖E‖₂,₁ subject to X = Z X + X L + E.

    Parameters
    ----------
    noise_penalty : float or "auto", default="auto"
        λ, the weight of E. "auto" is the same as in `LRR`.
    solver : Solver, optional
    random_state : int or RandomState, optional
        Seeds the truncated SVD backends.

    Attributes
    ----------
    low_rank_, sparse_ : ndarrays of shape (n_samples, n_features)
        Z X and the rest of X, as for every representation. The rest is ``transform(X) + noise_``.
    noise_ : ndarray of shape (n_samples, n_features)
        E.
    salient_factors_ : lrsrr.backends.Factors
        The skinny SVD of L.
    representation_, factors_, outlier_scores_, noise_penalty_, n_iter_, result_
        As in `LRR`.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import LatentLRR
    >>> from lrsrr.datasets import make_subspaces
    >>> X = make_subspaces(40, 60, n_subspaces=2, noise=0.1, random_state=0).X
    >>> model = LatentLRR().fit(X)
    >>> np.allclose(model.low_rank_ + model.transform(X) + model.noise_, X)
    True
    """

    def transform(self, X: Any) -> Array:
        """Return the salient features X L."""
        X = self._check_X(X, reset=False)
        U, s, Vt = self.salient_factors_
        return like((X @ U * s) @ Vt, X)

    def _problem(self, X: Array) -> LatentLRRProblem:
        return LatentLRRProblem(X, self.noise_penalty)

    def _keep(self, variables: dict[str, Array], problem: Any, X: Array) -> None:
        self.salient_factors_ = Factors(variables["L_U"], variables["L_s"], variables["L_Vt"])
        self.noise_ = variables["E"]
        super()._keep(variables, problem, X)
