import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from lrsrr.cleaning import Cleaner
from lrsrr.cleaning.images import without_solid_patches


def model_and_rows(rng, n=20, d=60, k=5, cutoff=4.0):
    basis, variances = np.linalg.qr(rng.standard_normal((d, k))).Q.T, np.geomspace(1e6, 1e2, k)
    centre, unit = rng.normal(0, 50, d), rng.uniform(0.5, 2, d)
    rows = rng.standard_normal((n, k)) * np.sqrt(variances) @ basis + rng.uniform(-1, 1, (n, d))
    model = Cleaner(centre, unit, basis, variances, np.full(d, cutoff), code_spread=variances**0.5)
    return model, centre + unit * rows


@given(seed=st.integers(0, 999))
def test_a_missing_cell_gets_its_conditional_mean(seed):
    rng = np.random.default_rng(seed)
    model, X = model_and_rows(rng, n=1, cutoff=1e6)
    hidden = rng.random(60) < 0.25
    covariance = (model.basis.T * model.variances) @ model.basis + np.eye(60)
    seen = ((X[0] - model.centre) / model.unit)[~hidden]
    mean = covariance[hidden][:, ~hidden] @ np.linalg.solve(covariance[~hidden][:, ~hidden], seen)
    filled = model.clean(np.where(hidden, np.nan, X))[0]
    assert_allclose(((filled - model.centre) / model.unit)[hidden], mean, atol=1e-2)
    assert_array_equal(filled[~hidden], X[0, ~hidden])


@pytest.mark.parametrize("height", [1e2, 1e4, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_spikes_of_any_height_are_flagged_and_replaced(height, dtype, rng):
    model, X = model_and_rows(rng)
    wrong = rng.random(X.shape) < 0.1
    spiked = (X + height * wrong).astype(dtype)
    assert_array_equal(model.flags(spiked), wrong)
    assert np.abs((model.clean(spiked) - X) / model.unit).max() < 3
    assert np.isfinite(model.scores(spiked)).all()


def test_a_row_that_is_unusual_all_over_is_kept_and_scores_high(rng):
    model, X = model_and_rows(rng)
    X[0] += 100 * rng.uniform(-1, 1, 60) * model.unit
    assert not model.flags(X)[0].any()
    assert model.scores(X)[0] > 10 * model.scores(X)[1:].max()


def test_a_row_with_nothing_observed_becomes_the_centre(rng):
    model, _ = model_and_rows(rng)
    assert_allclose(model.clean(np.full((1, 60), np.nan))[0], model.centre)


@pytest.mark.parametrize("shape", [(16, 20), (16, 20, 3)])
def test_exactly_the_solid_regions_are_hidden(shape, rng):
    images, solid = rng.random((2, *shape)), np.zeros((2, *shape), dtype=bool)
    solid[0, 2:9, 14:] = solid[0, 8:12, 10:17] = True
    images[solid] = 3
    images[1, :2] = 3  # too thin to count
    images[1, 8:] = 0.5  # no sharper at its edge than the rest
    hidden = np.isnan(without_solid_patches(images.reshape(2, -1), shape))
    assert_array_equal(hidden, solid.reshape(2, -1))
