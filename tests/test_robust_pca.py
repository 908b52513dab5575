"""The estimator around principal component pursuit: new rows, warnings and size."""

import tracemalloc

import array_api_strict as strict
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from lrsrr import RobustPCA
from lrsrr.arrays import to_host
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces
from lrsrr.estimators.base import TrivialSolutionWarning
from lrsrr.metrics import relative_error


def spiked(n=300, d=120, fraction=0.05, noise=0.0):
    data = make_subspaces(n, d, n_subspaces=1, rank=4, noise=noise, random_state=0)
    return add_spikes(data.X, fraction, random_state=0), data.clean, data.y


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("fraction", "missing"), [(0.05, 0.0), (0.05, 0.1), (0.27, 0.0)])
def test_cleans_rows_that_it_has_not_seen(dtype, fraction, missing):
    X, clean, _ = spiked(400, 300, fraction)
    X = drop_cells(X, missing, random_state=1).astype(dtype)
    model = RobustPCA().fit(X[:350])
    cleaned = model.transform(X[350:])
    assert cleaned.dtype == dtype
    assert model.noise_penalty_ == 350**-0.5
    assert relative_error(clean[350:], cleaned) < 1e-4
    assert relative_error(model.low_rank_, model.transform(X[:350])) < 1e-4
    np.testing.assert_allclose(model.transform(X[-1:]), cleaned[-1:], atol=1e-4)


def test_removes_dense_noise_from_new_rows_too():
    X, clean, _ = spiked(noise=0.2)
    assert relative_error(clean[250:], RobustPCA().fit(X[:250]).transform(X[250:])) < 0.1


def test_a_row_with_nothing_observed_becomes_the_mean():
    model = RobustPCA().fit(spiked()[0] + 5)
    filled = model.transform(np.full((1, 120), np.nan))
    np.testing.assert_allclose(filled[0], model.low_rank_.mean(axis=0))


def test_least_squares_after_it_ignores_the_spikes():
    X, _, y = spiked()
    pipeline = make_pipeline(RobustPCA(), LinearRegression()).fit(X[:250], y[:250])
    assert pipeline.score(X[250:], y[250:]) > 0.9999
    assert LinearRegression().fit(X[:250], y[:250]).score(X[250:], y[250:]) < 0.95


@pytest.mark.parametrize(("weight", "advice"), [(1e-3, "Raise"), (2.0, "Lower")])
def test_warns_of_a_trivial_split(weight, advice):
    X = spiked(60, 40, noise=0.1)[0]
    with pytest.warns(TrivialSolutionWarning, match=f"{advice} noise_penalty"):
        assert np.isfinite(RobustPCA(weight).fit_transform(X)).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("X", [np.zeros((9, 5)), np.ones((9, 5)), spiked(fraction=0)[0]])
def test_clean_input_comes_back_without_a_warning(X):
    np.testing.assert_allclose(RobustPCA().fit_transform(X), X, atol=1e-4)


def test_stays_in_the_library_of_its_input():
    X, clean, _ = spiked()
    X = strict.asarray(X, device=strict.Device("device1"))
    model = RobustPCA().fit(X)
    for array in model.low_rank_, model.transform(X):
        assert array.device == X.device
        assert relative_error(clean, to_host(array)) < 1e-4


def test_tall_input_needs_little_memory():
    X = spiked(30_000, 100)[0].astype(np.float32)
    RobustPCA().fit(X[:3000])
    tracemalloc.start()
    RobustPCA().fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * X.nbytes


def test_refuses_what_cannot_fit(monkeypatch):
    monkeypatch.setattr("lrsrr.memory.available_bytes", lambda: 2**20)
    with pytest.raises(MemoryError, match="Dask"):
        RobustPCA().fit(np.zeros((2000, 2000)))
