"""Eq. 4 as a bare problem, by both methods."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from lrsrr import Solver
from lrsrr.backends import Full, Thresholder
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces, make_two_planes
from lrsrr.metrics import relative_error
from lrsrr.problems import LowRankRegressionProblem, LRSRegressionProblem
from lrsrr.problems.lrs_rr import Start, atoms_are_cheaper, automatic_weights, full_rank_start

BACKENDS = ["auto", "full", "arpack", "randomized", "gram", "subspace"]


def planted(n=60, d=50, seed=0, **weights):
    rng = np.random.default_rng(seed)
    clean = rng.standard_normal((n, 4)) @ rng.standard_normal((4, d)) / 2
    X, Y = add_spikes(clean, random_state=rng), clean @ rng.standard_normal((d, 2)) / d**0.5
    weights = {"noise_penalty": 1.0, "code_penalty": 1e-3, "ridge": 0.1, "n_atoms": 5} | weights
    return LRSRegressionProblem(X, Y, **weights), clean


def principal(X, rank, noise=0.0):
    U, s, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    return Start(X.mean(axis=0), Vt[:rank], (U * s)[:, :rank], noise)


def product(result):
    return result.variables["codes"] @ result.variables["dictionary"]


def eq4(problem, found):
    Z, A, T, W = found["codes"], found["dictionary"], found["coef"].T, problem.W
    misfit = (problem.Y - Z @ A @ T - found["intercept"]) * W
    return (
        problem.target_weight / 2 * (np.sum(misfit**2) + problem.ridge * np.sum((T * W) ** 2))
        + np.linalg.norm(A, "nuc")
        + np.linalg.norm(Z, "nuc")
        + problem.code_penalty * Z.sum()
        + problem.noise_penalty * np.nansum(np.abs(problem.X - Z @ A))
    )


@pytest.mark.parametrize("svd", BACKENDS)
def test_the_compact_method_recovers_a_planted_matrix(svd):
    problem, clean = planted()
    result = Solver(svd=svd).solve(problem)
    assert relative_error(clean, product(result)) < 1e-4
    assert relative_error(problem.X - clean, result.variables["sparse"]) < 1e-4


@settings(max_examples=10)
@given(n=st.integers(60, 150), d=st.integers(60, 150), seed=st.integers(0, 999))
def test_recovery_holds_for_any_shape_with_missing_cells(n, d, seed):
    problem, clean = planted(n, d, seed)
    result = Solver().solve(replace(problem, X=drop_cells(problem.X, 0.1, random_state=seed + 1)))
    assert relative_error(clean, product(result)) < 1e-3
    assert result.variables["codes"].min() >= 0


@pytest.mark.parametrize("method", ["auto", "ladmap"])
def test_the_result_reports_eq4_and_its_map_is_the_ridge_of_eq8(method):
    problem, _ = planted(output_weights=np.array([3.0, 0.5]), target_weight=0.2)
    result = Solver(method=method).solve(problem)
    assert result.objective == pytest.approx(eq4(problem, result.variables), rel=1e-6)
    assert result.variables["codes"].min() >= 0
    ridge = Ridge(problem.ridge).fit(product(result), problem.Y)
    assert_allclose(result.variables["coef"], ridge.coef_, atol=1e-6)
    assert_allclose(result.variables["intercept"], ridge.intercept_, atol=1e-6)


@pytest.mark.parametrize(
    "weights",
    [
        {"noise_penalty": 0.05},
        {"noise_penalty": 0.15, "code_penalty": 0.1},
        {"noise_penalty": 2.0, "n_atoms": 51},
    ],
)
def test_the_compact_objective_is_no_higher_than_ladmaps(weights):
    problem, _ = planted(**weights)
    assert Solver().solve(problem).objective <= Solver(method="ladmap").solve(problem).objective


@pytest.mark.parametrize("svd", BACKENDS[2:])
def test_ladmap_takes_the_same_steps_on_every_backend(svd):
    problem, _ = planted(30, 24)
    stop = {"method": "ladmap", "callback": lambda iteration: iteration.number == 25}
    result, exact = (Solver(svd=name, **stop).solve(problem) for name in (svd, "full"))
    assert result.variables["codes"].shape == (30, 30)
    assert relative_error(product(exact), product(result)) < 1e-3


def test_responses_reveal_errors_in_a_full_rank_matrix():
    data = make_two_planes(200, random_state=0)
    problem = LRSRegressionProblem(data.X, data.y, 1.0, 1e-3, target_weight=1e3, n_atoms=4)
    errors = [
        relative_error(data.coef, Solver().solve(case).variables["coef"])
        for case in (problem, replace(problem, target_weight=0.0))
    ]
    assert errors[0] < 1e-3 < 0.05 < errors[1]


def test_an_output_weight_of_zero_removes_that_target():
    problem, _ = planted(target_weight=50.0, output_weights=np.array([1.0, 0.0]))
    noisy = problem.Y + [0, 1] * np.random.default_rng(0).standard_normal(problem.Y.shape)
    both = [product(Solver().solve(case)) for case in (problem, replace(problem, Y=noisy))]
    assert_allclose(*both, atol=1e-8)


@pytest.mark.parametrize("method", ["auto", "ladmap"])
def test_a_warm_start_resumes_near_the_solution(method):
    problem, _ = planted()
    solver = Solver(method=method)
    cold = solver.solve(problem)
    warm = solver.solve(replace(problem, noise_penalty=1.1), warm_start=cold)
    assert warm.history["primal"][0] < cold.history["primal"][0]
    assert warm.objective < 1.1 * cold.objective


@pytest.mark.parametrize("n_atoms", [3, 7])
def test_a_warm_start_yields_to_a_new_number_of_atoms(n_atoms):
    problem, _ = planted()
    changed = replace(problem, n_atoms=n_atoms)
    warm = Solver().solve(changed, warm_start=Solver().solve(problem))
    assert len(warm.variables["dictionary"]) == n_atoms
    assert_allclose(product(warm), product(Solver().solve(changed)))


@pytest.mark.parametrize("method", ["auto", "ladmap"])
def test_every_decomposition_goes_through_the_users_backend(method):
    class Counting:
        calls = 0

        def decompose(self, matrix, request):
            self.calls += 1
            return Full().decompose(matrix, request)

    backend = Counting()
    result = Solver(svd=backend, method=method).solve(planted(30, 24)[0])
    assert backend.calls > 2 * result.n_iter
    assert set(result.history["backend"]) == {"Counting"}


@pytest.mark.parametrize("noise", [0.0, 1e-3, 0.1])
@pytest.mark.parametrize("n_atoms", [5, 9])
def test_a_given_start_is_refined_at_the_automatic_weights(noise, n_atoms, rng):
    problem, clean = planted()
    start = principal(clean + noise * rng.standard_normal(clean.shape), 4, noise)
    start = start._replace(mean=start.mean - start.components.sum(axis=0), scores=start.scores + 1)
    weights = automatic_weights(start, problem.Y, problem.W)
    result = Solver().solve(replace(problem, **weights, n_atoms=n_atoms, start=start))
    assert result.variables["dictionary"].shape == (n_atoms, 50)
    assert relative_error(clean, product(result)) < max(1e-4, noise / 40)  # It stops near 2%.


@pytest.mark.parametrize("n_atoms", [1, 3])
def test_a_start_with_no_components_leaves_the_medians(n_atoms, rng):
    X, y = 5 + rng.standard_normal((41, 6)), rng.random(41)
    problem = LRSRegressionProblem(X, y, 100.0, n_atoms=n_atoms, start=principal(X, 0, 1.0))
    errors = np.abs(Solver().solve(problem).variables["sparse"]).sum()
    assert errors == pytest.approx(np.abs(X - np.median(X, axis=0)).sum(), rel=2e-3)


@pytest.mark.parametrize("shape", [(1, 5), (7, 1), (12, 5)])
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_a_constant_matrix_is_its_own_clean_part(shape, value, rng):
    X = np.full(shape, value)
    result = Solver().solve(LRSRegressionProblem(X, rng.random(len(X)), 100.0))
    assert_allclose(product(result), X, atol=1e-5)


def test_the_default_start_keeps_errors_out_of_spare_atoms():
    problem, clean = planted(300, 150, noise_penalty=0.04, n_atoms=32)
    assert relative_error(clean, product(Solver().solve(problem))) < 1e-3


def test_a_rows_weight_counts_its_copies(rng):
    problem, _ = planted()
    counts = rng.integers(0, 3, 60)
    X = np.where(counts[:, None] > 0, problem.X, 1e3)
    weighted = Solver().solve(replace(problem, X=X, sample_weight=counts))
    X, Y = (np.repeat(array, counts, axis=0) for array in (X, problem.Y))
    copied = Solver().solve(replace(problem, X=X, Y=Y))
    assert relative_error(product(copied), np.repeat(product(weighted), counts, axis=0)) < 1e-3


@pytest.mark.parametrize("shape", [(60, 8), (8, 60)])
def test_dear_errors_call_for_a_start_of_full_rank(shape, rng):
    X = rng.standard_normal(shape)
    start, X[2, 3] = principal(X, 2, 1.0), np.nan
    assert atoms_are_cheaper(X, start, 10.0)
    assert not atoms_are_cheaper(X, start, 0.01)
    mean, components, scores, *_ = full_rank_start(X, start, Thresholder(Full(), rng))
    X[2, 3] = (start.mean + start.scores @ start.components)[2, 3]
    assert_allclose(mean + scores @ components, X, atol=1e-8)
    assert_allclose(components @ components.T, np.eye(8), atol=1e-8)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(
    ("kind", "method"),
    [
        (LRSRegressionProblem, "auto"),
        (LRSRegressionProblem, "ladmap"),
        (LowRankRegressionProblem, "auto"),
    ],
)
def test_targets_count_only_through_their_span(kind, method, rng):
    """Three targets, turned into 20,000. A targets × targets matrix would take 3 GB."""
    data = make_subspaces(20, 12, n_subspaces=1, rank=3, n_targets=3, random_state=0)
    turn = np.linalg.qr(rng.standard_normal((20_000, 3)))[0].T
    X, solver = add_spikes(data.X, random_state=0), Solver(method=method, max_iter=8)
    few, many = (solver.solve(kind(X, Y, 0.2, ridge=0.1)) for Y in (data.y, data.y @ turn))
    assert many.objective == pytest.approx(few.objective, rel=1e-6)
    np.testing.assert_allclose(turn @ many.variables["coef"], few.variables["coef"], atol=1e-6)
