"""Setting the distance at which a row counts as strange."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..arrays import Array, namespace, to_host
from ..robust import NORMAL_MAD, centre_and_spread
from ..rows import Block, map_rows
from ..rows.local import LocalRows, map_each
from . import readings
from .blocks import posterior_of
from .cleaner import Cleaner

_ORDINARY = 0.995  # the share of ordinary rows within each of the two limits
_FARTHEST = 20.0  # Rows that far out are not ordinary, however many of them there are.


def repairs_and_scales(
    parts: Sequence[LocalRows], models: Sequence[Cleaner], single: bool = False
) -> tuple[Array, Array]:
    """Return the rows of some parts, each repaired by its own model, and the rows' scales."""
    found = map_each(parts, _repair_and_scale, [(model, single) for model in models])
    (rows, scales), xp = zip(*found, strict=True), namespace(found[0][0])
    return xp.concat(rows), xp.concat(scales)


def _repair_and_scale(block: Block, model: Cleaner, single: bool) -> tuple[Array, Array]:
    X, posterior = posterior_of(block, model, single)
    return readings.repaired(model, X, posterior), posterior.row_scale


def encoded(X: Array, mean: np.ndarray, encoder: np.ndarray) -> Array:
    """Return (X − mean) encoderᵀ, a block at a time."""
    return map_rows(X, _encode, mean, encoder)


def _encode(block: Block, mean: Array, encoder: Array) -> Array:
    return (block.X - mean) @ encoder.T


def calibrated(model: Cleaner, cleaned: Array, row_scale: Array) -> Cleaner:
    """Return the model with the limits of these rows' distances."""
    shrinkage = model.variances / (1 + model.variances)
    codes = encoded(cleaned, model.centre, shrinkage[:, None] * model.basis / model.unit)
    model = centred_on(model, codes)
    distances = np.maximum(to_host(readings.distances(model, codes, row_scale)), 1e-3)
    limits = [_limit(np.log(column), model.settings.fence) for column in distances.T]
    return replace(model, distance_limits=np.clip(np.exp(limits), 1.0, _FARTHEST))


def centred_on(model: Cleaner, codes: Array) -> Cleaner:
    """Return the model with the centre and spread of the bulk of these codes."""
    centre, spread = centre_and_spread(codes)
    # A weak component may be one row's own, which would put that row absurdly far out.
    strong = np.arange(len(spread)) < max(model.strong_components(codes.shape[0]), 1)
    spread = np.where(strong, np.maximum(spread, 1.0), np.inf)
    return replace(model, code_centre=centre, code_spread=spread)


def _limit(values: np.ndarray, fence: float) -> float:
    """Return a high quantile of the values that are not `fence` deviations above the median."""
    lower, median, upper = np.quantile(values, [0.25, 0.5, 0.75])
    ordinary = values[values <= median + fence * (upper - lower) / (2 * NORMAL_MAD)]
    return float(np.quantile(ordinary, _ORDINARY, method="weibull"))
