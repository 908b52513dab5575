"""Clustering of samples that lie near a union of subspaces."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClusterMixin, clone
from sklearn.utils._param_validation import HasMethods

from ..cleaning import Cleaner
from ..cleaning.posterior import Posterior
from ..cleaning.readings import repaired
from ..graphs.affinity import representation_graphs
from ..graphs.clustering import cluster_rows
from ..graphs.coordinates import subspace_basis
from ..graphs.mixture import Mixture
from ..memory import require_memory
from ..solver.loop import generator
from .base import COUNT, Estimator, TrivialSolutionWarning
from .cell_cleaner import CellCleaner

_BYTES_PER_PAIR = 48  # a few single-precision tables for each of a few threads


class SubspaceClustering(ClusterMixin, Estimator):
    """Group samples by the linear subspace that they lie near.

    It repairs wrong and missing cells as `CellCleaner` does, cuts graphs made from a
    self-expressive representation, and keeps the cuts whose clusters best predict their own
    left-out samples. A row that no subspace explains joins the likeliest cluster afterwards, and
    has no say in them. Only the direction of a repaired row matters.
    For affine subspaces, append a constant column.

    Parameters
    ----------
    n_clusters : int, optional
        Estimated if not given.
    representation : estimator, optional
        `LRR`, `SSC` or any estimator whose `fit` sets a square `representation_`. The default
        links nearest neighbours, under metrics from plain angles to LRR's closed form.
    max_clusters : int, default=50
        The most that an estimate of `n_clusters` can be.
    n_landmarks : int or None, default=3000
        With more samples than this, cluster a random subset of this size and `predict` the rest,
        in time and memory linear in the samples. None uses them all.
    random_state : int or RandomState, optional

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
    n_clusters_ : int
    bases_ : list of ndarrays of shape (rank, n_features)
        Orthonormal rows that span each cluster, without its noise.
    affinity_matrix_ : ndarray or sparse array of shape (n_landmarks, n_landmarks)
        The best graph.
    landmarks_ : ndarray of shape (n_landmarks,)
        The rows of X that the graph links, in rising order.
    representation_model_ : estimator or None
        The copy of `representation` fitted to those rows.
    cleaner_ : lrsrr.cleaning.Cleaner

    Examples
    --------
    >>> from lrsrr import SubspaceClustering
    >>> from lrsrr.datasets import make_subspaces
    >>> data = make_subspaces(n_subspaces=3, rank=4, noise=0.1, random_state=0)
    >>> model = SubspaceClustering(random_state=0).fit(data.X)
    >>> model.n_clusters_, [len(basis) for basis in model.bases_]
    (3, [4, 4, 4])
    >>> bool((model.predict(data.clean) == data.labels).all())
    True
    """

    _accepts_nan = True
    _parameter_constraints = {
        "n_clusters": [COUNT, None],
        "representation": [HasMethods("fit"), None],
        "max_clusters": [COUNT],
        "n_landmarks": [COUNT, None],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        representation: Any = None,
        max_clusters: int = 50,
        n_landmarks: int | None = 3000,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.representation = representation
        self.max_clusters = max_clusters
        self.n_landmarks = n_landmarks
        self.random_state = random_state

    def fit(self, X: Any, y: None = None) -> Self:
        """Cluster the rows of X. `y` is ignored."""
        X = self._check_X(X, reset=True, convert=False)
        rng = generator(self.random_state)
        self.landmarks_ = self._choose_landmarks(len(X), rng)
        seed = int(rng.integers(2**31))
        cleaner = CellCleaner(random_state=seed)
        landmarks = cleaner.fit_transform(X[self.landmarks_])
        self.cleaner_ = cleaner.cleaner_
        model = self.representation
        self.representation_model_ = None if model is None else clone(model).fit(landmarks, None)
        graphs = [] if model is None else representation_graphs(self.representation_model_)
        found = cluster_rows(landmarks, self.n_clusters, seed, self.max_clusters, graphs)

        self.affinity_matrix_, self._mixture = found.graph, found.mixture._asdict()
        self.labels_ = found.labels if len(landmarks) == len(X) else self._likeliest(X)
        self.labels_[self.landmarks_] = found.labels
        self.n_clusters_ = len(found.mixture.groups)
        self.bases_ = [
            subspace_basis(landmarks[found.explained & (found.labels == label)])
            for label in range(self.n_clusters_)
        ]
        if self.n_clusters_ < (self.n_clusters or 1):
            message = f"Only {self.n_clusters_} of the clusters are distinct. Lower n_clusters."
            warnings.warn(message, TrivialSolutionWarning, stacklevel=3)
        return self

    def predict(self, X: Any) -> NDArray:
        """Return the likeliest cluster of each row."""
        X = self._check_X(X, reset=False, convert=False)
        return self._likeliest(X)

    def _likeliest(self, X: NDArray) -> NDArray:
        mixture = Mixture(**self._mixture)
        if self.cleaner_ is not None:
            return self.cleaner_.read(X, _label, mixture)
        self._refuse_nan(bool(np.isnan(X).any()))
        return mixture.predict(X)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A model stored by 0.1.0 has no cleaner, and labels rows as they are."""
        super().__setstate__({"cleaner_": None} | state if "labels_" in state else state)

    def _choose_landmarks(self, n_samples: int, rng: np.random.Generator) -> NDArray:
        count = min(n_samples, self.n_landmarks or n_samples)
        if (self.n_clusters or 1) > count:
            limit = "n_samples" if count == n_samples else "n_landmarks"
            raise ValueError(f"n_clusters={self.n_clusters} is more than {limit}={count}.")
        require_memory(
            _BYTES_PER_PAIR * count**2, f"A graph on {count} samples", "Lower n_landmarks."
        )
        return np.sort(rng.permutation(n_samples)[:count])


def _label(model: Cleaner, X: NDArray, posterior: Posterior, mixture: Mixture) -> NDArray:
    return mixture.predict(repaired(model, X, posterior))
