"""Videos whose foreground is known: patches of one photograph crossing another."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter, map_coordinates
from sklearn.datasets import load_sample_image


class Clip(NamedTuple):
    frames: np.ndarray
    truth: np.ndarray
    scored: np.ndarray | bool = True  # the pixels that count


#: A change to a scene, given the time from 0 to 1.
Change = Callable[[np.ndarray, float], np.ndarray]


def photograph(name: str, shape: tuple[int, int], colour: bool) -> np.ndarray:
    image = Image.fromarray(load_sample_image(name)).convert("RGB" if colour else "L")
    return np.asarray(image.resize(shape[::-1]), np.float32).reshape(*shape, -1)


def still(scene: np.ndarray, time: float) -> np.ndarray:
    return scene


def dusk(scene: np.ndarray, time: float) -> np.ndarray:
    """The light falls by half, while a bright patch moves across."""
    x = np.linspace(0, 1, scene.shape[1])[:, None]
    return scene * (1 - time / 2) * (0.8 + 0.2 * np.exp(-8 * (x - time) ** 2))


def switch(scene: np.ndarray, time: float) -> np.ndarray:
    return scene * (0.5 if time > 0.7 else 1.0)


def waves(scene: np.ndarray, time: float) -> np.ndarray:
    """The lower half ripples, differently in each frame."""
    height, rng = len(scene), np.random.default_rng(int(1e6 * time))
    ripple = gaussian_filter(rng.standard_normal(scene.shape[:2]), height / 30)
    places = np.indices(scene.shape, dtype=float)
    places[0] += (ripple / ripple.std())[..., None] * (places[0] > height / 2) * height / 80
    return map_coordinates(scene, places, order=1, mode="nearest")


def shake(scene: np.ndarray, time: float) -> np.ndarray:
    shift = np.random.default_rng(int(1e6 * time)).normal(0, len(scene) / 120, 3) * [1, 1, 0]
    places = np.indices(scene.shape) + shift[:, None, None, None]
    return map_coordinates(scene, places, order=1, mode="nearest")


def film(
    change: Change = still,
    *,
    shape: tuple[int, int] = (60, 80),
    n_frames: int = 200,
    colour: bool = False,
    objects: int = 3,
    size: float = 0.12,
    pause: float = 0.0,
    shadow: float = 1.0,
    noise: float = 2.0,
    behind: np.ndarray | None = None,
    seed: int = 0,
) -> Clip:
    """Film ellipses, of half-height `size` in frames' heights, as they cross a scene.

    The first stands still for the share `pause` of the time. Each darkens the ground beside it by
    the factor `shadow`. `behind` is a video to use for the scene.
    """
    rng = np.random.default_rng(seed)
    if behind is not None:
        n_frames, shape = len(behind), behind.shape[1:]
    scene = 20 + 0.85 * photograph("china.jpg", shape, colour)
    paint = photograph("flower.jpg", shape, colour)
    y, x = np.ogrid[: shape[0], : shape[1]]
    radius, laps, phase = size * shape[0], rng.uniform(1, 3, objects), rng.random(objects)
    lanes, spots = np.linspace(0.8, 0.25, objects), rng.uniform(0.3, 0.7, (objects, 2)) * shape
    frames = np.empty((n_frames, *scene.shape), np.uint8)
    truth = np.zeros((n_frames, *shape), bool)
    for number, time in enumerate(np.linspace(0, 1, n_frames)):
        frame = change(scene if behind is None else behind[number, :, :, None], time)
        for k in range(objects):
            along = (laps[k] * time + phase[k]) % 1
            if k == 0 and pause:
                along = np.interp(time, [0, 0.3, 0.3 + pause, 1], [0, 0.5, 0.5, 1])
            row = round((lanes[k] + 0.1 * (along - 0.5)) * shape[0])
            column = round(along * (shape[1] + 2 * radius) - radius)
            shade = np.hypot(2 * (y - row - radius / 2), (x - column + radius) / 1.5) < radius
            inside = np.hypot(y - row, 1.3 * (x - column)) < radius
            look = np.roll(paint, (row - int(spots[k, 0]), column - int(spots[k, 1])), axis=(0, 1))
            frame = np.where((shade & ~truth[number])[..., None], shadow * frame, frame)
            frame = np.where(inside[..., None], look, frame)
            truth[number] |= inside
        frames[number] = np.clip(frame + rng.normal(0, noise, frame.shape), 0, 255).round()
    return Clip(frames if colour else frames[..., 0], truth)


CLIPS: dict[str, Callable[..., Clip]] = {
    "still scene": film,
    "in colour": partial(film, colour=True),
    "noise of 15 levels": partial(film, noise=15),
    "falling light": partial(film, dusk),
    "a light goes out": partial(film, switch),
    "a pause of 40%": partial(film, pause=0.4),
    "a pause in falling light": partial(film, dusk, pause=0.3),
    "waves": partial(film, waves),
    "a shaking camera": partial(film, shake),
    "cast shadows": partial(film, shadow=0.6),
    "small objects": partial(film, size=0.04),
    "one large object": partial(film, objects=1, size=0.45),
    "20 frames": partial(film, n_frames=20),
}
