"""The model of clean rows, against closed forms and SciPy's distributions."""

import pickle
import weakref
from dataclasses import replace

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.integrate import trapezoid

from lrsrr.backends import Thresholder, resolve
from lrsrr.cleaning import Cleaner, readings, tables
from lrsrr.cleaning.coding import code_rows
from lrsrr.cleaning.columns import describe_columns
from lrsrr.cleaning.estimates import with_subspace
from lrsrr.cleaning.sums import Moments, Summing, sum_rows
from lrsrr.kernels import cleaning as kernels
from lrsrr.kernels.matrices import solve_packed
from lrsrr.rows import split_rows
from lrsrr.rows.sampling import sample_rows


def model_and_rows(rng, n=20, d=60, k=5, rate=0.05):
    basis, variances = np.linalg.qr(rng.standard_normal((d, k))).Q.T, np.geomspace(1e6, 1e2, k)
    centre, unit = rng.normal(0, 50, d), rng.uniform(0.5, 2, d)
    rows = rng.standard_normal((n, k)) * np.sqrt(variances) @ basis + rng.uniform(-1, 1, (n, d))
    model = Cleaner.gaussian(centre, unit, basis, variances, rate, code_spread=variances**0.5)
    return model, centre + unit * rows


def conditional_mean(model, y, hidden, noise):
    covariance = (model.basis.T * model.variances) @ model.basis + min(noise, noise**0.25) * np.eye(
        len(y)
    )
    seen = ~hidden
    return covariance[hidden][:, seen] @ np.linalg.solve(covariance[seen][:, seen], y[seen])


@given(d=st.sampled_from([12, 60]), seed=st.integers(0, 999))
def test_a_missing_cell_gets_its_conditional_mean(d, seed):
    rng = np.random.default_rng(seed)
    model, X = model_and_rows(rng, n=1, d=d, rate=0)
    hidden = rng.permutation(d) < d // 4
    holed = np.where(hidden, np.nan, X)
    mean = conditional_mean(
        model, model.standardise(X[0]), hidden, code_rows(holed, model).row_scale
    )
    filled = model.clean(holed)[0]
    assert_allclose(model.standardise(filled)[hidden], mean, atol=1e-2)
    assert_array_equal(filled[~hidden], X[0, ~hidden])


@given(seed=st.integers(0, 999))
def test_a_cell_is_predicted_as_if_it_were_left_out(seed):
    model, X = model_and_rows(np.random.default_rng(seed), n=1, rate=0)
    found, y = code_rows(X, model), model.standardise(X[0])
    expected = [conditional_mean(model, y, alone, found.row_scale) for alone in np.eye(60) > 0]
    assert_allclose(found.prediction[0], np.ravel(expected), atol=1e-2)


@pytest.mark.parametrize("convert", [np.asarray, array_api_strict.asarray])
@given(share=st.floats(0.001, 0.999), variance=st.floats(0.1, 10))
def test_a_right_cell_has_a_mixture_of_two_student_densities(convert, share, variance):
    r = np.linspace(-30, 30, 61)[None]
    density, zero = convert(0 * r), 0 * r
    arguments = map(convert, (r, zero, zero + variance, zero > 0, zero))
    kernels.cell_density(density, *arguments, share)
    light, heavy = (stats.t(df, scale=np.sqrt(12 * variance / df)).pdf(r) for df in (15, 3))
    assert_allclose(np.asarray(density), (1 - share) * light + share * heavy, rtol=1e-4)


@pytest.mark.parametrize("kind", [0, 1, 3])
def test_each_density_of_wrong_cells_integrates_to_the_prior_odds(kind, rng):
    model = replace(model_and_rows(rng, d=6, rate=0.2)[0], error_shares=np.eye(4)[kind])
    Y = np.sinh(np.linspace(-16, 16, 200_001))[:, None] * np.ones(6)
    density = np.empty_like(Y)
    kernels.error_density(density, Y, Y == Y, np.isnan(Y), tables.errors(model, Y))
    assert_allclose(trapezoid(density, Y, axis=0), 0.25, rtol=5e-3)


@pytest.mark.parametrize("height", [1e3, 1e5, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_spikes_of_any_height_are_flagged_and_replaced(height, dtype, rng):
    model, X = model_and_rows(rng)
    wrong = rng.random(X.shape) < 0.1
    spiked = (X + height * wrong).astype(dtype)
    assert_array_equal(model.flags(spiked), wrong)
    assert np.abs((model.clean(spiked) - X) / model.unit).max() < 3
    assert model.scores(spiked).max() < 1


def test_a_row_that_is_noisy_all_over_is_kept_and_scores_high(rng):
    model, X = model_and_rows(rng)
    X[0] += 30 * rng.uniform(-1, 1, 60) * model.unit
    assert model.flags(X)[0].mean() < 0.1
    assert model.scores(X)[0] > 1 > model.scores(X)[1:].max()


def test_a_row_with_nothing_observed_becomes_the_centre_and_is_not_trusted(rng):
    model, empty = model_and_rows(rng)[0], np.full((1, 60), np.nan)
    assert_allclose(model.clean(empty)[0], model.centre)
    assert model.scores(empty)[0] > 1


@given(seed=st.integers(0, 999))
def test_a_weight_counts_as_copies_and_sums_over_parts_add_up(seed):
    rng = np.random.default_rng(seed)
    (model, X), counts, probe = model_and_rows(rng), rng.integers(1, 4, 20), rng.random((3, 60))

    def sums(rows, weights):
        how = Summing(model.centre + 1, model.unit, probe, np.ones(60))
        return sum_rows(split_rows(rows, w=weights * 1.0), model, how)

    cells, moments = sums(X, counts)
    copies = np.array_split(np.repeat(X, counts, axis=0), 2)
    (first, a), (second, b) = (sums(part, np.ones(len(part))) for part in copies)
    for whole, *parts in zip(cells, first, second, strict=True):
        assert_allclose(whole, sum(parts), rtol=1e-7, atol=1e-9)
    assert_allclose(a.sketch + b.sketch, moments.sketch, rtol=1e-6, atol=1e-3)


@pytest.mark.parametrize("convert", [np.asarray, array_api_strict.asarray])
@given(k=st.integers(1, 9), n=st.integers(1, 70), seed=st.integers(0, 99))
def test_packed_systems_are_solved_and_inverted(convert, k, n, seed):
    rng, lower = np.random.default_rng(seed), np.tril_indices(k)
    roots, right = rng.standard_normal((n, k, k + 2)), rng.standard_normal((n, k))
    matrices = roots @ roots.mT
    packed, inverses = convert(matrices[:, *lower].T.copy()), np.linalg.inv(matrices)
    solutions = solve_packed(packed, convert(right))
    assert_allclose(np.asarray(packed).T, inverses[:, *lower], atol=1e-8)
    assert_allclose(np.asarray(solutions), np.einsum("nij,nj->ni", inverses, right), atol=1e-8)


@pytest.mark.parametrize(("d", "k"), [(12, 5), (200, 12), (200, 40)])
def test_the_compiled_search_is_the_one_that_runs_on_other_libraries(d, k, rng):
    model, X = model_and_rows(rng, d=d, k=k)
    X[rng.random(X.shape) < 0.05], X[rng.random(X.shape) < 0.05] = 1e4, np.nan
    compiled, plain = code_rows(X, model), code_rows(array_api_strict.asarray(X), model)
    for ours, theirs in zip(compiled[:-1], plain[:-1], strict=True):
        assert_allclose(ours, np.asarray(theirs), rtol=1e-5, atol=1e-6)


def test_pooled_variances_give_each_cell_its_leverage(rng):
    model, X = model_and_rows(rng, n=1, d=300, k=60, rate=0)
    found, V = code_rows(X, model), model.basis
    level = min(found.row_scale[0], found.row_scale[0] ** 0.25)
    leverage = 1 / (1 + level / model.variances) @ V**2
    assert_allclose(found.inflation[0], 1 / (1 - leverage), rtol=1e-3)


def test_reading_again_from_cleaned_rows_changes_little(rng):
    model, X = model_and_rows(rng, n=50)
    X[rng.random(X.shape) < 0.1] = 1e4
    X[0] += 30 * rng.uniform(-1, 1, 60) * model.unit
    again = model.read_again(X, model.clean(X), readings.scores)
    assert_allclose(again, model.scores(X), rtol=0.1)


def test_a_model_keeps_its_tables_but_does_not_store_them(rng):
    model, X = model_and_rows(rng)
    size = len(pickle.dumps(model))
    assert tables.for_search(model, X) is tables.for_search(model, X[:3])
    assert len(pickle.dumps(model)) == size
    table = weakref.ref(tables.noise(model, X))
    del model
    assert table() is None


def test_the_subspace_is_that_of_the_covariance(rng):
    model, X = model_and_rows(rng, n=500)
    how = Summing(model.centre + 1, 2 * model.unit, np.eye(60), np.ones(60))
    rows = (X - how.origin) / how.unit
    moments = Moments(500, rows.sum(axis=0), rows.T @ rows)
    found, _ = with_subspace(model, moments, how, 1.0, 60, Thresholder(resolve("auto"), rng))
    values, vectors = np.linalg.eigh(np.cov((X / model.unit).T, bias=True))
    assert_allclose(found.centre, X.mean(axis=0))
    assert_allclose(found.variances, values[:-6:-1] - 1 - 60 / 500, rtol=1e-4)
    assert_allclose(np.abs(found.basis @ vectors[:, :-6:-1]), np.eye(5), atol=1e-4)


def test_wrong_cells_hide_neither_a_bound_nor_a_grid(rng):
    X = np.c_[rng.poisson(1, 1000), np.minimum(rng.normal(0, 1, 1000), 1), rng.random(1000)]
    X[:20] += rng.choice([-9, 9], (20, 3)) * rng.uniform(1, 2, (20, 3))
    columns = describe_columns(sample_rows(X))
    assert columns.floor.tolist() == [0, -np.inf, -np.inf]
    assert columns.ceiling[1:].tolist() == [1, np.inf]
    assert_allclose(columns.resolution, [12**-0.5, 0, 0], atol=1e-3)
