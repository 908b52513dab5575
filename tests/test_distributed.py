"""Dask arrays, on real worker processes on loopback."""

import gc
import os
import signal
import time

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster, Status, get_client
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from lrsrr import CellCleaner, LRSRegressor, RobustPCA, Solver
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces
from lrsrr.problems import LRSRegressionProblem
from lrsrr.rows import cluster, sampling, split_rows

DATA = make_subspaces(1200, 40, n_subspaces=2, rank=2, n_targets=2, noise=0.01, random_state=0)
X = drop_cells(add_spikes(DATA.X, random_state=0), 0.02, random_state=1)
ESTIMATORS = [LRSRegressor, RobustPCA]
LOOPBACK = {
    "host": "127.0.0.1",
    "protocol": "tcp://",
    "dashboard_address": "127.0.0.1:0",
    "threads_per_worker": 1,
}


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(n_workers=2, memory_limit="1GiB", **LOOPBACK) as workers,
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
        assert_allclose(model.predict(chunked).compute(), local.predict(X), atol=1e-5)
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


def pursue(X, callback=None):
    """Return the low-rank part after a few sweeps, each of which changes the blocks in place."""

    def stop(iteration):
        if callback:
            callback(iteration)
        return iteration.number == 6

    return RobustPCA(0.03, solver=Solver(callback=stop), random_state=0).fit(X).low_rank_


def begin(block):
    block.total = block.alias = np.zeros_like(block.X)


def accumulate(block, factor):
    assert block.X.flags.aligned  # Compiled kernels assume it.
    block.total += factor * block.w[:, None] * block.X
    return (block.total.sum(axis=0),)


def accumulate_and_fail_once(block, fail, mark):
    sums = accumulate(block, 1.0)
    if block.X[0, 0] == DATA.X[0, 0] and not mark.exists():
        mark.touch()
        fail()
    return sums


def stumble():
    raise OSError("a passing fault")


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def total(block):
    return block.alias


def spill(dask_worker):
    while dask_worker.data.fast:
        dask_worker.data.evict()
    return dask_worker.data.spilled_total.memory


def held(client):
    """Return the bytes of data that Dask counts on the workers."""
    return sum(client.run(lambda dask_worker: dask_worker.state.nbytes).values())


def kill_a_holder(client):
    """Kill one worker that holds part of the solver's state."""

    def holder(dask_worker):
        return any(isinstance(x, cluster._Chunk) for x in dask_worker.data.values()) and os.getpid()

    address, pid = next(item for item in client.run(holder).items() if item[1])
    os.kill(pid, signal.SIGKILL)
    assert eventually(lambda: address not in client.nthreads())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (met := condition()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return met


@pytest.mark.parametrize(("n", "d", "n_chunks"), [(1, 1, 1), (40, 3, 35), (3000, 200, 2)])
def test_each_step_counts_once_however_chunks_are_cut_and_moved(n, d, n_chunks, client):
    rng = np.random.default_rng(n)
    X, w, factors = rng.random((n, d)), rng.random(n), rng.random(3)
    sizes = tuple(rng.multinomial(n, np.full(n_chunks, 1 / n_chunks)).tolist())
    with client.as_current():
        rows = split_rows(da.from_array(X, (sizes, 70)), w=da.from_array(w, 1 + n // 3))
        rows.sum(begin)
        for factor, so_far in zip(factors, np.cumsum(factors), strict=True):
            assert_allclose(rows.sum(accumulate, factor)[0], so_far * w @ X)
            assert any(client.run(spill).values())
        collected = rows.collect(total)
        rows.sum(accumulate, 1.0)
        assert_allclose(collected.compute(), factors.sum() * w[:, None] * X)


def test_the_workers_hold_one_state_however_many_steps_and_then_none(client, chunked):
    gc.collect()
    assert eventually(lambda: not held(client))
    rows = split_rows(chunked, w=np.ones(1200))
    rows.sum(begin)
    for _ in range(10):
        rows.sum(accumulate, 1.0)
    # X, the total and its alias. Dask must see them, to spill them and to move them.
    assert eventually(lambda: 2 * X.nbytes < held(client) < 4 * X.nbytes)
    del rows
    assert eventually(lambda: not held(client))


def test_fits_inside_tasks_that_fill_every_thread_finish(client, chunked):
    def fit(X):
        low_rank = pursue(X)
        assert isinstance(low_rank, da.Array)
        return low_rank.compute()

    fits = [client.submit(fit, chunked, workers=[w], pure=False) for w in client.nthreads()]
    found = [future.result(timeout=120) for future in fits]
    assert_array_equal(found, 2 * [pursue(chunked).compute()])


@pytest.mark.parametrize("scheduler", ["threads", "synchronous"])
def test_a_local_scheduler_is_obeyed_while_a_client_is_open(scheduler, chunked):
    with dask.config.set(scheduler=scheduler):
        assert get_client().status == "running"
        low_rank = pursue(chunked)
        with pytest.raises(ValueError, match="Client"):
            split_rows(chunked)
    assert isinstance(low_rank, np.ndarray)
    assert_array_equal(low_rank, pursue(X))


def test_an_adaptive_cluster_may_start_empty_and_shrink_during_a_fit():
    chunked = da.from_array(X, (300, -1))
    with (
        LocalCluster(n_workers=0, processes=False, **LOOPBACK) as workers,
        Client(workers) as client,
    ):

        def grow_and_shrink(iteration):
            if iteration.number == 2:
                first = set(client.nthreads())
                adaptive.minimum = 2
                assert eventually(lambda: len(client.nthreads()) == 2)
                client.retire_workers(list(first), close_workers=True)
                adaptive.minimum = 0
                time.sleep(0.3)  # An idle cluster gives up each worker that seems to hold nothing.
                assert client.nthreads()

        adaptive = workers.adapt(minimum=0, maximum=2, interval="50ms", wait_count=2)
        low_rank = pursue(chunked, grow_and_shrink).compute()
        adaptive.minimum = 1
        assert_array_equal(low_rank, pursue(chunked).compute())


def test_a_chunk_beyond_the_workers_limits_is_refused(chunked):
    with pytest.raises(MemoryError, match="Rechunk"):
        split_rows(da.zeros((10**8, 100), chunks=(10**6, -1)))


@pytest.mark.parametrize("fail", [stumble, die])
def test_a_step_that_fails_halfway_counts_once(fail, client, tmp_path):
    with client.as_current(), dask.annotate(retries=1):
        rows = split_rows(da.from_array(DATA.X, (600, -1)), w=np.ones(1200))
        rows.sum(begin)
        rows.sum(accumulate, 2.0)
        rows.sum(accumulate_and_fail_once, fail, tmp_path / "failed")
        assert (tmp_path / "failed").exists()
        assert_allclose(rows.collect(total).compute(), 3 * DATA.X)


@pytest.mark.parametrize("estimator", [LRSRegressor(), RobustPCA(0.03)], ids=repr)
def test_losing_a_worker_changes_nothing(estimator, client, chunked):
    def fit(callback):
        model = clone(estimator).set_params(solver=Solver(callback=callback), random_state=0)
        return model.fit(chunked, DATA.y).sparse_.compute()

    def stop(iteration):
        return iteration.number == 6

    def kill(iteration):
        if iteration.number == 3:
            kill_a_holder(client)
        return stop(iteration)

    expected = fit(stop)
    gc.collect()  # Nothing of that fit is left for the next to find.
    assert_array_equal(fit(kill), expected)


def test_a_cluster_that_has_run_out_of_memory_is_an_error_not_a_wait(monkeypatch):
    monkeypatch.setattr(cluster, "_PATIENCE", 1)
    options = {"n_workers": 1, "memory_limit": 0, "processes": False}
    with LocalCluster(**options, **LOOPBACK) as workers, Client(workers) as client:
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused))
        with pytest.raises(MemoryError, match="out of memory"):
            split_rows(da.zeros((10, 3))).sum(begin)


def test_with_no_client_the_array_is_fitted_in_memory():
    model = LRSRegressor().fit(da.from_array(X, chunks=400), DATA.y)
    assert isinstance(model.sparse_, np.ndarray)
    assert model.score(da.from_array(X, chunks=400), DATA.y) > 0.999
