"""A demo on real images: regress through occlusions and dead pixels, beside ridge."""

import argparse
import time
from typing import TYPE_CHECKING, cast

import numpy as np
from scipy.ndimage import uniform_filter
from sklearn.datasets import load_sample_image
from sklearn.linear_model import RidgeCV

from . import LRSRegressor
from .datasets import add_occlusions, add_salt_and_pepper

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SHAPE = 32, 32
STRIDE = 8  # photograph pixels to a frame pixel
TRAVEL = 32


def camera_frames(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return small grey frames cut from a photograph, and the position of each."""
    photograph = uniform_filter(load_sample_image("flower.jpg").mean(axis=2), STRIDE)[70:, 170:]
    positions = np.random.default_rng(0).integers(0, TRAVEL, (count, 2))
    frames = [photograph[y::STRIDE, x::STRIDE][: SHAPE[0], : SHAPE[1]] for y, x in positions]
    return np.reshape(frames, (count, -1)), positions


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m lrsrr", description=__doc__)
    parser.add_argument("--save", metavar="FILE", help="save a picture (needs the plot extra)")
    save = parser.parse_args(arguments).save

    clean, y = camera_frames(800)
    X = add_occlusions(clean, SHAPE, 10, content="photograph", random_state=0)
    X = add_salt_and_pepper(X, 0.1, random_state=0)
    print("Task: tell where a camera points, from 32 x 32 frames of a photograph. Every frame has")
    print("a patch of another picture over it, and 10% of its pixels set to black or white.\n")
    train, test = slice(600), slice(600, None)
    robust = LRSRegressor(image_shape=SHAPE, random_state=0).fit(X[:9], y[:9])  # Compile first.
    print(f"{'model':<14}{'test error (pixels)':>20}{'fit time':>10}")
    for model in RidgeCV(np.logspace(0, 8, 17)), robust:
        began = time.perf_counter()
        model.fit(X[train], y[train])
        seconds = time.perf_counter() - began
        error = np.linalg.norm(model.predict(X[test]) - y[test], axis=1).mean()
        print(f"{type(model).__name__:<14}{error:>20.2f}{seconds:>9.2f}s")

    if save:
        from .plot import decomposition

        axes = decomposition(X[test], robust.transform(X[test]), image_shape=SHAPE, n_rows=8)
        figure = cast("Figure", axes[0].figure)
        figure.set_size_inches(9, 3.6)
        figure.savefig(save)
        print(f"\nSaved {save}")


if __name__ == "__main__":
    main()
