"""The one outer loop, and what a problem must offer to run on it."""

from .loop import Solver, generator
from .method import Bounds, Method, Problem, Residuals, Run
from .result import Iteration, Result, Status
from .schedules import NO_PENALTY, Balanced, Growing, Schedule

__all__ = [
    "NO_PENALTY",
    "Balanced",
    "Bounds",
    "Growing",
    "Iteration",
    "Method",
    "Problem",
    "Residuals",
    "Result",
    "Run",
    "Schedule",
    "Solver",
    "Status",
    "generator",
]
