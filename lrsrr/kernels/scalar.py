"""What formulas are built from. Each works on numbers inside Numba and on arrays outside it."""

from collections.abc import Callable
from typing import Any

from numba.extending import overload, register_jitable

from ..arrays import namespace


def where(condition: Any, chosen: Any, otherwise: Any) -> Any:
    """Return `chosen` where `condition` holds, else `otherwise`."""
    return namespace(condition).where(condition, chosen, otherwise)


@overload(where)
def _where(condition: Any, chosen: Any, otherwise: Any) -> Callable[..., Any]:
    def select(condition: Any, chosen: Any, otherwise: Any) -> Any:
        return chosen if condition else otherwise

    return select


@register_jitable
def maximum(x: Any, floor: Any) -> Any:
    """Return max(x, floor). NaN gives the floor."""
    return where(x > floor, x, floor)


@register_jitable
def minimum(x: Any, ceiling: Any) -> Any:
    """Return min(x, ceiling). NaN gives the ceiling."""
    return where(x < ceiling, x, ceiling)


@register_jitable
def clip(x: Any, bound: Any) -> Any:
    """Project x on [-bound, bound]. NaN, a missing cell, gives zero."""
    return where(x == x, maximum(minimum(x, bound), -bound), bound - bound)


@register_jitable
def soft(x: Any, threshold: Any) -> Any:
    """Shrink x towards zero by the threshold."""
    return x - clip(x, threshold)
