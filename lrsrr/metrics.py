"""Errors and accuracies that the papers report."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from sklearn.utils import check_consistent_length

__all__ = ["angle_error", "clustering_accuracy", "relative_error"]


def relative_error(truth: ArrayLike, found: ArrayLike) -> float:
    """Return ``‖found - truth‖ / ‖truth‖`` in the Frobenius norm: the paper's RAE.

    Examples
    --------
    >>> relative_error([3, 4], [3, 5])
    0.2
    """
    truth, found = _same_shape(truth, found)
    if not truth.any():
        raise ValueError("The relative error is undefined when truth is all zero.")
    return float(np.linalg.norm(found - truth) / np.linalg.norm(truth))


def angle_error(truth: ArrayLike, found: ArrayLike) -> float:
    """Return the mean angle between two sets of directions, in degrees from 0 to 180.

    Both are vectors of angles in degrees, or both have rows ``[cos θ, sin θ]`` of any length.

    Examples
    --------
    >>> angle_error([350, 20], [10, 20])
    10.0
    >>> angle_error([[1, 0]], [[0, 2]])
    90.0
    """
    truth, found = _same_shape(truth, found)
    if truth.shape[1:] == (2,):
        truth, found = (np.degrees(np.arctan2(rows[:, 1], rows[:, 0])) for rows in (truth, found))
    elif truth.ndim != 1:
        raise ValueError(f"Expected angles or rows of [cos, sin], got shape {truth.shape}.")
    return float(np.abs((found - truth + 180) % 360 - 180).mean())


def clustering_accuracy(truth: ArrayLike, found: ArrayLike) -> float:
    """Return the share of samples labelled correctly under the best one-to-one renaming.

    Examples
    --------
    >>> clustering_accuracy([0, 0, 1, 1], [1, 1, 0, 1])
    0.75
    """
    check_consistent_length(truth, found)
    table = contingency_matrix(truth, found)
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / table.sum())


def _same_shape(truth: ArrayLike, found: ArrayLike) -> tuple[NDArray, NDArray]:
    truth, found = np.asarray(truth, dtype=float), np.asarray(found, dtype=float)
    if truth.shape != found.shape:
        raise ValueError(f"truth has shape {truth.shape}, but found has shape {found.shape}.")
    return truth, found
