"""`CellCleaner.partial_fit`, against one fit and against planted rows."""

import pickle
from dataclasses import replace
from pathlib import Path

import array_api_strict
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lrsrr import CellCleaner
from lrsrr.backends import Thresholder, resolve
from lrsrr.cleaning import Cleaner
from lrsrr.cleaning.following import Step, follow
from lrsrr.cleaning.streaming import memory
from lrsrr.metrics import relative_error

D, NOISE = 30, 0.01
A, B = np.random.default_rng(1).standard_normal((2, 3, D)) / np.sqrt(3)


def rows(rng, n, basis=A):
    """Return rows with noise and 5% wrong cells, and the clean rows."""
    clean = rng.standard_normal((n, len(basis))) @ basis
    errors = (rng.random(clean.shape) < 0.05) * rng.uniform(-6, 6, clean.shape)
    return clean + NOISE * rng.standard_normal(clean.shape) + errors, clean


def error(model, basis=A):
    X, clean = rows(np.random.default_rng(2), 200, basis)
    return relative_error(clean, model.transform(X))


def streamed(X, size, model=None, weights=None):
    model = model or CellCleaner(random_state=0)
    for start in range(0, len(X), size):
        part = slice(start, start + size)
        model.partial_fit(X[part], sample_weight=None if weights is None else weights[part])
    return model


def test_the_first_batch_is_a_fit(rng):
    X = rows(rng, 100)[0]
    assert_array_equal(streamed(X, 100).transform(X), CellCleaner(random_state=0).fit_transform(X))


@pytest.mark.parametrize("size", [1, 7, 700])
def test_batches_of_any_size_clean_as_one_fit_does(rng, size):
    X = rows(rng, 750)[0]
    X[rng.random(X.shape) < 0.1] = np.nan
    model, once = streamed(X[50:], size, streamed(X[:50], 50)), CellCleaner().fit(X)
    assert error(model) < 1.1 * error(once)
    assert model.error_rate_ == pytest.approx(once.error_rate_, rel=0.15)
    assert model.flag_rows(rows(rng, 500)[0]).mean() < 0.05


def test_a_step_gives_the_moments_of_all_the_rows(rng):
    """With strong components and no errors, a step is incremental PCA."""
    X = 100 * rng.standard_normal((240, 3)) @ A + rng.standard_normal((240, D))
    old, new = X[:200], X[200:]
    variances, axes = np.linalg.eigh(np.cov(old.T, bias=True))
    model = Cleaner.gaussian(old.mean(axis=0), np.ones(D), axes.T[:-4:-1], variances[:-4:-1] - 1, 0)
    model = replace(model, error_rate=1e-12)
    moved = follow(model, Step(new, new, np.ones(40), 240), 3, Thresholder(resolve("full"), rng))
    loadings = moved.loadings() * moved.unit
    assert_allclose(moved.centre, X.mean(axis=0), atol=0.01)
    assert relative_error(np.cov(X.T, bias=True), loadings.T @ loadings) < 1e-3


def test_steps_alone_keep_the_noise_and_the_error_rate(rng):
    model = CellCleaner().fit(rows(rng, 2100)[0])
    result, unit = model.result_, model.cleaner_.unit
    streamed(rows(rng, 4000)[0], 40, model)
    assert model.result_ is result  # It was never learned afresh.
    assert np.mean(model.cleaner_.unit / unit) == pytest.approx(1, abs=0.03)
    assert model.error_rate_ == pytest.approx(0.05, rel=0.1)


def test_the_state_does_not_grow(rng):
    model = streamed(rows(rng, 100)[0], 100)
    first = len(pickle.dumps(model))
    assert len(pickle.dumps(streamed(rows(rng, 2 * memory(D))[0], 256, model))) < 1.05 * first


def test_it_follows_a_subspace_that_wanders(rng):
    basis, model = A.copy(), CellCleaner(n_subspaces=1).partial_fit(rows(rng, 300)[0])
    frozen = pickle.loads(pickle.dumps(model))
    for _ in range(20):
        basis += 0.02 * rng.standard_normal(basis.shape)
        model.partial_fit(rows(rng, 50, basis)[0])
    assert error(model, basis) < error(frozen, basis) / 1.5


def test_a_new_subspace_after_fit_joins_the_old_one(rng):
    model = streamed(rows(rng, 500, B)[0], 50, CellCleaner().fit(rows(rng, 500)[0]))
    assert max(error(model, A), error(model, B)) < 3 * NOISE


def test_each_subspace_takes_its_own_rows(rng):
    X = rng.permutation(np.vstack([rows(rng, 300, basis)[0] for basis in (A, B)]))
    model = streamed(X, 600, CellCleaner(n_subspaces=2, n_atoms=8))
    streamed(rows(rng, 400, B)[0], 40, model)
    assert_allclose(np.sort(model.cleaner_.shares), [0.3, 0.7], atol=0.02)
    assert model.n_atoms_ == 8
    assert max(error(model, A), error(model, B)) < 2 * NOISE


def test_a_column_that_shifts_for_good_is_trusted_again(rng):
    X = rows(rng, 3500)[0]
    X[300:, 7] += 3
    assert streamed(X, 100).flag_cells(X[-200:])[:, 7].mean() < 0.15


def test_a_stored_model_goes_on_learning():
    model, X, _ = pickle.loads(
        (Path(__file__).parent / "stored/0.2.0/CellCleaner.pickle").read_bytes()
    )
    shift = np.linspace(0, 1, X.shape[1]) * X.std()
    before = model.cleaner_.centre
    streamed(np.tile(X + shift, (3, 1)), len(X), model)
    assert (model.cleaner_.centre - before) @ shift > 0.01 * shift @ shift


def test_pickling_between_calls_changes_nothing(rng):
    X = rows(rng, 300)[0]
    model = streamed(X[:103], 100)
    copy = pickle.loads(pickle.dumps(model))
    assert_array_equal(*(streamed(X[103:], 9, each).transform(X) for each in (model, copy)))


def test_fit_forgets_the_stream(rng):
    X = rows(rng, 100)[0]
    used, new = streamed(rows(rng, 150, B)[0], 50).fit(X), CellCleaner(random_state=0).fit(X)
    assert_array_equal(*(streamed(X, 50, each).transform(X) for each in (used, new)))


def test_weights_count_across_batches_and_in_any_unit(rng):
    X = np.vstack([rows(rng, 200)[0], rows(rng, 60)[0] + 4 * A[0]])
    weights = np.r_[np.ones(200), np.tile([0.0, 4.0], 30)]
    X[weights == 0] = 1e6
    centres = [
        streamed(X[200:], 30, streamed(X[:200], 200, None, w), w[200:]).cleaner_.centre
        for w in (weights, 1e-6 * weights)
    ]
    assert_allclose(*centres, atol=1e-6)
    assert centres[0] @ A[0] / (A[0] @ A[0]) == pytest.approx(4 * 120 / 320, abs=0.35)


def test_frames_keep_their_names(rng):
    X = pd.DataFrame(rows(rng, 90)[0]).add_prefix("x")
    model = streamed(X, 20, CellCleaner().set_output(transform="pandas"))
    assert list(model.transform(X)) == list(X)
    with pytest.raises(ValueError, match="feature names"):
        model.partial_fit(X.add_prefix("y"))


def test_batches_may_come_from_another_library_or_a_reused_buffer(rng):
    X, buffer = rows(rng, 150)[0], np.empty((5, D))
    plain, foreign, reused = (streamed(X[:100], 100) for _ in range(3))
    for batch in np.split(X[100:], 10):
        buffer[:] = batch
        plain.partial_fit(batch), reused.partial_fit(buffer)
        foreign.partial_fit(array_api_strict.asarray(batch))
    assert_array_equal(foreign.transform(X), plain.transform(X))
    assert_array_equal(reused.transform(X), plain.transform(X))


@given(
    sizes=st.lists(st.integers(1, 12), min_size=2, max_size=5),
    d=st.integers(1, 6),
    missing=st.sampled_from([0.0, 0.3, 1.0]),
    scale=st.sampled_from([0.0, 1e-8, 1e8]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_odd_streams_give_finite_repairs(sizes, d, missing, scale, dtype):
    rng, model = np.random.default_rng(0), CellCleaner()
    model.partial_fit(scale * rng.standard_normal((20, d)).astype(dtype))
    for n in sizes:
        X = scale * rng.standard_normal((n, d)).astype(dtype)
        X[rng.random(X.shape) < missing] = np.nan
        repaired = model.partial_fit(X).transform(X)
        assert repaired.dtype == dtype
        assert np.isfinite(repaired).all()
        assert np.isfinite(model.outlier_score(X)).all()


def test_a_stream_of_images_takes_in_what_stays_and_removes_what_passes(rng):
    scene = rng.uniform(0.3, 0.7, (12, 12))
    background = np.tile(scene, (100, 1, 1))
    background[25:, :4, :4] = 0.9
    frames = background + NOISE * rng.standard_normal(background.shape)
    for frame, (top, left) in zip(frames, rng.integers(0, 10, (100, 2)), strict=True):
        frame[top : top + 3, left : left + 3] = rng.uniform(0, 0.2)
    X, clean = frames.reshape(100, -1), background.reshape(100, -1)
    model = streamed(X[20:90], 1, CellCleaner(image_shape=(12, 12)).partial_fit(X[:20]))
    assert np.sqrt(np.mean((model.transform(X[90:]) - clean[90:]) ** 2)) < 2 * NOISE
