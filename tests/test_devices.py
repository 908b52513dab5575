"""The device path, on a library whose arrays refuse to become NumPy's implicitly."""

import array_api_strict as xp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lrsrr import CellCleaner, LRSClassifier, LRSRegressor, RobustPCA, Solver
from lrsrr.arrays import to_host
from lrsrr.datasets import add_occlusions, add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import relative_error
from lrsrr.problems import LRSRegressionProblem
from lrsrr.rows import local, sampling

DEVICE = xp.Device("device1")
DATA = make_subspaces(300, 64, n_subspaces=2, rank=2, n_targets=2, noise=0.01, random_state=0)
X = drop_cells(add_spikes(DATA.X, random_state=0), 0.02, random_state=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("options", [{}, {"image_shape": (8, 8)}, {"loss": "tukey", "ridge": 1.0}])
def test_the_regressor_stays_on_the_device_and_matches_numpy(dtype, options, monkeypatch):
    monkeypatch.setattr(sampling, "_SAMPLE_ROWS", 150)
    monkeypatch.setattr(sampling, "_SAMPLE_CELLS", 1)
    host = (
        add_occlusions(DATA.X, (8, 8), 3, random_state=0) if "image_shape" in options else X
    ).astype(dtype)
    there = xp.asarray(host, device=DEVICE)
    model = LRSRegressor(**options).fit(there, xp.asarray(DATA.y, device=DEVICE))
    reference = LRSRegressor(**options).fit(host, DATA.y)
    for array in model.coef_, model.low_rank_, model.sparse_, model.transform(there):
        assert (array.device, array.dtype) == (DEVICE, there.dtype)
    tol = 1e-2 if dtype is np.float32 or "image_shape" in options else 1e-3
    assert_allclose(to_host(model.predict(there)), reference.predict(host), atol=tol)
    assert_allclose(model.predict(host), reference.predict(host), atol=tol)
    ends = model.predict_interval(there), reference.predict_interval(host)
    assert_allclose(to_host(ends[0][1]), ends[1][1], atol=10 * tol)
    assert to_host(model.outlier_score(there)).shape == (300,)


@pytest.mark.parametrize("dtype", [xp.float32, xp.float64])
@pytest.mark.parametrize(("penalty", "n_atoms"), [(0.3, 5), (100.0, 65), (0.3, 1)])
def test_the_bare_problem_starts_itself_on_the_device(dtype, penalty, n_atoms):
    products = []
    for array in X, xp.asarray(X, dtype=dtype, device=DEVICE):
        problem = LRSRegressionProblem(array, DATA.y, penalty, ridge=1.0, n_atoms=n_atoms)
        found = Solver().solve(problem).variables
        products.append(found["codes"] @ found["dictionary"])
    assert (products[1].device, products[1].dtype) == (DEVICE, dtype)
    assert relative_error(products[0], to_host(products[1])) < 0.02


def test_the_cleaner_stays_on_the_device_and_matches_numpy():
    repaired = CellCleaner().fit_transform(xp.asarray(X, device=DEVICE))
    assert repaired.device == DEVICE
    assert_allclose(to_host(repaired), CellCleaner().fit_transform(X), atol=2e-3)


def test_a_sweep_waits_for_the_device_once(monkeypatch):
    transfers, marks = [], []
    monkeypatch.setattr(local, "to_host", lambda array: transfers.append(0) or to_host(array))
    solver = Solver(callback=lambda _: marks.append(len(transfers)))
    LRSRegressor(solver=solver).fit(xp.asarray(X, device=DEVICE), DATA.y)
    assert set(np.diff(marks[:-1])) == {1}


@pytest.mark.parametrize("kind", [CellCleaner, LRSRegressor, LRSClassifier, RobustPCA])
def test_only_small_arrays_leave_the_device(kind, monkeypatch):
    data = make_subspaces(900, 400, n_subspaces=1, rank=3, noise=0.01, random_state=0)
    there, sizes = xp.asarray(add_spikes(data.X, random_state=0)), []
    export = type(there).__dlpack__

    def counted(array, **options):
        sizes.append(array.size)
        return export(array, **options)

    monkeypatch.setattr(type(there), "__dlpack__", counted)
    kind(random_state=0).fit(there, data.y > 0 if kind is LRSClassifier else data.y)
    assert 0 < max(sizes) < there.size / 5
    assert len(sizes) < 300


def test_several_subspaces_groups_and_weights_match_numpy():
    options = {"sample_weight": 1 + np.arange(300) % 3, "groups": np.arange(300) // 2}
    there = xp.asarray(X, device=DEVICE)
    ours, theirs = (LRSRegressor(n_subspaces=2).fit(rows, DATA.y, **options) for rows in (there, X))
    assert ours.n_subspaces_ == 2
    assert_allclose(to_host(ours.predict(there)), theirs.predict(X), atol=2e-3)


def test_ladmap_says_that_it_needs_numpy():
    with pytest.raises(ValueError, match="NumPy"):
        LRSRegressor(solver=Solver(method="ladmap")).fit(xp.asarray(X, device=DEVICE), DATA.y)
