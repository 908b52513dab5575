from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.linalg import matrix_rank
from numpy.testing import assert_allclose, assert_array_equal

from lrsrr import datasets

CORRUPTIONS = [datasets.add_salt_and_pepper, datasets.add_spikes, datasets.drop_cells]


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 4), st.integers(1, 4), st.integers(4, 12), st.integers(1, 3))
def test_subspaces_have_the_ranks_asked_for(n_subspaces, rank, span, n_targets):
    data = datasets.make_subspaces(
        41, 12, n_subspaces=n_subspaces, rank=rank, span=span, n_targets=n_targets, random_state=0
    )
    assert matrix_rank(data.X) == min(span, n_subspaces * rank)
    assert {matrix_rank(data.X[data.labels == k]) for k in range(n_subspaces)} == {rank}
    assert data.y.shape == ((41,) if n_targets == 1 else (41, n_targets))
    assert_allclose(data.y, data.X @ data.coef.T + data.intercept)


def test_subspace_noise_is_relative_to_unit_variance():
    data = datasets.make_subspaces(2000, noise=0.3, random_state=0)
    assert_allclose([data.clean.std(), (data.X - data.clean).std()], [1, 0.3], rtol=0.05)


def test_two_planes_corrupt_one_coordinate_of_the_marked_rows():
    data = datasets.make_two_planes(random_state=0)
    x, y, z = data.clean.T
    assert_allclose(z, x + (-1) ** data.labels * y)
    assert_array_equal((data.clean != data.X).sum(axis=1), data.corrupted)
    assert data.corrupted.sum() == 80


def test_rotated_subspaces_are_independent_and_noisy_in_the_marked_rows():
    data = datasets.make_rotated_subspaces(4, 10, 400, 3, random_state=0)
    assert (matrix_rank(data.clean), matrix_rank(data.clean[data.labels == 2])) == (12, 3)
    level = (data.X - data.clean).std(axis=1) / np.linalg.norm(data.clean, axis=1)
    assert_allclose(level, 0.1 * data.corrupted, rtol=0.15)


@pytest.mark.parametrize("corrupt", CORRUPTIONS)
def test_corruptions_change_the_share_asked_for_in_a_repeatable_copy(corrupt):
    X = np.random.default_rng(0).random((200, 100), dtype=np.float32)
    X.flags.writeable = False
    corrupted = corrupt(X, 0.3, random_state=1)
    assert corrupted.dtype == np.float32
    assert np.mean(corrupted != X) == pytest.approx(0.3, abs=0.02)
    assert_array_equal(corrupted, corrupt(X, 0.3, random_state=1))


def test_corrupted_values_follow_the_scale_of_the_data():
    X = np.random.default_rng(0).integers(10, 201, (100, 50), dtype=np.uint8)
    assert set(datasets.add_salt_and_pepper(X, 1, random_state=0).flat) == {10, 200}
    heights = np.abs(datasets.add_spikes(X, 1, random_state=0) - X) / X.std(axis=0).mean()
    assert_allclose([heights.min(), heights.max()], [3, 10], rtol=0.01)


@pytest.mark.parametrize("shape", [(12, 10), (12, 10, 3)])
@pytest.mark.parametrize(
    ("content", "values"),
    [("white", {9}), ("dark", {1}), ("stripes", {1, 9}), ("photograph", None)],
)
def test_an_occlusion_is_one_rectangle_of_its_content(shape, content, values):
    X = np.full((20, np.prod(shape)), np.pi, order="F")
    X[0, :2] = 1, 9
    occluded = datasets.add_occlusions(X, shape, (3, 5), content=content, random_state=0)
    covered = (occluded != X)[1:].reshape(19, 12, 10, -1).all(axis=3)
    assert_array_equal(covered.sum(axis=(1, 2)), 15)
    assert_array_equal(covered.any(axis=2).sum(axis=1), 3)
    found = set(occluded[occluded != X])
    assert found == values if values else len(found) > 50 and 1 <= min(found) < max(found) <= 9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(datasets.make_subspaces, span=2), "rank <= span"),
        (partial(datasets.drop_cells, np.eye(4), 20), "between 0 and 1"),
        (partial(datasets.add_occlusions, np.eye(4), (3, 3), 1), "image_shape"),
        (partial(datasets.add_occlusions, np.eye(4), (2, 2), 3), "does not fit"),
        (partial(datasets.add_occlusions, np.eye(4), (2, 2), 1, content="red"), "content"),
    ],
)
def test_bad_parameters_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
