"""The passes of principal component pursuit. Its state is M = L + Y/μ, with L = SVT(M, 1/μ)."""

from .fusing import Cell, Out, fused
from .scalar import absolute, clip, minimum, typed, where


@fused(n_sums=2)
def reflect(M: Out, L: Cell, X: Cell, bound: float, rescale: float, relaxation: float) -> tuple:
    """Take the E step and the multiplier step, storing neither E nor the multiplier.

    `bound` is λ/μ, and `rescale` is the old μ over the new one. A NaN in X leaves that cell of E
    free. Sums the squared residual X − L − E, and counts the zeros of E.
    """
    scaled = rescale * (M - L)
    target = X - L + scaled
    kept = clip(target, bound)  # E is the rest of the target.
    residual, zero = kept - scaled, bound - bound
    fitted = where(kept == target, zero + typed(1, bound), zero)
    return L + scaled + relaxation * residual, residual * residual, fitted


@fused(n_sums=2)
def accept(L: Out, new: Cell, M: Cell) -> tuple:
    """Overwrite L. Sums the squared distances from the new L to the old one and to M."""
    change, scaled = new - L, M - new
    return new, change * change, scaled * scaled


@fused(n_sums=2)
def dual_point(Y: Out, M: Cell, L: Cell, X: Cell, penalty: float, weight: float) -> tuple:
    """Write the multiplier, clipped to ±λ and zero where X is missing. Sums |X − L| and X·Y."""
    known = where(X == X, X, L)
    multiplier = where(X == X, clip(penalty * (M - L), weight), weight - weight)
    return multiplier, absolute(known - L), known * multiplier


@fused(n_sums=2)
def magnitudes(X: Cell, cap: float, zero: float, one: float) -> tuple:
    """Sum min(|X|, cap) over the cells that are neither zero nor missing, and count them."""
    size = absolute(X)
    return where(size > zero, minimum(size, cap), zero), where(size > zero, one, zero)
