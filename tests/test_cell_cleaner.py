"""What `CellCleaner` promises, beyond the shared input contract."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import f1_score

from lrsrr import (
    CellCleaner,
    LowRankRobustRegressor,
    LRSClassifier,
    LRSRegressor,
    RobustPCA,
    Solver,
)
from lrsrr.backends import Full
from lrsrr.datasets import add_occlusions, add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import relative_error
from lrsrr.rows import sampling


def table(n=400, d=30, noise=0.05, seed=0):
    return make_subspaces(n, d, n_subspaces=1, rank=3, noise=noise, random_state=seed).X


@settings(max_examples=10)
@given(d=st.integers(12, 80), share=st.floats(0.02, 0.2), seed=st.integers(0, 999))
def test_it_finds_the_wrong_cells_and_their_rate(d, share, seed):
    clean = table(d=d, seed=seed)
    X = add_spikes(clean, share, random_state=seed)
    model = CellCleaner().fit(X[:300])
    assert f1_score((clean != X)[300:].ravel(), model.flag_cells(X[300:]).ravel()) > 0.93
    assert model.error_rate_ == pytest.approx((clean != X)[:300].mean(), rel=0.15)


@pytest.mark.parametrize("seed", range(4))
def test_no_column_is_lost_while_the_noise_falls(seed):
    data = make_subspaces(400, 200, n_subspaces=5, rank=4, random_state=seed)
    X = add_spikes(data.X, 0.2, random_state=seed)
    assert relative_error(data.clean, CellCleaner().fit_transform(X)) < 1e-3


@given(noise=st.sampled_from([0.0, 0.3, 5.0]), threshold=st.floats(0.05, 1))
def test_transform_changes_only_flagged_and_missing_cells(noise, threshold):
    model = CellCleaner(threshold=threshold).fit(table(100, 12))
    X = drop_cells(add_spikes(table(100, 12, noise), random_state=0), 0.1, random_state=1)
    changed = model.transform(X) != X
    assert_array_equal(changed, model.flag_cells(X) | np.isnan(X))


def test_a_threshold_of_one_only_fills():
    X = drop_cells(add_spikes(table(), random_state=0), 0.1, random_state=1)
    X[0, 0] = 1e30
    filled = CellCleaner(threshold=1).fit_transform(X)
    assert np.isfinite(filled).all()
    assert_array_equal(filled[X == X], X[X == X])


def test_residuals_are_signed_and_in_deviations():
    X = table(1000)
    model, new = CellCleaner().fit(X[:500]), X[500:].copy()
    assert model.cell_residuals(new).std() == pytest.approx(1, abs=0.1)
    new[0, :3] = new[0, 0] + 2, new[0, 1] - 2, np.nan
    first, second, third = model.cell_residuals(new)[0, :3]
    assert first > 10
    assert second < -10
    assert np.isnan(third)


def test_about_one_new_row_in_a_hundred_is_flagged_and_repair_does_not_count(rng):
    X = table(3000)
    model, new = CellCleaner().fit(X[:1000]), X[1000:]
    assert 0.002 < model.flag_rows(new).mean() < 0.025
    assert model.flag_rows(add_spikes(new, 0.02, random_state=0)).mean() < 0.03
    assert model.flag_rows(rng.permuted(new[:50], axis=1)).all()


def test_a_model_of_clean_rows_still_repairs_an_absurd_cell():
    X = table()
    new = X[300:].copy()
    new[:, 0] = 9999
    assert_allclose(CellCleaner().fit(X[:300]).transform(new), X[300:], atol=0.3)


def test_columns_that_nothing_predicts_are_left_alone(rng):
    X = np.c_[rng.lognormal(0, 1.5, (600, 5)), rng.standard_t(2, (600, 5)), np.arange(600)]
    model = CellCleaner().fit(X[:300])
    assert_array_equal(model.transform(X), X)
    assert model.error_rate_ < 1e-3


def test_clean_images_are_spared_and_fills_stay_in_range():
    X = load_digits().data
    model = CellCleaner(image_shape=(8, 8)).fit(X[::2])
    assert relative_error(X[1::2], model.transform(X[1::2])) < 0.03
    filled = model.transform(drop_cells(X[1::2], 0.3, random_state=0))
    assert -0.5 < filled.min() < filled.max() < 16.5


def test_a_column_whose_twin_is_missing_is_neither_flagged_nor_filled_badly(rng):
    X = np.repeat(rng.standard_normal((900, 6)), 2, axis=1) + 0.01 * rng.standard_normal((900, 12))
    holed = drop_cells(X, 0.2, random_state=0)
    model = CellCleaner().fit(holed)
    twin_seen = ~np.isnan(holed[:, np.arange(12) ^ 1])
    assert model.flag_cells(holed).mean() < 1e-3
    assert np.std((model.transform(holed) - X)[np.isnan(holed) & twin_seen]) < 0.03


def test_a_table_with_most_cells_missing_is_completed():
    clean = table(300, 100, noise=0)
    filled = CellCleaner().fit_transform(drop_cells(clean, 0.8, random_state=0))
    assert relative_error(clean, filled) < 0.01


@pytest.mark.parametrize("seed", range(6))
def test_learning_does_not_end_on_a_collapse(seed):
    clean = make_subspaces(150, 60, n_subspaces=5, rank=3, random_state=seed).clean
    repaired = CellCleaner().fit_transform(add_spikes(clean, random_state=seed))
    assert relative_error(clean, repaired) < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_clean_rows_are_spared_when_some_columns_are_nearly_exact(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((400, 3)) @ rng.standard_normal((3, 12))
    X += rng.standard_normal(X.shape) * np.repeat([1e-4, 0.2], [5, 7])
    assert CellCleaner().fit(X).flag_cells(X).mean() < 0.005


def test_large_blocks_in_every_image_are_not_learned_as_components():
    rng = np.random.default_rng(0)
    clean = gaussian_filter(rng.standard_normal((600, 14, 14)), (0, 3, 3)).reshape(600, -1)
    clean = 0.8 * (clean - clean.min()) / np.ptp(clean) + rng.normal(0, 0.02, clean.shape)
    X = add_occlusions(clean, (14, 14), 6, random_state=0)
    assert CellCleaner(image_shape=(14, 14)).fit(X).flag_cells(X)[clean != X].mean() > 0.95


def test_it_repairs_a_narrow_table_of_mixed_units():
    clean = load_wine().data
    spread = clean.std(axis=0)
    X = add_spikes(clean / spread, 0.1, height=(4, 8), random_state=0) * spread
    repaired = CellCleaner().fit_transform(X)
    assert np.std((repaired - clean) / spread) < 0.25 * np.std((X - clean) / spread)


def test_rows_beyond_the_sample_count(monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 60)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    clean = table(2000)
    model = CellCleaner().fit(add_spikes(clean, random_state=0))
    assert_allclose(model.cleaner_.centre, clean.mean(axis=0), atol=0.01)


def test_its_rounds_run_on_the_solver_and_its_backend():
    class Counting:
        calls = 0

        def decompose(self, matrix, request):
            self.calls += 1
            return Full().decompose(matrix, request)

    backend, seen, X = Counting(), [], add_spikes(table(), random_state=0)
    model = CellCleaner(solver=Solver(svd=backend, callback=seen.append)).fit(X)
    assert backend.calls >= len(seen) == model.n_iter_ > 3
    assert model.result_.history["rank"][-1] == model.n_atoms_ - 1
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        CellCleaner(solver=Solver(max_iter=3)).fit(X)


def test_n_atoms_caps_the_rank():
    assert CellCleaner(n_atoms=3).fit(table()).cleaner_.basis.shape == (2, 30)


@pytest.mark.parametrize(
    "kind", [CellCleaner, RobustPCA, LRSRegressor, LRSClassifier, LowRankRobustRegressor]
)
def test_every_cleaning_model_has_the_readings_and_frames_keep_their_names(kind):
    clean = table(200)
    X = pd.DataFrame(add_spikes(clean, random_state=0), index=np.arange(200) * 2).add_prefix("x")
    model = kind().set_output(transform="pandas").fit(X, clean[:, 0] > 0)
    for reading in model.transform(X), model.flag_cells(X), model.cell_residuals(X):
        assert reading.columns.equals(X.columns)
        assert reading.index.equals(X.index)
    assert f1_score((clean != X).to_numpy().ravel(), model.flag_cells(X).to_numpy().ravel()) > 0.9
    assert model.flag_rows(X).mean() < 0.05


def test_real_cosmic_spikes_are_removed(shared_data):
    data = shared_data("cl_spikes_emitters")
    flags = CellCleaner().fit(data["X"]).flag_cells(data["X"])
    assert flags[data["spike_mask_inferred"]].mean() > 0.95
    assert flags.mean() < 1e-3
