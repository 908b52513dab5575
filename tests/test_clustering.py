import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.linalg import subspace_angles
from sklearn.cluster import SpectralClustering
from sklearn.datasets import load_digits

import lrsrr
from lrsrr import SubspaceClustering
from lrsrr.datasets import make_rotated_subspaces, make_subspaces, make_two_planes
from lrsrr.estimators.base import TrivialSolutionWarning
from lrsrr.metrics import clustering_accuracy


def accuracy(X, truth, **parameters):
    model = SubspaceClustering(len(set(truth)), random_state=0, **parameters)
    return clustering_accuracy(truth, model.fit_predict(X))


@settings(max_examples=15)
@given(st.integers(0, 2**32 - 1), st.integers(2, 6), st.integers(1, 5))
def test_independent_subspaces_are_found_exactly(seed, count, rank):
    data = make_subspaces(25 * count, 40, n_subspaces=count, rank=rank, random_state=seed)
    lengths = np.random.default_rng(seed).lognormal(0, 3, (25 * count, 1))
    assert accuracy(data.X * lengths, data.labels) == 1


@pytest.mark.parametrize(
    ("data", "least"),
    [
        (make_subspaces(400, 60, rank=5, span=10, noise=0.2, random_state=0), 0.97),
        (make_subspaces(400, 60, noise=0.7, random_state=0), 0.94),
        (make_subspaces(300, 120, n_subspaces=3, rank=20, noise=0.3, random_state=0), 0.99),
        (make_rotated_subspaces(random_state=0), 0.97),
    ],
    ids=["dependent", "noisy", "high rank", "corrupted samples"],
)
def test_hard_subspaces(data, least):
    assert accuracy(data.X, data.labels) >= least


def test_clusters_of_very_different_sizes():
    data = make_subspaces(1000, 100, noise=0.1, random_state=0)
    kept = np.arange(1000) % 200 < np.array([15, 30, 60, 120, 200])[data.labels]
    assert accuracy(data.X[kept], data.labels[kept]) == 1


@pytest.mark.parametrize(("count", "rank"), [(1, 4), (2, 2), (3, 4), (8, 3)])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_the_number_of_clusters_and_their_bases_are_estimated(count, rank, noise):
    data = make_subspaces(240, 50, n_subspaces=count, rank=rank, noise=noise, random_state=1)
    model = SubspaceClustering(random_state=0).fit(data.X)
    assert model.n_clusters_ == count
    for label, basis in enumerate(model.bases_):
        assert len(basis) == rank
        truth = np.linalg.svd(data.clean[data.labels == label]).Vh[:rank]
        assert subspace_angles(basis.T, truth.T).max() < 1e-6 + noise


def test_two_planes_are_not_cut_into_wedges():
    assert (
        SubspaceClustering(random_state=0).fit(make_two_planes(random_state=0).clean).n_clusters_
        == 2
    )


@pytest.mark.parametrize("seed", range(3))
def test_planes_that_cross_in_space_are_told_apart(seed):
    rng = np.random.default_rng(seed)
    bases = np.linalg.qr(rng.standard_normal((3, 3, 2))).Q
    X = (rng.standard_normal((3, 100, 2)) @ bases.transpose(0, 2, 1)).reshape(300, 3)
    assert accuracy(X, np.repeat(range(3), 100)) >= 0.99


@pytest.mark.parametrize("n_clusters", [4, None])
def test_junk_rows_have_no_say(rng, n_clusters):
    data = make_subspaces(200, 50, n_subspaces=4, rank=3, noise=0.1, random_state=0)
    X = np.vstack([data.X, 100 * rng.standard_normal((30, 50))])
    model = SubspaceClustering(n_clusters, random_state=0).fit(X)
    assert clustering_accuracy(data.labels, model.labels_[:200]) == 1
    # Repairs can bring a junk row near a subspace, where it adds one dimension.
    linked = np.count_nonzero(model.affinity_matrix_[200:].sum(axis=1))
    assert linked <= 1
    assert sorted(len(basis) for basis in model.bases_) == [3, 3, 3, 3 + linked]


def test_handwritten_digits():
    assert accuracy(*load_digits(return_X_y=True)) > 0.85


def test_max_clusters_bounds_the_estimate():
    X = make_subspaces(n_subspaces=8, random_state=0).X
    assert SubspaceClustering(max_clusters=4, random_state=0).fit(X).n_clusters_ <= 4


@pytest.mark.parametrize("name", ["LRR", "SSC", "LRSC", "RSI", "LatentLRR", "NNLRS"])
def test_any_representation_serves(name):
    data = make_subspaces(90, 30, n_subspaces=3, rank=3, noise=0.05, random_state=0)
    representation = getattr(lrsrr, name)()
    model = SubspaceClustering(representation=representation, random_state=0).fit(data.X)
    assert clustering_accuracy(data.labels, model.labels_) == 1
    assert model.representation_model_.representation_.shape == (90, 90)
    assert not hasattr(representation, "result_")


def test_the_affinity_is_symmetric_and_stays_within_clusters():
    data = make_subspaces(noise=0.1, random_state=0)
    weights = SubspaceClustering(5, random_state=0).fit(data.X).affinity_matrix_
    assert abs(weights - weights.T).max() == weights.min() == 0
    assert (weights * (data.labels[:, None] == data.labels)).sum() > 0.9 * weights.sum()


def test_new_rows_join_their_subspace():
    data = make_subspaces(500, noise=0.3, random_state=0)
    model = SubspaceClustering(5, random_state=0).fit(data.X[::2])
    assert np.mean(model.predict(data.X[1::2]) == model.labels_) > 0.98


def test_landmarks_match_the_dense_path():
    data = make_subspaces(900, noise=0.7, random_state=0)
    dense, few = (accuracy(data.X, data.labels, n_landmarks=count) for count in (None, 400))
    assert few > dense - 0.02 > 0.9


def test_many_samples_need_less_memory_than_a_copy_of_them():
    data = make_subspaces(100_000, 100, noise=0.1, random_state=0)
    tracemalloc.start()
    model = SubspaceClustering(5, n_landmarks=400, random_state=0).fit(data.X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.X.nbytes
    assert model.affinity_matrix_.shape == (400, 400)
    assert clustering_accuracy(data.labels, model.labels_) > 0.999


def test_a_graph_too_large_is_refused():
    with pytest.raises(MemoryError, match="n_landmarks"):
        SubspaceClustering(2, n_landmarks=None).fit(np.ones((2_000_000, 1)))


def test_zero_and_duplicate_rows_do_not_claim_a_cluster():
    data = make_subspaces(120, n_subspaces=3, noise=0.05, random_state=0)
    X = np.vstack([data.X, np.zeros((8, 50)), np.tile(data.X[0], (8, 1))])
    labels = SubspaceClustering(3, random_state=0).fit_predict(X)
    assert_array_equal(labels[:120], data.labels)
    assert_array_equal(labels[-8:], 0)


@pytest.mark.parametrize("X", [np.zeros((10, 3)), np.arange(1.0, 11)[:, None] * [1, 2]])
def test_rows_of_one_direction_are_one_cluster(X):
    with pytest.warns(TrivialSolutionWarning, match="n_clusters"):
        assert not SubspaceClustering(3).fit_predict(X).any()


def test_identical_rows_are_never_split():
    with pytest.warns(TrivialSolutionWarning, match="Only 2"):
        labels = SubspaceClustering(4).fit_predict(np.repeat(np.eye(2), 10, axis=0))
    assert_array_equal(labels, np.repeat([0, 1], 10))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_clusters": 11}, "n_samples=10"),
        ({"n_clusters": 5, "n_landmarks": 4}, "n_landmarks=4"),
        ({"representation": lrsrr.LRR(5, dictionary=np.eye(4))}, "square"),
    ],
)
@pytest.mark.filterwarnings("ignore::lrsrr.estimators.base.TrivialSolutionWarning")
def test_impossible_requests_are_refused(rng, parameters, message):
    with pytest.raises(ValueError, match=message):
        SubspaceClustering(**parameters).fit(rng.standard_normal((10, 4)))


def test_faces_under_changing_light(shared_data):
    data = shared_data("yaleb_48x42")
    assert accuracy(data["X"][:640], data["labels"][:640]) > 0.965


def test_objects_on_a_turntable(shared_data):
    data = shared_data("coil20_32x32")
    assert accuracy(data["X"], data["labels"]) > 0.91


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("name", ["orl_32x32", "usps_16x16"])
def test_no_worse_than_a_neighbour_graph(shared_data, name):
    data = shared_data(name)
    X, truth = data["X"][:1500] / 255, data["labels"][:1500]
    rival = SpectralClustering(len(set(truth)), affinity="nearest_neighbors", random_state=0)
    assert accuracy(X, truth) >= clustering_accuracy(truth, rival.fit_predict(X))
