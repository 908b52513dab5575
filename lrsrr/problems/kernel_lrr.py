"""Kernel LRR: min ‖Z‖_* + λ ‖φ(X) − Z φ(X)‖²_F, which one SVT of the kernel matrix solves."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ..arrays import Array
from ..solver import Method, Run
from .lrsc import ClosedForm, soft_filter
from .reduction import Weight


def _filter(problem: "KernelLRRProblem", run: Run) -> Method:
    K = np.asarray(problem.K, dtype=np.float64)
    weight = problem.noise_penalty
    if weight == "auto":  # Keep the eigenvalues above their mean.
        weight = 0.5 / (abs(K.diagonal()).mean() or abs(K).max() or 1.0)
    cut = 0.5 / weight
    U, s, Vt = run.thresholder()(K, cut)
    positive = np.vecdot(U.T, Vt) > 0  # The others belong to negative eigenvalues.
    U, values = U[:, positive], s[positive] + cut
    z, costs = soft_filter(values, weight)
    squares = np.maximum(K.diagonal() - U**2 @ (values * z * (2 - z)), 0)
    found = {"U": U, "s": z, "Vt": U.T, "residuals": np.sqrt(squares)}
    objective = costs.sum() + weight * max(K.trace() - values.sum(), 0)
    return ClosedForm(found | {"noise_penalty": float(weight)}, float(objective))


@dataclass(frozen=True)
class KernelLRRProblem:
    """min ‖Z‖_* + noise_penalty · trace((I − Z) K (I − Z)ᵀ).

    Parameters
    ----------
    K : ndarray of shape (n_samples, n_samples)
        A symmetric kernel matrix. Negative eigenvalues are left out of Z.
    noise_penalty : float or "auto"

    Notes
    -----
    The variables are "U", "s" and "Vt", the skinny SVD of Z; "residuals", the length of each
    sample's error in feature space; and the "noise_penalty" used.
    """

    K: Array
    noise_penalty: Weight = "auto"

    methods: ClassVar = {"auto": _filter}
