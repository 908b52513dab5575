"""Robust PCA as a scikit-learn transformer."""

from typing import Any

from sklearn.base import OneToOneFeatureMixin, TransformerMixin

from ..problems.rpca import RobustPCAProblem
from ..solver import Solver
from .base import AUTO, POSITIVE, Estimator


class RobustPCA(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """Split X into a part of low rank and sparse gross errors, by principal component pursuit."""

    _accepts_nan = _accepts_device = _accepts_dask = True
    _parameter_constraints = Estimator._parameter_constraints | {"noise_penalty": [AUTO, POSITIVE]}

    def __init__(
        self,
        noise_penalty: float | str = "auto",
        *,
        solver: Solver | None = None,
        random_state: Any = None,
    ) -> None:
        self.noise_penalty = noise_penalty
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> "RobustPCA":
        """Decompose X. NaN marks a missing cell, and `y` is ignored."""
        X = self._check_X(X, reset=True)
        auto = self.noise_penalty == "auto"
        self.noise_penalty_ = max(X.shape) ** -0.5 if auto else float(self.noise_penalty)
        found = self._solve(RobustPCAProblem(X, self.noise_penalty_)).variables
        self.low_rank_, self.sparse_ = found["low_rank"], found["sparse"]
        self.components_, self.singular_values_ = found["components"], found["singular_values"]
        return self
