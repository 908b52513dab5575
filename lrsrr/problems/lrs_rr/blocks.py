"""The part of the compact method that runs on each block of rows.

A block holds X, Y, the row weights w, the codes Z, the scaled multipliers U (of X = Z A + E) and
UJ (of Z = J), and M, which is Z plus the scaled multiplier of its nuclear-norm copy.
"""

from ...arrays import Array, namespace
from ...cleaning import Cleaner
from ...kernels.lrs_rr import code_pull, data_pull
from ...kernels.shrinkage import absolute_residual
from ...rows import Block


def project(
    block: Block, cleaner: Cleaner, rough: bool, mean: Array, encoder: Array, shift: Array
) -> None:
    """Start the codes from the rows, as the survey's model cleans them."""
    block.Z = (cleaner.mended(cleaner.code(block.X, rough)) - mean) @ encoder + shift


def begin(block: Block, lift: Array) -> tuple:
    """Lift the codes and zero the multipliers. Sum what the first T step needs."""
    xp, block.Z = namespace(block.X), block.Z + lift
    block.U, block.UJ, block.M = xp.zeros_like(block.X), xp.zeros_like(block.Z), block.Z
    weighted = block.Z.T * block.w
    return weighted @ block.Z, weighted @ block.Y


def advance(
    block: Block,
    A: Array,
    B: Array,
    b: Array,
    feedback: Array,
    gains: Array,
    remainder: Array,
    thresholds: tuple[float, float, float],
    rescale: float,
    nu: float,
) -> tuple:
    """Update E, the two copies of Z, their multipliers and then Z. Sum what the A step needs."""
    Z, w = block.Z, block.w
    G = Z @ A
    infeasible = data_pull(block.U, G, block.X, thresholds[0], rescale)[:, 0] @ w
    UZ = block.M @ remainder  # what thresholding takes off M is the new multiplier
    pull = block.M - Z - (1 + rescale) * UZ
    code_pull(block.UJ, pull, Z, *thresholds[1:], rescale)
    misfit = block.Y - Z @ B - b
    step = (G @ A.T + misfit @ feedback + nu * pull) @ gains
    block.Z = Z = Z + step
    block.M = Z + rescale * UZ
    weighted = Z.T * w
    return (
        weighted @ G,
        weighted @ step,
        weighted @ Z,
        weighted @ misfit,
        (block.M.T * w) @ block.M,
        (step.T * w) @ step,
        infeasible,
    )


def codes(block: Block, weightless_too: bool) -> Array:
    return block.Z if weightless_too else block.Z * namespace(block.w).sign(block.w)[:, None]


def measure(block: Block, A: Array, B: Array, b: Array, shift: Array) -> tuple:
    """Sum the parts of the objective, for the codes plus `shift`."""
    xp, Z, w = namespace(block.X), block.Z + shift, block.w
    errors = absolute_residual(block.X, Z @ A, 0.0)[:, 0] @ w
    precise = xp.astype(Z, xp.float64)
    gram = (precise.T * xp.astype(w, xp.float64)) @ precise
    return gram, xp.sum(w @ Z), errors, w @ (block.Y - Z @ B - b) ** 2


def errors(block: Block, A: Array) -> Array:
    """Return E, in place of the multiplier that is no longer needed."""
    xp = namespace(block.X)
    del block.U
    E = block.X - block.Z @ A
    return xp.where(xp.isnan(E), 0.0, E)
