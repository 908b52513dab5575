"""What a block of rows does in principal component pursuit. It holds X, L and M = L + Y/μ."""

import operator
from functools import reduce

from numpy.random import Generator

from ...arrays import Array, namespace
from ...backends import Thresholder, spectral_norm
from ...kernels import pursuit, where
from ...rows import Block


def measure(block: Block, cap: float) -> tuple:
    sums = pursuit.magnitudes(block.X, cap, 0, 1)
    return sums[0], sums[1]


def start(block: Block, cap: float) -> tuple:
    """Start L at X, clipped to ±cap and zero where missing. Return ‖L‖²."""
    xp = namespace(block.X)
    block.L, block.M = xp.zeros_like(block.X), xp.zeros_like(block.X)
    energy = pursuit.reflect(block.L, block.M, block.X, cap, 1, 1)
    block.M[...] = block.L
    return (energy[0],)


def reflect(block: Block, bound: float, rescale: float, relaxation: float) -> tuple:
    sums = pursuit.reflect(block.M, block.L, block.X, bound, rescale, relaxation)
    return sums[0], sums[1]


def dual_point(block: Block, Y: Array, penalty: float, weight: float) -> tuple:
    sums = pursuit.dual_point(Y, block.M, block.L, block.X, penalty, weight)
    return sums[0], sums[1]


def low_rank(block: Block) -> Array:
    return block.L


def sparse(block: Block) -> Array:
    """Return X − L, and free the iterate that it replaces."""
    block.M = block.spare = None
    errors = block.X - block.L
    return where(errors == errors, errors, 0.0)


def _accept(block: Block, L: Array) -> tuple:
    sums = pursuit.accept(block.L, L, block.M)
    return sums[0], sums[1]


# With the whole matrix in one block


def threshold(block: Block, thresholder: Thresholder, level: float) -> tuple:
    block.factors = thresholder(block.M, level)
    block.spare = block.factors.product(getattr(block, "spare", None))
    return *_accept(block, block.spare), block.factors.s


def certify(block: Block, penalty: float, weight: float, tolerance: float, rng: Generator) -> tuple:
    sums = dual_point(block, block.spare, penalty, weight)
    return *sums, spectral_norm(block.spare, tolerance, rng)


def components(block: Block) -> Array:
    return block.factors.Vt


# With many blocks, coupled through d × d sums


def reflect_and_square(block: Block, bound: float, rescale: float, relaxation: float) -> tuple:
    return *reflect(block, bound, rescale, relaxation), *square(block)


def square(block: Block, basis: Array | None = None) -> tuple:
    """Return the Gram matrix of M, or of M in another basis, in double precision."""
    xp = namespace(block.M)
    M = xp.astype(block.M if basis is None else block.M @ basis, xp.float64, copy=False)
    return (M.T @ M,)


def project(block: Block, rough: bool, *factors: Array) -> tuple:
    """Set L to M times the factors; if `rough`, in single precision, which is twice as fast."""
    xp, dtype = namespace(block.M), block.M.dtype
    arrays = [xp.astype(x, xp.float32 if rough else dtype, copy=False) for x in (block.M, *factors)]
    return _accept(block, reduce(operator.matmul, arrays))


def square_dual_point(block: Block, penalty: float, weight: float) -> tuple:
    Y = namespace(block.M).empty_like(block.M)
    return *dual_point(block, Y, penalty, weight), Y.T @ Y


def scores(block: Block, basis: Array) -> Array:
    return block.L @ basis
