"""What a run reports."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from ..arrays import Array


class Status(StrEnum):
    """Why a run ended."""

    CONVERGED = "converged"
    MAX_ITER = "max_iter"
    STOPPED = "stopped"  # by the callback


class Iteration(NamedTuple):
    """One line of the history, and what a callback receives."""

    number: int
    primal: float
    dual: float
    gap: float  # NaN where it was not evaluated
    rank: int
    penalty: float
    backend: str
    seconds: float  # since the run began
    svt_seconds: float  # the part of `seconds` spent in backends


@dataclass(frozen=True)
class Result:
    """The outcome of `Solver.solve`.

    Attributes
    ----------
    variables : dict of arrays
        The solution, under the names that the problem documents.
    status : Status
    n_iter : int
    objective : float
        The objective at a feasible point built from the last iterate.
    gap : float or None
        (objective − lower bound) / objective, from a feasible dual point. None if the problem
        is not convex.
    history : dict of arrays
        One value for each iteration under "number", "primal" and "dual" (relative residuals),
        "gap", "rank", "penalty", "backend", "seconds" and "svt_seconds".
    """

    variables: dict[str, Array] = field(repr=False)
    status: Status
    n_iter: int
    objective: float
    gap: float | None
    history: dict[str, np.ndarray] = field(repr=False)
