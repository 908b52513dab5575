"""The contract between the loop and the maths."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..arrays import Array
from ..backends import Backend, Thresholder
from .result import Result
from .schedules import Schedule


class Residuals(NamedTuple):
    """How far a sweep is from feasible and from stationary, both free of units."""

    primal: float
    dual: float


class Bounds(NamedTuple):
    """The objective at a feasible point and, if the problem is convex, a dual lower bound."""

    objective: float
    lower: float | None = None

    @property
    def gap(self) -> float | None:
        if self.lower is None:
            return None
        return max(self.objective - self.lower, 0.0) / (abs(self.objective) or 1.0)


@dataclass
class Run:
    """What belongs to one call of `Solver.solve`."""

    backend: Backend
    rng: np.random.Generator
    warm_start: Result | None = None
    thresholders: list[Thresholder] = field(default_factory=list)

    def thresholder(self) -> Thresholder:
        """Return the SVT for one nuclear term. The history reports the first one's rank."""
        self.thresholders.append(Thresholder(self.backend, self.rng))
        return self.thresholders[-1]


class Method(ABC):
    """The iterates of one algorithm on one problem, built as `method(problem, run)`."""

    schedule: Schedule
    #: Whether `bounds` gives a lower bound, so that the run stops on the duality gap.
    convex: bool = True
    #: Defaults for a `Solver` that leaves them open.
    tol: float = 1e-4
    max_iter: int = 1000

    @abstractmethod
    def sweep(self, penalty: float) -> Residuals:
        """Update every variable once."""

    @abstractmethod
    def bounds(self) -> Bounds:
        """Evaluate the current iterate. This may cost as much as a sweep."""

    @abstractmethod
    def variables(self) -> dict[str, Array]:
        """Return the solution. Called once, last, so it may consume the iterates."""

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        """Tell whether to stop or, if the problem is convex, to start evaluating the gap."""
        return max(residuals) <= (10 * tol if self.convex else tol)


class Problem(Protocol):
    """Data and weights, with the algorithms that solve them."""

    @property
    def methods(self) -> Mapping[str, Callable[[Any, Run], Method]]:
        """The algorithms by name. "auto" is always among them."""
