"""The background of a video as a `Cleaner`, whose wrong cells are the objects in front of it.

Frames are arrays of frames × height × width × channels, in float32, from 0 (black) to 1.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import correlate1d, maximum_filter

from ..backends import Thresholder
from ..cleaning import Cleaner
from ..kernels.cleaning import cell_density
from ..kernels.codes import Codes, Subspace, descend, precondition
from ..kernels.foreground import settle
from ..robust import NORMAL_MAD, quantile
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from ..threads import even_slices, thread_map

LEAST_NOISE = 0.01  # Fainter changes come from compression and reflections.
_MOST_NOISE = 0.05  # Objects are taken to range over 20 deviations, however faint the scene is.
_TAIL_SHARE = 0.1  # of the noise, as in `Cleaner`
_CAMOUFLAGE = 0.1  # the share of an object's pixels that look like the background
_SPECKLE = 0.03  # the share of the background's pixels that are wrong on their own
SWEEPS = 4  # of mean field
_STEPS = 6  # in the search for a frame's codes
_CAUCHY = 2.385  # the width of the weights that are 95% efficient under Gaussian noise
_LIGHT_ORDER = 5  # The light varies as cosines of fewer half periods than this,
_LIGHT_DEVIATION = 0.3  # by this much as a whole, and less with the square of the frequency.
_SHAKE = 0.5  # the deviation of the camera, in pixels
_MOST_RANK = 16
_FRAMES_PER_COMPONENT = 8
_RIDGE = 0.1  # in frames: it holds a pixel still at codes unlike any at which it was seen
_CHUNK_CELLS = 2**17  # A chunk and its temporaries stay in cache.
_SETTLED = 0.002  # the share of the pixels that may still change sides


class Split(NamedTuple):
    """Some frames as a model explains them."""

    background: np.ndarray
    codes: np.ndarray
    scale: np.ndarray  # each frame's noise variance, over the usual one
    odds: np.ndarray  # for an object at each pixel, from its own value
    mask: np.ndarray


class Regression(NamedTuple):
    """Each cell of a frame is ``[1, codes] @ coefficients``, plus noise of deviation `unit`."""

    coefficients: np.ndarray
    unit: np.ndarray


def object_odds(residuals: np.ndarray, unit: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Return each pixel's likelihood in an object over that in the background.

    The `residuals` are frames in units of the noise. With f their density and g = 1 that of any
    value, a channel gives r = g / f. The mean r of a pixel's channels is then bounded, since an
    object may match the background and the background may have a speck.
    """
    Y = residuals.reshape(len(residuals), -1)
    density, zero = np.empty_like(Y), np.zeros(Y.shape, Y.dtype)
    variance = np.repeat(scale[:, None], Y.shape[1], axis=1)
    cell_density(density, Y, zero, variance, np.zeros(Y.shape, bool), zero, _TAIL_SHARE)
    ratios = np.divide(np.minimum(unit, _MOST_NOISE), density, out=density)
    r = channel_mean(ratios.reshape(residuals.shape))
    return (_CAMOUFLAGE + (1 - _CAMOUFLAGE) * r) / (1 - _SPECKLE + _SPECKLE * r)


def channel_mean(frames: np.ndarray) -> np.ndarray:
    """Average the last axis, many times faster than `mean` does for one so short."""
    return reduce(np.add, np.moveaxis(frames, -1, 0)) / frames.shape[-1]


def chunked(items: np.ndarray, cells: int) -> list[np.ndarray]:
    """Cut frames of that many cells, or their numbers, into chunks."""
    return [items[part] for part in even_slices(len(items), len(items) * cells // _CHUNK_CELLS)]


def split(frames: np.ndarray, model: Cleaner) -> Split:
    """Find each frame's codes and objects.

    A large object and a change of light are rival explanations, and small steps do not lead from
    one to the other. So the search starts from both, and each frame keeps the likelier end.
    """
    first, second = _Search(frames, model).objects_first(), _Search(frames, model).light_first()
    costs = [np.sum(np.log(rival.odds) * ~rival.mask, axis=(1, 2)) for rival in (first, second)]
    likelier = costs[1] < costs[0]
    for kept, other in zip(first, second, strict=True):
        kept[likelier] = other[likelier]
    return first


class _Search:
    """Steps that alternate between the trust in some frames' pixels and their codes."""

    def __init__(self, frames: np.ndarray, model: Cleaner) -> None:
        self.shape, self.leading = frames.shape, model.variances.max(initial=1.0)
        self.centre, self.unit = model.centre.astype(np.float32), model.unit.astype(np.float32)
        self.Y = (frames.reshape(len(frames), -1) - self.centre) / self.unit
        self.subspace = Subspace.of(model.basis, model.variances, False, self.Y)
        self.codes = Codes.at_zero(self.Y, len(model.basis))
        self._measure()

    def objects_first(self) -> Split:
        """Let the components join largest first, so that objects are out before any is drawn."""
        return self._outline(np.geomspace(self.leading, 1, _STEPS))

    def light_first(self) -> Split:
        """Begin with least squares and then Cauchy weights, which shut no region out."""
        self._step(np.ones_like(self.Y))
        for _ in range(_STEPS - 1):
            self._step(1 / (1 + self.residuals**2 / (_CAUCHY**2 * self.scale[:, None])))
        return self._outline(np.ones(_STEPS // 2))

    def _outline(self, levels: np.ndarray) -> Split:
        for level in levels.tolist():
            objects = settle(self._odds(), SWEEPS).reshape(len(self.Y), -1)
            self._step(np.repeat(1 - objects, self.shape[3], axis=1), level)
        background, odds = self.centre + self.unit * self.codes.fit, self._odds()
        mask = settle(odds, SWEEPS) > 0.5
        return Split(background.reshape(self.shape), self.codes.z, self.scale, odds, mask)

    def _odds(self) -> np.ndarray:
        return object_odds(self.residuals.reshape(self.shape), self.unit, self.scale)

    def _step(self, trust: np.ndarray, level: float = 1.0) -> None:
        """Move the codes, as if the noise had a variance of at least `level`."""
        scale = np.maximum(self.scale, level)
        precondition(self.codes, self.subspace, trust.sum(axis=1), scale)
        descend(self.codes, self.subspace, trust, trust * self.residuals, scale)
        self._measure()

    def _measure(self) -> None:
        """Update the residuals, and each frame's scale from their median size."""
        self.residuals = self.Y - self.codes.fit
        sizes, middle = np.abs(self.residuals), self.Y.shape[1] // 2
        sizes.partition(middle, axis=1)
        self.scale = np.maximum(sizes[:, middle] / NORMAL_MAD, 1) ** 2


def grown(mask: np.ndarray) -> np.ndarray:
    """Add the pixels that touch each frame's mask."""
    return maximum_filter(mask, (1, 3, 3))


def regress(chunks: Iterable[np.ndarray], codes: np.ndarray, found: Split) -> Regression:
    """Regress each cell on its frames' codes, which have variance 1, where no object is near.

    The frames come in chunks, and may be a whole multiple of the size at which they were split.
    """
    (n, height, width), k = found.mask.shape, codes.shape[1] + 1
    design = np.column_stack([np.ones(n), codes])
    in_view = (~grown(found.mask)).astype(np.float32)
    weights = (in_view + 1e-3) / found.scale[:, None, None]  # A pixel may never be in view.
    products = (design[:, :, None] * design[:, None]).reshape(n, -1)
    gram = (weights.reshape(n, -1).T @ products).reshape(height, width, k, k)
    inverse = np.linalg.inv(gram + np.diag([0.0] + [_RIDGE] * (k - 1))).astype(np.float32)

    moments: Any = 0.0
    squares: Any = 0.0
    done = 0
    for chunk in chunks:
        these, side = slice(done, done + len(chunk)), chunk.shape[1] // height
        blocks = chunk.reshape(len(chunk), height, side, width, -1)
        weighted = weights[these, :, None, :, None] * blocks
        moments += np.tensordot(design[these].astype(np.float32), weighted, (0, 0))
        squares += np.einsum("n...,n...->...", weighted, blocks)
        done += len(chunk)
    coefficients = np.einsum("hwkl,lhswc->khswc", inverse, moments, optimize=True)
    left = np.maximum(squares - np.einsum("k...,k...->...", coefficients, moments), 0)
    freedom = np.maximum(in_view.sum(axis=0) - k, 1)
    unit = np.sqrt(left / freedom[:, None, :, None] + LEAST_NOISE**2)
    return Regression(coefficients.reshape(k, -1), unit.ravel())


def _median_frame(X: np.ndarray) -> Regression:
    """Return the robust fit of rank zero to frames as rows."""
    median = quantile(X)
    deviation = quantile(np.abs(X - median)) / NORMAL_MAD
    return Regression(median[None], np.hypot(deviation, LEAST_NOISE))


def _model_of(fit: Regression, shape: tuple[int, ...], svd: Thresholder) -> Cleaner:
    """Return the model of these components, of smooth changes of light, and of small shifts."""
    (height, width, channels), centre = shape, fit.coefficients[0].astype(float)
    down, across = (
        np.cos(np.pi * np.outer(range(_LIGHT_ORDER), np.arange(side) + 0.5) / side)
        for side in (height, width)
    )
    gains = [
        np.outer(down[i], across[j]).repeat(channels) * _LIGHT_DEVIATION / (1 + i * i + j * j)
        for i in range(_LIGHT_ORDER)
        for j in range(_LIGHT_ORDER - i)
    ]
    # Black is only known roughly, so the whole frame may also gain a constant.
    offset = np.full_like(centre, _LIGHT_DEVIATION / 3)
    shifts = [
        _SHAKE * correlate1d(centre.reshape(shape), [-0.5, 0, 0.5], a).ravel() for a in (0, 1)
    ]
    loadings = np.vstack([fit.coefficients[1:], gains * centre, offset, shifts]) / fit.unit
    _, values, basis = svd.leading(loadings, len(loadings))
    kept = values > 0.1  # in units of the noise
    return Cleaner.gaussian(
        centre, fit.unit.astype(float), basis[kept], values[kept] ** 2, _SPECKLE
    )


class Doubling(Method):
    """Start from the median frame, and double the rank in each round.

    An object that pauses is itself a component. It must be found, and left out of the regression,
    before the rank has room for it.
    """

    convex, tol, max_iter, schedule = False, _SETTLED, 20, NO_PENALTY

    def __init__(self, problem: "BackgroundProblem", run: Run) -> None:
        self.frames, self.svd, self.limit = problem.frames, run.thresholder(), 1
        X = self.frames.reshape(len(self.frames), -1)
        self._take(_median_frame(X))
        for _ in range(2):  # A changing light inflates the first noise, which hides faint objects.
            self._take(
                _median_frame(X - self.found.background.reshape(X.shape) + self.model.centre)
            )

    def _take(self, fit: Regression) -> None:
        self.model = _model_of(fit, self.frames.shape[1:], self.svd)
        parts = thread_map(partial(split, model=self.model), chunked(self.frames, len(fit.unit)))
        self.found = Split._make(map(np.concatenate, zip(*parts, strict=True)))

    def sweep(self, penalty: float) -> Residuals:
        """Return the share of the pixels that changed sides, and 1 if the rank may yet grow."""
        before, most = self.found, min(_MOST_RANK, len(self.frames) // _FRAMES_PER_COMPONENT)
        codes = self._leading_codes(min(self.limit, most))
        self._take(regress([self.frames], codes, before))
        self.rank = codes.shape[1]
        growing = self.rank == self.limit < most
        self.limit *= 2
        if self.limit > 2 * _MOST_RANK:  # Pixels at even odds may never settle.
            return Residuals(0.0, 0.0)
        return Residuals(float(np.mean(self.found.mask != before.mask)), float(growing))

    def _leading_codes(self, rank: int) -> np.ndarray:
        """Return the frames' principal scores, without their objects, that stand above noise."""
        completed = np.where(grown(self.found.mask)[..., None], self.found.background, self.frames)
        Y = completed.reshape(len(completed), -1) / self.model.unit.astype(np.float32)
        Y -= Y.mean(axis=0)
        (n, d), (U, values, _) = Y.shape, self.svd.leading(Y, max(rank, 1))
        noise = max((np.sum(Y * Y) - np.sum(values**2)) / max((n - 1 - rank) * d, 1), 1e-2)
        clear = np.sum(values**2 > 2 * noise * (np.sqrt(n) + np.sqrt(d)) ** 2)
        return U[:, : min(rank, clear)] * np.sqrt(n)

    def bounds(self) -> Bounds:
        """The objective is the mean logarithm of the pixels' noise."""
        return Bounds(float(np.mean(np.log(self.model.unit))))

    def variables(self) -> dict[str, Any]:
        return {"cleaner": self.model, "split": self.found, "rank": self.rank}


@dataclass(frozen=True)
class BackgroundProblem:
    """Learn the background of some frames. The variables are "cleaner", "split" and "rank"."""

    frames: np.ndarray

    methods = {"auto": Doubling}
