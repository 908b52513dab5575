"""The estimator around principal component pursuit: new rows, warnings and size."""

import tracemalloc

import array_api_strict as strict
import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

from lrsrr import RobustPCA, TrivialSolutionWarning
from lrsrr.arrays import to_host
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import relative_error

DEVICE = strict.Device("device1")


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
    assert model.noise_penalty_ == pytest.approx((350 * (1 - missing)) ** -0.5, rel=0.01)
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
    X = strict.asarray(X, device=DEVICE)
    model = RobustPCA().fit(X)
    for array in model.low_rank_, model.transform(X):
        assert array.device == X.device
        assert relative_error(clean, to_host(array)) < 1e-4


def test_refines_in_the_library_of_its_input():
    X = drop_cells(spiked(noise=0.05)[0], 0.1, random_state=1)
    model, local = RobustPCA().fit(strict.asarray(X, device=DEVICE)), RobustPCA().fit(X)
    assert model.refined_
    for name in "low_rank_", "sparse_", "singular_values_":
        assert getattr(model, name).device == DEVICE
        np.testing.assert_allclose(to_host(getattr(model, name)), getattr(local, name), atol=1e-3)


def low_rank_table(rng, n, d, rank):
    return rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d)) / np.sqrt(rank)


def test_an_exact_recovery_is_kept():
    X = spiked()[0]
    model, plain = RobustPCA(random_state=0).fit(X), RobustPCA(300**-0.5, random_state=0).fit(X)
    assert not model.refined_
    np.testing.assert_array_equal(model.low_rank_, plain.low_rank_)


def test_a_numeric_weight_is_plain_pursuit():
    X = spiked(noise=0.1)[0]
    model = RobustPCA(0.06).fit(X)
    objective = np.linalg.norm(model.low_rank_, "nuc") + 0.06 * abs(model.sparse_).sum()
    assert not model.refined_
    assert model.result_.objective == pytest.approx(objective)
    assert model.result_.gap <= 1e-3


@pytest.mark.parametrize("shape", [(1000, 3, 1), (1000, 2, 1), (500, 6, 2), (8, 200, 1)])
def test_a_clean_narrow_table_is_its_own_low_rank_part(shape, rng):
    X = low_rank_table(rng, *shape)
    model = RobustPCA().fit(X)
    assert relative_error(X, model.low_rank_) < 1e-6
    assert len(model.components_) == shape[2]


def test_completes_a_table_that_is_mostly_missing(rng):
    X = low_rank_table(rng, 300, 100, 5)
    assert relative_error(X, RobustPCA().fit(drop_cells(X, 0.7, random_state=0)).low_rank_) < 1e-3


@pytest.mark.parametrize("noise", [1e-4, 1e-2, 0.3])
@pytest.mark.parametrize("offset", [0, 50])
def test_noise_adds_no_components(noise, offset, rng):
    clean = low_rank_table(rng, 300, 100, 5) + offset
    X = (
        add_spikes(clean - offset + noise * rng.standard_normal(clean.shape), random_state=0)
        + offset
    )
    model = RobustPCA().fit(X)
    L, V, rank = model.low_rank_, model.components_, 5 + (offset != 0)
    assert len(V) == rank
    assert np.sqrt(np.mean((L - clean) ** 2)) < 0.35 * noise
    np.testing.assert_allclose(model.singular_values_, np.linalg.svd(L)[1][:rank])
    np.testing.assert_allclose(L @ V.T @ V, L, atol=1e-9)
    np.testing.assert_allclose(model.sparse_, X - clean, atol=3 * noise)
    np.testing.assert_allclose(model.transform(X), L, atol=1e-9)


def test_columns_may_be_in_any_units(rng):
    clean, unit = low_rank_table(rng, 300, 100, 5), np.geomspace(1e-2, 1e2, 100)
    model = RobustPCA().fit(add_spikes(clean, random_state=0) * unit)
    assert relative_error(clean, model.low_rank_ / unit) < 1e-4


def test_long_gaps_are_filled_better_than_by_column_means(rng):
    time = np.arange(2000)
    X = np.c_[np.sin(time / 50), np.cos(time / 130)] @ rng.standard_normal((2, 5)) + 20
    gap = np.repeat(rng.random((40, 5)) < 0.5, 50, axis=0)
    holed = np.where(gap, np.nan, X)
    ours, means = RobustPCA().fit(holed).low_rank_ - X, np.nanmean(holed, axis=0) - X
    assert np.linalg.norm(ours[gap]) < 0.8 * np.linalg.norm(means[gap])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("noise", [0, 3])
def test_narrow_peaks_are_kept_and_spikes_are_not(noise, rng):
    tops = np.array([30, 100, 160])
    clean = rng.uniform(300, 1000, (100, 3)) @ np.exp(-0.5 * (np.arange(200) - tops[:, None]) ** 2)
    X = clean + noise * rng.standard_normal(clean.shape) + 5e3 * (rng.random(clean.shape) < 0.002)
    assert relative_error(clean, RobustPCA().fit(X).low_rank_) < 0.02


def test_a_slow_passer_by_stays_out_of_a_noisy_background(rng):
    background = np.outer(1 + 0.05 * rng.standard_normal(120), rng.uniform(0.4, 0.6, 600))
    covered = abs(np.arange(600) - 5 * np.arange(120)[:, None]) < 25
    X = np.where(covered, 1.0, background) + 0.01 * rng.standard_normal(covered.shape)
    model = RobustPCA().fit(X)
    assert model.refined_
    assert abs(model.low_rank_ - background)[covered].mean() < 0.01
    assert model.flag_cells(X)[covered].mean() > 0.99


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
