"""The model of clean rows: how it is learned, how a row is coded, and what can be read from it."""

from .cleaner import Cleaner
from .columns import Columns
from .problem import CleaningProblem
from .settings import Settings

__all__ = ["Cleaner", "CleaningProblem", "Columns", "Settings"]
