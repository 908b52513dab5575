"""A ridge over more rows than the sample holds, from sums over blocks."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from ..arrays import Array, namespace
from ..cleaning.cleaner import Cleaner, read_block
from ..cleaning.readings import repaired
from ..rows import Block, split_rows
from .ridge import RidgeFit, influence

_ROBUST_PASSES = 10


def extend_to_all_rows(
    X: Array,
    Y: np.ndarray,
    weights: np.ndarray,
    cleaner: Cleaner,
    unit: np.ndarray,
    pilot: RidgeFit,
    loss: str,
) -> RidgeFit:
    """Carry a fit on a sample over to every row, by the normal equations, at the same strength."""
    offset, total = np.average(Y, axis=0, weights=weights), weights.sum()
    rows = split_rows(X, Y=Y - offset, w=weights)
    gram, sums, cross = rows.sum(_moments, cleaner, cleaner.centre, unit, loss != "squared")
    mean, response_sums = sums / total, np.zeros(Y.shape[1])
    gram -= total * np.outer(mean, mean)
    strengths = np.maximum(pilot.strength, 1e-14 * np.trace(gram))
    systems = {s: cho_factor(gram + s * np.eye(len(gram))) for s in np.unique(strengths)}
    coef = pilot.coef * unit[:, None]
    intercept = pilot.intercept + cleaner.centre @ pilot.coef - offset
    for _ in range(1 if loss == "squared" else _ROBUST_PASSES):
        if loss != "squared":
            cross, response_sums = rows.sum(_believed_moments, coef, intercept, pilot.limit, loss)
        cross = cross - np.outer(mean, response_sums)
        solved = [cho_solve(systems[s], side) for s, side in zip(strengths, cross.T, strict=True)]
        coef = np.column_stack(solved)
        intercept = response_sums / total - mean @ coef
    coef = coef / unit[:, None]
    return pilot._replace(coef=coef, intercept=intercept + offset - cleaner.centre @ coef)


def _moments(block: Block, cleaner: Cleaner, centre: Array, unit: Array, keep: bool) -> tuple:
    xp = namespace(block.X)
    rows = (read_block(block, cleaner, repaired) - centre) / unit
    block.rows = rows if keep else None
    # Squaring in float32 would lose the small components, which may carry the signal.
    rows, Y, w = (xp.astype(array, xp.float64) for array in (rows, block.Y, block.w))
    weighted = rows.T * w
    return weighted @ rows, w @ rows, weighted @ Y


def _believed_moments(
    block: Block, coef: Array, intercept: Array, limit: Array, loss: str
) -> tuple:
    fitted = block.rows @ coef + intercept
    believed = (fitted + influence(block.Y - fitted, limit, loss)) * block.w[:, None]
    return block.rows.T @ believed, namespace(believed).sum(believed, axis=0)
