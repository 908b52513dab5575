"""Dask arrays, on real worker processes on loopback."""

import gc
import os
import signal
import time

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, Status
from numpy.testing import assert_allclose, assert_array_equal

from lrsrr import CellCleaner, LRSRegressor, RobustPCA, Solver
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces
from lrsrr.problems import LRSRegressionProblem
from lrsrr.rows import cluster, sampling

DATA = make_subspaces(1200, 40, n_subspaces=2, rank=2, n_targets=2, noise=0.01, random_state=0)
X = drop_cells(add_spikes(DATA.X, random_state=0), 0.02, random_state=1)
ESTIMATORS = [LRSRegressor, RobustPCA]


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "memory_limit": "1GiB"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def chunked(client):
    client.wait_for_workers(2, timeout=60)
    with client.as_current():
        yield da.from_array(X, chunks=((500, 0, 1, 300, 399), (25, 15)))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_fit_matches_the_one_in_memory(estimator, chunked):
    model = estimator(random_state=0).fit(chunked, da.from_array(DATA.y))
    local = estimator(random_state=0).fit(X, DATA.y)
    assert isinstance(model.sparse_, da.Array)
    assert_allclose(model.low_rank_.compute(), local.low_rank_, atol=2e-3)
    assert_allclose(model.transform(chunked).compute(), local.transform(X), atol=2e-3)
    if estimator is LRSRegressor:
        assert_allclose(model.predict(chunked).compute(), local.predict(X), atol=1e-6)
        assert_array_equal(model.flag_cells(chunked).compute(), local.flag_cells(X))
        assert_allclose(model.outlier_score(chunked).compute(), local.outlier_score(X), rtol=1e-4)


def test_the_cleaner_matches_the_one_in_memory(chunked):
    repaired = CellCleaner().fit_transform(chunked)
    assert_allclose(repaired.compute(), CellCleaner().fit_transform(X), atol=2e-3)


def test_rows_beyond_the_sample_are_judged_on_the_workers(chunked, monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 400)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    y = DATA.y.copy()
    y[::7, 0], y[::3, 1] = -200, np.nan
    model, local = (LRSRegressor(random_state=0).fit(array, y) for array in (chunked, X))
    upper = model.predict_interval(chunked)[1]
    assert_allclose(upper.compute(), local.predict_interval(X)[1], atol=1e-5)
    assert local.score(X, DATA.y) > 0.999


def test_the_bare_problem_starts_itself_on_the_workers(chunked):
    weights = {"ridge": 1.0, "n_atoms": 5, "sample_weight": np.arange(1200) % 3}
    there, here = (
        Solver().solve(LRSRegressionProblem(array, DATA.y, 0.3, **weights)).variables["sparse"]
        for array in (chunked, X)
    )
    assert_allclose(there.compute(), here, atol=2e-3)


def test_the_graph_does_not_grow_and_the_state_is_freed(client, chunked):
    sizes = []

    def count(_):
        sizes.append(client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)))

    LRSRegressor(solver=Solver(callback=count)).fit(chunked, DATA.y)
    assert len(sizes) > 10
    assert max(sizes[3:-1]) <= sizes[2]  # The last sweep also hands the codes over.
    gc.collect()
    for _ in range(100):
        if not any((held := client.run(lambda: len(cluster._held))).values()):
            break
        time.sleep(0.1)
    assert not any(held.values())


def test_a_job_beyond_the_workers_limits_is_refused(chunked):
    with pytest.raises(MemoryError, match="Add workers"):
        cluster.ClusterRows(da.zeros((10**8, 100)), {})


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_losing_a_worker_is_a_clear_error(estimator, client, chunked):
    def kill(iteration):
        if iteration.number == 3:
            holders = client.run(lambda: os.getpid() if cluster._held else 0).values()
            for pid in filter(None, holders):
                os.kill(pid, signal.SIGKILL)
            time.sleep(0.3)

    with pytest.raises(cluster.WorkerLostError, match="Fit again"):
        estimator(solver=Solver(callback=kill)).fit(chunked, DATA.y)


def test_a_cluster_that_has_run_out_of_memory_is_an_error_not_a_wait(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 0.5)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, memory_limit=0, **options) as workers, Client(workers) as client:
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused))
        with pytest.raises(MemoryError, match="out of memory"):
            cluster.ClusterRows(da.zeros((10, 3)), {})


def test_with_no_client_the_array_is_fitted_in_memory():
    model = LRSRegressor().fit(da.from_array(X, chunks=400), DATA.y)
    assert isinstance(model.sparse_, np.ndarray)
    assert model.score(da.from_array(X, chunks=400), DATA.y) > 0.999
