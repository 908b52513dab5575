import numpy as np
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from lrsrr import RobustPCA, plot
from lrsrr.datasets import add_spikes, make_subspaces


@pytest.fixture(autouse=True)
def rendered():
    """Draw every figure that a test made, since matplotlib defers most of its errors."""
    pyplot.switch_backend("agg")
    yield
    for number in pyplot.get_fignums():
        pyplot.figure(number).canvas.draw()
    pyplot.close("all")


def picture(ax):
    return ax.images[0].get_array()


def test_convergence_draws_the_history_on_the_axes_given():
    X = add_spikes(make_subspaces(60, 40, n_subspaces=1, random_state=0).X, random_state=0)
    result, ax = RobustPCA().fit(X).result_, pyplot.subplots()[1]
    assert plot.convergence(result, ax=ax) is ax
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    assert_array_equal(lines["primal residual"], result.history["primal"])
    assert lines["duality gap"][-1] == pytest.approx(result.gap)


def test_decomposition_as_curves(rng):
    X, low_rank = rng.random((2, 9, 30))
    X[0, 3] = np.nan
    axes = plot.decomposition(X, low_rank, n_rows=4)
    for ax, part in zip(axes, (X, low_rank, X - low_rank), strict=True):
        assert_array_equal([line.get_ydata() for line in ax.lines], part[:4])


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3)])
def test_decomposition_as_images_on_one_scale(rng, shape):
    X = rng.integers(0, 256, (3, np.prod(shape)), dtype=np.uint8)
    X[0, :2] = 0, 255
    given, low_rank, errors = map(picture, plot.decomposition(X, X / 2, image_shape=shape))
    second = X[1].reshape(shape)
    assert_allclose(given[:, 6:11], second / 255)
    assert_allclose(low_rank[:, 6:11], second / 510)
    assert_allclose(errors[:, 6:11], np.atleast_3d(second).mean(axis=2) / 2)


def test_flagged_cells_as_a_matrix_and_as_images(rng):
    flags = rng.random((7, 12)) < 0.3
    assert_array_equal(picture(plot.flagged_cells(flags)), flags)
    strip = picture(plot.flagged_cells(flags, image_shape=(2, 2, 3)))
    assert_array_equal(strip[:, :2], flags[0].reshape(2, 2, 3).any(axis=2))


@pytest.mark.parametrize("store", [np.array, sparse.csr_array])
def test_affinity_is_sorted_into_blocks(store):
    labels = np.array([1, 0, 1, 0, 1])
    ax = plot.affinity(store(-1.0 * (labels[:, None] == labels)), labels)
    assert_array_equal(picture(ax), np.sort(labels)[:, None] == np.sort(labels))
    assert ax.lines[0].get_ydata()[0] == 1.5


def test_a_huge_sparse_affinity_is_averaged_over_blocks():
    ax = plot.affinity(sparse.eye_array(64_000), np.arange(64_000) % 2)
    assert_allclose(picture(ax), np.eye(640) / 100)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: plot.decomposition(np.eye(4), np.eye(3)), "shape"),
        (lambda: plot.flagged_cells(np.eye(4), image_shape=(3, 3)), "image_shape"),
        (lambda: plot.affinity(np.eye(4), [0, 1]), "inconsistent"),
    ],
)
def test_mismatched_shapes_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
