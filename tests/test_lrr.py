import tracemalloc

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrsrr import LRR, Solver
from lrsrr.backends import Gram, Thresholder
from lrsrr.datasets import add_spikes, make_rotated_subspaces, make_subspaces
from lrsrr.problems import LRRProblem


def test_noiseless_solution_is_block_diagonal_with_each_subspaces_rank():
    data = make_subspaces(60, 30, n_subspaces=3, rank=4, random_state=0)
    model = LRR(noise=None).fit(data.X)
    Z = model.representation_
    np.testing.assert_allclose(Z, data.X @ np.linalg.pinv(data.X, 1e-10), atol=1e-9)
    assert abs(Z[data.labels[:, None] != data.labels]).max() < 1e-9
    assert np.linalg.matrix_rank(Z[:20, :20], tol=1e-6) == 4
    assert model.result_.objective == pytest.approx(12)


def test_noiseless_solution_on_a_dictionary_is_its_pseudoinverse(rng):
    A = rng.standard_normal((9, 5)) @ rng.standard_normal((5, 20))
    X = rng.standard_normal((30, 3)) @ A[:3]
    Z = LRR(noise=None, dictionary=A).fit(X).representation_
    np.testing.assert_allclose(Z, X @ np.linalg.pinv(A, 1e-10), atol=1e-9)
    with pytest.raises(ValueError, match="span of the dictionary"):
        LRR(noise=None, dictionary=A[:2]).fit(X)
    with pytest.raises(ValueError, match="dictionary has 4 features"):
        LRR(dictionary=A[:, :4]).fit(X)


@pytest.mark.parametrize("seed", range(3))
def test_exact_recovery_of_the_row_space_and_the_outliers(seed):
    """The slides' theorem, with its λ = 3 / (7 ‖X‖ √(γn))."""
    rng = np.random.default_rng(seed)
    clean = np.linalg.qr(rng.standard_normal((600, 2)))[0] @ np.eye(2, 40)
    outlier = np.arange(600) < 2
    clean[outlier] = 0
    X = clean.copy()
    X[outlier] = 0.02 * rng.standard_normal((2, 40))
    weight = 3 / (7 * np.linalg.norm(X, 2) * np.sqrt(outlier.sum()))
    model = LRR(weight, solver=Solver(tol=1e-9)).fit(X)
    found, truth = model.factors_.Vt, np.linalg.svd(clean, full_matrices=False)[0][:, :2]
    np.testing.assert_allclose(found.T @ found, truth @ truth.T, atol=1e-5)
    np.testing.assert_array_equal(model.outlier_scores_ > 1e-5, outlier)


def test_default_weight_ranks_the_outliers_first(rng):
    X = make_subspaces(200, 100, noise=0.02, random_state=0).X
    X[::10] = rng.standard_normal((20, 100))
    assert set(np.argsort(-LRR().fit(X).outlier_scores_)[:20]) == set(range(0, 200, 10))


@given(
    seed=st.integers(0, 2**32 - 1),
    n=st.integers(1, 30),
    d=st.integers(1, 30),
    power=st.floats(-2, 3),
)
def test_the_default_method_converges_on_any_shape_and_weight(seed, n, d, power):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d)) * 10 ** rng.uniform(-3, 0, d) * (rng.random((n, 1)) < 0.9)
    result = Solver(max_iter=200).solve(LRRProblem(X, 10**power))
    U, s, Vt = (result.variables[name] for name in ("U", "s", "Vt"))
    Z = U * s @ Vt
    objective = np.linalg.norm(Z, "nuc") + 10**power * np.linalg.norm(X - Z @ X, axis=1).sum()
    assert result.objective == pytest.approx(objective, rel=1e-6)


def test_ladmap_takes_the_same_steps_with_z_factored():
    X = make_rotated_subspaces(4, 12, 40, 3, random_state=0).X
    full, factored = (
        LRR(0.2, solver=Solver(svd, "ladmap"), random_state=0).fit(X) for svd in ("full", "arpack")
    )
    np.testing.assert_allclose(factored.representation_, full.representation_, atol=1e-3)
    assert factored.result_.history["backend"][-1].startswith("arpack")


@pytest.mark.parametrize("solver", [Solver(), Solver("subspace", "ladmap", tol=1e-2)])
def test_no_square_matrix_is_formed(solver):
    X = make_subspaces(3000, 10, n_subspaces=2, rank=2, noise=0.05, random_state=0).X
    LRR(solver=solver, random_state=0).fit(X[::30])
    tracemalloc.start()
    model = LRR(solver=solver, random_state=0).fit(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.factors_.s) >= 3
    assert peak < 3000**2 * 8 / 5


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("own_dictionary", [False, True])
@pytest.mark.parametrize("noise", ["l21", "l1", "frobenius", None])
def test_arrays_stay_on_their_device(noise, own_dictionary, dtype):
    level = 0 if noise is None else 0.05
    X = make_subspaces(40, 16, n_subspaces=2, rank=3, noise=level, random_state=0).X.astype(dtype)
    device = strict.Device("device1")
    on_device = strict.asarray(X, device=device)
    expected, model = (
        LRR(noise=noise, dictionary=rows[::4, :] if own_dictionary else None).fit(rows)
        for rows in (X, on_device)
    )
    for name in ("representation_", "low_rank_", "sparse_", "outlier_scores_"):
        found = getattr(model, name)
        assert (found.device, found.dtype) == (device, on_device.dtype)
        np.testing.assert_allclose(np.from_dlpack(found), getattr(expected, name), atol=5e-3)


@pytest.mark.parametrize("solver", [Solver(method="ladmap"), Solver(svd="arpack")])
def test_what_cannot_run_on_a_device_says_so(solver, rng):
    with pytest.raises(ValueError, match="NumPy arrays only"):
        LRR(solver=solver).fit(strict.asarray(rng.standard_normal((9, 4))))


def test_known_optimum_on_faces(shared_data):
    X = shared_data("yaleb_48x42")["X"][:640] / 255
    result = LRR(0.18).fit(X).result_
    assert result.objective == pytest.approx(202.423422, rel=1e-4)
    assert result.n_iter <= 12


@pytest.mark.parametrize("seed", range(12))
def test_the_factored_method_finds_the_rank_and_agrees_with_ladmap(seed):
    """The start has the wrong rank here, so directions must enter and leave."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(12, 30, 2)
    X = rng.standard_normal((n, 3)) @ rng.standard_normal((3, d)) + 5 * (rng.random((n, d)) < 0.1)
    A = rng.standard_normal((rng.integers(1, 40), d)) if seed % 3 else None
    noise = "frobenius" if seed % 3 == 2 else "l1"
    problem = LRRProblem(X, 10 ** rng.uniform(-2, -0.5), noise, A)
    ours, theirs = Solver().solve(problem), Solver("full", "ladmap", 1e-3, 20_000).solve(problem)
    assert ours.objective * (1 - ours.gap) <= theirs.objective * (1 + 1e-9)
    assert ours.objective <= theirs.objective * (1 + 1.01e-4)


def test_l1_noise_on_a_clean_dictionary_removes_the_spikes():
    clean = make_subspaces(120, 80, n_subspaces=2, rank=3, random_state=0).X
    model = LRR(noise="l1", dictionary=clean[::3]).fit(add_spikes(clean, random_state=0))
    np.testing.assert_allclose(model.low_rank_, clean, atol=1e-2)
    assert len(model.factors_.s) == 6
    assert model.n_iter_ < 200


@pytest.mark.parametrize("shape", [(600, 200), (200, 260)])
@pytest.mark.parametrize("top", [3.0, 300.0])
@pytest.mark.parametrize("tolerance", [1e-3, 1e-5, 1e-8])
def test_the_gram_backend_keeps_its_tolerance_in_either_precision(shape, top, tolerance, rng):
    U, V = (np.linalg.qr(rng.standard_normal((side, 200)))[0] for side in shape)
    values, shrink = np.geomspace(top, 0.3, 200), Thresholder(Gram(), rng)
    shrink.tolerance = tolerance
    found = shrink(U * values @ V.T, 1.0).product()
    assert (shrink.used, found.dtype) == ("gram", np.float64)
    assert np.linalg.norm(found - U * np.maximum(values - 1, 0) @ V.T, 2) <= tolerance * top
