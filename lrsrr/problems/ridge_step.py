"""Eq. 8, the step for T in LR-RR and LRS-RR: a ridge regression with a free intercept.

The clean rows are S V, with V orthonormal, so T = Vᵀ coef and the system has the size of the rank:

    coef = (S̃ᵀS̃ + γ I)⁻¹ S̃ᵀỸ,    b = ȳ − s̄ coef,    where ~ marks centred columns.

W drops out, since it weighs a target's misfit and its ridge term alike.
"""

from typing import NamedTuple

import numpy as np

_JITTER = 1e-12  # Centring can leave a null direction, which only rounding would fill.


class Moments(NamedTuple):
    """All that eq. 8 needs of the rows."""

    score_mean: np.ndarray  # s̄
    response_mean: np.ndarray  # ȳ
    gram: np.ndarray  # S̃ᵀS̃
    cross: np.ndarray  # S̃ᵀỸ


class RidgeStep(NamedTuple):
    coef: np.ndarray
    intercept: np.ndarray
    system: np.ndarray  # S̃ᵀS̃ + γ I


def moments(scores: np.ndarray, Y: np.ndarray, weights: np.ndarray) -> Moments:
    """Sum over rows that are in memory."""
    share = weights / weights.sum()
    score_mean, response_mean = share @ scores, share @ Y
    centred = scores - score_mean
    weighted = centred.T * weights
    return Moments(score_mean, response_mean, weighted @ centred, weighted @ (Y - response_mean))


def ridge_step(sums: Moments, ridge: float) -> RidgeStep:
    """Solve eq. 8 for the coefficients of the scores."""
    least = _JITTER * sums.gram.diagonal() + np.finfo(sums.gram.dtype).tiny
    system = sums.gram + np.diag(ridge + least)
    coef = np.linalg.solve(system, sums.cross)
    return RidgeStep(coef, sums.response_mean - sums.score_mean @ coef, system)


def principal_responses(coef: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the squared singular values of `coef`, and its right singular vectors as columns.

    With r scores, the fit reaches at most r combinations of the targets. Steps that weigh the
    responses against the data need only those, so none is cubic in the number of targets.
    """
    _, values, axes = np.linalg.svd(coef, full_matrices=False)
    return values**2, axes.T
