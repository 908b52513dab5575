"""How well labelled groups of samples fit subspaces, judged by leaving each sample out.

A group with unit rows A is modelled as the directions of a Gaussian with covariance
C = AᵀA + ridge·I. Twice the negative log-likelihood of a unit row x is then, up to a constant,

    cost = dimension · log(xᵀ C⁻¹ x) + log det C − 2 log(size of the group).

The first term rewards a small residual and the second a thin subspace. `dimension` counts only
the directions in which the data rise above the ridge.
"""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dtrtri
from sklearn.utils import gen_batches

from .coordinates import Axes, principal_axes, unit_rows

#: The singular values, the axes and the number of a group's rows.
Group: TypeAlias = tuple[NDArray, NDArray, int]
OneOrMany: TypeAlias = NDArray | float

# Halfway to whitening, so that strong directions shared by all groups do not decide alone.
JUDGING_POWER = 0.5
NOISE_FLOOR = 0.003  # the judging ridge, for each row of an average group
# Real noise is correlated, so a residual is weaker evidence than its dimension suggests.
_EVIDENCE = 0.87
_MOST_STEPS, _STALLED = 30, 0.003
_RIDGES = np.logspace(1.5, -6, 16)
_BLOCK_CELLS = 2**20
_TINY = 1e-14


def leading_axes(X: NDArray, n_groups: int) -> Axes:
    """Return enough of the principal axes of X to tell that many groups apart."""
    return principal_axes(X, limit=max(400, 10 * n_groups))


class Mixture(NamedTuple):
    """A subspace for each group, in the coordinates that `projection` leads to."""

    projection: NDArray
    groups: list[Group]
    ridge: float
    dimension: float

    def log_likelihoods(self, X: NDArray) -> Iterator[NDArray]:
        """Yield a table of rows × groups, up to a constant, for each block of new rows."""
        for block in gen_batches(len(X), 1 + _BLOCK_CELLS // (X.shape[1] + len(self.groups))):
            rows = unit_rows(X[block] @ self.projection)
            costs = [_cost(rows, False, group, self.ridge, self.dimension) for group in self.groups]
            yield np.hstack(costs) / -2

    def predict(self, X: NDArray) -> NDArray:
        """Return the likeliest group of each new row."""
        return np.concatenate([table.argmax(axis=1) for table in self.log_likelihoods(X)])


def fit_mixture(X: NDArray, axes: Axes, labels: NDArray) -> tuple[Mixture, NDArray]:
    """Fit the groups, and return them with the likeliest group of each row when it is left out.

    The whitening and the ridge are those that best predict each label from all the others.
    A row labelled -1 is in no group. Refitting to the new labels would only let them drift.
    """

    def calibrate(power: float) -> tuple[int, Mixture, NDArray]:
        projection = axes.projection(power)
        rows = unit_rows(X @ projection)
        groups, dimensions = _groups(rows, labels), _effective_dimension(rows, _RIDGES)
        found = _costs(rows, labels, groups, _RIDGES, dimensions).argmin(axis=0)
        hits = np.sum(found == labels[:, None], axis=0)
        ties = np.flatnonzero(hits == hits.max())
        best = ties[len(ties) // 2]
        mixture = Mixture(projection, groups, _RIDGES[best], dimensions[best])
        return hits[best], mixture, found[:, best]

    return max(map(calibrate, (1, JUDGING_POWER)), key=lambda fit: fit[0])[1:]


def judging_scale(rows: NDArray, n_groups: int, floor: float = NOISE_FLOOR) -> tuple[float, float]:
    """Return the ridge and the dimension with which partitions into that many are compared."""
    ridge = floor * len(rows) / n_groups
    return ridge, _EVIDENCE * _effective_dimension(rows, ridge).item()


def group_cost(rows: NDArray, ridge: float, dimension: float) -> float:
    """Return the total cost of one group's rows, each left out in turn."""
    size, wide = len(rows), len(rows) < rows.shape[1]
    gram = rows @ rows.T if wide else rows.T @ rows
    factor = np.linalg.cholesky(gram / ridge + np.eye(len(gram)))
    inverse = dtrtri(factor.T)[0]
    if wide:
        remaining = np.square(inverse).sum(axis=1)
    else:
        remaining = 1 - np.square(rows @ inverse).sum(axis=1) / ridge
    remaining = remaining[rows.any(axis=1)].clip(_TINY, 1 - _TINY)  # 1 − xᵀC⁻¹x
    fit = dimension * np.log(ridge * (1 - remaining) / remaining)
    volume = 2 * np.log(np.diag(factor)).sum() + np.log(remaining)
    return np.sum(fit + volume) - 2 * size * np.log(size)


def partition_cost(rows: NDArray, labels: NDArray) -> float:
    """Return the mean cost of a row in its own group, for each dimension."""
    count = labels.max() + 1
    ridge, dimension = judging_scale(rows, count)
    total = sum(group_cost(rows[labels == label], ridge, dimension) for label in range(count))
    return total / (len(rows) * dimension)


def margins(rows: NDArray, labels: NDArray, floor: float = NOISE_FLOOR) -> NDArray:
    """Return how much more each row would cost in the next best group, for each dimension."""
    ridge, dimension = judging_scale(rows, labels.max() + 1, floor)
    costs = _costs(rows, labels, _groups(rows, labels), ridge, dimension)[:, :, 0] / dimension
    own = costs[labels, np.arange(len(rows))]
    costs[labels, np.arange(len(rows))] = np.inf
    return costs.min(axis=0) - own


def reassigned(rows: NDArray, labels: NDArray) -> NDArray:
    """Run classification EM: fit the groups, move each row to its likeliest, and repeat.

    The ridge is the likeliest at each step, so it falls as the groups become exact.
    """
    ridges, previous = _RIDGES[::2], np.inf
    for _ in range(_MOST_STEPS):
        costs = _costs(rows, labels, _groups(rows, labels), ridges, rows.shape[1])
        own = costs[labels, np.arange(len(rows))].mean(axis=0) / rows.shape[1]
        moved = costs[:, :, own.argmin()].argmin(axis=0)
        if own.min() > previous - _STALLED or len(np.unique(moved)) < len(costs):
            break
        labels, previous = moved, own.min()
    return labels


def model_cost(rows: NDArray, labels: NDArray) -> float:
    """Return the plain cost at the best ridge, which is fair between numbers of groups."""
    costs = _costs(rows, labels, _groups(rows, labels), _RIDGES, rows.shape[1])
    return costs[labels, np.arange(len(rows))].sum(axis=0).min()


def _groups(rows: NDArray, labels: NDArray) -> list[Group]:
    members = (rows[labels == label] for label in range(labels.max() + 1))
    return [(*principal_axes(group), len(group)) for group in members]


def _effective_dimension(rows: NDArray, ridges: OneOrMany) -> NDArray:
    """Count, softly, the uncorrelated columns whose energy is not small beside each ridge."""
    energies = np.einsum("ij,ij->j", rows, rows)[:, None]
    return np.sum(energies / (energies + 0.2 * ridges), axis=0)


def _costs(
    rows: NDArray,
    labels: NDArray,
    groups: list[Group],
    ridges: OneOrMany,
    dimensions: OneOrMany,
) -> NDArray:
    """Return an array of groups × rows × ridges, with each row left out of its own group."""
    costs = [
        _cost(rows, labels[:, None] == label, group, ridges, dimensions)
        for label, group in enumerate(groups)
    ]
    return np.array(costs)


def _cost(
    rows: NDArray,
    inside: NDArray | bool,
    group: Group,
    ridges: OneOrMany,
    dimensions: OneOrMany,
) -> NDArray:
    """Return the cost for each row and each ridge. A zero row pays only for the group's size."""
    values, vectors, size = group
    energies, blank = values[:, None] ** 2, ~rows.any(axis=1, keepdims=True)
    residuals = 1 - (rows @ vectors.T) ** 2 @ (energies / (energies + ridges))  # ridge · xᵀC⁻¹x
    # Taking x out of C scales det C by 1 − xᵀC⁻¹x, and xᵀC⁻¹x by the inverse of that.
    remaining = np.where(inside, np.maximum(1 - residuals / ridges, _TINY), 1)
    fit = dimensions * np.log(np.maximum(residuals, _TINY) / remaining)
    volume = np.log1p(energies / ridges).sum(axis=0) + np.log(remaining)
    return np.where(blank, 0, fit + volume) - 2 * np.log(size + 1 - inside)
