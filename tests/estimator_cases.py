"""One small problem, and one way to fit and read every public estimator."""

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

import lrsrr
from lrsrr.datasets import add_spikes, make_subspaces

_PUBLIC = [getattr(lrsrr, name) for name in lrsrr.__all__]
ESTIMATORS = [kind for kind in _PUBLIC if isinstance(kind, type) and hasattr(kind, "fit")]


def example():
    """Return whole numbers from 0 to 255 that lie near three subspaces, and their labels."""
    data = make_subspaces(45, 24, n_subspaces=3, rank=2, noise=0.02, random_state=0)
    X = add_spikes(data.X, 0.02, height=(2, 4), random_state=0)
    return np.clip(np.round(128 + 20 * X), 0, 255), data.labels


def fit(kind, X, labels) -> BaseEstimator:
    model = kind()
    settings = {"random_state": 0, "n_clusters": 3}
    model.set_params(**{name: settings[name] for name in settings.keys() & model.get_params()})
    if kind is lrsrr.SubspaceLabelPropagation:
        labels = np.where(np.arange(len(labels)) % 3, -1, labels)
    return model.fit(X, labels)


def answer(model, X):
    """Return what a user fits this model for."""
    if hasattr(model, "predict"):
        return model.predict(X)
    if hasattr(model, "representation_"):
        Z = model.representation_
        return Z.toarray() if sparse.issparse(Z) else Z
    return model.transform(X)
