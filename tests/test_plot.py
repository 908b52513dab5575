import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from lrsrr import CellCleaner, RobustPCA, plot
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
    shown, low_rank, errors = map(picture, plot.decomposition(X, X / 2, image_shape=shape))
    second = X[1].reshape(shape)
    assert_allclose(shown[:, 6:11], second / 255)
    assert_allclose(low_rank[:, 6:11], second / 510)
    assert_allclose(errors[:, 6:11], np.atleast_3d(second).mean(axis=2) / 2)


def test_flagged_cells_as_a_matrix_and_as_images(rng):
    flags = rng.random((7, 12)) < 0.3
    assert_array_equal(picture(plot.flagged_cells(flags)), flags)
    strip = picture(plot.flagged_cells(flags, image_shape=(2, 2, 3)))
    assert_array_equal(strip[:, :2], flags[0].reshape(2, 2, 3).any(axis=2))


@pytest.mark.parametrize("shape", [(60, 80), (36, 64), (20, 90), (48, 42)])
def test_images_of_any_aspect_are_drawn_large(rng, shape):
    X = rng.random((6, np.prod(shape)))
    for ax in [
        *plot.decomposition(X, X / 2, image_shape=shape),
        plot.flag_overlay(X, X > 0.9, image_shape=shape),
        plot.flagged_cells(X > 0.9, image_shape=shape),
    ]:
        ax.figure.draw_without_rendering()
        inches_per_pixel = ax.bbox.width / ax.figure.dpi / picture(ax).shape[1]
        assert np.prod(shape) * inches_per_pixel**2 > 2
        assert ax.figure.get_figwidth() < 14


def test_colour_bars_are_in_the_units_of_the_data():
    X = np.linspace(100, 300, 24).reshape(2, 12)
    axes = plot.decomposition(X, X - 7, image_shape=(3, 4))
    assert_allclose([ax.child_axes[0].get_ylim() for ax in axes], [(100, 300), (100, 300), (-7, 7)])


@pytest.mark.parametrize("value", [3.0, np.nan])
@pytest.mark.parametrize("shape", [None, (12,), (3, 4), (2, 2, 3)])
def test_blank_rows_are_drawn_with_no_error_and_no_flag(value, shape):
    X, curves = np.full((2, 12), value), shape in [None, (12,)]
    sparse_part = plot.decomposition(X, X, image_shape=shape)[2]
    ax = plot.flag_overlay(X, X < 0, image_shape=shape)
    if curves:
        assert_array_equal(sparse_part.lines[0].get_ydata(), X[0] - X[0])
        assert not len(ax.lines[-1].get_xdata())
    else:
        assert not picture(sparse_part).filled(0).any()
        assert not np.ptp(picture(ax).filled(0), axis=2).any()


def readings(ax):
    """Read each cell's colour off the colour bar, as a user would."""
    bar = ax.images[0].colorbar
    words = dict(zip(bar.get_ticks(), names(bar.ax.yaxis), strict=True))
    return np.vectorize(words.get, otypes=[object])(picture(ax).data)


def names(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_a_cell_map_shows_sign_size_and_missing_cells():
    residuals = [[-30, -7, -3, 1, 3, 12, np.nan]]
    ax = plot.cell_map(residuals)
    expected = ["below −20", "−10 to −5", "−5 to 0", "not flagged", "0 to 5", "10 to 20", "missing"]
    assert readings(ax).tolist() == [expected]
    red, _, blue, _ = ax.images[0].to_rgba(picture(ax))[0].T
    assert_array_equal(np.sign(red - blue), [-1, -1, -1, 1, 1, 1, 0])
    shown = readings(plot.cell_map(residuals, [[0, 0, 0, 1, 0, 0, 1]]))
    assert shown.tolist() == [3 * ["not flagged"] + ["0 to 5"] + 2 * ["not flagged"] + ["missing"]]


@pytest.mark.parametrize(
    ("table", "rows", "columns"),
    [
        (pd.DataFrame({"$_$": [9, None], "b": [0, 0]}, ["x", "y"], dtype="Float64"), "xy", None),
        (pl.DataFrame({"$_$": [9, None], "b": [0, 0]}), "01", None),
        (np.ma.masked_equal([[9, 0], [-99, 0]], -99), "01", ["$_$", "b"]),
    ],
    ids=["pandas", "polars", "masked"],
)
def test_a_cell_map_takes_tables_as_users_hold_them(table, rows, columns):
    ax = plot.cell_map(table, column_names=columns)
    assert (names(ax.yaxis), names(ax.xaxis)) == (list(rows), ["$_$", "b"])
    assert readings(ax)[:, 0].tolist() == ["5 to 10", "missing"]


def test_a_long_table_shows_its_worst_rows_by_name():
    X = make_subspaces(300, 8, n_subspaces=1, rank=2, noise=0.01, random_state=0).X
    X[[250, 17], [2, 5]] += 3, -3
    table = pd.DataFrame(X, [f"row {i}" for i in range(300)], list("abcdefgh"))
    cleaner = CellCleaner().set_output(transform="pandas").fit(table)
    ax = plot.cell_map(cleaner.cell_residuals(table), cleaner.flag_cells(table))
    shown = pd.DataFrame(readings(ax), names(ax.yaxis), names(ax.xaxis))
    assert len(shown) == 40
    assert (shown.loc["row 250", "c"], shown.loc["row 17", "f"]) == ("above 20", "below −20")


@settings(max_examples=8)
@given(st.integers(1, 3000), st.integers(1, 700), st.integers(0, 2**32 - 1))
def test_a_lone_cell_keeps_its_place_in_a_table_of_any_size(height, width, seed):
    residuals = np.zeros((height, width))
    row, column = np.random.default_rng(seed).integers(residuals.shape)
    residuals[row, column] = -7
    ax = plot.cell_map(residuals, n_rows=None)
    (_, right, bottom, _), shown = ax.images[0].get_extent(), readings(ax)
    place = np.array([row + 0.5, column + 0.5]) * shown.shape // [bottom + 0.5, right + 0.5]
    assert_array_equal(np.argwhere(shown == "−10 to −5"), [place])
    ax.figure.draw_without_rendering()
    assert np.all(ax.bbox.size[::-1] > 2 * np.array(shown.shape))
    for axis in ax.xaxis, ax.yaxis:
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    pyplot.close(ax.figure)


@pytest.mark.parametrize("n_rows", [1, 3])
def test_flags_lie_on_their_curves(rng, n_rows):
    X, wavelengths = rng.random((5, 30)), np.linspace(900, 1700, 30)
    flags = X > 0.8
    *curves, dots = plot.flag_overlay(X, flags, positions=wavelengths, n_rows=n_rows).lines
    points = np.array([curve.get_xydata() for curve in curves])
    assert_array_equal(dots.get_xydata(), points[flags[:n_rows]])
    assert_array_equal(points[0, :, 0], wavelengths)
    assert_allclose(np.diff(points[..., 1]), np.diff(X[:n_rows]))


@pytest.mark.parametrize("shape", [(4, 5), (4, 5, 3)])
def test_only_flagged_pixels_are_red_in_rows_or_in_a_stack(rng, shape):
    frames = rng.integers(0, 256, (2, *shape), dtype=np.uint8)
    flags = frames > 200
    pixels = flags.reshape(2, 4, 5, -1).any(axis=3)
    rows = plot.flag_overlay(frames.reshape(2, -1), flags.reshape(2, -1), image_shape=shape)
    second = picture(rows)[:, 6:11]
    assert_array_equal(second[..., 0] > second[..., 2], pixels[1])
    assert_array_equal(picture(plot.flag_overlay(frames, pixels)), picture(rows))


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
        (lambda: plot.cell_map(np.eye(4), np.eye(3)), "shapes"),
        (lambda: plot.cell_map(np.eye(4), row_names=["a"]), "1 labels for 4 rows"),
        (lambda: plot.cell_map(np.eye(4), n_rows=0), "n_rows"),
        (lambda: plot.flag_overlay(np.eye(4), np.eye(4)[:3]), "shapes"),
        (lambda: plot.flag_overlay(np.eye(4), np.eye(4), positions=[1]), "4 columns"),
    ],
)
def test_mismatched_shapes_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
