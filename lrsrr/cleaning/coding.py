"""Robust coding of rows on a Gaussian subspace model, by graduated reweighting.

The assumed noise starts high, so that only the leading components can move and a wild cell
cannot be absorbed. It falls stage by stage to the true level. Each stage reweighs the cells and
takes one accelerated gradient step. Rows never interact.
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
_CREDIBLE = 30.0  # times the model's noise
_MOMENTUM = 0.5


class Coding(NamedTuple):
    """Rows explained by a `Cleaner`, in its units."""

    X: Array  # the input, as floats
    codes: Array
    residual: Array  # NaN where missing
    weights: Array  # 1 for a trusted cell, 0 for a wrong or missing one
    credit: Array  # 1, or less for a row so noisy that only its leading components can be believed


def code_rows(X: Array, model: "Cleaner", rough: bool = False) -> Coding:
    """Find each row's codes, and which of its cells to trust. `rough` iterates in float32."""
    xp, shape = namespace(X), model.image_shape
    visible = without_solid_patches(X, shape) if shape and model.hides_solid_patches else X
    R = xp.empty_like(X)
    kernels.standardise(R, visible, like(model.centre, X), like(model.unit, X))
    found = _reweigh(xp.astype(xp.clip(R, -1e30, 1e30), xp.float32) if rough else R, model)
    return Coding(X, *(xp.astype(array, X.dtype, copy=False) for array in found))


def _reweigh(R: Array, model: "Cleaner") -> tuple[Array, ...]:
    """Return the rest of a `Coding`. The standardised rows R turn into the residual."""
    xp, shape = namespace(R), model.image_shape
    V, variances, scales = (like(a, R) for a in (model.basis, model.variances, model.scales))
    strictness = like(model.strictness, R)
    W, G = xp.empty_like(R), xp.empty_like(R)
    observed = maximum(xp.sum(xp.astype(R == R, R.dtype), axis=1), 1.0)
    missing, enough = R.shape[1] - observed, _CLIPPED_MEAN * observed
    row_scale = xp.full_like(observed, _FIRST_ROW_SCALE)
    Z = behind = like(np.zeros((R.shape[0], V.shape[0])), R)
    patches = Patches(shape, R) if shape else None
    # A hidden region is predicted less well than a single cell, so its scale stops falling early.
    coarse = int(np.sum(model.levels >= 0.1 * model.variances.max(initial=0)))
    levels = model.levels.tolist()

    for stage, level in enumerate([*levels, None]):
        sizes = kernels.weigh(W, G, R, scales[stage, :], 1 / row_scale, strictness[stage, :], 1.0)[
            :, 0
        ]
        # A row that fits badly all over is unusual, not corrupt, so its limits widen.
        row_scale = maximum(row_scale * ((sizes - missing) / enough) ** 2, 1.0)
        credit = 1 / maximum(row_scale / _CREDIBLE, 1.0) ** 2
        if patches:
            patches.discount(W, G, R, scales[min(stage, coarse), :], firmness=stage / len(levels))
        if level is None:
            break
        prior = (level / credit)[:, None] / variances
        ahead = Z + (G @ V.T - Z * prior) / (1 + prior)
        step = ahead - Z + (_MOMENTUM * (stage < len(levels) - 1)) * (ahead - behind)
        behind, Z = ahead, Z + step
        R -= step @ V
    return Z, R, W, credit
