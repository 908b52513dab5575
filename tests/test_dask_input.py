"""Dask arrays where they enter an estimator, and where they leave it in a pickle."""

import pickle
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from estimator_cases import answer, example
from numpy.testing import assert_allclose, assert_array_equal

from lrsrr import CellCleaner, LRSClassifier, LRSRegressor, RobustPCA

X, LABELS = example()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "set_as_default": False}
    with Client(
        processes=False, protocol="tcp", n_workers=1, threads_per_worker=1, **options
    ) as client:
        yield client


@pytest.fixture
def cluster(client):
    with client.as_current():
        yield


def refuse(*arguments, **options):
    raise AssertionError("A chunk was computed.")


@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (LRSRegressor, "predict"),
        (LRSClassifier, "predict"),
        (LRSClassifier, "predict_proba"),
        (CellCleaner, "transform"),
        (CellCleaner, "flag_rows"),
    ],
)
def test_a_reading_computes_nothing_until_asked(kind, method):
    read, chunked = getattr(kind().fit(X, LABELS), method), da.from_array(X, chunks=(20, 15))
    with dask.config.set(scheduler=refuse):
        whole, filtered = read(chunked), read(chunked[chunked[:, 0] > 128])
    assert_allclose(whole.compute(), read(X), atol=1e-9)
    assert_allclose(filtered.compute(), read(X[X[:, 0] > 128]), atol=1e-9)


def test_infinity_is_refused_by_a_fit_at_once_and_by_a_reading_when_it_is_computed(cluster):
    chunked = da.from_array(np.where(np.eye(*X.shape, k=-40), np.inf, X), chunks=20)
    with pytest.raises(ValueError, match="X contains infinity"):
        CellCleaner().fit(chunked)
    repaired = CellCleaner().fit(X).transform(chunked)
    with pytest.raises(ValueError, match="X contains infinity"):
        repaired.compute()


def test_masked_chunks_are_missing_on_the_workers(cluster):
    gaps = np.eye(*X.shape, dtype=bool)
    chunked = da.ma.masked_equal(da.from_array(np.where(gaps, -999, X), chunks=20), -999)
    model, local = (CellCleaner().fit(data) for data in (chunked, np.where(gaps, np.nan, X)))
    assert model.error_rate_ == pytest.approx(local.error_rate_, rel=0.01)
    assert_allclose(model.transform(X), local.transform(X), rtol=1e-3)


class WithoutDask(pickle.Unpickler):
    def find_class(self, module, name):
        if module.partition(".")[0] in ("dask", "distributed"):
            raise ModuleNotFoundError(module)
        return super().find_class(module, name)


@pytest.mark.parametrize("kind", [CellCleaner, LRSRegressor, RobustPCA])
def test_a_model_fitted_on_a_cluster_opens_without_dask(kind, cluster, tmp_path):
    model = kind().fit(da.from_array(X, chunks=(25, -1)), LABELS)
    attributes, variables = set(vars(model)), set(model.result_.variables)
    (tmp_path / "model").write_bytes(pickle.dumps(model))
    with (tmp_path / "model").open("rb") as file:
        opened = WithoutDask(file).load()
    assert_array_equal(answer(opened, X), answer(model, X))
    assert attributes - set(vars(opened)) <= {"codes_", "low_rank_", "sparse_"}
    assert (set(vars(model)), set(model.result_.variables)) == (attributes, variables)


def test_without_distributed_a_dask_array_is_fitted_in_memory(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "lrsrr.rows.cluster", raising=False)
    model = LRSRegressor(random_state=0).fit(da.from_array(X, chunks=20), LABELS)
    assert_array_equal(model.coef_, LRSRegressor(random_state=0).fit(X, LABELS).coef_)
