"""Robust coding of rows on a Gaussian subspace model, by graduated reweighting.

The assumed noise starts high, so that only the leading components can move and a wild cell
cannot be absorbed. It falls stage by stage to the true level. Each stage reweighs the cells and
takes one conjugate-gradient step. Rows never interact.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum

if TYPE_CHECKING:
    from .cleaner import Cleaner

_CLIPPED_MEAN = 0.6313  # of min(|x|, 1) for standard normal x
_FIRST_ROW_SCALE = 3.0

_WINDOW = 1 / 20  # the pooling window's standard deviation, as a share of the image's side
_SURPRISE_CAP = 12.0
_PATCH_LIMIT = 3.6  # mean squared scaled residual at which a neighbourhood is occluded
_PATCH_CONTRAST = 1.5  # ... and by which it must exceed the image's own mean


class Coding(NamedTuple):
    """Rows explained by a `Cleaner`, in its units."""

    X: Array  # the input, as floats
    codes: Array
    residual: Array  # NaN where missing
    weights: Array  # 1 for a trusted cell, 0 for a wrong or missing one


def code_rows(X: Array, model: "Cleaner") -> Coding:
    """Find each row's codes, and which of its cells to trust. X is float32 or float64."""
    xp = namespace(X)
    V, variances, scales = (like(a, X) for a in (model.basis, model.variances, model.scales))
    strictness, tiny = like(1 / model.cutoffs, X), float(xp.finfo(X.dtype).smallest_normal)
    R, W, G = (xp.empty_like(X) for _ in range(3))
    kernels.standardise(R, X, like(model.centre, X), like(model.unit, X))
    observed = maximum(xp.sum(xp.astype(R == R, X.dtype), axis=1), 1.0)
    missing, enough = X.shape[1] - observed, _CLIPPED_MEAN * observed
    row_scale = xp.full_like(observed, _FIRST_ROW_SCALE)
    Z = direction = last_gradient = like(np.zeros((X.shape[0], V.shape[0])), X)
    patches = _Patches(model, X) if model.image_shape else None
    levels, last_size = model.levels.tolist(), xp.ones_like(observed)

    for stage, level in enumerate([*levels, None]):
        sizes = kernels.weigh(W, G, R, scales[stage, :], 1 / row_scale, strictness, 1.0)[:, 0]
        # A row that fits badly all over is unusual, not corrupt, so its limits widen.
        row_scale = maximum(row_scale * ((sizes - missing) / enough) ** 2, 1.0)
        if patches:
            patches.discount(W, G, R, stage, firmness=stage / len(levels))
        if level is None:
            break
        prior = level / variances
        gradient = G @ V.T - Z * prior
        descent = gradient / (1 + prior)
        size = xp.vecdot(gradient, descent) + tiny
        if stage and level == levels[stage - 1]:  # Polak–Ribière, once the problem stands still
            memory = maximum((size - xp.vecdot(last_gradient, descent)) / last_size, 0.0)
            descent += xp.where(memory < 10, memory, 0.0)[:, None] * direction
        direction, last_gradient, last_size = descent, gradient, size
        Q = direction @ V
        bend = kernels.curvature(Q, W)[:, 0] + (direction * direction) @ prior
        length = xp.vecdot(gradient, direction) / (bend + tiny)
        kernels.retreat(R, Q, length)
        Z = Z + length[:, None] * direction
    return Coding(X, Z, R, W)


class _Patches:
    """Finds occlusions: regions whose cells are each plausible, but together are not."""

    def __init__(self, model: "Cleaner", X: Array) -> None:
        assert model.image_shape is not None
        self.height, width, *colours = model.image_shape
        across = np.kron(_blur(width), np.full((*colours, *colours) or (1, 1), 1.0))
        self.down = like(_blur(self.height), X)
        self.across = like(across / across.sum(axis=1, keepdims=True), X)
        self.scales, self.buffer = like(model.scales, X), namespace(X).empty_like(X)
        # Hidden regions are predicted less well than single cells, so this scale stops falling.
        self.last = int(np.sum(model.levels >= 0.1 * model.variances.max(initial=0)))

    def discount(self, W: Array, G: Array, R: Array, stage: int, firmness: float) -> None:
        xp, (n, d) = namespace(R), R.shape
        scale = self.scales[min(stage, self.last), :]
        mean = kernels.surprise(self.buffer, R, scale, _SURPRISE_CAP, 0.0)[:, 0] / d
        lines = xp.reshape(self.buffer, (n * self.height, -1)) @ self.across.T
        pooled = xp.reshape(self.down @ xp.reshape(lines, (n, self.height, -1)), (n, d))
        limit = maximum(_PATCH_CONTRAST * mean, _PATCH_LIMIT)
        kernels.discount_patches(W, G, pooled, 1 / limit, firmness, 1.0)


def _blur(side: int) -> np.ndarray:
    """Return the matrix that averages a line of pixels over a Gaussian window."""
    apart = np.subtract.outer(np.arange(side), np.arange(side)) / max(_WINDOW * side, 1.0)
    window = np.exp(-0.5 * apart**2) * (np.abs(apart) < 4)
    return window / window.sum(axis=1, keepdims=True)
