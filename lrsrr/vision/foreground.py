"""Foreground: the regions of each frame that a low-rank background cannot explain."""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import uniform_filter

from ..arrays import on_host
from ..kernels.foreground import settle
from ..memory import require_memory
from ..solver import Solver
from ..threads import even_slices, thread_map
from .background import (
    SWEEPS,
    BackgroundProblem,
    Regression,
    Split,
    chunked,
    grown,
    object_odds,
    regress,
    split,
)
from .shadows import shadow_levels, shadows

_SAMPLE_FRAMES = 128  # from which the background is learned
_MOST_PIXELS = 10_000  # Larger frames are split in blocks, and then outlined pixel by pixel.
_REGRESSION_FRAMES = 8  # at a time. Fewer slow the matrix products down.
_EXTREME = 1e-3  # the share of the values that lie below black, and above white
_FARTHEST = 10.0  # ranges from black
_BLOCK_ODDS = 4.0  # for a pixel amid blocks that are all object
_FRAME_COPIES = 80  # in float32, that the regression at full size may hold


def foreground_mask(frames: ArrayLike) -> NDArray[np.bool_]:
    """Mark the objects that pass before a fixed camera.

    The background is low-rank, under light that may change smoothly across the frame, and each
    pixel has its own noise. Objects are regions of pixels that ignore it. Their shadows are left
    out if the background's texture shows through them.

    Parameters
    ----------
    frames : array of shape (n_frames, height, width) or (n_frames, height, width, channels)
        Of any real type and in any units. A pixel must show the background in most frames, and a
        frame in most pixels. A memory-mapped array is read a few frames at a time.

    Returns
    -------
    mask : ndarray of bool, of shape (n_frames, height, width)

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr.vision import foreground_mask
    >>> rng = np.random.default_rng(0)
    >>> frames = rng.uniform(50, 150, (24, 32)) + rng.normal(0, 2, (20, 24, 32))
    >>> frames[7, 5:15, 10:20] = 200
    >>> foreground_mask(frames).sum(axis=(1, 2))[5:10].tolist()
    [0, 0, 100, 0, 0]
    """
    frames = _checked(frames)
    n, height, width, _ = frames.shape
    # One frame from each stretch, at random, since a fixed stride could beat with a rhythm.
    rng = np.random.default_rng(0)
    chosen = np.array([rng.integers(s.start, s.stop) for s in even_slices(n, _SAMPLE_FRAMES)])
    video = Video.of(frames, chosen)

    sample = video.blocks(chosen)
    learned = Solver().solve(BackgroundProblem(sample)).variables
    levels = shadow_levels(sample, learned["split"])
    detail = Detail.of(video, chosen, learned["split"], learned["rank"]) if video.side > 1 else None
    mask = np.empty((n, height, width), bool)

    def mark(numbers: np.ndarray) -> None:
        blocks = video.blocks(numbers)
        found = split(blocks, learned["cleaner"])
        shaded = shadows(blocks, found, levels)
        masks = detail.outlines(numbers, found, shaded) if detail else found.mask & ~shaded
        for number, marked in zip(numbers, masks, strict=True):
            mask[number] = marked[:height, :width]

    thread_map(mark, chunked(np.arange(n), sample[0].size))
    return mask


class Video(NamedTuple):
    """Frames as the user holds them, and how to read them from 0 (black) to 1."""

    frames: np.ndarray
    channels: np.ndarray  # those that are not one value throughout, as opacity is
    black: float
    contrast: float
    side: int  # of a block, in pixels

    @classmethod
    def of(cls, frames: np.ndarray, chosen: np.ndarray) -> "Video":
        """Measure the chosen frames."""
        side = math.ceil(math.sqrt(frames.shape[1] * frames.shape[2] / _MOST_PIXELS))
        values = frames[chosen, ::side, ::side].reshape(-1, frames.shape[3])
        varies = np.array([column.min() < column.max() for column in values.T])
        channels = np.flatnonzero(varies if varies.any() else ~varies)
        values = values[:, channels].astype(float)
        black, white = np.quantile(values, [_EXTREME, 1 - _EXTREME])
        contrast = white - black or np.ptp(values) or abs(black) or 1.0
        return cls(frames, channels, float(black), float(contrast), side)

    def pixels(self, numbers: np.ndarray) -> np.ndarray:
        """Return some frames, with their last rows and columns repeated to fill the blocks."""
        frames = self.frames[numbers]
        if len(self.channels) < frames.shape[3]:
            frames = frames[..., self.channels]
        values = np.subtract(frames, self.black, dtype=np.result_type(frames, np.float32))
        values /= self.contrast
        values = values.clip(-_FARTHEST, _FARTHEST, out=values).astype(np.float32, copy=False)
        short = [(0, -length % self.side) for length in frames.shape[1:3]]
        return np.ascontiguousarray(np.pad(values, [(0, 0), *short, (0, 0)], mode="edge"))

    def blocks(self, numbers: np.ndarray) -> np.ndarray:
        """Return some frames with a mean for each block."""
        chunks = map(self.pixels, chunked(numbers, self.frames[0].size))
        return np.concatenate([_reduced(chunk, self.side) for chunk in chunks])


class Detail(NamedTuple):
    """The background at full size, as a regression on the leading scores of the blocks' codes."""

    video: Video
    mean: np.ndarray
    axes: np.ndarray  # from codes to scores of variance 1
    fit: Regression

    @classmethod
    def of(cls, video: Video, chosen: np.ndarray, found: Split, rank: int) -> "Detail":
        """Learn from the chosen frames, whose blocks have been split."""
        mean = found.codes.mean(axis=0)
        _, values, Vt = np.linalg.svd(
            (found.codes - mean) / len(chosen) ** 0.5, full_matrices=False
        )
        axes = Vt[:rank].T / np.maximum(values[:rank], 1)
        chunks = map(video.pixels, np.array_split(chosen, -(-len(chosen) // _REGRESSION_FRAMES)))
        return cls(video, mean, axes, regress(chunks, (found.codes - mean) @ axes, found))

    def outlines(
        self, numbers: np.ndarray, found: Split, shaded: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield each frame's mask. The blocks give the prior odds, and the pixels the evidence.

        A lone block that stands out may hold an object too small to count among the blocks.
        """
        objects, side = found.mask & ~shaded, self.video.side
        around = uniform_filter(objects.astype(np.float32), 3, axes=(1, 2))
        possible = grown(objects | (found.odds > 1) & ~grown(shaded)) & ~shaded
        priors = possible * _BLOCK_ODDS ** (2 * around - 1)
        scores = np.insert((found.codes - self.mean) @ self.axes, 0, 1, axis=1)
        for k in range(len(numbers)):
            this = slice(k, k + 1)
            residuals = self.video.pixels(numbers[this])
            background = (scores[k] @ self.fit.coefficients).reshape(residuals.shape)
            # The blocks' background holds any light that was too rare to become a component.
            background += _enlarged(found.background[this] - _reduced(background, side), side)
            residuals -= background
            residuals /= self.fit.unit.reshape(residuals.shape)
            odds = object_odds(residuals, self.fit.unit, found.scale[this])
            odds *= _enlarged(priors[this], side)
            yield settle(odds, SWEEPS)[0] > 0.5


def _checked(frames: ArrayLike) -> np.ndarray:
    """Return frames × height × width × channels, without copying an array."""
    frames = on_host(frames)
    masked, video = np.ma.is_masked(frames), np.asarray(frames)
    if video.dtype.kind not in "biuf":
        raise ValueError(f"frames must hold real numbers, not {video.dtype}.")
    channels_first = video.ndim == 4 and video.shape[1] <= 4 < video.shape[3]
    if video.ndim not in (3, 4) or 0 in video.shape or len(video) < 3 or channels_first:
        raise ValueError(
            "frames must have shape (n_frames, height, width) or (n_frames, height, width, "
            f"channels), with at least 3 frames; got {video.shape}."
        )
    if masked or (video.dtype.kind == "f" and not np.isfinite([video.min(), video.max()]).all()):
        raise ValueError(
            "frames contains NaN, masked pixels or infinity. Fill missing pixels first with "
            "CellCleaner(threshold=1), taking each frame as a row."
        )
    require_memory(
        math.prod(video.shape[:3]) + _FRAME_COPIES * 4 * video[0].size,
        f"The mask of {len(video)} frames",
        "Pass the video in parts.",
    )
    return video if video.ndim == 4 else video[..., None]


def _reduced(frames: np.ndarray, side: int) -> np.ndarray:
    n, height, width, channels = frames.shape
    lines = frames.reshape(n, height // side, side, width, channels).sum(axis=2)
    return reduce(np.add, (lines[:, :, start::side] for start in range(side))) / side**2


def _enlarged(blocks: np.ndarray, side: int) -> np.ndarray:
    return blocks.repeat(side, axis=2).repeat(side, axis=1)
