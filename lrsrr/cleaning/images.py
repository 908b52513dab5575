"""What rows being images adds: wrong cells come in patches."""

import operator
from collections.abc import Iterable

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum

_WINDOW = 1 / 20  # the pooling window's standard deviation, as a share of the image's side
_SURPRISE_CAP = 12.0
_PATCH_LIMIT = 3.6  # mean squared scaled residual at which a neighbourhood is occluded
_PATCH_CONTRAST = 2.2  # ... and the factor by which it must exceed the image's own mean
_SOLID_SIDE = 1 / 8  # the smallest solid patch, as a share of the image's side
_SHARP = 2.0  # the jump at its edge, over the usual one between neighbours


class Patches:
    """Distrusts regions whose cells are each plausible, but together are not."""

    def __init__(self, image_shape: tuple[int, ...], X: Array) -> None:
        height, width, channels = (*image_shape, 1)[:3]
        across = np.kron(_blur(width), np.full((channels, channels), 1 / channels))
        self.down, self.across = like(_blur(height), X), like(across.T, X)
        self.buffer = namespace(X).empty_like(X)

    def discount(self, W: Array, G: Array, R: Array, scale: Array, firmness: float) -> None:
        """Lower the weights W and the weighted residuals G where R is large all around."""
        xp, (n, d), height = namespace(R), R.shape, self.down.shape[0]
        mean = kernels.surprise(self.buffer, R, scale, _SURPRISE_CAP, 0.0)[:, 0] / d
        lines = xp.reshape(self.buffer, (n * height, -1)) @ self.across
        pooled = xp.reshape(self.down @ xp.reshape(lines, (n, height, -1)), (n, d))
        limit = maximum(_PATCH_CONTRAST * mean, _PATCH_LIMIT)
        kernels.discount_patches(W, G, pooled, 1 / limit, firmness, 1.0)


def without_solid_patches(X: Array, image_shape: tuple[int, ...]) -> Array:
    """Return X with NaN in the sharp-edged regions of exactly one colour: masks and boxes.

    A subspace fits such regions too easily for their residuals to give them away.
    """
    xp, (height, width) = namespace(X), image_shape[:2]
    tall, wide = (max(3, round(_SOLID_SIDE * side)) for side in (height, width))
    if tall > height or wide > width:
        return X
    images = xp.reshape(X, (X.shape[0], height, width, -1))
    jumps = [xp.sum(xp.abs(xp.diff(images, axis=axis)), axis=-1) for axis in (1, 2)]
    down, across = (xp.astype(jump != 0, X.dtype) for jump in jumps)
    rows, columns = like(_windows(height, tall), X), like(_windows(width, wide), X)
    changes = rows @ across @ like(_windows(width - 1, wide - 1), X).T
    changes += like(_windows(height - 1, tall - 1), X) @ down @ columns.T
    solid = rows.T @ xp.astype(changes == 0, X.dtype) @ columns > 0

    def total(arrays: Iterable[Array]) -> Array:
        return sum(xp.sum(array, axis=(1, 2)) for array in arrays)

    # An image fades into a shadow or a burnt-out area, but it jumps at an occluder's edge.
    jumps = [maximum(jump, 0.0) for jump in jumps]
    edges = [xp.abs(xp.diff(xp.astype(solid, X.dtype), axis=axis)) for axis in (1, 2)]
    at_edge = total(map(operator.mul, jumps, edges))
    usual = (total(jumps) - at_edge) / (2 * total([xp.astype(~solid, X.dtype)]) + 1)
    solid &= (at_edge > _SHARP * usual * total(edges))[:, None, None]
    return xp.reshape(xp.where(solid[..., None], xp.nan, images), X.shape)


def _windows(side: int, length: int) -> np.ndarray:
    """Return the matrix that sums each run of `length` pixels in a line."""
    offset = np.arange(side) - np.arange(side - length + 1)[:, None]
    return ((offset >= 0) & (offset < length)).astype(float)


def _blur(side: int) -> np.ndarray:
    """Return the matrix that averages a line of pixels over a Gaussian window."""
    apart = np.subtract.outer(np.arange(side), np.arange(side)) / max(_WINDOW * side, 1.0)
    window = np.exp(-0.5 * apart**2) * (np.abs(apart) < 4)
    return window / window.sum(axis=1, keepdims=True)
