"""The part of the compact method that runs on each block of rows.

A block holds X, Y, the row weights w, the codes Z, the scaled multipliers U (of X = Z A + E) and
UJ (of Z = J), and M, which is Z plus the scaled multiplier of its nuclear-norm copy.
"""

from ...arrays import Array, like, namespace
from ...kernels.lrs_rr import code_pull, data_pull, trim
from ...kernels.shrinkage import absolute_residual
from ...rows import Block


def begin(block: Block) -> tuple:
    """Zero the multipliers. Sum what the first T step needs."""
    xp, block.Z = namespace(block.X), like(block.Z, block.X)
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
    support: Array,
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
    step = (G @ A.T + misfit @ feedback + nu * pull) @ gains * (Z @ support)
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


def codes(block: Block) -> Array:
    return block.Z


def measure(block: Block, A: Array, B: Array, b: Array, lift: Array) -> tuple:
    """Sum the parts of the objective, for the codes Z (I + lift)."""
    xp, Z, w = namespace(block.X), block.Z + block.Z @ lift, block.w
    errors = absolute_residual(block.X, Z @ A, 0.0)[:, 0] @ w
    precise = xp.astype(Z, xp.float64)
    gram = (precise.T * xp.astype(w, xp.float64)) @ precise
    return gram, xp.sum(w @ Z), errors, w @ (block.Y - Z @ B - b) ** 2


def errors(block: Block, A: Array) -> Array:
    """Return E, in place of any multiplier, which is no longer needed."""
    xp = namespace(block.X)
    block.U = None
    E = block.X - block.Z @ A
    return xp.where(xp.isnan(E), 0.0, E)


# The steps of `start`. Here a block holds X and w, and a start's scores S or the clipped rows C.


def clip_about(block: Block, centre: Array, bound: Array) -> None:
    block.C = namespace(block.X).zeros_like(block.X) + centre
    trim(block.C, block.X, bound)


def clip_about_fit(block: Block, mean: Array, components: Array, bound: Array) -> tuple:
    """Clip X about the projection of C. Sum the clipped residuals' sizes, and count them."""
    xp, X = namespace(block.X), block.X
    fit = scores(block, mean, components) @ components + mean
    block.C[...] = fit
    trim(block.C, X, bound)
    return block.w @ xp.abs(block.C - fit), block.w @ xp.astype(X == X, X.dtype)


def fill(block: Block, mean: Array, components: Array) -> None:
    xp, X = namespace(block.X), block.X
    block.C = xp.where(X == X, X, like(block.S, X) @ components + mean)


def scores(block: Block, mean: Array, components: Array) -> Array:
    return (block.C - mean) @ components.T


def score_moments(block: Block, mean: Array, components: Array) -> tuple:
    centred, w = block.C - mean, block.w
    return namespace(w).sum(w), w @ centred, ((centred @ components.T).T * w) @ centred


def residual_norms(block: Block, mean: Array, components: Array) -> tuple:
    """Sum the sizes and the squares of the observed cells' residuals."""
    xp, X = namespace(block.X), block.X
    residual = xp.where(X == X, X - like(block.S, X) @ components - mean, 0.0)
    return xp.sum(block.w @ xp.abs(residual)), xp.sum(block.w @ residual**2)
