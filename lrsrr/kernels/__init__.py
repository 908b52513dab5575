"""Elementwise passes, compiled by Numba from scalar formulas."""

from .compiling import compiled
from .fusing import Cell, Column, Out, Row, fused
from .scalar import clip, maximum, minimum, soft, where

__all__ = [
    "Cell",
    "Column",
    "Out",
    "Row",
    "clip",
    "compiled",
    "fused",
    "maximum",
    "minimum",
    "soft",
    "where",
]
