"""Every estimator's fit, predict and transform, on one planted problem with a known answer."""

from functools import cache

import numpy as np
import pytest
from sklearn.base import BaseEstimator

import lrsrr
from lrsrr.datasets import add_spikes, make_subspaces
from lrsrr.metrics import clustering_accuracy, relative_error

DATA = make_subspaces(400, 200, n_subspaces=5, rank=4, random_state=0)
SPIKED = add_spikes(DATA.X, random_state=0)
NOISY = DATA.X + 0.05 * np.random.default_rng(0).standard_normal(DATA.X.shape)
SIGNS = DATA.y > np.median(DATA.y)
FEW_LABELS = np.where(np.arange(400) % 10 == 0, DATA.labels, -1)


def recovery(model):
    return relative_error(DATA.clean, model.low_rank_)


def cleaning(model):
    return relative_error(DATA.clean, model.transform(SPIKED))


def misclustered(labels):
    return 1 - clustering_accuracy(DATA.labels, labels)


def leakage(model):
    """The share of the representation's weight that joins different subspaces. Chance is 0.8."""
    weights = abs(model.representation_ @ np.eye(400))
    return weights[DATA.labels[:, None] != DATA.labels].sum() / weights.sum()


# name: (parameters, arguments of fit, error of the fitted model, the most that it may be)
CASES = {
    "CellCleaner": ({}, (SPIKED,), cleaning, 1e-3),
    "LRSRegressor": ({}, (SPIKED, DATA.y), cleaning, 1e-3),
    "LowRankRobustRegressor": ({}, (SPIKED, DATA.y), cleaning, 1e-2),
    "LRSClassifier": ({}, (SPIKED, SIGNS), lambda model: 1 - model.score(SPIKED, SIGNS), 0.1),
    "RobustPCA": ({}, (SPIKED,), recovery, 1e-4),
    **dict.fromkeys(["LRR", "LRSC", "RSI", "SSC", "NNLRS"], ({}, (NOISY,), leakage, 0.3)),
    "LatentLRR": ({}, (NOISY,), leakage, 0.3),
    "KernelLRR": ({}, (NOISY,), leakage, 0.55),
    "FRR": ({"rank": 20}, (NOISY,), leakage, 0.3),
    "SubspaceClustering": ({"n_clusters": 5}, (NOISY,), lambda m: misclustered(m.labels_), 0.01),
    "SubspaceLabelPropagation": (
        {},
        (NOISY, FEW_LABELS),
        lambda model: misclustered(model.transduction_),
        0.01,
    ),
}
USES = [
    (name, use)
    for name in CASES
    for use in ("predict", "transform")
    if hasattr(getattr(lrsrr, name), use)
]


def fit(name):
    parameters, arguments, *_ = CASES[name]
    return getattr(lrsrr, name)(random_state=0, **parameters).fit(*arguments)


fitted = cache(fit)


def test_no_estimator_is_left_out():
    public = {name: getattr(lrsrr, name) for name in lrsrr.__all__}
    kinds = {name: kind for name, kind in public.items() if isinstance(kind, type)}
    assert set(CASES) == {n for n, kind in kinds.items() if issubclass(kind, BaseEstimator)} - {
        "Solver"
    }


@pytest.mark.benchmark(group="fit")
@pytest.mark.parametrize("name", CASES)
def test_fit(name, timed, accuracy):
    *_, error, limit = CASES[name]
    accuracy(error(timed(fit, name, rounds=3)), limit)


@pytest.mark.benchmark(group="predict and transform")
@pytest.mark.parametrize(("name", "use"), USES)
def test_use(name, use, timed, accuracy):
    """The error is how far some rows' results move when the others are left out of the call."""
    method, X = getattr(fitted(name), use), CASES[name][1][0]
    together = timed(method, X, rounds=20).astype(float)
    accuracy(relative_error(together[::7], method(X[::7]).astype(float)), 1e-6)
