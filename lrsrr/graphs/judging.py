"""The score by which partitions of the same rows are compared, without labels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .coordinates import unit_rows
from .mixture import JUDGING_POWER, NOISE_FLOOR, margins, partition_cost
from .spectral import conductance

_AXES_PER_CLUSTER, _FEWEST_AXES = 6, 24
_SEPARATION = 0.35
_CUT_WEIGHT, _STRAY_LINKS = 0.1, 0.02  # cuts below that share of the links are all about as good
BALANCE = 0.015


class Leading(NamedTuple):
    """Unit rows on a few leading axes, and the noise floor for the likelihood there."""

    rows: NDArray
    floor: float


def leading_rows(scores: NDArray, values: NDArray, labels: NDArray) -> Leading:
    """Return unit rows on the few leading axes in which clusters are merged and set apart.

    The weak axes hold the style of a sample more than its cluster. The strong ones are half
    whitened, unless leaving them as they are predicts the rough `labels` significantly better.
    """
    count = max(_AXES_PER_CLUSTER * (labels.max() + 1), _FEWEST_AXES)
    # Where whitening does harm, fine detail misleads, so more of it is taken for noise.
    plain = Leading(unit_rows(scores[:, :count]), 2 * NOISE_FLOOR)
    half = Leading(unit_rows(plain.rows * values[:count] ** (JUDGING_POWER - 1)), NOISE_FLOOR)
    if not labels.any():
        return half
    plain_errors, half_errors = (margins(rows, labels, floor) < 0 for rows, floor in (plain, half))
    deviation = np.sqrt(np.sum(plain_errors != half_errors))  # McNemar's test
    return plain if half_errors.sum() - plain_errors.sum() > 2 * deviation else half


def log_margin(leading: Leading, labels: NDArray) -> float:
    """Return the logarithm of the mean margin, which stays finite if the clusters have none."""
    return np.log(max(margins(leading.rows, labels, leading.floor).mean(), 1e-3))


def imbalance(labels: NDArray) -> float:
    """Return Σ log(n / (k nₐ)) over k clusters of sizes nₐ. It is zero for equal sizes."""
    sizes = np.bincount(labels)
    return np.log(sizes.mean() / sizes).sum()


class Judge:
    """Scores partitions, the lower the better. For k clusters of sizes nₐ the score is

        cost − α · log(margin) + β · log(conductance + ε) + γ · Σ log(n / (k nₐ)).

    The cost is that of each row in its own subspace, in `rows`. The margin is how much more a
    row would cost elsewhere, on average, in `leading`. The conductance is the least in any of
    `graphs`; it speaks for a curved cluster, which no one subspace fits well. The last term is a
    Dirichlet prior on the sizes, against spending a cluster on a few odd rows.
    """

    def __init__(self, rows: NDArray, leading: Leading, graphs: Sequence[sparse.csr_array]) -> None:
        self.rows, self.leading, self.graphs = rows, leading, graphs
        self._known: dict[bytes, float] = {}  # many graphs agree

    def __call__(self, labels: NDArray) -> float:
        if (key := labels.tobytes()) not in self._known:
            self._known[key] = self._score(labels)
        return self._known[key]

    def _score(self, labels: NDArray) -> float:
        if not labels.any():
            return np.inf
        cut = min(conductance(graph, labels) for graph in self.graphs)
        return (
            partition_cost(self.rows, labels)
            - _SEPARATION * log_margin(self.leading, labels)
            + _CUT_WEIGHT * np.log(cut + _STRAY_LINKS)
            + BALANCE * imbalance(labels)
        )
