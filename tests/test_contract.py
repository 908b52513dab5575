"""The input contract, over every public estimator."""

import pickle
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from estimator_cases import ESTIMATORS, answer, example, fit
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_regressor
from sklearn.cluster import SpectralClustering
from sklearn.exceptions import NotFittedError
from sklearn.metrics import homogeneity_score
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted

from lrsrr import (
    LRR,
    SSC,
    Solver,
    SubspaceClustering,
    SubspaceLabelPropagation,
    TrivialSolutionWarning,
)
from lrsrr.datasets import make_subspaces
from lrsrr.graphs.affinity import representation_graphs

X, LABELS = example()
every_estimator = pytest.mark.parametrize("kind", ESTIMATORS)


def run(kind, data, labels=LABELS):
    return answer(fit(kind, data, labels), data)


def assert_same(found, expected, tol):
    assert np.linalg.norm(found - expected) <= tol * np.linalg.norm(expected)


@parametrize_with_checks([kind() for kind in ESTIMATORS])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def read_only_memmap(array, folder):
    np.save(folder / "X.npy", array)
    return np.load(folder / "X.npy", mmap_mode="r")


FORMS = {
    "list": lambda a, _: a.tolist(),
    "uint8": lambda a, _: a.astype(np.uint8),
    "big-endian": lambda a, _: a.astype(">f8"),
    "fortran": lambda a, _: np.asfortranarray(a),
    "strided": lambda a, _: np.repeat(a, 2, axis=1)[:, ::2],
    "memmap": read_only_memmap,
    "pandas": lambda a, _: pd.DataFrame(a).add_prefix("x").astype({"x0": "Int64", "x1": int}),
    "polars": lambda a, _: pl.DataFrame(a),
}


@every_estimator
def test_every_form_of_the_data_gives_the_same_answer(kind, tmp_path):
    data = X.copy()
    expected = run(kind, data)
    assert_array_equal(data, X)
    for form in FORMS.values():
        assert_same(run(kind, form(X, tmp_path)), expected, 1e-9)


@every_estimator
def test_float32_stays_float32(kind):
    single, double = run(kind, X.astype(np.float32)), run(kind, X)
    assert single.dtype == (np.float32 if double.dtype.kind == "f" else double.dtype)
    assert_same(single, double, 2e-2)


@every_estimator
@pytest.mark.parametrize("factor", [1e-8, 1e8])
def test_units_do_not_matter(kind, factor):
    power = kind.__name__ in ("RobustPCA", "CellCleaner")  # Their answers are in the units of X.
    assert_same(run(kind, X * factor) / factor**power, run(kind, X), 1e-4)


@pytest.mark.parametrize("kind", [kind for kind in ESTIMATORS if is_regressor(kind())])
def test_a_regressor_ignores_each_columns_unit_and_offset(kind):
    expected, moved = run(kind, X), X * np.r_[1e8, 1e-8, np.ones(X.shape[1] - 2)]
    moved[:, 2] += 1e9
    assert_same(run(kind, moved), expected, 1e-5)
    for factor in 1e-8, 1e8:
        assert_same(run(kind, X, LABELS * factor) / factor, expected, 1e-5)


DEGENERATE = {
    "zero row": np.vstack([0 * X[:1], X[1:]]),
    "duplicate rows": X[np.arange(len(X)) // 3 * 3],
    "constant columns": np.c_[X, 0 * X[:, 0], 0 * X[:, 0] + 7],
    "zero matrix": 0 * X,
    "constant matrix": 0 * X + 3,
    "one feature": X[:, :1],
    "wide": np.tile(X, 60),
}


@every_estimator
@pytest.mark.parametrize("case", DEGENERATE)
def test_degenerate_data_gives_a_finite_answer(kind, case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", TrivialSolutionWarning)
        assert np.isfinite(run(kind, DEGENERATE[case])).all()


@every_estimator
def test_nan_is_missing_or_points_to_the_remedy(kind):
    holed = X.copy()
    holed[3, 4] = holed[5] = holed[:, 7] = np.nan
    if get_tags(kind()).input_tags.allow_nan:
        expected = run(kind, holed)
        assert np.isfinite(expected).all()
        assert_array_equal(
            run(kind, np.ma.masked_equal(np.nan_to_num(holed, nan=-1), -1)), expected
        )
    else:
        with pytest.raises(ValueError, match="CellCleaner"):
            run(kind, holed)


@every_estimator
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (np.where(np.eye(*X.shape), np.inf, X), "infinity"),
        (np.where(np.eye(*X.shape), "n/a", X.astype(str)), "string"),
        (X * 1j, "Complex"),
        (X[:, 0], "2D"),
        (X[:0], "0 sample"),
    ],
)
def test_bad_data_is_named(kind, data, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        fit(kind, data, LABELS)


@every_estimator
def test_every_parameter_is_checked(kind):
    for name in kind().get_params(deep=False):
        with pytest.raises((ValueError, TypeError), match=name):
            kind(**{name: object()}).fit(X, LABELS)


@every_estimator
def test_threads_and_pickles_repeat_the_answer_and_leave_no_global_state(kind):
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    model = fit(kind, X, LABELS)
    expected = answer(model, X)
    with ThreadPoolExecutor(2) as pool:
        for found in pool.map(run, [kind] * 2, [X] * 2):
            assert_allclose(found, expected, atol=1e-9)
    assert_array_equal(answer(pickle.loads(pickle.dumps(model)), X), expected)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("backend", ["multiprocessing", "loky"])
def test_worker_processes_repeat_the_answer(backend):
    expected = [run(kind, X) for kind in ESTIMATORS]
    jobs = (joblib.delayed(fit)(kind, X, LABELS) for kind in ESTIMATORS)
    for model, wanted in zip(joblib.Parallel(2, backend)(jobs), expected, strict=True):
        assert_allclose(answer(model, X), wanted, atol=1e-9)


@every_estimator
@pytest.mark.parametrize("fitted_before", [False, True])
def test_a_failed_fit_leaves_no_model(kind, fitted_before, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    model = fit(kind, X, LABELS) if fitted_before else kind()
    monkeypatch.setattr(Solver, "_iterate", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X[:, :-1], LABELS)
    with pytest.raises(NotFittedError):
        check_is_fitted(model)
    for method in {"predict", "transform"} & set(dir(model)):
        with pytest.raises(NotFittedError):
            getattr(model, method)(X)


def test_numpys_global_seed_repeats_a_fit_that_has_no_random_state():
    def landmarks(seed):
        np.random.seed(seed)  # noqa: NPY002
        return SubspaceClustering(3, n_landmarks=30).fit(X).landmarks_.tolist()

    def drawn(seed):
        np.random.seed(seed)  # noqa: NPY002
        return make_subspaces().X.sum()

    assert landmarks(0) == landmarks(0) != landmarks(1)
    assert drawn(0) == drawn(0) != drawn(1)


class WideIndices(SSC):
    def fit(self, X, y=None):
        Z = super().fit(X).representation_
        Z.indices, Z.indptr = Z.indices.astype(np.int64), Z.indptr.astype(np.int64)
        return self


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
def test_scikit_learn_can_cut_our_graphs():
    data = make_subspaces(120, 60, n_subspaces=20, rank=2, noise=0.01, random_state=0)
    models = (
        SubspaceClustering(20, representation=WideIndices()),
        SubspaceLabelPropagation(WideIndices()),
    )
    graphs = [model.fit(data.X, data.labels).affinity_matrix_ for model in models]
    # Lanczos cannot be relied on for a repeated eigenvalue, so ask for one cut between pieces.
    spectral = SpectralClustering(2, affinity="precomputed", random_state=0)
    for graph in graphs + representation_graphs(LRR().fit(data.X)):
        sides = spectral.fit_predict(graph)
        assert set(sides) == {0, 1}
        assert homogeneity_score(sides, data.labels) > 0.9
