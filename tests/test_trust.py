"""Wrong rows, wrong responses and labels, weights, unknown responses and groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeCV

from lrsrr import LowRankRobustRegressor, LRSClassifier, LRSRegressor
from lrsrr.cleaning.folds import fold_places
from lrsrr.rows import sampling

REGRESSORS = [LRSRegressor, LowRankRobustRegressor]


def correlated(rng, n, d, noise=0.1):
    factors = rng.standard_normal((n, 5))
    X = factors @ rng.standard_normal((5, d)) / np.sqrt(5)
    return X + noise * rng.standard_normal((n, d)), factors


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def ridge():
    return RidgeCV(np.logspace(-8, 4, 25))


@pytest.fixture
def table(rng):
    """Return 400 rows to fit and 400 to test. The noise of y is 0.1."""
    X, factors = correlated(rng, 800, 30)
    y = 7 + factors[:, 0] + 0.1 * rng.standard_normal(800)
    return X[:400], y[:400], X[400:], y[400:]


@pytest.fixture(params=["whole", "sampled"])
def any_size(request, monkeypatch):
    if request.param == "sampled":
        monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 200)
        monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)


COLUMNS = [
    lambda rng, n: correlated(rng, n, 12)[0],
    lambda rng, n: rng.standard_normal((n, 4)),
    lambda rng, n: rng.lognormal(0, 1.5, (n, 4)),
    lambda rng, n: rng.standard_t(2, (n, 4)),
    lambda rng, n: np.eye(8)[rng.zipf(1.5, n) % 8],
    lambda rng, n: rng.poisson(np.exp(correlated(rng, n, 12)[0] - 1)),
    lambda rng, n: (rng.random((n, 2)) < 0.05) * rng.lognormal(0, 1, (n, 2)),
    lambda rng, n: np.arange(n)[:, None] / 100,
]


@pytest.mark.parametrize("seed", range(24))
def test_a_clean_table_of_mixed_columns_is_predicted_as_well_as_by_ridge(seed):
    rng = np.random.default_rng(seed)
    X = np.hstack([COLUMNS[kind](rng, 800) for kind in rng.choice(len(COLUMNS), 3, replace=False)])
    noise = rng.lognormal(0, 0.7, 800) if seed % 2 else rng.standard_normal(800)
    y = X @ rng.standard_normal(X.shape[1]) + 0.3 * noise
    ours, theirs = (
        rmse(model.fit(X[:400], y[:400]), X[400:], y[400:]) for model in (LRSRegressor(), ridge())
    )
    assert ours < 1.25 * theirs


@pytest.mark.parametrize("seed", range(12))
def test_chance_correlations_between_drifting_columns_overrule_no_cell(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((600, 10)).cumsum(axis=0)
    model = LRSRegressor().fit(X[:300], X[:300].sum(axis=1) + rng.standard_normal(300))
    assert_allclose(model.predict(X[300:]), X[300:] @ model.coef_ + model.intercept_)


def test_lasting_correlations_still_repair_new_rows(table, rng):
    X, _, X_new, _ = table
    coef = rng.standard_normal(30)
    spiked = X_new + 20 * (rng.random(X_new.shape) < 0.02)
    assert rmse(LRSRegressor().fit(X, X @ coef), spiked, X_new @ coef) < 0.5  # 15 unrepaired


def test_long_tails_in_correlated_counts_are_spared(rng):
    X = rng.poisson(np.exp(correlated(rng, 1000, 60)[0] - 1))
    y = X @ rng.standard_normal(60) + 0.1 * rng.standard_normal(1000)
    assert rmse(LRSRegressor().fit(X[:500], y[:500]), X[500:], y[500:]) < 0.13


def test_a_column_that_the_sample_misses_gets_its_coefficient(table, monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 100)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    X, y, _, _ = table
    rare = np.zeros(400)
    rare[np.setdiff1d(np.arange(400), sampling.sample_rows(X).indices)[:3]] = 0.02
    model = LRSRegressor(threshold=1).fit(np.c_[X, rare], y + 500 * rare)
    assert model.coef_[-1] == pytest.approx(500, rel=0.05)


@pytest.mark.parametrize("loss", ["auto", "squared"])
@pytest.mark.parametrize("fault", ["units", "codes"])
def test_wrong_rows_lose_their_weight(fault, loss, table, any_size):
    X, y, X_new, y_new = table
    X[:12] = 100 * X[:12] if fault == "units" else -200
    assert rmse(LRSRegressor(loss=loss).fit(X, y), X_new, y_new) < 0.125


def test_a_strange_class_keeps_its_weight(table):
    X, _, X_new, _ = table
    rare = np.arange(400) < 20
    X[rare, :3] += 5
    X_new[rare, :3] += 5
    model = LRSRegressor().fit(X, 1.0 * rare)
    assert_allclose(model.predict(X_new), rare, atol=0.2)


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_a_row_of_codes_gets_the_mean_and_a_wide_interval(regressor, table):
    X, y, X_new, _ = table
    model, codes = regressor().fit(X, y), np.full((1, 30), -200.0)
    assert model.predict(codes)[0] == pytest.approx(y.mean())
    assert np.ptp(model.predict_interval(codes)) == pytest.approx(2 * 1.645 * y.std(), rel=0.2)
    linear = model.transform(X_new) @ model.coef_ + model.intercept_
    assert_allclose(model.predict(np.r_[codes, X_new])[1:], linear, rtol=1e-12)


def test_the_fall_towards_the_mean_is_smooth(table):
    X, y, X_new, _ = table
    row = X_new[np.argmax(X_new[:, 0])]
    model, rows = LRSRegressor().fit(X, y), np.geomspace(1, 100, 400)[:, None] * row
    linear = model.transform(rows) @ model.coef_ + model.intercept_
    trust = (model.predict(rows) - y.mean()) / (linear - y.mean())
    assert_allclose(trust[[0, -1]], [1, 0], atol=1e-9)
    assert np.abs(np.diff(trust)).max() < 0.1


@pytest.mark.parametrize("refit", [True, False])
def test_codes_in_y_are_left_out_by_default(refit, table, any_size):
    X, y, X_new, y_new = table
    y[::5] = -200
    model = LRSRegressor(refit=refit).fit(X, y)
    assert rmse(model, X_new, y_new) < 0.125
    assert model.fallback_.mean[0] == pytest.approx(7, abs=0.2)


def test_one_gross_response_is_found_wherever_it_is(table, any_size):
    X, y, X_new, y_new = table
    y[np.setdiff1d(np.arange(400), sampling.sample_rows(X).indices[1:])[-1]] = 1e9
    assert rmse(LRSRegressor().fit(X, y), X_new, y_new) < 0.125


SKEWED = {
    "normal": lambda rng, f: f + rng.standard_normal(len(f)),
    "log-normal noise": lambda rng, f: f + rng.lognormal(0, 1, len(f)),
    "curved": lambda rng, f: np.exp(1.5 * f),
    "mostly zero": lambda rng, f: (rng.random(len(f)) < 0.2) * np.exp(f),
}


@pytest.mark.parametrize("kind", SKEWED)
def test_on_clean_responses_auto_is_the_squared_loss(kind, rng):
    X, factors = correlated(rng, 1000, 20)
    y = SKEWED[kind](rng, factors[:, 0])
    auto, squared = (
        rmse(LRSRegressor(loss=loss).fit(X[:500], y[:500]), X[500:], y[500:])
        for loss in ("auto", "squared")
    )
    assert auto < 1.01 * squared


def test_a_robust_loss_changes_nothing_on_clean_digits():
    X, y = load_digits(return_X_y=True)
    models = (LRSClassifier(loss=loss).fit(X[::2], y[::2]) for loss in ("squared", "tukey"))
    squared, tukey = (model.score(X[1::2], y[1::2]) for model in models)
    assert tukey == pytest.approx(squared, abs=0.003)
    assert tukey > 0.92


@pytest.mark.parametrize("loss", ["auto", "huber", "tukey"])
def test_a_robust_loss_corrects_flipped_labels(loss, rng, any_size):
    y = rng.integers(4, size=3400)
    X = 0.5 * rng.standard_normal((4, 60))[y] + rng.standard_normal((3400, 60))
    flipped = np.where(rng.random(400) < 0.1, (y[:400] + rng.integers(1, 4, 400)) % 4, y[:400])
    squared, robust = (
        1 - LRSClassifier(loss=name).fit(X[:400], flipped).score(X[400:], y[400:])
        for name in ("squared", loss)
    )
    assert robust < 0.85 * squared


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_survives_among_spikes(seed):
    rng = np.random.default_rng(seed)
    X, y = correlated(rng, 1200, 60)[0], rng.random(1200) < 0.05
    X[y, :3] += 3
    X += (rng.random(X.shape) < 0.02) * 20 * rng.standard_normal(X.shape)
    predicted = LRSClassifier().fit(X[:600], y[:600]).predict(X[600:])
    assert predicted[y[600:]].mean() > 0.9
    assert predicted[~y[600:]].mean() < 0.01


def test_junk_at_a_faint_weight_does_not_count(table, rng, any_size):
    X, y, X_new, _ = table
    junk = np.r_[X, rng.normal(50, 9, (900, 30))], np.r_[y, rng.standard_normal(900)]
    faint = LRSRegressor().fit(*junk, sample_weight=np.repeat([1, 1e-9], [400, 900]))
    plain = LRSRegressor().fit(X, y)
    assert_allclose(faint.predict_interval(X_new), plain.predict_interval(X_new), atol=1e-6)


@pytest.mark.parametrize("factor", [1e-6, 1e6])
def test_scaling_every_weight_changes_nothing(factor, table, rng, any_size):
    X, y, X_new, _ = table
    weights = rng.uniform(0.2, 3, 400)
    plain, scaled = (LRSRegressor().fit(X, y, sample_weight=c * weights) for c in (1, factor))
    assert_allclose(scaled.predict_interval(X_new), plain.predict_interval(X_new), atol=1e-8)
    assert_allclose(scaled.low_rank_, plain.low_rank_, atol=1e-6)


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_each_target_is_fitted_where_it_is_known(regressor, table, any_size):
    X, y, X_new, y_new = table
    Y = np.c_[y, -2 * y, y + 1]
    Y[60:, 0] = Y[:300, 1] = Y[60:, 2] = np.nan
    model = regressor().fit(X, Y)
    errors = model.predict(X_new) - np.c_[y_new, -2 * y_new, y_new + 1]
    assert (np.sqrt(np.mean(errors**2, axis=0)) < [0.14, 0.28, 0.14]).all()
    assert model.score(X, Y) > 0.98


def test_a_row_without_a_response_still_teaches_the_cleaning(table):
    X, y, X_new, _ = table
    partly = LRSRegressor().fit(X, np.where(np.arange(400) < 30, y, np.nan))
    expected = LRSRegressor().fit(X, y).outlier_score(X_new)
    np.testing.assert_allclose(partly.outlier_score(X_new), expected, rtol=0.01)


def test_a_target_with_no_response_is_named(table):
    X, y, _, _ = table
    with pytest.raises(ValueError, match="NaN in every row"):
        LRSRegressor().fit(X, np.c_[y, np.nan * y])


def coverage_without_and_with_groups(regressor, rng):
    X = rng.standard_normal((440, 100))
    y = X[:, :3].sum(axis=1) + rng.standard_normal(440)
    groups = rng.permutation(np.repeat(np.arange(40), 3))
    replicates = X[groups] + 0.05 * rng.standard_normal((120, 100))
    covered = []
    for labels in None, groups.astype(str):
        model = regressor().fit(replicates, y[groups], groups=labels)
        lower, upper = model.predict_interval(X[40:])
        covered.append(np.mean((lower <= y[40:]) & (y[40:] <= upper)))
    return covered


@pytest.mark.parametrize("regressor", REGRESSORS)
def test_replicates_do_not_validate_each_other(regressor):
    draws = [np.random.default_rng(seed) for seed in range(6)]
    covered = np.mean([coverage_without_and_with_groups(regressor, rng) for rng in draws], axis=0)
    assert covered[0] < 0.6
    assert covered[1] == pytest.approx(0.9, abs=0.06)  # three standard errors for 240 groups


def test_a_group_stays_in_one_fold_of_the_cleaning(rng):
    groups = rng.integers(17, size=100)
    folds = fold_places(sampling.sample_rows(rng.standard_normal((100, 4)), groups=groups))
    assert_array_equal(np.sort(np.concatenate(folds)), np.arange(100))
    assert sum(len(set(groups[fold])) for fold in folds) == len(set(groups))


@pytest.mark.parametrize("groups", [[0, 1], np.zeros(400), np.full(400, np.nan)])
def test_bad_groups_are_named(groups, table):
    with pytest.raises(ValueError, match="groups"):
        LRSRegressor().fit(*table[:2], groups=groups)
