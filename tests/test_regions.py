"""Occluded regions of images, and bands of signals."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve, gaussian_filter, maximum_filter

from lrsrr import CellCleaner, LRSClassifier, LRSRegressor
from lrsrr.datasets import add_occlusions, drop_cells
from lrsrr.kernels.lattice import chain_messages, neighbour_mean
from lrsrr.metrics import relative_error

SHAPE = 24, 24


@given(st.integers(0, 10_000), st.integers(1, 7))
def test_messages_give_the_margins_of_every_labelling_of_a_chain(seed, length):
    rng = np.random.default_rng(seed)
    log_odds, bonds = rng.normal(0, 2, length), rng.exponential(2, length - 1)
    labels = np.array(list(itertools.product([0, 1], repeat=length)))
    scores = labels @ log_odds - np.abs(np.diff(labels)) @ bonds
    margins = [scores[column == 1].max() - scores[column == 0].max() for column in labels.T]
    found = chain_messages(log_odds.reshape(1, -1, 1), bonds.reshape(1, -1, 1)).ravel()
    np.testing.assert_allclose(log_odds + found, margins, atol=1e-12)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (7, 1), (6, 5)])
def test_the_neighbours_mean_is_a_convolution(shape, rng):
    images, cross = rng.random((3, *shape)), np.array([[[0, 1, 0], [1, 0, 1], [0, 1, 0]]]) / 4
    np.testing.assert_allclose(neighbour_mean(images), convolve(images, cross, mode="nearest"))


@pytest.fixture(scope="module")
def scenes():
    """Smooth images, whose spectrum falls so slowly that the components could draw an occluder."""
    rng = np.random.default_rng(0)
    fields = sum(
        width**1.5 * gaussian_filter(rng.standard_normal((540, *SHAPE)), (0, width, width))
        for width in (2, 5)
    )
    X = 0.5 + 0.12 * fields.reshape(540, -1) / fields.std() + rng.normal(0, 0.01, (540, 576))
    X[0, 0] = 1e6  # One wild cell must not set the range of an occluder's values.
    return CellCleaner(image_shape=SHAPE).fit(X[:500]), X[500:]


def covered(X, rng, content):
    images = X.reshape(-1, *SHAPE).copy()
    if content == "card":
        images[:, 5:15, 8:18] = rng.normal(0.85, 0.01, (len(X), 10, 10))
    else:
        images[:, 15:] = rng.uniform(0.2, 0.8, (len(X), 9, 24))
    return images.reshape(X.shape)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("content", ["card", "scarf"])
def test_a_new_occluder_is_outlined(scenes, content, gaps, rng):
    model, clean = scenes
    X = drop_cells(covered(clean, rng, content), gaps, random_state=0)
    flags, hidden = model.flag_cells(X), (clean != X) & ~np.isnan(X)
    assert flags[hidden].mean() > 0.9
    # Texture is pooled over two pixels, so a mask may overshoot by as much.
    near = maximum_filter(hidden.reshape(-1, *SHAPE), (1, 5, 5)).reshape(X.shape)
    assert flags[~near].mean() < 0.01


def test_a_region_is_spared_only_if_most_of_its_columns_are(scenes, rng):
    model, clean = scenes
    X = covered(clean, rng, "card")
    card = (clean != X)[0]
    few = card & (np.arange(576) % 5 == 0)
    assert model.cleaner_.sparing(few).flags(X)[:, few].mean() > 0.9
    assert not model.cleaner_.sparing(card).flags(X)[:, card].any()


def test_clean_images_have_no_regions(scenes):
    model, clean = scenes
    assert model.flag_cells(clean).mean() < 1e-3


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_saturated_blocks_in_the_training_faces_are_found(share, shared_data, rng):
    data = shared_data("yaleb_48x42")
    faces = rng.permutation(data["X"])[:300].reshape(300, 24, 2, 21, 2).mean(axis=(2, 4))
    clean = faces.reshape(300, -1)
    X = add_occlusions(clean, (24, 21), 8, random_state=1)
    X = np.where(rng.random((300, 1)) < share, X, clean)
    flags = CellCleaner(image_shape=(24, 21)).fit(X).flag_cells(X)
    assert flags[clean != X].mean() > 0.85
    assert flags[clean == X].mean() < 0.02


def test_a_missing_region_is_filled_as_well_as_an_occluded_one(scenes, rng):
    model, clean = scenes
    X = covered(clean, rng, "scarf")
    errors = [
        relative_error(clean, model.transform(v)) for v in (X, np.where(clean == X, X, np.nan))
    ]
    assert errors[1] < 1.02 * errors[0]


def test_an_image_is_read_alone(scenes, rng):
    model, clean = scenes
    X = np.vstack([clean[:3], covered(clean[3:6], rng, "card"), np.full((1, 576), np.nan)])
    alone = np.vstack([model.transform(row) for row in X[:, None]])
    np.testing.assert_allclose(model.transform(X), alone, atol=1e-4)


@pytest.mark.parametrize("fault", ["dead", "saturated", "stuck", "wide spike"])
def test_bands_of_real_spectra_cost_little_accuracy(fault, shared_data, rng):
    data, order = shared_data("nir_corn"), rng.permutation(80)
    X, y = data["X"][order].astype(float), data["Y"][order, 2]
    model, damaged = LRSRegressor(image_shape=(700,)).fit(X[:60], y[:60]), X[60:].copy()
    for row, start in zip(damaged, rng.integers(0, 630, 20), strict=True):
        band = row[start : start + (9 if fault == "wide spike" else 70)]
        band[:] = {"dead": 0, "saturated": X.max(), "stuck": band[0]}.get(fault, band + 0.05)
    errors = [np.linalg.norm(model.predict(rows) - y[60:]) for rows in (X[60:], damaged)]
    assert errors[1] < 1.25 * errors[0]


def test_real_faces_are_recognised_behind_a_scarf(shared_data, rng):
    data = shared_data("orl_32x32")
    X, y, train = data["X"] / 255, data["labels"], rng.random(400) < 0.7
    scarves = add_occlusions(X[~train], (32, 32), 32, content="photograph", random_state=0)
    scarves[:, : 20 * 32] = X[~train, : 20 * 32]
    model = LRSClassifier(image_shape=(32, 32)).fit(X[train], y[train])
    assert model.score(scarves, y[~train]) > 0.8
    assert relative_error(X[~train], model.transform(X[~train])) < 0.04
