"""The pass that ends a sweep of Douglas–Rachford splitting."""

from .fusing import Cell, Out, fused


@fused(n_sums=3)
def relaxed_step(
    step: Out, image: Out, point: Cell, x: Cell, coupled: Cell, previous: Cell, relaxation: float
) -> tuple:
    """Write the step of the fixed-point map, and where it leads.

    Sums the squares of the primal residual, of the change in x, and of the point.
    """
    apart, moved = coupled - x, x - previous
    step = relaxation * apart
    return step, point + step, apart * apart, moved * moved, point * point
