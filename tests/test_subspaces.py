"""Rows on several subspaces: cleaning, regression and clustering through one model."""

import array_api_strict
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_digits

from lrsrr import CellCleaner, LRSRegressor, SubspaceClustering
from lrsrr.arrays import to_host
from lrsrr.datasets import add_spikes, drop_cells, make_subspaces
from lrsrr.metrics import clustering_accuracy, relative_error
from lrsrr.vision import segment_motion


def union(sizes, ranks, d=50, affine=False, seed=0):
    """Return spiked rows in a random order, a response, the clean rows and their labels."""
    rng = np.random.default_rng(seed)
    blocks = [
        rng.standard_normal((size, rank)) @ rng.standard_normal((rank, d)) / rank**0.5
        + affine * rng.standard_normal(d)
        for size, rank in zip(sizes, ranks, strict=True)
    ]
    order = rng.permutation(sum(sizes))
    clean, labels = np.vstack(blocks)[order], np.repeat(range(len(sizes)), sizes)[order]
    X = add_spikes(clean + 0.01 * rng.standard_normal(clean.shape), random_state=seed)
    return X, clean @ rng.standard_normal(d) / d**0.5, clean, labels


FILLING = [90] * 12, [4] * 12  # Together they span nearly the whole space.


@pytest.mark.parametrize(
    ("sizes", "ranks", "affine"),
    [
        (*FILLING, False),
        (*FILLING, True),
        ([400, 200, 120, 100, 90, 80], [9, 7, 6, 4, 3, 2], False),
    ],
)
def test_their_number_and_dimensions_come_from_the_data(sizes, ranks, affine):
    X, y, clean, _ = union(sizes, ranks, affine=affine)
    model = LRSRegressor(random_state=0).fit(X[200:], y[200:])
    assert model.n_subspaces_ == len(sizes)
    assert model.n_atoms_ == len(model.dictionary_) == sum(ranks) + len(ranks)
    assert relative_error(clean[200:], model.low_rank_) < 0.02
    assert relative_error(clean[:200], model.transform(X[:200])) < 0.03
    assert relative_error(y[:200], model.predict(X[:200])) < 0.03
    assert model.codes_.min() == 0
    assert (model.codes_ > 0).sum(axis=1).max() <= max(ranks) + 1


@pytest.mark.parametrize("seed", range(3))
def test_one_subspace_stays_one(seed):
    assert CellCleaner().fit(union([600], [8], seed=seed)[0]).n_subspaces_ == 1


def test_many_small_subspaces_are_kept_where_extra_components_do_no_harm():
    data = make_subspaces(1200, 100, n_subspaces=24, rank=5, noise=0.01, random_state=0)
    assert CellCleaner().fit(add_spikes(data.X, 0.1, random_state=0)).n_subspaces_ == 24


def test_a_row_that_the_whole_cannot_repair_still_finds_its_subspace(rng):
    X, _, clean, _ = union(*FILLING)
    new = clean[:200] + (rng.random((200, 50)) < 0.2) * rng.uniform(-6, 6, (200, 50))
    errors = np.abs(CellCleaner().fit(X[200:]).transform(new) - clean[:200]).mean(axis=1)
    assert np.mean(errors > 0.05) < 0.02


def test_one_subspace_cannot_stand_in_for_many():
    X, _, clean, _ = union(*FILLING)
    one, many = (CellCleaner(n_subspaces=count).fit_transform(X) for count in (1, 12))
    assert relative_error(clean, many) < 0.1 * relative_error(clean, one)


def test_small_subspaces_borrow_enough_to_fill_real_images_better():
    clean = load_digits().data
    X = drop_cells(clean, 0.2, random_state=0)
    one, many = (CellCleaner(n_subspaces=count).fit_transform(X) for count in (1, 10))
    assert relative_error(clean, many) < 0.95 * relative_error(clean, one)


def test_a_row_is_read_alone_and_on_its_device():
    X = union([100] * 3, [3] * 3)[0]
    X[0] = np.nan
    model = CellCleaner(n_subspaces=3).fit(X)
    together = model.transform(X)
    assert_allclose(together[0], model.cleaner_.centre)
    assert_allclose(np.vstack([model.transform(row[None]) for row in X[:9]]), together[:9])
    there = array_api_strict.asarray(X, device=array_api_strict.Device("device1"))
    assert_allclose(to_host(model.transform(there)), together, atol=1e-6)


def test_the_weights_of_eq4_reach_the_predictions():
    X, y, _, _ = union([300], [5])

    def error(**weights):
        return relative_error(
            y[200:], LRSRegressor(**weights).fit(X[:200], y[:200]).predict(X[200:])
        )

    assert error() < 0.2 * min(error(n_atoms=2), error(code_penalty=1e4))


def test_damaged_rows_are_clustered_and_labelled():
    X, _, _, labels = union(*FILLING)
    X = drop_cells(X, 0.1, random_state=1)
    model = SubspaceClustering(12, random_state=0).fit(X[200:])
    assert clustering_accuracy(labels, np.r_[model.predict(X[:200]), model.labels_]) > 0.98


def test_tracks_may_jump_and_end_early(rng):
    points = np.dstack([rng.standard_normal((2, 80, 3)), np.ones((2, 80))])
    tracks = (points @ rng.standard_normal((2, 4, 40))).reshape(160, 20, 2)
    tracks += 0.01 * rng.standard_normal(tracks.shape) + 9 * (rng.random((160, 20, 1)) < 0.02)
    tracks[::2, 14:] = np.nan
    found = segment_motion(tracks, 2, random_state=0)
    assert clustering_accuracy(np.repeat([0, 1], 80), found) > 0.98
