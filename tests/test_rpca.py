"""Principal component pursuit, against CVXPY and planted solutions, in every layout."""

from functools import cache

import array_api_strict as strict
import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning

from lrsrr import RobustPCA, Solver
from lrsrr.arrays import to_host
from lrsrr.datasets import add_spikes, make_subspaces
from lrsrr.kernels import pursuit
from lrsrr.metrics import relative_error
from lrsrr.problems import RobustPCAProblem
from lrsrr.problems.rpca import layouts, methods

BACKENDS = ["auto", "full", "arpack", "randomized", "gram", "subspace"]


def planted(shape=(120, 80), rank=3, noise=0.0, missing=0.0, height=20.0, seed=0):
    rng = np.random.default_rng(seed)
    clean = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    X = clean + noise * rng.standard_normal(shape)
    X += (rng.random(shape) < 0.05) * rng.uniform(-height, height, shape)
    return np.where(rng.random(shape) < missing, np.nan, X), clean


def solve(X, weight=None, **settings):
    return Solver(**settings).solve(RobustPCAProblem(X, weight or max(X.shape) ** -0.5))


def objective(L, X, weight):
    return np.linalg.norm(L, "nuc") + weight * np.nansum(np.abs(X - L))


@cache
def small_problem(missing):
    X, _ = planted((24, 16), noise=0.2, missing=missing)
    L, seen = cp.Variable(X.shape), ~np.isnan(X)
    errors = cp.sum(cp.abs(cp.multiply(seen, np.nan_to_num(X) - L)))
    return X, cp.Problem(cp.Minimize(cp.normNuc(L) + 0.25 * errors)).solve(cp.SCS, eps=1e-9)


@pytest.fixture(params=[layouts.Whole, layouts.Tall, layouts.Wide])
def layout(request, monkeypatch):
    monkeypatch.setattr(methods, "best_layout", lambda X: request.param)


@pytest.mark.parametrize("method", ["auto", "ladmap"])
@pytest.mark.parametrize("svd", BACKENDS)
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_reaches_the_optimum(method, svd, missing):
    X, optimum = small_problem(missing)
    result = solve(X, 0.25, method=method, svd=svd)
    assert result.status == "converged"
    assert result.objective == pytest.approx(optimum, rel=1e-4)
    assert result.objective == pytest.approx(objective(result.variables["low_rank"], X, 0.25))


@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_tight_tolerance(layout, missing):
    X, optimum = small_problem(missing)
    assert solve(X, 0.25, tol=1e-8).objective == pytest.approx(optimum, rel=2e-8)


@pytest.mark.parametrize("max_iter", [1, 2, 5, 12])
@pytest.mark.parametrize("missing", [0.0, 0.2])
def test_gap_brackets_the_optimum_long_before_convergence(layout, max_iter, missing):
    X, optimum = small_problem(missing)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        result = solve(X, 0.25, max_iter=max_iter)
    assert result.objective * (1 - result.gap) <= optimum <= result.objective


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("missing", [0.0, 0.1])
def test_exact_recovery(layout, dtype, missing):
    X, clean = planted(missing=missing)
    found = solve(X.astype(dtype)).variables
    assert {array.dtype for array in found.values()} == {np.dtype(dtype)}
    assert relative_error(clean, found["low_rank"]) < 1e-5
    total = found["low_rank"] + found["sparse"]
    np.testing.assert_allclose(total, np.where(np.isnan(X), clean, X), atol=1e-3)
    _, values, Vt = np.linalg.svd(clean)
    np.testing.assert_allclose(found["singular_values"], values[:3], rtol=1e-4)
    np.testing.assert_allclose(abs(found["components"] @ Vt[:3].T), np.eye(3), atol=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("height", [1e3, 1e9, 1e30])
def test_size_of_the_errors_does_not_matter(dtype, height):
    X, clean = planted(height=height)
    assert relative_error(clean, solve(X.astype(dtype)).variables["low_rank"]) < 1e-5


def test_blocks_resolve_a_small_signal_on_a_large_offset(layout):
    X, clean = planted()
    found = solve(X + 1e7, tol=1e-9).variables["low_rank"]
    assert relative_error(clean, found - 1e7) < 1e-3


@pytest.mark.parametrize("shape", [(4400, 60), (60, 4400)])
def test_threaded_blocks_agree_with_one_matrix(shape, monkeypatch):
    X, _ = planted(shape, noise=0.05)
    assert methods.best_layout(X) is not layouts.Whole
    blocks = solve(X)
    monkeypatch.setattr(methods, "best_layout", lambda X: layouts.Whole)
    L = blocks.variables["low_rank"]
    assert relative_error(solve(X).variables["low_rank"], L) < 1e-4
    assert np.linalg.matrix_rank(L) == len(blocks.variables["singular_values"])


@given(
    shape=st.tuples(st.integers(1, 25), st.integers(1, 25)),
    noise=st.sampled_from([0, 1e-3, 1]),
    missing=st.sampled_from([0, 0.3, 1]),
    weight=st.floats(0.02, 2),
    scale=st.sampled_from([0, 1e-8, 1, 1e8]),
)
def test_never_worse_than_the_trivial_splits(shape, noise, missing, weight, scale):
    X = scale * planted(shape, 2, noise, missing, seed=sum(shape))[0]
    result = solve(X, weight)
    trivial = min(objective(L, X, weight) for L in (np.zeros(shape), np.nan_to_num(X)))
    assert result.status == "converged"
    assert objective(result.variables["low_rank"], X, weight) <= trivial * (1 + 1e-3)


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_converges_on_tables_in_mixed_units(load):
    assert solve(load().data).gap <= 1e-3


@pytest.mark.parametrize("svd", ["auto", "subspace"])
def test_other_array_libraries(svd):
    X, clean = planted(missing=0.1)
    device = strict.Device("device1")
    found = solve(strict.asarray(X, device=device), svd=svd).variables
    assert {array.device for array in found.values()} == {device}
    assert relative_error(clean, to_host(found["low_rank"])) < 1e-5


@pytest.mark.parametrize("weight", [0, -1, np.nan, np.inf])
def test_bad_weight(weight):
    with pytest.raises(ValueError, match="noise_penalty"):
        Solver().solve(RobustPCAProblem(np.eye(3), weight))


def test_reflect_is_one_admm_step(rng):
    X, L, Y = rng.standard_normal((3, 9, 7))
    mu, weight = 2.0, 0.8
    target = X - L + Y / mu
    E = np.sign(target) * np.maximum(abs(target) - weight / mu, 0)
    M = L + Y / 0.5
    residual, fitted = pursuit.reflect(M, L, X, weight / mu, 0.5 / mu, 1.0)
    np.testing.assert_allclose(M, X - E + Y / mu)
    assert residual == pytest.approx(np.sum((X - L - E) ** 2))
    assert fitted == np.sum(E == 0)


def test_video_beats_a_growing_penalty(shared_data):
    """The inexact ALM of Lin, Chen and Ma stops at 864.805 here."""
    result = solve(shared_data("escalator_65x80")["X"] / 255)
    assert result.objective < 864.75
    assert result.n_iter <= 45


def test_tight_tolerance_where_the_bound_takes_lanczos_steps():
    assert solve(planted((300, 300), rank=25)[0], tol=1e-6, max_iter=150).gap <= 1e-6


def test_exact_recovery_with_weak_components():
    clean = make_subspaces(400, 200, random_state=0).X
    found = solve(add_spikes(clean, random_state=0)).variables["low_rank"]
    assert relative_error(clean, found) < 1e-5


def test_exact_only_gives_up_on_noise_with_the_gross_errors_found(layout):
    X, clean = planted(noise=0.3)
    early, full = (Solver().solve(RobustPCAProblem(X, 0.09, only)) for only in (True, False))
    assert early.gap is None
    assert early.n_iter < full.n_iter / 2
    size, sparse = abs(X - clean), abs(early.variables["sparse"])
    assert np.all(sparse[size > 5] > 2.5)
    assert np.all(sparse[size < 1] < 2.5)


@pytest.mark.parametrize(("rank", "missing"), [(1, 0.4), (3, 0.1), (12, 0.0)])
def test_exact_only_never_gives_up_a_recovery(rank, missing):
    X, clean = planted(rank=rank, missing=missing)
    result = Solver().solve(RobustPCAProblem(X, (120 * (1 - missing)) ** -0.5, exact_only=True))
    assert result.gap <= 1e-3
    assert relative_error(clean, result.variables["low_rank"]) < 2e-3


def test_the_default_stops_a_hopeless_pursuit_unless_given_a_tolerance():
    X, clean = planted(noise=0.3)
    quick, full = (RobustPCA(solver=Solver(tol=tol), random_state=0).fit(X) for tol in (None, 1e-3))
    assert (quick.refined_, quick.result_.status, quick.result_.gap) == (True, "stopped", 1.0)
    assert (full.refined_, full.result_.status) == (True, "converged")
    assert relative_error(clean, quick.low_rank_) < 1.02 * relative_error(clean, full.low_rank_)
