"""However a container marks a missing cell, it means what NaN means."""

import io
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimator_cases import example
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from lrsrr import LRR, CellCleaner, LRSClassifier, LRSRegressor, SubspaceLabelPropagation
from lrsrr.vision import segment_motion

X, LABELS = example()
GAPS = np.random.default_rng(0).random(X.shape) < 0.05
R_NA = np.uint64(0x7FF00000000007A2).view(np.float64)  # a signalling NaN


def masked(values, gaps):
    return np.ma.array(np.where(gaps, 999, values), mask=gaps)


def times(values, gaps, kind):
    return np.where(gaps, np.array("NaT", kind), values.astype(int).astype(kind))


def objects(values, gaps, mark):
    cells = values.astype(object)
    cells[gaps] = mark
    return cells


def frame(values):
    return pd.DataFrame(values) if values.ndim == 2 else pd.Series(values)


FORMS = {
    "masked": masked,
    "masked integers": lambda a, gaps: masked(a.astype(int), gaps),
    "masked infinity": lambda a, gaps: np.ma.masked_invalid(np.where(gaps, np.inf, a)),
    "masked rows": lambda a, gaps: list(masked(a, gaps)),
    "masked chunks": lambda a, gaps: da.from_array(masked(a, gaps), chunks=20, asarray=False),
    "NaT": lambda a, gaps: times(a, gaps, "M8[s]"),
    "NaT in pandas": lambda a, gaps: frame(times(a, gaps, "m8[s]")),
    "pd.NA": lambda a, gaps: frame(objects(a, gaps, pd.NA)),
    "pd.NA in a list": lambda a, gaps: objects(a, gaps, pd.NA).tolist(),
    "None": lambda a, gaps: objects(a, gaps, None),
    "R's NA": lambda a, gaps: np.where(gaps, R_NA, a),
    "R's NA in chunks": lambda a, gaps: da.from_array(np.where(gaps, R_NA, a), chunks=20),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@pytest.fixture(scope="module")
def regressor():
    y = np.where(GAPS[:, 0], np.nan, LABELS)
    return LRSRegressor(random_state=0).fit(np.where(GAPS, np.nan, X), y)


@every_form
def test_a_missing_cell_or_response_is_fitted_as_nan_is(form, regressor):
    model = LRSRegressor(random_state=0).fit(form(X, GAPS), form(LABELS, GAPS[:, 0]))
    assert_array_equal(model.coef_, regressor.coef_)


@every_form
@settings(max_examples=8)
@given(seed=st.integers(0, 999), share=st.sampled_from([0, 0.1, 1]))
def test_a_missing_cell_is_read_as_nan_is(form, regressor, seed, share):
    rows, gaps = X[:3], np.random.default_rng(seed).random(X[:3].shape) < share
    expected = regressor.transform(np.where(gaps, np.nan, rows))
    assert_array_equal(np.asarray(regressor.transform(form(rows, gaps))), expected)


def test_a_missing_time_in_polars_is_missing():
    found = CellCleaner().fit_transform(pl.DataFrame(times(X, GAPS, "M8[ms]")))
    assert_array_equal(found, CellCleaner().fit_transform(np.where(GAPS, np.nan, X)))


@every_form
def test_a_missing_value_is_refused_where_it_has_no_meaning(form):
    column = form(LABELS + 1, GAPS[:, 0])
    with pytest.raises(ValueError, match="CellCleaner"):
        LRR().fit(form(X, GAPS))
    with pytest.raises(ValueError, match="y contains NaN"):
        LRSClassifier().fit(X, column)
    for name in "sample_weight", "groups":
        with pytest.raises(ValueError, match=f"{name} contains NaN"):
            LRSRegressor().fit(X, LABELS, **{name: column})


def test_masks_reach_a_dictionary_and_tracks():
    with pytest.raises(ValueError, match="dictionary contains NaN"):
        LRR(dictionary=masked(X, GAPS)).fit(X)
    with pytest.raises(ValueError, match="no position"):
        segment_motion(np.ma.masked_all((9, 4, 2), dtype=int), 2)


HIDDEN, NAMES = np.arange(len(X)) % 3 > 0, np.array(["ash", "elm", "oak"])[LABELS]


def from_csv(mark):
    lines = "".join(f"{label},0\n" for label in np.where(HIDDEN, mark, NAMES))
    return pd.read_csv(io.StringIO(lines), header=None)[0]


UNLABELLED = {
    "-1 in a CSV": (from_csv("-1"), NAMES),
    "-1 in a category": (from_csv("-1").astype("category"), NAMES),
    "-1 in polars": (pl.Series(np.where(HIDDEN, "-1", NAMES)), NAMES),
    "blank in a CSV": (from_csv(""), NAMES),
    "NaN in a list of text": (from_csv("").tolist(), NAMES),
    "pd.NA": (from_csv("").astype("string"), NAMES),
    "masked text": (np.ma.array(np.where(HIDDEN, "?", NAMES), mask=HIDDEN), NAMES),
    "a list of masked text": (list(np.ma.array(NAMES, mask=HIDDEN)), NAMES),
    "masked numbers": (masked(LABELS, HIDDEN), LABELS),
    "masked chunks": (FORMS["masked chunks"](LABELS, HIDDEN), LABELS),
}


@pytest.mark.parametrize(("y", "truth"), UNLABELLED.values(), ids=UNLABELLED)
def test_an_unlabelled_sample_never_makes_a_class(y, truth):
    classes, numbers = np.unique(truth, return_inverse=True)
    model = SubspaceLabelPropagation(LRR())
    expected = classes[model.fit(X, np.where(HIDDEN, -1, numbers)).transduction_]
    assert model.fit(X, y).classes_.tolist() == classes.tolist()
    assert_array_equal(model.transduction_, expected)


def test_signs_with_gaps_are_two_classes_and_some_unlabelled_samples():
    signs = np.where(LABELS, 1, -1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model = SubspaceLabelPropagation(LRR()).fit(X, masked(signs, HIDDEN))
    assert model.classes_.tolist() == [-1, 1]
    assert np.mean(model.transduction_ == signs) > 0.9
