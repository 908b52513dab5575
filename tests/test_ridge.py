import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares
from sklearn.linear_model import Ridge

from lrsrr.regression.ridge import RidgePath


@given(n=st.integers(3, 15), d=st.integers(1, 20), seed=st.integers(0, 999))
def test_the_fit_and_its_held_out_residuals_match_refitting(n, d, seed):
    rng = np.random.default_rng(seed)
    X, Y, weights = rng.normal(3, 1, (n, d)), rng.standard_normal((n, 2)), rng.uniform(0.2, 3, n)
    found = RidgePath(X, weights).fit(Y, strength=0.7)
    whole, rest = (Ridge(0.7).fit(X[k:], Y[k:], weights[k:]) for k in (0, 1))
    assert_allclose(found.coef.T, whole.coef_, atol=1e-8)
    assert_allclose(found.intercept, whole.intercept_, atol=1e-8)
    assert_allclose(found.held_out[0], Y[0] - rest.predict(X[:1])[0], atol=1e-8)


@given(n=st.integers(6, 30), d=st.integers(1, 20), seed=st.integers(0, 999))
def test_a_groups_held_out_residuals_match_refitting_without_it(n, d, seed):
    rng = np.random.default_rng(seed)
    X, Y, weights = rng.normal(3, 1, (n, d)), rng.standard_normal((n, 2)), rng.uniform(0.2, 3, n)
    groups = np.r_[0, 1, rng.integers(4, size=n - 2)]
    found, out = RidgePath(X, weights, groups).fit(Y, strength=0.7), groups == 0
    rest = Ridge(0.7).fit(X[~out], Y[~out], weights[~out])
    assert_allclose(found.held_out[out], Y[out] - rest.predict(X[out]), atol=1e-7)


def test_auto_is_least_squares_on_the_sound_responses_of_each_target(rng):
    X = rng.standard_normal((400, 5))
    Y = X.sum(axis=1)[:, None] + 0.1 * rng.exponential(size=(400, 2))
    Y[:80, 0] = -200
    found = RidgePath(X, np.ones(400)).fit(Y, "auto", strength=1e-3)
    assert found.gross.sum(axis=0).tolist() == [80, 0]
    for target, first in enumerate([80, 0]):
        reference = Ridge(1e-3).fit(X[first:], Y[first:, target])
        assert_allclose(found.coef[:, target], reference.coef_, atol=1e-8)


def test_the_strength_follows_each_targets_noise(rng):
    X = rng.standard_normal((200, 100))
    signal = X @ rng.standard_normal(100)
    Y = signal[:, None] + [1, 10] * rng.standard_normal((200, 2))
    # With unit-variance coefficients, the best strength is the noise variance.
    ratio = RidgePath(X, np.ones(200)).fit(Y).strength / [1, 100]
    assert ((ratio > 1 / 3) & (ratio < 3)).all()


@pytest.mark.parametrize(("noise", "stays_rough"), [(3.0, True), (1e-6, False)])
@pytest.mark.parametrize("shape", [(80, 120), (120, 80)])
def test_single_precision_is_kept_only_under_a_strong_ridge(
    shape, noise, stays_rough, rng, monkeypatch
):
    X = rng.standard_normal(shape) * np.geomspace(1, 1e-4, shape[1])
    Y = X @ rng.standard_normal((shape[1], 2)) + noise * rng.standard_normal((shape[0], 2))
    expected = RidgePath(X, np.ones(len(X))).fit(Y)
    monkeypatch.setattr("lrsrr.regression.ridge._ROUGH_FROM", 50)
    path = RidgePath(X, np.ones(len(X)))
    found = path.fit(Y)
    assert path.rough == stays_rough
    assert_allclose(X @ found.coef, X @ expected.coef, atol=1e-3 * noise)
    assert_allclose(found.held_out, expected.held_out, atol=1e-3 * noise)


def test_the_huber_fit_matches_scipy_at_the_same_limit(rng):
    X = rng.standard_normal((300, 4))
    y = X @ [1, 2, 3, 4] + rng.standard_t(2, 300)
    found = RidgePath(X, np.ones(300)).fit(y[:, None], "huber", strength=0.0)
    reference = least_squares(
        lambda w: X @ w[:4] + w[4] - y, np.zeros(5), loss="huber", f_scale=found.limit[0]
    )
    assert_allclose(np.r_[found.coef[:, 0], found.intercept], reference.x, atol=5e-3)


@pytest.mark.parametrize("share", [0.1, 0.3])
def test_tukey_sheds_one_sided_wrong_responses(share, rng):
    X = rng.standard_normal((400, 5))
    y = X.sum(axis=1) + 0.01 * rng.standard_normal(400)
    y[: int(400 * share)] += 30
    found = RidgePath(X, np.ones(400)).fit(y[:, None], "tukey")
    assert_allclose(np.r_[found.coef[:, 0], found.intercept], [1, 1, 1, 1, 1, 0], atol=5e-3)
