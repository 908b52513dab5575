"""Prediction intervals and class probabilities."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.calibration import calibration_curve

from lrsrr import LowRankRobustRegressor, LRSClassifier, LRSRegressor
from lrsrr.datasets import add_spikes, drop_cells


@pytest.fixture
def data(rng):
    factors = rng.standard_normal((2600, 4))
    X = factors @ rng.standard_normal((4, 24)) + 0.3 * rng.standard_normal((2600, 24))
    return X, factors[:, :2] * [1, 10] + [0.1, 3] * rng.standard_normal((2600, 2))


def covered(interval, Y):
    return np.mean((interval[0] <= Y) & (interval[1] >= Y), axis=0)


@pytest.mark.parametrize("regressor", [LRSRegressor, LowRankRobustRegressor])
@pytest.mark.parametrize("refit", [True, False])
def test_an_interval_has_its_coverage(regressor, refit, data):
    X, Y = drop_cells(add_spikes(data[0], random_state=0), 0.1, random_state=1), data[1]
    model = regressor(refit=refit).fit(X[:600], Y[:600])
    for coverage in 0.5, 0.9:
        interval = model.predict_interval(X[600:], coverage)
        assert_allclose(covered(interval, Y[600:]), coverage, atol=0.05)
    assert_allclose(np.mean(interval, axis=0), model.predict(X[600:]), atol=1e-9)


def test_an_interval_widens_with_missing_cells(data):
    X, Y = data
    model, widths = LRSRegressor().fit(X[:600], Y[:600, 0]), []
    for share in 0.0, 0.5, 0.7, 1.0:
        interval = model.predict_interval(drop_cells(X[600:], share, random_state=0))
        assert covered(interval, Y[600:, 0]) == pytest.approx(0.9, abs=0.1)
        widths.append(np.mean(interval[1] - interval[0]))
    assert (np.diff(widths) > 0).all()
    assert widths[-1] == pytest.approx(2 * 1.645, rel=0.2)


def test_codes_in_y_do_not_widen_an_interval(data):
    X, y = data[0][:600], data[1][:600, 0]
    clean, coded = (
        np.ptp(LRSRegressor().fit(X, responses).predict_interval(X[:1]))
        for responses in (y, np.where(np.arange(600) % 5, y, -200))
    )
    assert coded == pytest.approx(clean, rel=0.1)


def test_a_coverage_beyond_the_rows_still_widens(data):
    model = LRSRegressor().fit(data[0][:30], data[1][:30, 0])
    widths = [np.ptp(model.predict_interval(data[0][:1], c)) for c in (0.9, 0.99, 0.999)]
    assert (np.diff(widths) > 0).all()


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, "0.9"])
def test_a_bad_coverage_is_named(coverage, data):
    model = LRSRegressor().fit(data[0][:30], data[1][:30])
    with pytest.raises(ValueError, match="coverage"):
        model.predict_interval(data[0][:1], coverage)


@pytest.mark.parametrize("shares", [(0.5, 0.5), (0.9, 0.1), (0.6, 0.3, 0.1)])
def test_probabilities_are_calibrated(shares, rng):
    y = rng.choice(len(shares), 21_000, p=shares)
    X = 1.2 * np.eye(len(shares), 8)[y] + rng.standard_normal((21_000, 8))
    model = LRSClassifier().fit(X[:1000], y[:1000])
    probabilities = model.predict_proba(X[1000:])
    assert_array_equal(probabilities.argmax(axis=1), model.predict(X[1000:]))
    for label, column in enumerate(probabilities.T):
        observed, promised = calibration_curve(y[1000:] == label, column, strategy="quantile")
        assert np.mean(np.abs(observed - promised)) < 0.03


@pytest.mark.parametrize(
    ("name", "method"), [("LRSRegressor", "predict_interval"), ("LRSClassifier", "predict_proba")]
)
def test_a_model_stored_without_a_calibration_asks_to_be_refitted(name, method):
    path = Path(__file__).parent / "stored" / "0.1.0" / f"{name}.pickle"
    model, X, _ = pickle.loads(path.read_bytes())
    with pytest.raises(ValueError, match="Refit"):
        getattr(model, method)(X)
