"""How the augmented Lagrangian's penalty moves between sweeps."""

import math
from dataclasses import dataclass
from typing import Protocol

from .result import Iteration


class Schedule(Protocol):
    """A starting penalty, and the rule for the next one."""

    @property
    def start(self) -> float: ...

    def after(self, iteration: Iteration) -> float: ...


@dataclass(frozen=True)
class Growing:
    """Multiply by `factor` up to `cap`; as in LADMAP, only while the dual residual is `below`."""

    start: float
    factor: float = 1.0
    cap: float = math.inf
    below: float = math.inf

    def after(self, iteration: Iteration) -> float:
        grow = iteration.dual < self.below
        return min(self.cap, iteration.penalty * self.factor) if grow else iteration.penalty


@dataclass(frozen=True)
class Balanced:
    """Keep the primal residual within `slack` times `ratio` times the dual one.

    The penalty moves by `factor`, and after `freely` iterations only at every tenth, since ADMM
    converges only if it settles.
    """

    start: float
    factor: float = 2.0
    slack: float = 3.0
    ratio: float = 1.0
    freely: int = 50

    def after(self, iteration: Iteration) -> float:
        if iteration.number <= self.freely or iteration.number % 10 == 0:
            goal = self.ratio * iteration.dual
            if iteration.primal > self.slack * goal:
                return iteration.penalty * self.factor
            if goal > self.slack * iteration.primal:
                return iteration.penalty / self.factor
        return iteration.penalty
