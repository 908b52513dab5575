"""What all the self-expressive estimators promise, and the models that CVXPY cannot check."""

import warnings

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils import check_array

from lrsrr import (
    FRR,
    LRR,
    LRSC,
    NNLRS,
    RSI,
    SSC,
    KernelLRR,
    LatentLRR,
    Solver,
    SubspaceClustering,
    memory,
)
from lrsrr.datasets import make_subspaces
from lrsrr.estimators.base import TrivialSolutionWarning
from lrsrr.problems.leave_one_out import left_out_errors

pytestmark = pytest.mark.filterwarnings("error::lrsrr.estimators.base.TrivialSolutionWarning")

MODELS = [
    LRR(),
    LRR(noise="l1"),
    LRR(noise="frobenius"),
    SSC(),
    SSC(noise="l1", random_state=0),
    SSC(affine=True),
    LRSC(form="relaxed"),
    LRSC(form="exact"),
    RSI(),
    LatentLRR(),
    FRR(),
    NNLRS(),
    KernelLRR(),
]
every_model = pytest.mark.parametrize("model", MODELS, ids=repr)


@pytest.fixture(scope="module")
def X():
    """Three planes of 20 samples each, in slight noise."""
    rng = np.random.default_rng(0)
    planes = [rng.standard_normal((20, 2)) @ rng.standard_normal((2, 25)) for _ in range(3)]
    return np.vstack(planes) + 0.03 * rng.standard_normal((60, 25))


def fitted_z(model, X):
    return sparse.csr_array(clone(model).fit(X).representation_).toarray()


@every_model
def test_defaults_split_x_and_link_samples_of_one_subspace(model, X):
    model = clone(model).fit(X)
    np.testing.assert_allclose(model.low_rank_, model.representation_ @ X, atol=1e-9)
    links = abs(fitted_z(model, X)) * (1 - np.eye(60))
    inside = np.sum(links * np.kron(np.eye(3), np.ones((20, 20)))) / links.sum()
    assert inside > (0.5 if isinstance(model, KernelLRR) or getattr(model, "affine", 0) else 0.8)


@every_model
def test_the_weight_shown_is_the_weight_used(model, X):
    explicit = clone(model).set_params(noise_penalty=clone(model).fit(X).noise_penalty_)
    np.testing.assert_allclose(fitted_z(explicit, X), fitted_z(model, X), atol=1e-6)


@every_model
@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_defaults_ignore_units(model, X, unit):
    np.testing.assert_allclose(fitted_z(model, unit * X), fitted_z(model, X), atol=1e-4)


@every_model
def test_single_precision_is_kept(model, X):
    single = clone(model).fit(X.astype(np.float32))
    parts = single.representation_, single.low_rank_, single.sparse_, single.outlier_scores_
    assert all(part.dtype == np.float32 for part in parts)
    np.testing.assert_allclose(single.low_rank_, clone(model).fit(X).low_rank_, atol=1e-2)


@pytest.mark.parametrize("model", [*MODELS, LRR(noise=None), FRR(combine="features")], ids=repr)
def test_degenerate_input_gives_a_finite_result(model, X):
    blanks = np.vstack([X[:10], X[:10], np.zeros((2, 25))])
    for rows in np.zeros((6, 4)), np.ones((6, 4)), X[:12, :1], X[:2], blanks:
        with warnings.catch_warnings(action="ignore", category=TrivialSolutionWarning):
            fit = clone(model).fit(rows)
        assert np.isfinite(fit.outlier_scores_).all()
        assert np.isfinite(fit.low_rank_).all()


@pytest.mark.parametrize(
    "model", [LRR(), SSC(), LRSC(), RSI(), LatentLRR(), NNLRS(), KernelLRR()], ids=repr
)
def test_a_tiny_weight_warns(model, X):
    with pytest.warns(TrivialSolutionWarning, match="Raise noise_penalty"):
        clone(model).set_params(noise_penalty=1e-6).fit(X)


@pytest.mark.parametrize(
    "model", [LRR(1e3), LRSC(1e9), RSI(2), LatentLRR(1e3), NNLRS(20), KernelLRR(1e12)], ids=repr
)
def test_a_huge_weight_warns(model, X):
    with pytest.warns(TrivialSolutionWarning, match="Lower noise_penalty"):
        clone(model).fit(X[::3])


def test_stopping_short_warns(X):
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        assert LatentLRR(solver=Solver(max_iter=2)).fit(X).result_.status == "max_iter"


@pytest.mark.parametrize(
    ("model", "alternative"),
    [
        (SSC(), "Use LRR"),
        (NNLRS(), "Use LRR"),
        (KernelLRR(), "Nystroem"),
        (LRR(solver=Solver(method="ladmap")), "method='auto'"),
    ],
)
def test_a_square_matrix_that_cannot_fit_is_refused(model, alternative, monkeypatch, rng):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**28)
    with pytest.raises(MemoryError, match=alternative):
        model.fit(rng.standard_normal((20_000, 3)))


def test_factors_serve_where_z_cannot_fit(monkeypatch):
    monkeypatch.setattr(memory, "available_bytes", lambda: 2**28)
    model = LRR().fit(make_subspaces(20_000, 8, n_subspaces=2, rank=2, random_state=0).X)
    assert model.factors_.U.shape == (20_000, 4)
    with pytest.raises(MemoryError, match="factors_"):
        _ = model.representation_


@pytest.mark.parametrize(("weight", "expression"), [(0.5, 0.2), (0.3, 30), (5, 0.05)])
def test_relaxed_lrsc_beats_a_grid_on_each_singular_value(weight, expression, rng):
    s = np.geomspace(10, 0.2, 12)
    X = np.linalg.qr(rng.standard_normal((20, 12)))[0] * s
    model = LRSC(weight, form="relaxed", expression_penalty=expression).fit(X)
    Z, A = model.representation_, model.dictionary_
    found = np.linalg.norm(Z, "nuc") + expression * np.sum((A - Z @ A) ** 2)
    found += weight * np.sum((X - A) ** 2)
    a, z = np.linspace(0, 1, 600)[:, None], np.linspace(0, 1, 600)
    costs = (z + expression * (v * a * (1 - z)) ** 2 + weight * (v - v * a) ** 2 for v in s)
    assert model.result_.objective == pytest.approx(found)
    assert 0 <= sum(cost.min() for cost in costs) - found < 1e-2


def test_exact_lrsc_is_the_best_truncation(X):
    s = np.linalg.svd(X, compute_uv=False)
    costs = [rank + 0.01 * np.sum(s[rank:] ** 2) for rank in range(25)]
    model = LRSC(0.01, form="exact").fit(X)
    assert len(model.factors_.s) == np.argmin(costs)
    assert model.result_.objective == pytest.approx(min(costs))
    np.testing.assert_allclose(
        model.representation_ @ model.dictionary_, model.dictionary_, atol=1e-9
    )


def test_rsi_recovers_the_inliers_exactly(rng):
    X = rng.standard_normal((100, 3)) @ rng.standard_normal((3, 40))
    X[:5] = rng.standard_normal((5, 40))
    model = RSI(solver=Solver(tol=1e-8)).fit(X)
    np.testing.assert_allclose(model.dictionary_[5:], X[5:], atol=1e-5)
    np.testing.assert_allclose(
        model.representation_ @ model.dictionary_, model.dictionary_, atol=1e-9
    )
    assert len(model.factors_.s) == 3


@pytest.mark.parametrize("svd", ["auto", "arpack", "randomized", "subspace"])
@pytest.mark.parametrize("combine", ["samples", "features"])
def test_frr_ends_where_a_general_optimiser_gains_nothing(combine, svd, rng):
    X = rng.standard_normal((7, 2)) @ rng.standard_normal((2, 7)) + 0.3 * rng.standard_normal(
        (7, 7)
    )
    model = FRR(2, 0.3, combine=combine, solver=Solver(svd, tol=1e-10), random_state=0).fit(X)
    clean = X - model.result_.variables["E"]
    Z = clean @ np.linalg.inv(X) if combine == "samples" else np.linalg.solve(X, clean)

    def objective(flat):
        Z = flat.reshape(7, 7)
        E = X - (Z @ X if combine == "samples" else X @ Z)
        return np.sum(np.linalg.svd(Z)[1][2:] ** 2) + 0.3 * np.linalg.norm(E, axis=1).sum()

    assert model.result_.objective == pytest.approx(objective(Z))
    assert minimize(objective, Z.ravel(), options={"maxiter": 20}).fun > objective(Z) * (1 - 1e-5)
    U, s, Vt = np.linalg.svd(Z)
    np.testing.assert_allclose(model.representation_, U[:, :2] * s[:2] @ Vt[:2], atol=1e-6)


def test_frr_features_resist_outliers_that_mislead_pca(rng):
    basis = np.linalg.qr(rng.standard_normal((30, 3)))[0].T
    X = rng.standard_normal((200, 3)) @ basis
    X[:10] = 1.5 * rng.standard_normal((10, 30))
    model = FRR(3, 0.01, combine="features").fit(X)
    pca = np.linalg.svd(X)[2][:3]
    ours, theirs = (np.linalg.norm(B - B @ basis.T @ basis) for B in (model.components_, pca))
    assert ours < theirs / 10
    np.testing.assert_allclose(model.transform(X) @ model.components_, model.low_rank_, atol=1e-9)


def test_kernel_lrr_takes_a_precomputed_kernel(X):
    named = KernelLRR().fit(X)
    K = rbf_kernel(X, gamma=named.gamma_)
    Z = KernelLRR(kernel="precomputed").fit(K).representation_
    np.testing.assert_allclose(Z, named.representation_, atol=1e-8)
    left = np.eye(60) - Z
    left_out = np.sqrt(np.diag(left @ K @ left.T)) / left.diagonal()
    np.testing.assert_allclose(named.outlier_scores_, left_out, atol=1e-7)
    with pytest.raises(ValueError, match="symmetric"):
        KernelLRR(kernel="precomputed").fit(np.triu(K))


@pytest.mark.parametrize(
    "kernel", ["laplacian", "chi2", "additive_chi2", "poly", "sigmoid", "cosine"]
)
def test_every_kernel_ignores_units(kernel, X):
    model = KernelLRR(kernel=kernel)
    np.testing.assert_allclose(fitted_z(model, 1e4 * abs(X)), fitted_z(model, abs(X)), atol=1e-7)


def test_frr_with_nothing_to_remove_keeps_the_leading_directions(rng):
    X = rng.standard_normal((30, 6)) @ rng.standard_normal((6, 12))
    U = np.linalg.svd(X)[0][:, :3]
    np.testing.assert_allclose(FRR(3, 1e3).fit(X).representation_, U @ U.T, atol=1e-5)


@pytest.mark.parametrize("affine", [False, True])
def test_ssc_codes_feed_scikit_learn(affine, X):
    Z = abs(SSC(affine=affine).fit(X).representation_)
    assert check_array(Z + Z.T, accept_sparse="csr", accept_large_sparse=False).nnz < 60 * 20


@pytest.mark.parametrize("length", [1e2, 1e5])
@pytest.mark.parametrize("model", [LRR(), LRSC(), RSI(), LatentLRR(), SSC()], ids=repr)
def test_one_huge_outlier_leaves_the_others_represented(model, length, X, rng):
    spoiled = np.vstack([X, length * rng.standard_normal(25)])
    left = clone(model).fit(spoiled).outlier_scores_[:60]
    assert np.linalg.norm(left) < 0.4 * np.linalg.norm(X)


@pytest.fixture(scope="module")
def union():
    return make_subspaces(160, 50, n_subspaces=4, rank=3, noise=0.01, random_state=0)


@pytest.mark.parametrize("fault", ["ordinary length", "other units", "one cell", "rows of codes"])
@pytest.mark.parametrize("model", [*MODELS, LRSC(), FRR(combine="features")], ids=repr)
def test_wrong_rows_score_highest(model, fault, union, rng):
    X = union.X / union.X.std()
    if fault == "one cell":
        X[[0, 1, 2], [0, 1, 2]] = -999
    elif fault == "rows of codes":
        X[:3] = -200
    else:
        X[:3] = rng.standard_normal((3, 50)) * (
            np.c_[[2, 10, 100]] if fault == "other units" else 1
        )
    scores = clone(model).fit(X).outlier_scores_
    assert roc_auc_score(np.arange(160) < 3, scores) > 0.95


def test_the_score_is_the_error_of_a_ridge_fit_without_the_row(rng):
    X = rng.standard_normal((40, 6))
    Z = X @ np.linalg.solve(X.T @ X + 3 * np.eye(6), X.T)
    scores = left_out_errors(*np.linalg.norm([X - Z @ X, X], axis=2), Z.diagonal())
    for row, score in enumerate(scores):
        others = np.delete(X, row, axis=0)
        missed = 3 * np.linalg.solve(others.T @ others + 3 * np.eye(6), X[row])
        assert score == pytest.approx(np.linalg.norm(missed))


def test_long_outliers_take_no_direction_from_frr(union, rng):
    X = np.vstack([union.X, 100 * rng.standard_normal((2, 50))])
    assert np.linalg.norm(FRR().fit(X).sparse_[:160]) < 0.1 * np.linalg.norm(union.X)


@pytest.mark.parametrize("model", [NNLRS(), NNLRS(zero_diagonal=True), SSC()], ids=repr)
def test_duplicate_rows_change_nothing(model, union):
    rows = np.r_[:160, :160, :40]
    clustering = SubspaceClustering(4, representation=model, random_state=0).fit(union.X[rows])
    assert adjusted_rand_score(union.labels[rows], clustering.labels_) == 1
    repeated, once = clustering.representation_model_, clone(model).fit(union.X)
    np.testing.assert_allclose(repeated.outlier_scores_, once.outlier_scores_[rows], rtol=0.05)
    np.testing.assert_allclose(
        repeated.representation_ @ union.X[rows], once.low_rank_[rows], atol=1e-9
    )
