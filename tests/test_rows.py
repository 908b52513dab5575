"""Blocks of rows, the threads under them, and the sample drawn from them."""

import threading

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

from lrsrr.arrays import to_host
from lrsrr.robust import centre_and_spread, quantile
from lrsrr.rows import local, split_rows
from lrsrr.rows.copies import find_copies
from lrsrr.rows.sampling import draw_by_weight, sample_rows
from lrsrr.threads import thread_map


def remember(block, matrix):
    block.product = block.X @ matrix
    return block.product.T @ block.Y, block.X.T @ block.X


def recall(block):
    return block.product


@pytest.mark.parametrize("convert", [np.asarray, array_api_strict.asarray])
@pytest.mark.parametrize("n", [1, 255, 1500])
def test_sums_and_state_do_not_depend_on_the_blocks(n, convert, rng, monkeypatch):
    monkeypatch.setattr(local, "_BLOCK_CELLS", 64)
    monkeypatch.setattr(local, "_DEVICE_BLOCK_CELLS", 64)
    X, Y, matrix = rng.random((n, 6)), rng.random((n, 2)), rng.random((6, 3))
    rows = split_rows(convert(X), Y=Y)
    with threadpool_limits(2):
        cross, gram = rows.sum(remember, matrix)
        product = to_host(rows.collect(recall))
    assert_allclose(cross, (X @ matrix).T @ Y)
    assert_allclose(gram, X.T @ X)
    assert_allclose(product, X @ matrix)


def test_items_run_side_by_side_and_blas_is_restored():
    meeting = threading.Barrier(2, timeout=30)
    with threadpool_limits(2):
        before = threadpool_info()
        assert sorted(thread_map(lambda _: meeting.wait(), "ab")) == [0, 1]
        assert threadpool_info() == before


def test_an_interrupt_stops_the_remaining_items():
    started = []

    def work(item):
        started.append(item)
        raise KeyboardInterrupt

    with threadpool_limits(2):
        before = threadpool_info()
        with pytest.raises(KeyboardInterrupt):
            thread_map(work, range(100))
        assert threadpool_info() == before
    assert len(started) <= 2


def test_copies_of_a_row_merge_into_its_weight(rng):
    X = rng.random((8, 3))
    sample = sample_rows(X[[0, 1, 2, 3, 4, 5, 0, 0, 7]], weights=np.r_[np.ones(8), 0])
    assert_array_equal(sample.X, X[:6])
    assert sample.weights.tolist() == [3, 1, 1, 1, 1, 1]


@pytest.mark.parametrize("convert", [np.asarray, array_api_strict.asarray])
def test_copies_may_hold_nan_and_a_huge_fill_value_makes_none(convert):
    X = np.array([[1, np.nan], [1e30, 1], [1, np.nan], [1e30, 2], [1, 0], [1, np.nan]])
    assert find_copies(convert(X)).group.tolist() == [0, 1, 0, 2, 3, 0]
    assert find_copies(convert(X), np.eye(6)[:, 5:]).first.tolist() == [0, 1, 3, 4, 5]


def test_one_whole_block_keeps_the_threads_of_blas(rng):
    def count_threads(block):
        return (
            max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"),
        )

    with threadpool_limits(2):
        counts = [split_rows(np.ones((9, 9)), whole=w).sum(count_threads)[0] for w in (True, False)]
    assert counts == [2, 1]


def test_categorical_rows_stay_apart():
    assert len(sample_rows(np.eye(3)[np.arange(30) % 3]).X) == 30


@given(seed=st.integers(0, 999), n=st.integers(2, 30), share=st.floats(0, 1))
def test_quantile_matches_numpy(seed, n, share):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, 5))
    X[1:][rng.random((n - 1, 5)) < 0.4] = np.nan
    assert_allclose(quantile(X, share), np.nanquantile(X, share, axis=0), atol=1e-12)


def test_spread_ignores_gross_errors_and_is_zero_only_for_a_constant(rng):
    X = np.c_[rng.normal(5, 2, 4000), rng.random(4000) < 0.04, np.ones(4000)]
    X[:40, 0] = 1e9
    centre, spread = centre_and_spread(X)
    assert_allclose(centre, [5, 0, 1], atol=0.1)
    assert_allclose(spread, [2, 0.2, 0], rtol=0.1)


@pytest.mark.parametrize("share", [0.3, 0.5])
def test_a_weighted_quantile_counts_a_row_as_its_copies(share, rng):
    X, counts = rng.standard_normal((30, 4)), rng.integers(1, 4, 30)
    X[rng.random(X.shape) < 0.1] = np.nan
    expected = np.nanquantile(X.repeat(counts, 0), share, axis=0, method="averaged_inverted_cdf")
    assert_array_equal(quantile(X, share, counts), expected)


def test_a_draw_follows_the_weights_and_not_the_places():
    weights = np.where(np.arange(20_000) % 20 == 1, 19.0, 1.0)
    places, stands_for = draw_by_weight(weights, 4000)
    assert np.average(places % 20 == 1, weights=stands_for) == pytest.approx(0.5, abs=0.02)
    assert places.mean() == pytest.approx(10_000, rel=0.03)


@pytest.mark.parametrize("seed", [0, 1, 42])
def test_a_draw_is_unrelated_to_data_made_from_a_usual_seed(seed):
    values = np.random.default_rng(seed).random(5000)
    assert values[draw_by_weight(np.ones(5000), 1000)[0]].mean() == pytest.approx(0.5, abs=0.03)


def test_light_rows_hardly_move_a_samples_statistics(rng):
    X = np.r_[rng.standard_normal((500, 3)), rng.normal(50, 9, (1000, 3))]
    sample = sample_rows(X, weights=np.repeat([1, 1e-3], [500, 1000]))
    assert (np.abs(np.r_[sample.centre, sample.spread - 1]) < 0.2).all()
