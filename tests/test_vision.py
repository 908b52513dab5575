import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.transform import Rotation
from skimage import data as photographs
from sklearn.metrics import roc_auc_score

from lrsrr.metrics import clustering_accuracy
from lrsrr.vision import saliency_map, segment_image, segment_motion


def film(rng, n_bodies, n_points=40, n_frames=15):
    """Rigid bodies that tumble and drift through one another before a perspective camera."""
    bodies = []
    for _ in range(n_bodies):
        points, (spin, drift) = rng.uniform(-1, 1, (n_points, 3)), rng.normal(0, 0.05, (2, 3))
        poses = [(Rotation.from_rotvec(t * spin), t * drift) for t in range(n_frames)]
        bodies.append(np.stack([turn.apply(points) + shift for turn, shift in poses], axis=1))
    scene = np.concatenate(bodies)
    tracks = 3000 * scene[..., :2] / (20 + scene[..., 2:]) + 320
    return tracks + rng.normal(0, 0.2, tracks.shape), np.repeat(range(n_bodies), n_points)


def disc(rng, shape=(90, 120)):
    """A red disc on a background that is green on the left and blue on the right."""
    down, across = np.indices(shape) / shape[0] - np.reshape([0.5, 0.66], (2, 1, 1))
    truth = np.where(np.hypot(down, across) < 0.25, 2, across > 0)
    colours = np.array([[0.2, 0.6, 0.3], [0.2, 0.3, 0.7], [0.8, 0.2, 0.2]])
    return colours[truth] + rng.normal(0, 0.04, (*shape, 3)), truth


@settings(max_examples=10)
@given(st.integers(0, 2**32 - 1), st.integers(2, 3))
def test_rigid_bodies_are_separated_in_any_units(seed, n_bodies):
    tracks, truth = film(np.random.default_rng(seed), n_bodies)
    labels = segment_motion(tracks, n_bodies, random_state=0)
    assert clustering_accuracy(truth, labels) >= 0.97
    assert_array_equal(segment_motion(tracks / 640 - 7, n_bodies, random_state=0), labels)


@pytest.mark.parametrize("n_bodies", [1, 2, 3])
def test_the_number_of_motions_is_estimated(rng, n_bodies):
    tracks, truth = film(rng, n_bodies)
    labels = segment_motion(tracks, random_state=0)
    assert labels.max() + 1 == n_bodies
    assert clustering_accuracy(truth, labels) >= 0.97


@pytest.mark.parametrize("step", [3, 300])
def test_junk_tracks_do_not_pull_a_body_apart(rng, step):
    tracks, truth = film(rng, 3)
    junk = tracks[::12, :1] + rng.normal(0, step, tracks[::12].shape).cumsum(axis=1)
    labels = segment_motion(np.concatenate([tracks, junk]), 3, random_state=0)
    assert clustering_accuracy(truth, labels[: len(truth)]) >= 0.97


def test_real_sequences(shared_data):
    data, accuracies = shared_data("hopkins155"), []
    for name in data["names"][data["in_155"]][::6]:
        truth = data[f"{name}/labels"]
        tracks = data[f"{name}/X"].reshape(len(truth), -1, 2)
        found = segment_motion(tracks, len(set(truth)), random_state=0)
        accuracies.append(clustering_accuracy(truth, found))
    assert np.mean(accuracies) > 0.98


@pytest.mark.parametrize(
    "tracks", [np.ones((9, 8)), np.ones((9, 1, 2)), np.ones((9, 4, 3)), np.full((9, 4, 2), np.nan)]
)
def test_bad_tracks_are_refused(tracks):
    with pytest.raises(ValueError, match="tracks"):
        segment_motion(tracks, 2)


@pytest.mark.parametrize("shape", [(90, 120), (300, 400)], ids=["as given", "reduced"])
def test_a_disc_is_a_region_and_is_salient(rng, shape):
    image, truth = disc(rng, shape)
    assert clustering_accuracy(truth.ravel(), segment_image(image).ravel()) > 0.97
    saliency = saliency_map(image)
    assert (saliency.min(), saliency.max()) == (0, 1)
    assert np.mean((saliency > 0.5) == (truth == 2)) > 0.97


@pytest.mark.parametrize("turns", range(4))
def test_an_object_that_the_frame_cuts_is_salient(rng, turns):
    image, truth = (np.rot90(part[:, 50:], turns) for part in disc(rng))
    assert np.mean((saliency_map(image) > 0.5) == (truth == 2)) > 0.97


@settings(max_examples=5)
@given(st.integers(0, 2**32 - 1))
def test_like_objects_are_salient_wherever_they_lie(seed):
    rng = np.random.default_rng(seed)
    spots = np.hypot(*(np.indices((120, 150)) % 30 - 14.5)) < 9
    image = np.where(spots[..., None], rng.permutation([0.8, 0.2, 0.2]), 0.4)
    saliency = saliency_map(rng.normal(image, 0.03))
    assert ndimage.mean(saliency, ndimage.label(spots)[0], range(1, 21)).min() > 0.7
    assert np.median(saliency[~spots]) < 0.1


def test_the_cameraman_stands_out_whole():
    image = photographs.camera()
    saliency, coat = saliency_map(image), ndimage.binary_opening(image < 50, iterations=8)
    assert np.mean(saliency[coat] > 0.5) > 0.95
    assert saliency[:50].max() < 0.2
    assert saliency[300:, 420:].max() < 0.4


def test_every_coin_stands_out():
    image = photographs.coins()
    bright = image > ndimage.gaussian_filter(image, 25)
    coins, count = ndimage.label(ndimage.binary_erosion(ndimage.binary_fill_holes(bright), None, 8))
    saliency = saliency_map(image)
    assert count == 24
    assert ndimage.mean(saliency, coins, range(1, 25)).min() > 0.45
    assert np.median(saliency[~bright]) < 0.15


def test_saliency_on_photographs(shared_data):
    data = shared_data("saliency_12")
    pairs = [(data[f"{name}/mask"], saliency_map(data[f"{name}/image"])) for name in data["names"]]
    assert np.mean([roc_auc_score(mask.ravel(), found.ravel()) for mask, found in pairs]) > 0.98
    assert np.mean([abs(found - mask).mean() for mask, found in pairs]) < 0.1


def test_texture_alone_separates_regions(rng):
    truth = np.indices((80, 120))[1] >= 60
    image = rng.normal(0.5, np.where(truth, 0.15, 0.01))
    assert clustering_accuracy(truth.ravel(), segment_image(image, 2).ravel()) > 0.93


@pytest.mark.parametrize("count", [1, 2, 7])
def test_the_number_of_segments_can_be_fixed(rng, count):
    assert_array_equal(np.unique(segment_image(disc(rng)[0], count)), range(count))


def test_the_range_of_values_and_transparency_do_not_matter(rng):
    image = (200 * disc(rng)[0].clip(0, 1)).astype(np.uint8)
    rgba = np.dstack([image / 256, rng.random(image.shape[:2])])
    assert_array_equal(segment_image(rgba), segment_image(image))
    assert_allclose(saliency_map(rgba), saliency_map(image), atol=1e-6)


@pytest.mark.parametrize("image", [np.zeros((30, 40)), np.ones((1, 1, 3)), np.ones((1, 50))])
def test_a_blank_image_is_one_region_with_nothing_salient(image):
    assert_array_equal(segment_image(image), np.zeros(image.shape[:2]), strict=False)
    assert_array_equal(saliency_map(image), np.zeros(image.shape[:2]))


@pytest.mark.parametrize("function", [segment_image, saliency_map])
@pytest.mark.parametrize("image", [np.ones(9), np.ones((9, 9, 2)), np.full((9, 9), np.inf)])
def test_bad_images_are_refused(function, image):
    with pytest.raises(ValueError, match="image"):
        function(image)


def test_the_extra_is_named_when_scikit_image_is_absent(monkeypatch):
    monkeypatch.setitem(sys.modules, "skimage.color", None)
    with pytest.raises(ImportError, match=r"lrsrr\[vision\]"):
        segment_image(np.ones((9, 9)))
