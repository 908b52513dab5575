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
from .images import Patches, without_solid_patches

if TYPE_CHECKING:
    from .cleaner import Cleaner

_CLIPPED_MEAN = 0.6313  # of min(|x|, 1) for standard normal x
_FIRST_ROW_SCALE = 3.0


class Coding(NamedTuple):
    """Rows explained by a `Cleaner`, in its units."""

    X: Array  # the input, as floats
    codes: Array
    residual: Array  # NaN where missing
    weights: Array  # 1 for a trusted cell, 0 for a wrong or missing one


def code_rows(X: Array, model: "Cleaner", rough: bool = False) -> Coding:
    """Find each row's codes, and which of its cells to trust. `rough` iterates in float32."""
    xp, shape = namespace(X), model.image_shape
    visible = without_solid_patches(X, shape) if shape and model.hides_solid_patches else X
    R = xp.empty_like(X)
    kernels.standardise(R, visible, like(model.centre, X), like(model.unit, X))
    found = _reweigh(xp.astype(xp.clip(R, -1e30, 1e30), xp.float32) if rough else R, model)
    return Coding(X, *(xp.astype(array, X.dtype, copy=False) for array in found))


def _reweigh(R: Array, model: "Cleaner") -> tuple[Array, Array, Array]:
    """Return the codes, the residual (in place of the standardised rows R) and the weights."""
    xp, shape = namespace(R), model.image_shape
    V, variances, scales = (like(a, R) for a in (model.basis, model.variances, model.scales))
    strictness, tiny = like(1 / model.cutoffs, R), float(xp.finfo(R.dtype).smallest_normal)
    W, G = xp.empty_like(R), xp.empty_like(R)
    observed = maximum(xp.sum(xp.astype(R == R, R.dtype), axis=1), 1.0)
    missing, enough = R.shape[1] - observed, _CLIPPED_MEAN * observed
    row_scale = xp.full_like(observed, _FIRST_ROW_SCALE)
    Z = direction = last_gradient = like(np.zeros((R.shape[0], V.shape[0])), R)
    patches = Patches(shape, R) if shape else None
    # A hidden region is predicted less well than a single cell, so its scale stops falling early.
    coarse = int(np.sum(model.levels >= 0.1 * model.variances.max(initial=0)))
    levels, last_size = model.levels.tolist(), xp.ones_like(observed)

    for stage, level in enumerate([*levels, None]):
        sizes = kernels.weigh(W, G, R, scales[stage, :], 1 / row_scale, strictness, 1.0)[:, 0]
        # A row that fits badly all over is unusual, not corrupt, so its limits widen.
        row_scale = maximum(row_scale * ((sizes - missing) / enough) ** 2, 1.0)
        if patches:
            patches.discount(W, G, R, scales[min(stage, coarse), :], firmness=stage / len(levels))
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
    return Z, R, W
