"""A demo on photographs: repair the frames of three shaking cameras, and regress through them."""

import argparse
import time

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import load_sample_image
from sklearn.linear_model import RidgeCV

from . import LRSRegressor, RobustPCA
from .metrics import relative_error

HEIGHT, WIDTH = 48, 64
# The photograph, and the left edge, top edge and width of the camera's view of it.
CAMERAS = ("china.jpg", 0, 10, 480), ("flower.jpg", 110, 65, 400), ("china.jpg", 340, 150, 280)
N_FRAMES, N_TEST = 150, 30
NOISE, WRONG = 0.01, 0.45
# Principal component pursuit repairs these frames best at this weight.
PURSUIT_PENALTY = 1.1 / np.sqrt(HEIGHT * WIDTH * 3)


def film(seed: int = 0) -> tuple[NDArray, NDArray, NDArray]:
    """Return clean frames from each camera in turn, the same damaged, and their shifts in pixels.

    The frames of one camera lie near one subspace.
    """
    rng = np.random.default_rng(seed)
    shifts = rng.random((N_FRAMES, 2))
    frames = np.empty((N_FRAMES, HEIGHT, WIDTH, 3), dtype=np.float32)
    for camera, (name, left, top, width) in enumerate(CAMERAS):
        photograph, pixel = Image.fromarray(load_sample_image(name)), width / WIDTH
        for frame in range(camera, N_FRAMES, len(CAMERAS)):
            x, y = (left, top) + pixel * shifts[frame]
            view = x, y, x + pixel * WIDTH, y + pixel * HEIGHT
            frames[frame] = np.asarray(photograph.resize((WIDTH, HEIGHT), box=view)) / 255
    clean = frames.reshape(N_FRAMES, -1)
    noisy = rng.normal(clean, NOISE)
    damaged = np.where(rng.random(clean.shape) < WRONG, rng.random(clean.shape), noisy)
    return clean, damaged.astype(np.float32), shifts


def save_picture(columns: dict[str, NDArray], path: str) -> None:
    """Draw one frame of each camera under each title."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 6.1), layout="constrained")
    grid = figure.subplots(len(CAMERAS), len(columns))
    for axes, (title, frames) in zip(grid.T, columns.items(), strict=True):
        axes[0].set_title(title)
        for ax, frame in zip(axes, frames, strict=False):
            ax.imshow(frame.reshape(HEIGHT, WIDTH, 3).clip(0, 1), interpolation="lanczos")
            ax.set_axis_off()
    figure.savefig(path, dpi=80)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m lrsrr", description=__doc__)
    parser.add_argument("--save", metavar="FILE", help="save a picture (needs the plot extra)")
    save = parser.parse_args(arguments).save
    if save:
        from . import plot  # noqa: F401  Name the missing extra before the work, not after.

    print(f"Three shaking cameras give {N_FRAMES} frames, near three subspaces. In every frame,")
    print(
        f"{WRONG:.0%} of the values are replaced by random ones. Errors are on {N_TEST} frames.\n"
    )
    clean, X, y = film()
    test, train = slice(N_TEST), slice(N_TEST, None)
    ridge = RidgeCV(np.logspace(-2, 6, 17))
    pursuit = RobustPCA(PURSUIT_PENALTY, random_state=0)
    ours = LRSRegressor(n_subspaces=len(CAMERAS), random_state=0)
    LRSRegressor().fit(X[:20, :20], y[:20])  # Compile before timing.

    def report(name: str, predicted: NDArray, began: float) -> None:
        error = np.linalg.norm(predicted - y[test], axis=1).mean()
        print(f"{name:<22}{error:>15.3f}{time.perf_counter() - began:>8.1f}s")

    print(f"{'Find the shake':<22}{'error in pixels':>15}{'time':>9}")
    began = time.perf_counter()
    report("RidgeCV", ridge.fit(X[train], y[train]).predict(X[test]), began)
    began = time.perf_counter()
    pursued = pursuit.fit(X).low_rank_  # The rival sees the test frames too.
    report(
        "Robust PCA + RidgeCV", ridge.fit(pursued[train], y[train]).predict(pursued[test]), began
    )
    began = time.perf_counter()
    report("LRSRegressor", ours.fit(X[train], y[train]).predict(X[test]), began)

    print(f"\n{'Repair the frames':<22}{'relative error':>15}")
    repairs = {
        "Damaged input": X[test],
        "Robust PCA, tuned": pursued[test],
        "lrsrr": ours.transform(X[test]),
    }
    columns = {}
    for name, frames in repairs.items():
        error = relative_error(clean[test], frames)
        columns[f"{name}\nerror {error:.1%}"] = frames
        print(f"{name:<22}{error:>15.1%}")
    if save:
        save_picture(columns | {"Truth\n": clean[test]}, save)
        print(f"\nSaved {save}")


if __name__ == "__main__":
    main()
