"""The elementwise passes of LRS-RR."""

from .fusing import Cell, Column, Out, fused
from .scalar import clip, maximum, minimum


@fused(n_sums=1, by="row")
def data_pull(U: Out, L: Out, X: Cell, threshold: float, rescale: float) -> tuple:
    """Take the E step and the multiplier step of X = L + E together, without storing E.

    U is the multiplier over the penalty, and `rescale` is the old penalty over the new one. L
    becomes the step to its target, X − E + U − L; working in steps keeps float32 accurate. A NaN
    in X leaves that cell of E free. Sums the squared residual X − L − E.
    """
    old = rescale * U
    new = clip(X - L + old, threshold)
    residual = new - old
    return new, new + residual, residual * residual


@fused()
def code_pull(U: Out, pull: Out, Z: Cell, threshold: float, cap: float, rescale: float) -> tuple:
    """Take the J step (eq. 17) and the multiplier step of Z = J, and add J − U − Z to `pull`.

    The push on a negative code is at most `cap`.
    """
    old = rescale * U
    new = maximum(minimum(Z + old, threshold), -cap)
    return new, pull - new - (new - old)


@fused()
def trim(fit: Out, X: Cell, bound: Column) -> tuple:
    """Replace the fit by X, with each cell kept within the bound of it. NaN keeps the fit."""
    return (fit + clip(X - fit, bound),)


@fused()
def remove_errors(clean: Out, X: Cell, L: Cell, Y1: Cell, mu: float, threshold: float) -> tuple:
    """Write X − E for the E of eq. 12. A NaN in X leaves that cell of E free."""
    U = Y1 / mu
    return (L - U + clip(X - L + U, threshold),)


@fused()
def gradient(G: Out, clean: Cell, D: Cell, Y1: Cell, Y2: Cell, mu: float) -> tuple:
    """Turn G, which holds AZ, into the factor that F_A and F_Z share (eq. 13 and 16)."""
    return (mu * ((G - clean) + (G - D)) - Y1 - Y2,)


@fused()
def descend_codes(F: Out, Z: Cell, J: Cell, Y3: Cell, mu: float, beta: float) -> tuple:
    """Complete F_Z (eq. 16) from its data term in F, and leave Z − F_Z / β there (eq. 15)."""
    return (Z - (F + mu * (Z - J) + Y3) / beta,)
