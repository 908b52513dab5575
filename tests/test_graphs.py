import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import block_diag, subspace_angles

from lrsrr.graphs.affinity import angle_graphs, coefficient_graph, normalized
from lrsrr.graphs.coordinates import principal_axes, subspace_basis, unit_rows
from lrsrr.graphs.mixture import _cost
from lrsrr.graphs.spectral import consensus, leading_eigenpairs, normalized_cut

seeds = st.integers(0, 2**32 - 1)


def dense(graph):
    return sparse.csr_array(graph).toarray()


@given(seeds, st.integers(1, 12), st.integers(1, 12), st.integers(0, 4))
def test_principal_axes_agree_with_lapack(seed, n, d, rank):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, d))
    values, vectors = principal_axes(X)
    assert_allclose(values, np.linalg.svdvals(X)[: min(n, d, rank)], rtol=1e-6)
    assert_allclose(X @ vectors.T @ vectors, X, atol=1e-7)


@pytest.mark.parametrize(
    ("d", "rank", "noise"), [(40, 5, 0), (40, 5, 0.2), (300, 3, 0.2), (9, 6, 0), (9, 6, 0.01)]
)
def test_subspace_basis_finds_the_planted_subspace(rng, d, rank, noise):
    basis = rng.standard_normal((rank, d))
    X = rng.standard_normal((100, rank)) @ basis + noise * rng.standard_normal((100, d))
    found = subspace_basis(X)
    assert len(found) == rank
    assert subspace_angles(found.T, basis.T).max() < 1e-6 + noise


@pytest.mark.parametrize("n_features", [3, 200], ids=["dense", "sparse"])
def test_angle_graphs_follow_their_definitions(rng, n_features):
    X = np.repeat(rng.standard_normal((50, n_features)), 2, axis=0)
    X += 0.3 * rng.standard_normal(X.shape)
    cosines = np.abs(unit_rows(X) @ unit_rows(X).T) - np.eye(100)
    soft = (cosines / cosines.max(axis=1, keepdims=True)) ** 8
    near = 1.0 * (cosines >= np.sort(cosines, axis=1)[:, [-6]])
    found = angle_graphs(X)
    assert sparse.issparse(found[0]) == (n_features == 200)
    assert_allclose(dense(found[0]), soft + soft.T, atol=2e-4)
    assert_array_equal(dense(found[1]), near + near.T)


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_coefficient_graph_and_its_normalisation(store):
    graph = coefficient_graph(store([[5.0, -2, 0], [0, 5, 6], [0, 0, 5]]))
    assert_array_equal(dense(graph), [[0, 1, 0], [1, 0, 3], [0, 3, 0]])
    expected = np.sqrt([[0, 1, 0], [1, 0, 3], [0, 3, 0]]) / 2
    assert_allclose(dense(normalized(store(dense(graph)))), expected)


@given(seeds, st.lists(st.integers(5, 25), min_size=2, max_size=7))
def test_the_cut_separates_disconnected_blocks(seed, sizes):
    rng = np.random.default_rng(seed)
    graph = block_diag(*(rng.uniform(0.1, 1, (size, size)) for size in sizes))
    graph += graph.T
    values, _ = leading_eigenpairs(graph, len(sizes), seed)
    assert_allclose(values, np.linalg.eigvalsh(normalized(graph))[::-1][: len(sizes)], atol=0.01)
    labels = normalized_cut(sparse.csr_array(graph), len(sizes), seed)
    assert_array_equal(labels, np.repeat(range(len(sizes)), sizes))


def test_consensus_outvotes_mistakes_and_respects_weights():
    truth = np.repeat([0, 1, 2], 10)
    voters = [np.where(np.arange(30) == 11 * k, (k + 1) % 3, truth) for k in range(3)]
    assert_array_equal(consensus(voters, np.ones(3), 3), truth)
    assert_array_equal(consensus(voters, np.array([0.1, 1, 0.1]), 3), voters[1])


@given(seeds, st.integers(2, 12), st.integers(2, 8), st.floats(1e-3, 10))
def test_the_left_out_cost_equals_a_refit_without_the_row(seed, n, d, ridge):
    rows = unit_rows(np.random.default_rng(seed).standard_normal((n, d)))
    covariance = rows[1:].T @ rows[1:] / ridge + np.eye(d)
    fit = d * np.log(rows[0] @ np.linalg.solve(covariance, rows[0]))
    expected = fit + np.linalg.slogdet(covariance)[1] - 2 * np.log(n)
    inside = _cost(rows[:1], True, (*principal_axes(rows), n), ridge, d)
    outside = _cost(rows[:1], False, (*principal_axes(rows[1:]), n - 1), ridge, d)
    assert_allclose([inside.item(), outside.item()], expected, atol=1e-6)
