"""`foreground_mask` on videos with planted objects."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import correlate, gaussian_filter

from lrsrr.kernels.foreground import settle
from lrsrr.vision import foreground_mask
from lrsrr.vision.background import Split, regress

N, SHAPE = 48, (36, 48)
TIME = np.linspace(0, 1, N)[:, None, None]


def scene(rng, shape=SHAPE):
    texture = gaussian_filter(rng.standard_normal(shape), 1)
    return 120 + 30 * texture / texture.std()


def squares(lefts, top=12, side=10, shape=SHAPE):
    """Return a mask with one square in each frame."""
    y, x = np.indices(shape)
    lefts = np.round(lefts).reshape(-1, 1, 1)
    return (y >= top) & (y < top + side) & (x >= lefts) & (x < lefts + side)


CROSSING = squares(48 * TIME - 5)


def film(rng, background, truth=CROSSING):
    """Return whole grey levels, with an object that is mottled black and white."""
    paint = np.where(rng.random(truth.shape[1:]) < 0.5, 15, 235)
    frames = np.where(truth, paint, background) + rng.normal(0, 2, truth.shape)
    return frames.clip(0, 255).round()


def f_measure(found, truth):
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def stripes(rng):
    """A belt that runs through the scene, behind the object."""
    y, x = np.indices(SHAPE)
    return np.where(abs(x - 24) < 10, 120 + 50 * np.sin(y - 70 * TIME), scene(rng))


BACKGROUNDS = {
    "still": scene,
    "flat": lambda rng: np.full(SHAPE, 120.0),
    "dusk": lambda rng: scene(rng) * (1 - 0.5 * TIME * np.linspace(0.3, 1, SHAPE[1])),
    "switch": lambda rng: scene(rng) * np.where(TIME > 0.7, 0.6, 1),
    "one flash": lambda rng: scene(rng) * np.where(np.arange(N) == 9, 1.3, 1)[:, None, None],
    "belt": stripes,
    "flicker": lambda rng: scene(rng) + rng.normal(0, 14, (N, *SHAPE)) * (np.arange(48) > 30),
}


@pytest.mark.parametrize("background", BACKGROUNDS.values(), ids=BACKGROUNDS)
def test_it_finds_the_object_and_nothing_in_an_empty_scene(rng, background):
    assert f_measure(foreground_mask(film(rng, background(rng))), CROSSING) > 0.97
    assert foreground_mask(film(rng, background(rng), CROSSING & False)).mean() < 1e-4


@pytest.mark.parametrize("name", ["still", "dusk", "switch"])
def test_an_object_that_pauses_stays_in_front(rng, name):
    truth = squares(np.interp(TIME, [0, 0.3, 0.65, 1], [-10, 20, 20, 48]))
    assert f_measure(foreground_mask(film(rng, BACKGROUNDS[name](rng), truth)), truth) > 0.97


def test_a_shadow_is_left_out_but_a_dark_object_is_not(rng):
    background, beside = scene(rng), squares(48 * TIME - 15) & ~CROSSING
    shaded = foreground_mask(film(rng, np.where(beside, 0.5 * background, background)))
    painted = foreground_mask(film(rng, np.where(beside, 60, background)))
    assert shaded[beside].mean() < 0.3
    assert min(shaded[CROSSING].mean(), painted[beside].mean()) > 0.95


def test_specks_are_not_objects(rng):
    frames = film(rng, scene(rng), CROSSING & False)
    specks = rng.random(frames.shape) < 0.005
    assert foreground_mask(np.where(specks, 255, frames)).sum() < 0.1 * specks.sum()


def test_an_object_may_differ_in_colour_alone(rng):
    frames = scene(rng)[..., None] + rng.normal(0, 2, (N, *SHAPE, 3))
    frames[CROSSING] += [30, -30, 0]
    assert f_measure(foreground_mask(frames), CROSSING) > 0.99


FORMS = {
    "uint8": lambda a: a.astype(np.uint8),
    "big-endian uint16": lambda a: (256 * a).astype(">u2"),
    "float16": lambda a: a.astype(np.float16),
    "tiny": lambda a: (1e-30 * a).astype(np.float32),
    "offset": lambda a: a - 1e12,
    "list": list,
    "fortran": np.asfortranarray,
    "grey as RGBA": lambda a: np.stack([a, a, a, np.full_like(a, 255)], axis=3),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_type_and_units_are_immaterial(rng, form):
    frames = film(rng, scene(rng))[::3]
    given = form(frames)
    before = np.array(given)
    assert_array_equal(foreground_mask(given), foreground_mask(frames))
    assert_array_equal(given, before)


def test_large_frames_are_outlined_to_the_pixel_in_bounded_memory(rng):
    shape, peaks = (101, 103), []
    for n in 130, 520:
        truth = squares(np.linspace(-10, 100, n), 51, 21, shape)
        truth |= squares(np.linspace(99, 0, n), 20, 4, shape)
        frames = film(rng, scene(rng, shape), truth).astype(np.uint8)
        tracemalloc.start()
        found = foreground_mask(frames)
        peaks.append(tracemalloc.get_traced_memory()[1] - found.nbytes)
        tracemalloc.stop()
        assert f_measure(found, truth) > 0.99
        assert found[:, :40][truth[:, :40]].mean() > 0.7
    assert peaks[1] < peaks[0] + frames.nbytes / 2


@given(
    shape=st.tuples(st.integers(3, 20), st.integers(1, 6), st.integers(1, 6), st.integers(1, 3)),
    levels=st.sampled_from([1, 2, 200]),
    dtype=st.sampled_from([bool, np.int16, np.float32]),
)
def test_any_small_video_gives_a_mask_and_a_frozen_one_an_empty_mask(shape, levels, dtype):
    frames = np.random.default_rng(0).integers(0, levels, shape).astype(dtype)
    mask = foreground_mask(frames)
    assert (mask.shape, mask.dtype) == (shape[:3], bool)
    assert not foreground_mask(np.broadcast_to(frames[0], shape)).any()


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        (np.zeros((8, 8)), "shape"),
        (np.zeros((2, 8, 8)), "at least 3 frames"),
        (np.zeros((5, 0, 8)), "shape"),
        (np.zeros((5, 3, 8, 8)), "channels"),
        (np.zeros((5, 8, 8), complex), "real numbers"),
        (np.full((5, 8, 8), np.nan), "NaN"),
        (np.full((5, 8, 8), -np.inf), "infinity"),
        (np.ma.masked_all((5, 8, 8), np.uint8), "masked"),
    ],
)
def test_bad_frames_are_refused_by_name(frames, cause):
    with pytest.raises(ValueError, match=cause):
        foreground_mask(frames)


def test_a_mask_too_large_for_memory_is_refused():
    with pytest.raises(MemoryError, match="in parts"):
        foreground_mask(np.broadcast_to(np.uint8(0), (10**7, 1000, 1000)))


def test_mean_field_matches_a_plain_version(rng):
    odds = np.exp(rng.normal(0, 2, (2, 7, 9))).astype(np.float32)
    window = np.outer(*[[1.0, 4, 6, 4, 1]] * 2)
    window[2, 2] = 0
    q = odds / (1 + odds)
    for _ in range(3):
        m = correlate(q, window[None] / window.sum(), mode="nearest")
        q = 1 / (1 + ((3 - 2 * m) / (1 + 2 * m)) ** 4 / odds)
    assert_allclose(settle(odds, 3), q, atol=1e-5)


def test_the_regression_recovers_planted_pixels_behind_an_object(rng):
    codes, planted = rng.standard_normal((400, 2)), rng.uniform(0, 0.3, (3, 6 * 8))
    frames = planted[0] + codes @ planted[1:] + rng.normal(0, 0.05, (400, 48))
    frames, mask = frames.reshape(400, 6, 8, 1).astype(np.float32), np.zeros((400, 3, 4), bool)
    frames[:100, :2, :2], mask[:100, 0, 0] = 1, True
    found = Split(None, None, np.ones(400, np.float32), None, mask)
    fit = regress(np.split(frames, [150]), codes, found)
    assert_allclose(fit.coefficients, planted, atol=0.012)
    assert_allclose(fit.unit, 0.05, rtol=0.15)


def test_the_highway_beats_a_median_at_its_best_threshold(shared_data):
    data = shared_data("sbi_highway1_60x80")
    X, scored = data["X"], ~data["ignore"]
    distance, truth = np.abs(X - np.median(X, axis=0))[scored], data["mask"][scored]
    best = max(f_measure(distance > threshold, truth) for threshold in range(10, 60, 5))
    found = foreground_mask(X.reshape(-1, 60, 80)).reshape(X.shape)
    assert f_measure(found[scored], truth) > best + 0.1
