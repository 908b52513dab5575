"""`foreground_mask` against a temporal median and OpenCV's MOG2, in score and in speed.

The median has one threshold for all clips, and the best one for each. MOG2 has its best score on
each clip: at its own rate of learning or a slow one, on a first pass or a second, and with or
without what it takes for shadows.
"""

import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from lrsrr.vision import foreground_mask

from .clips import CLIPS, Clip, dusk, film, waves
from .common import data_parser, load, peak_bytes, print_table


def median_distance(frames: NDArray) -> NDArray:
    median = np.median(frames, axis=0).astype(np.uint8)
    distance = np.maximum(frames, median) - np.minimum(frames, median)
    return np.maximum.reduce([*np.moveaxis(distance, 3, 0)]) if frames.ndim == 4 else distance


def median(frames: NDArray) -> NDArray:
    return median_distance(frames) > 25


def mog2(frames: NDArray, passes: int = 1, rate: float = -1) -> NDArray:
    subtractor = cv2.createBackgroundSubtractorMOG2()
    return [
        np.array([subtractor.apply(frame, None, rate) for frame in frames]) for _ in range(passes)
    ][-1]


def mog2_score(clip: Clip) -> float:
    runs = (mog2(clip.frames, passes, rate) for passes in (1, 2) for rate in (-1, 0.001))
    return max(f_measure(labels > least, clip) for labels in runs for least in (0, 127))


def f_measure(mask: NDArray, clip: Clip) -> float:
    found, truth = mask & clip.scored, clip.truth & clip.scored
    return 2 * np.sum(found & truth) / (found.sum() + truth.sum())


def real_clips(folder: Path) -> Iterator[tuple[str, Clip]]:
    data = load(folder, "sbi_highway1_60x80")
    parts = data["X"], data["mask"], ~data["ignore"]
    yield "highway", Clip(*(part.reshape(-1, 60, 80) for part in parts))
    steps = load(folder, "escalator_65x80")["X"].reshape(-1, 65, 80)
    y, x = np.indices(steps.shape[1:])
    nobody = (y >= 42) & (x < 45)  # the two escalators that no one rides
    yield "escalator, planted", film(behind=steps, objects=1, noise=0)._replace(scored=nobody)


def scores(folder: Path) -> Iterator[list]:
    for name, clip in [*real_clips(folder), *((name, make()) for name, make in CLIPS.items())]:
        distance = median_distance(clip.frames)
        best = max(f_measure(distance > threshold, clip) for threshold in range(5, 100, 5))
        ours, plain = (f_measure(method(clip.frames), clip) for method in (foreground_mask, median))
        yield [name, *(f"{score:.2f}" for score in (ours, mog2_score(clip), plain, best))]


def false_alarms() -> Iterator[list]:
    for name, changes in ("still scene", ()), ("falling light", (dusk,)), ("waves", (waves,)):
        frames = film(*changes, objects=0).frames
        masks = foreground_mask(frames), mog2(frames, passes=2) == 255, median(frames)
        yield [name, *(f"{mask.mean():.2%}" for mask in masks)]


def speeds() -> Iterator[list]:
    for shape, colour in ((60, 80), False), ((480, 640), False), ((480, 640), True):
        clip, cells = film(dusk, shape=shape, colour=colour, n_frames=300), []
        for method in foreground_mask, mog2, median:
            method(clip.frames[:3])
            began = time.process_time()
            mask = method(clip.frames)
            rate = len(mask) / (time.process_time() - began)
            score = mog2_score(clip) if method is mog2 else f_measure(mask, clip)
            cells.append(f"{float(f'{rate:.2g}'):,.0f} ({score:.2f})")
        held = peak_bytes(lambda clip=clip: foreground_mask(clip.frames))[0] - clip.truth.nbytes
        yield [f"{shape[0]} × {shape[1]}, {'colour' if colour else 'grey'}", *cells, held >> 20]


def main() -> None:
    folder, methods = data_parser(__doc__).parse_args().data, ["foreground_mask", "MOG2", "Median"]
    cv2.setNumThreads(1)
    print_table(["F-measure", *methods, "Median, best threshold"], scores(folder))
    print_table(["Marked in an empty scene", *methods], false_alarms())
    print_table(["Frames a second (F-measure)", *methods, "Our working MiB"], speeds())


if __name__ == "__main__":
    main()
