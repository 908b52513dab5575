"""Every convex self-expressive model against CVXPY, on every backend."""

from functools import cache

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from lrsrr import LRR, LRSC, NNLRS, RSI, SSC, KernelLRR, LatentLRR, Solver
from lrsrr.datasets import make_subspaces
from lrsrr.kernels.nonnegative import listed_steps
from lrsrr.problems import SSCProblem
from lrsrr.problems.penalties import ScaledL21

NOISE = {
    "l21": lambda E: cp.sum(cp.norm(E, axis=1)),
    "l1": lambda E: cp.sum(cp.abs(E)),
    "frobenius": cp.sum_squares,
}
SHAPES = {"tall": (14, 6), "wide": (8, 12)}


def data(shape):
    X = make_subspaces(*SHAPES[shape], n_subspaces=2, rank=2, noise=0.2, random_state=0).X
    X[3] = 2 * np.random.default_rng(1).standard_normal(X.shape[1])
    return X


def atoms(X):
    return np.random.default_rng(2).standard_normal((5, len(X))) @ X


class Lapack:
    def decompose(self, matrix, request):
        return np.linalg.svd(matrix, full_matrices=False)


# Each case gives the estimator, and the objective and constraints in terms of its variables.


def lrr(noise, weight, own_dictionary=False):
    def case(X):
        A = atoms(X) if own_dictionary else X
        Z = cp.Variable((len(X), len(A)))
        model = LRR(weight, noise=noise, dictionary=A if own_dictionary else None)
        return model, cp.normNuc(Z) + weight * NOISE[noise](X - Z @ A), [], {Z: representation}

    return case


def representation(model):
    return sparse.csr_array(model.representation_).toarray()


def lrsc(X):
    return LRSC(0.3), *lrr("frobenius", 0.3)(X)[1:]


def linear_kernel(X):
    return KernelLRR(0.3, kernel="linear"), *lrr("frobenius", 0.3)(X)[1:]


def rsi(X):
    D = cp.Variable(X.shape)
    return RSI(0.6), cp.normNuc(D) + 0.6 * NOISE["l21"](X - D), [], {D: lambda m: m.dictionary_}


def latent(X):
    Z, L = cp.Variable((len(X),) * 2), cp.Variable((X.shape[1],) * 2)
    objective = cp.normNuc(Z) + cp.normNuc(L) + 0.3 * NOISE["l21"](X - Z @ X - X @ L)
    found = {Z: representation, L: lambda model: model.transform(np.eye(X.shape[1]))}
    return LatentLRR(0.3), objective, [], found


def nnlrs(beta, zero_diagonal=False):
    def case(X):
        Z = cp.Variable((len(X),) * 2)
        objective = cp.normNuc(Z) + beta * cp.sum(Z) + 0.6 * NOISE["l21"](X - Z @ X)
        constraints = [Z >= 0] + [cp.diag(Z) == 0] * zero_diagonal
        model = NNLRS(0.6, beta, zero_diagonal=zero_diagonal)
        return model, objective, constraints, {Z: representation}

    return case


def ssc(noise, affine):
    def case(X):
        Z = cp.Variable((len(X),) * 2)
        objective = cp.sum(cp.abs(Z)) + 1.5 * NOISE[noise](X - Z @ X)
        constraints = [cp.diag(Z) == 0] + [cp.sum(Z, axis=1) == 1] * affine
        return SSC(1.5, noise=noise, affine=affine), objective, constraints, {Z: representation}

    return case


LRR_CASES = {
    f"lrr {noise}{' dictionary' * own}": lrr(noise, weight, own)
    for noise, weight in [("l21", 0.3), ("l1", 0.15), ("frobenius", 0.2)]
    for own in (False, True)
}
CASES = LRR_CASES | {
    "lrsc": lrsc,
    "linear kernel": linear_kernel,
    "rsi": rsi,
    "latent": latent,
    "nnlrs": nnlrs(0.2),
    "nnlrs without sparsity": nnlrs(0.0),
    "nnlrs zero diagonal": nnlrs(0.2, zero_diagonal=True),
    **{
        f"ssc {noise}{' affine' * affine}": ssc(noise, affine)
        for noise in ("frobenius", "l1")
        for affine in (False, True)
    },
}


@cache
def optimum(name, shape):
    _, objective, constraints, _ = CASES[name](data(shape))
    return cp.Problem(cp.Minimize(objective), constraints).solve(solver="SCS", eps=1e-9)


def evaluate(name, shape, solver):
    """Fit, check the reported objective and lower bound, and return the result and its excess."""
    X = data(shape)
    model, objective, constraints, found = CASES[name](X)
    result = model.set_params(solver=solver, random_state=0).fit(X).result_
    for variable, read in found.items():
        variable.value = read(model)
    assert all(np.max(constraint.violation()) < 1e-12 for constraint in constraints)
    assert result.objective == pytest.approx(objective.value, rel=1e-6)
    assert result.objective * (1 - result.gap) <= optimum(name, shape) * (1 + 1e-6)
    return result, objective.value / optimum(name, shape) - 1


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", CASES)
def test_a_tight_tolerance_reaches_the_optimum(name, shape):
    tol = 1e-5 if name == "nnlrs" else 1e-6  # Its dual bound trails its objective.
    result, excess = evaluate(name, shape, Solver(tol=tol))
    assert result.status == "converged"
    assert abs(excess) < tol + 1e-6


@pytest.mark.parametrize("svd", ["full", "gram", "arpack", "randomized", "subspace", Lapack()])
@pytest.mark.parametrize("name", [name for name in CASES if not name.startswith("ssc")])
def test_every_backend_reaches_the_optimum(name, svd):
    result, excess = evaluate(name, "tall", Solver(svd=svd, tol=1e-4))
    assert excess < 1.1e-4
    assert result.history["backend"][-1].startswith(svd if isinstance(svd, str) else "Lapack")


@pytest.mark.parametrize("svd", ["full", "subspace"])
@pytest.mark.parametrize("name", LRR_CASES)
def test_ladmap_reaches_the_optimum(name, svd):
    assert evaluate(name, "wide", Solver(svd=svd, method="ladmap"))[1] < 1.1e-4


@pytest.mark.parametrize("sweeps", [1, 3])
@pytest.mark.parametrize("name", ["lrr l21", "lrr l1", "rsi", "latent", "nnlrs"])
def test_the_gap_covers_the_error_far_from_the_optimum(name, sweeps):
    stop = Solver(tol=1e-9, callback=lambda iteration: iteration.number == sweeps)
    result, excess = evaluate(name, "tall", stop)
    assert result.status == "stopped"
    assert 0 < excess / (1 + excess) <= result.gap


@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(2, 25),
    d=st.integers(1, 12),
    power=st.floats(-2, 3),
    noise=st.sampled_from(["frobenius", "l1"]),
    affine=st.booleans(),
)
def test_ssc_is_exact_on_data_full_of_ties(seed, n, d, power, noise, affine):
    X = np.random.default_rng(seed).integers(-1, 2, (n, d))
    result = Solver().solve(SSCProblem(X.astype(float), 10**power, noise, affine))
    assert result.gap < 1e-5
    assert not result.variables["Z"].diagonal().any()


@pytest.mark.parametrize("zero_diagonal", [False, True])
def test_nnlrs_on_short_lists_reaches_the_optimum_on_all_atoms(zero_diagonal, monkeypatch):
    X = make_subspaces(90, 12, n_subspaces=3, rank=3, noise=0.2, random_state=0).X
    model = NNLRS(zero_diagonal=zero_diagonal, solver=Solver(tol=1e-4))
    listed = model.fit(X).result_
    monkeypatch.setattr("lrsrr.problems.nnlrs._NEWCOMERS", 90)
    assert listed.objective == pytest.approx(model.fit(X).result_.objective, rel=1e-4)


def test_listed_steps_are_those_of_the_splitting(rng):
    U, scales = np.linalg.qr(rng.standard_normal((9, 4)))[0], np.array([3.0, 2.0, 1.0, 0.5])
    remainder, listed = 0.1 * rng.random(9), rng.random((9, 9)) < 0.6
    offset, first = 0.3 * rng.standard_normal((2, 9, 9))
    expected = first.copy()
    for _ in range(3):
        codes = np.maximum(offset + 0.8 * expected, 0) * listed
        miss = U - (2 * codes - expected) @ U
        move = miss - ScaledL21(0.2, scales, remainder).prox(miss, 1.0)
        expected += 1.7 * (codes - expected + move @ U.T)

    p, Z, (last, moves) = first.copy(), np.empty((9, 9)), np.zeros((2, 9, 4))
    listed_steps(
        *(U, scales, 0.2 * scales**2, 0.8, 1.7, 3, U, remainder, offset),
        *(listed.copy(), p, p @ U, np.ones(9), Z, last, moves, np.empty(9, np.intp)),
    )
    found = np.where(listed, p, (-0.7) ** 3 * first + moves @ U.T)
    for ours, plain in (found, expected), (Z, codes), (last, move):
        np.testing.assert_allclose(ours, plain, atol=1e-4)
