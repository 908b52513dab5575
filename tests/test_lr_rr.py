"""LR-RR is convex in L for a fixed T, and in T for a fixed L. Each half is checked apart."""

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from lrsrr import Solver
from lrsrr.metrics import relative_error
from lrsrr.problems import LowRankRegressionProblem, RobustPCAProblem


def data(n=30, d=14, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    latent = rng.standard_normal((n, 2))
    clean = latent @ rng.standard_normal((2, d))
    X = clean + noise * rng.standard_normal((n, d)) + 8 * (rng.random((n, d)) < 0.05)
    X[rng.random((n, d)) < 0.05] = np.nan
    return X, latent @ rng.standard_normal((2, 2)) + 3 + noise * rng.standard_normal((n, 2)), clean


@pytest.mark.parametrize("method", ["auto", "ladmap"])
@pytest.mark.parametrize("svd", ["auto", "full", "arpack", "randomized", "gram", "subspace"])
def test_neither_half_can_be_improved(method, svd, rng):
    X, Y, _ = data()
    W, weights, eta, gamma = np.array([1.0, 2.5]), rng.uniform(0, 2, len(X)), 3.0, 2.0
    problem = LowRankRegressionProblem(X, Y, 0.2, eta, gamma, W, weights)
    result = Solver(svd=svd, method=method).solve(problem)
    found, T, b = (result.variables[name] for name in ("low_rank", "coef", "intercept"))
    ridge = Ridge(gamma).fit(found, Y, sample_weight=weights)
    np.testing.assert_allclose(T, ridge.coef_, atol=1e-6)
    np.testing.assert_allclose(b, ridge.intercept_, atol=1e-6)

    L = cp.Variable(X.shape)
    misfit = cp.sum_squares(cp.multiply(np.sqrt(weights)[:, None] * W, Y - b - L @ T.T))
    errors = cp.sum(cp.abs(cp.multiply(~np.isnan(X), np.nan_to_num(X) - L)))
    total = eta / 2 * (misfit + gamma * np.sum((T.T * W) ** 2)) + cp.normNuc(L) + 0.2 * errors
    best = cp.Problem(cp.Minimize(total)).solve(cp.SCS, eps=1e-6)
    L.value = found
    assert result.objective == pytest.approx(total.value)
    assert result.objective == pytest.approx(best, rel=1e-3)
    assert result.gap is None


def test_without_responses_it_is_robust_pca():
    X, Y, _ = data()
    alone = Solver().solve(RobustPCAProblem(X, 0.2))
    joint = Solver().solve(LowRankRegressionProblem(X, Y, 0.2, target_weight=0))
    assert joint.objective == pytest.approx(alone.objective, rel=1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_recovers_a_planted_model(dtype):
    X, Y, clean = data(120, 80, noise=0)
    found = Solver().solve(LowRankRegressionProblem(X.astype(dtype), Y, 0.1)).variables
    assert found["coef"].dtype == dtype
    assert relative_error(clean, found["low_rank"]) < 1e-4
    assert relative_error(Y, clean @ found["coef"].T + found["intercept"]) < 1e-4


@given(
    n=st.integers(2, 30),
    d=st.integers(1, 30),
    eta=st.sampled_from([1e-2, 1, 1e3]),
    gamma=st.sampled_from([0, 1e-6, 1]),
)
def test_comes_to_rest_at_any_weights(n, d, eta, gamma):
    X, Y, _ = data(n, d, seed=n + d)
    result = Solver().solve(LowRankRegressionProblem(X, Y, max(n, d) ** -0.5, eta, gamma))
    nothing = eta / 2 * np.sum((Y - Y.mean(axis=0)) ** 2) + np.nansum(abs(X)) * max(n, d) ** -0.5
    assert result.status == "converged"
    assert result.objective <= nothing * (1 + 1e-3)
