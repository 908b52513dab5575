import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.linalg import block_diag, subspace_angles
from scipy.optimize import nnls

from lrsrr.datasets import make_subspaces
from lrsrr.graphs.affinity import angle_graphs, coefficient_graph, normalized
from lrsrr.graphs.clustering import quick_labels
from lrsrr.graphs.coordinates import principal_axes, subspace_basis, unit_rows
from lrsrr.graphs.judging import Leading
from lrsrr.graphs.merging import merges
from lrsrr.graphs.mixture import _cost, group_cost
from lrsrr.graphs.neighbours import find_neighbours
from lrsrr.graphs.outliers import unexplained_rows
from lrsrr.graphs.spectral import (
    conductance,
    consensus,
    leading_eigenpairs,
    modularity,
    normalized_cut,
)
from lrsrr.metrics import clustering_accuracy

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


@pytest.mark.parametrize("shape", [(5, 9), (30, 4)])
def test_a_group_costs_what_its_left_out_rows_do(rng, shape):
    rows = unit_rows(rng.standard_normal(shape))
    costs = _cost(rows, True, (*principal_axes(rows), len(rows)), 0.1, 3)
    assert_allclose(group_cost(rows, 0.1, 3), costs.sum())


def test_neighbours_and_their_codes_follow_their_definitions(rng):
    rows = unit_rows(rng.standard_normal((60, 30)))
    found = find_neighbours(rows)
    cosines = np.abs(rows @ rows.T) - 2 * np.eye(60)
    assert_array_equal(found.indices, np.argsort(-cosines, axis=1)[:, :20])
    for row, others, weights in zip(rows, rows[found.indices], found.weights, strict=True):
        offsets = others * np.sign(others @ row)[:, None] - row
        squares = np.sum(offsets**2, axis=1)
        # A heavy last equation makes the weights sum to one.
        design = np.vstack([offsets.T, np.diag(squares * np.sqrt(0.1 / squares[0])), [1e3] * 20])
        assert_allclose(weights, nnls(design, np.r_[np.zeros(50), 1e3])[0], atol=0.02)


def test_conductance_and_modularity_of_two_joined_triangles():
    graph = block_diag(*[1 - np.eye(3)] * 2)
    graph[2, 3] = graph[3, 2] = 1
    graph, labels = sparse.csr_array(graph), np.repeat([0, 1], 3)
    assert_allclose([conductance(graph, labels), modularity(graph, labels)], [1 / 7, 5 / 14])


def test_pieces_of_one_subspace_merge_first_even_without_links():
    rows = unit_rows(make_subspaces(120, 30, n_subspaces=2, noise=0.1, random_state=0).X)
    path = list(merges(Leading(rows, 0.003), np.arange(120) // 30, sparse.csr_array((120, 120)), 2))
    assert [labels.max() for labels in path] == [3, 2, 1, 0]
    assert_array_equal(path[2], np.arange(120) // 60)


def test_junk_is_unexplained_but_a_noisier_cluster_is_not(rng):
    data = make_subspaces(300, 50, noise=0.02, random_state=0)
    X = unit_rows(data.X)
    X[data.labels == 0] += 0.03 * rng.standard_normal((60, 50))
    found = unexplained_rows(np.vstack([X, rng.standard_normal((20, 50))]), seed=0)
    assert found[300:].all()
    assert found[:300].mean() < 0.03


@pytest.mark.parametrize("noise", [0, 0.3])
def test_quick_labels_find_planted_subspaces(noise):
    data = make_subspaces(600, 100, n_subspaces=10, noise=noise, random_state=0)
    assert clustering_accuracy(data.labels, quick_labels(data.X, 10, seed=0)) > 0.98
    assert not quick_labels(np.zeros((9, 4)), 3, seed=0).any()
