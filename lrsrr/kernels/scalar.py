"""What formulas are built from. Each works on numbers inside Numba and on arrays outside it."""

from collections.abc import Callable
from typing import Any

import numpy as np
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


def typed(number: float, like: Any) -> Any:
    """Return a constant that does not widen the precision of `like`."""
    return float(number)


@overload(typed)
def _typed(number: Any, like: Any) -> Callable[..., Any]:
    def cast(number: Any, like: Any) -> Any:
        return type(like)(number)

    return cast


def sqrt(x: Any) -> Any:
    """Return the square root."""
    return namespace(x).sqrt(x)


@overload(sqrt)
def _sqrt(x: Any) -> Callable[..., Any]:
    def root(x: Any) -> Any:
        return np.sqrt(x)

    return root


@register_jitable
def maximum(x: Any, floor: Any) -> Any:
    """Return max(x, floor). NaN gives the floor."""
    return where(x > floor, x, floor)


@register_jitable
def minimum(x: Any, ceiling: Any) -> Any:
    """Return min(x, ceiling). NaN gives the ceiling."""
    return where(x < ceiling, x, ceiling)


@register_jitable
def absolute(x: Any) -> Any:
    """Return |x|. CuPy cannot trace Python's own `abs`."""
    return maximum(x, -x)


@register_jitable
def clip(x: Any, bound: Any) -> Any:
    """Project x on [-bound, bound]. NaN, a missing cell, gives zero."""
    return where(x == x, maximum(minimum(x, bound), -bound), bound - bound)


@register_jitable
def soft(x: Any, threshold: Any) -> Any:
    """Shrink x towards zero by the threshold."""
    return x - clip(x, threshold)
