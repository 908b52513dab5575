"""What the supervised estimators promise, beyond the shared input contract."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from sklearn.datasets import load_diabetes, load_digits
from sklearn.linear_model import Ridge, RidgeClassifierCV, RidgeCV
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lrsrr import (
    LowRankRobustRegressor,
    LRSClassifier,
    LRSRegressor,
    Solver,
    TrivialSolutionWarning,
)
from lrsrr.cleaning import coding
from lrsrr.datasets import add_occlusions, add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import relative_error
from lrsrr.problems import LRSRegressionProblem
from lrsrr.rows import sampling

REGRESSORS = [LRSRegressor, LowRankRobustRegressor]


@pytest.fixture
def data():
    data = make_subspaces(240, 60, n_subspaces=2, rank=3, n_targets=2, noise=0.01, random_state=0)
    data.spiked = add_spikes(data.X, random_state=0)
    return data


def held_out_error(model, X, y):
    return np.sqrt(np.mean((cross_val_predict(model, X, y, cv=3) - y) ** 2))


def ridge():
    return RidgeCV(np.logspace(-8, 4, 25))


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_spikes_and_gaps_cost_little(regressor, data):
    X = drop_cells(data.spiked, 0.1, random_state=1)
    model = regressor().fit(X[::2], data.y[::2])
    assert relative_error(data.y[1::2], model.predict(X[1::2])) < 0.01
    assert relative_error(data.clean[1::2], model.transform(X[1::2])) < 0.02
    assert relative_error(data.clean[::2], model.low_rank_) < 0.03
    assert relative_error(np.nan_to_num(X - data.clean)[::2], model.sparse_) < 0.02


@pytest.mark.parametrize("seed", [0, 1, 5])
def test_true_values_in_long_tails_are_recovered(seed):
    data = make_subspaces(400, 200, n_subspaces=5, rank=4, random_state=seed)
    X = add_spikes(data.X, random_state=seed)
    model = LRSRegressor(random_state=0).fit(X, data.y)
    assert relative_error(data.clean, model.low_rank_) < 1e-4
    assert relative_error(data.clean, model.transform(X)) < 1e-4


def test_flags_find_the_wrong_cells_and_transform_changes_no_others(data):
    model = LRSRegressor().fit(data.spiked[::2], data.y[::2])
    X, wrong = data.spiked[1::2], (data.spiked != data.X)[1::2]
    flags = model.flag_cells(X)
    assert flags[wrong].all()
    assert flags[~wrong].mean() < 0.005
    assert_array_equal(model.transform(X)[~flags], X[~flags])


def test_errors_that_appear_only_at_prediction_are_removed(data):
    model = LRSRegressor().fit(data.X[::2], data.y[::2])
    assert relative_error(data.y[1::2], model.predict(data.spiked[1::2])) < 0.01


def test_a_row_with_nothing_observed_gets_the_mean_prediction(data):
    model = LRSRegressor().fit(data.spiked, data.y)
    assert_allclose(model.predict(np.full((1, 60), np.nan))[0], data.y.mean(axis=0), atol=0.01)


def tables(rng):
    yield load_diabetes(return_X_y=True)
    categories = np.eye(20)[rng.zipf(1.5, 400) % 20]
    for X in rng.standard_normal((200, 30)), rng.standard_t(3, (300, 10)), categories:
        yield X, X @ rng.standard_normal(X.shape[1]) + 0.3 * rng.standard_normal(len(X))


def test_ordinary_tables_do_as_well_as_ridge(rng):
    for X, y in tables(rng):
        assert held_out_error(LRSRegressor(), X, y) < 1.03 * held_out_error(ridge(), X, y)


def test_a_rare_true_value_survives_beside_spiked_columns(data, rng):
    rare = rng.random(240) < 0.06
    X, y = np.c_[data.spiked, rare], data.y[:, 0] + 5 * rare
    assert held_out_error(LRSRegressor(), X, y) < 0.1


@pytest.mark.parametrize("refit", [True, False])
@pytest.mark.parametrize(("loss", "limit"), [("huber", 0.05), ("tukey", 0.02)])
def test_a_robust_loss_survives_wrong_responses(loss, limit, refit, data):
    y = data.y.copy()
    y[::7, 0] += 50
    model = LRSRegressor(loss=loss, refit=refit).fit(data.spiked, y)
    assert relative_error(data.y, model.predict(data.spiked)) < limit


def test_rows_of_zero_weight_have_no_influence(data, rng):
    X, y, weights = data.spiked.copy(), data.y.copy(), np.arange(240) % 3 > 0
    X[~weights], y[~weights] = rng.normal(0, 9, (80, 60)), 99
    weighted = LRSRegressor().fit(X, y, sample_weight=weights)
    dropped = LRSRegressor().fit(X[weights], y[weights])
    assert_allclose(weighted.predict(data.spiked), dropped.predict(data.spiked), atol=1e-6)


@pytest.mark.parametrize("loss", ["squared", "tukey"])
def test_rows_beyond_the_sample_count(loss, data, monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 80)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    y = data.y + 0.1 * np.random.default_rng(0).standard_normal(data.y.shape)
    model = LRSRegressor(ridge=3.0, loss=loss).fit(
        data.spiked, y + (loss == "tukey") * np.eye(240, 2) * 99
    )
    reference = Ridge(3.0).fit(model.transform(data.spiked), y)
    assert_allclose(model.coef_, reference.coef_, atol=1e-3 if loss == "squared" else 0.01)


def test_given_weights_apply_to_the_data_as_given(data):
    weights = {"noise_penalty": 0.05, "code_penalty": 1e-3, "target_weight": 0.1, "ridge": 0.5}
    X = 7 * data.spiked + 3
    model = LRSRegressor(**weights, n_atoms=8, refit=False, random_state=0).fit(X, data.y)
    bare = Solver().solve(LRSRegressionProblem(X, data.y, **weights, n_atoms=8))
    assert model.dictionary_.shape == (8, 60)
    # The two start from different models of the rows, so they stop a little apart.
    assert model.result_.objective == pytest.approx(bare.objective, rel=0.01)
    assert relative_error(bare.variables["coef"], model.coef_) < 0.1


def test_ladmap_improves_on_the_cleaned_rows_that_it_starts_from(data):
    model = LRSRegressor(refit=False, solver=Solver(method="ladmap"))
    model.fit(data.spiked[::4], data.y[::4])
    assert model.codes_.min() >= 0
    assert relative_error(data.clean[::4], model.low_rank_) < 0.08  # It starts at 0.16.
    assert model.score(data.spiked, data.y) > 0.995
    assert model.n_atoms_ == len(model.dictionary_) == model.codes_.shape[1]


def test_the_refits_strength_does_not_outlive_the_refit(data):
    model = LRSRegressor(ridge=3.0).fit(data.X[:40], data.y[:40])
    assert_array_equal(model.refit_ridge_, [3, 3])
    assert model.set_params(refit=False).fit(data.X[:40], data.y[:40]).refit_ridge_ is None


def test_output_weights_favour_a_target_in_the_strength_of_the_refit(rng):
    X = rng.standard_normal((1060, 30))
    Y = X @ rng.standard_normal((30, 2)) + rng.standard_normal((1060, 2)) * [2, 15]
    even, favoured = (
        LRSRegressor(output_weights=W).fit(X[:60], Y[:60]) for W in ("auto", [1, 0.01])
    )
    alone = LRSRegressor().fit(X[:60], Y[:60, 0])
    assert_allclose(favoured.coef_[0], alone.coef_)
    errors = [relative_error(Y[60:, 0], model.predict(X[60:])[:, 0]) for model in (even, favoured)]
    assert errors[1] < errors[0]


@pytest.mark.parametrize("unknown", [0, 9])
def test_a_target_of_no_weight_cannot_keep_a_column_from_being_cleaned(unknown, data):
    Y = np.c_[data.y[:, 0], data.spiked[:, 0]]  # The second target vouches for the spikes.
    Y[:unknown, 1] = np.nan
    even, favoured = (LRSRegressor(output_weights=W).fit(data.spiked, Y) for W in ("auto", [1, 0]))
    assert not even.flag_cells(data.spiked)[:, 0].any()
    assert favoured.flag_cells(data.spiked)[data.spiked != data.X].all()


@pytest.mark.parametrize("regressor", REGRESSORS)
@pytest.mark.parametrize(("penalty", "advice"), [(1e-7, "Raise"), (1e5, "Lower")])
def test_a_trivial_solution_warns(regressor, penalty, advice, rng):
    with pytest.warns(TrivialSolutionWarning, match=f"{advice} noise_penalty"):
        regressor(noise_penalty=penalty).fit(rng.standard_normal((40, 8)), rng.random(40))


@pytest.mark.parametrize("regressor", REGRESSORS)
@pytest.mark.parametrize("targets", [0, slice(1), slice(2)])
def test_shapes_follow_ridge(regressor, targets, data):
    X, y = data.X[:40], data.y[:40, targets]
    ours, theirs = regressor().fit(X, y), Ridge().fit(X, y)
    assert ours.coef_.shape == theirs.coef_.shape
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_)
    assert ours.predict(X).shape == theirs.predict(X).shape


@pytest.mark.parametrize(
    "setting",
    [{"image_shape": (7, 7)}, {"image_shape": (59,)}, {"output_weights": [1]}, {"loss": "l1"}],
)
def test_a_bad_setting_is_named(setting, data):
    with pytest.raises(ValueError, match=next(iter(setting))):
        LRSRegressor(**setting).fit(data.X, data.y)


def test_it_works_in_a_pipeline_under_a_grid_search(data):
    grid = {"lrsregressor__solver__svd": ["full", "randomized"]}
    search = GridSearchCV(make_pipeline(StandardScaler(), LRSRegressor()), grid, cv=2)
    order = np.random.default_rng(0).permutation(240)
    assert search.fit(data.spiked[order], data.y[order]).best_score_ > 0.999


@pytest.mark.parametrize("shape", [(16, 16), (12, 12, 3)])
@pytest.mark.parametrize("content", ["white", "dark", "stripes", "photograph"])
@pytest.mark.parametrize("in_training", [False, True])
def test_occlusions_are_undone(shape, content, in_training, rng):
    atoms = gaussian_filter(rng.standard_normal((8, *shape)), 1.5, axes=(1, 2)).reshape(8, -1)
    codes = rng.standard_normal((260, 8))
    clean = codes @ atoms + 0.01 * rng.standard_normal((260, atoms.shape[1]))
    X = add_occlusions(clean, shape, 4, content=content, random_state=0)
    model = LRSRegressor(image_shape=shape).fit((X if in_training else clean)[:200], codes[:200, 0])
    assert relative_error(clean[200:], model.transform(X[200:])) < 0.2 * relative_error(clean, X)


@pytest.mark.parametrize("content", ["white", "dark"])
def test_occluders_are_not_learned_by_several_subspaces(content, rng):
    atoms = gaussian_filter(rng.standard_normal((3, 5, 16, 16)), 1.5, axes=(2, 3))
    codes = rng.standard_normal((3, 130, 5))
    clean = rng.permutation(np.vstack(codes @ atoms.reshape(3, 5, -1)))
    clean += 0.01 * rng.standard_normal(clean.shape)
    X = add_occlusions(clean, (16, 16), 4, content=content, random_state=0)
    model = LRSRegressor(image_shape=(16, 16), n_subspaces=3).fit(X[:330], clean[:330, 0])
    assert relative_error(clean[330:], model.transform(X[330:])) < 0.1 * relative_error(clean, X)


def test_rows_outside_the_sample_are_searched_afresh_only_once(monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 200)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    data = make_subspaces(5000, 40, n_subspaces=1, rank=3, noise=0.01, random_state=0)
    X, searched, first_search = add_spikes(data.X, random_state=0), [], coding.first_search

    def counted(model, cells):
        searched.append(len(cells.Y))
        return first_search(model, cells)

    monkeypatch.setattr(coding, "first_search", counted)
    model = LRSRegressor(random_state=0).fit(X, data.y)
    assert len(X) < sum(searched) < 1.5 * len(X)
    assert "all_cleaned" not in model.cleaning_result_.variables
    assert_allclose(model.predict(X), ridge().fit(data.X, data.y).predict(data.X), atol=0.05)


def test_rare_occluders_are_found_in_rows_outside_the_sample(rng, monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 200)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    atoms = gaussian_filter(rng.standard_normal((8, 16, 16)), 1.5, axes=(1, 2)).reshape(8, -1)
    codes = rng.standard_normal((600, 8))
    clean = codes @ atoms + 0.01 * rng.standard_normal((600, 256))
    X = np.vstack([add_occlusions(clean[:12], (16, 16), 10, random_state=0), clean[12:]])
    model = LRSRegressor(image_shape=(16, 16), random_state=0).fit(X, codes[:, 0])
    assert relative_error(clean[:12], model.low_rank_[:12]) < 0.2 * relative_error(
        clean[:12], X[:12]
    )


def test_a_plain_background_is_not_taken_for_an_occlusion():
    X, y = load_digits(return_X_y=True)
    X = np.pad(X.reshape(-1, 8, 8), [(0, 0), (2, 2), (2, 2)]).reshape(len(X), -1)
    ours, theirs = LRSClassifier(image_shape=(12, 12)), RidgeClassifierCV(np.logspace(-2, 4, 13))
    scores = [model.fit(X[::2], y[::2]).score(X[1::2], y[1::2]) for model in (ours, theirs)]
    assert scores[0] > scores[1] - 0.015


@pytest.mark.parametrize(
    ("name", "corrupt"), [("nir_tecator", add_spikes), ("nir_corn", drop_cells)]
)
def test_corrupted_spectra_predict_as_well_as_clean_ones(name, corrupt, shared_data):
    spectra, rng = shared_data(name), np.random.default_rng(0)
    order = rng.permutation(len(spectra["X"]))
    X, y = spectra["X"][order].astype(float), spectra["Y"][order, 0]
    error = held_out_error(LRSRegressor(), corrupt(X, random_state=0), y)
    assert error < 1.2 * held_out_error(ridge(), X, y)


def test_spectra_survive_spikes_in_a_third_of_their_cells(shared_data):
    spectra, order = shared_data("nir_corn"), np.random.default_rng(0).permutation(80)
    X, y = spectra["X"][order].astype(float), spectra["Y"][order, 0]
    error = held_out_error(LRSRegressor(), add_spikes(X, 0.35, random_state=0), y)
    assert error < 1.5 * held_out_error(ridge(), X, y)


def test_the_known_octane_outliers_rank_first(shared_data):
    octane = shared_data("nir_octane")
    scores = LRSRegressor().fit(octane["X"], octane["Y"]).outlier_score(octane["X"])
    assert set(np.argsort(scores)[-6:]) == set(np.flatnonzero(octane["outlier"]))
