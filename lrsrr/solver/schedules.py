"""How the augmented Lagrangian's penalty moves between sweeps."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from .result import Iteration

_HEIGHT = 3.2  # The typical singular value over the threshold, at the best μ.
_STALLED = 2.5  # Beyond this drift, L is waiting for multipliers that a larger μ would hurry.
_STALLED_IF_EXACT = 0.8
FREE_SWEEPS = 50  # After these the changes fade, since ADMM converges only if μ settles.
_STATIONARY = 1e-2  # The dual residual at which the objective has settled.
PATIENCE = 30  # Sweeps before `Annealed` forces the penalty up.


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


#: For a method that has no augmented Lagrangian, and ignores the penalty.
NO_PENALTY = Growing(0.0)


@dataclass(frozen=True)
class Balanced:
    """Keep the primal residual within `slack` times `ratio` times the dual one.

    The penalty moves by `factor`, and after `freely` iterations only at every tenth, since ADMM
    converges only if it settles. It stays between `floor` and `cap`.
    """

    start: float
    factor: float = 2.0
    slack: float = 3.0
    ratio: float = 1.0
    freely: int = FREE_SWEEPS
    floor: float = 0.0
    cap: float = math.inf

    def after(self, iteration: Iteration) -> float:
        if iteration.number <= self.freely or iteration.number % 10 == 0:
            goal = self.ratio * iteration.dual
            if iteration.primal > self.slack * goal:
                return min(iteration.penalty * self.factor, self.cap)
            if goal > self.slack * iteration.primal:
                return max(iteration.penalty / self.factor, self.floor)
        return iteration.penalty


@dataclass
class Spectral:
    """Steer μ by the singular values of L, in principal component pursuit.

    The best μ varies a thousandfold between data sets of one scale, and balancing the residuals
    alone feeds back on itself. The spectrum is a steadier guide: ADMM is fastest when the threshold
    1/μ lies a few times below the typical singular value that survives it.

    Call `observe` after each sweep.
    """

    start: float
    #: How far the multiplier moved in the last sweep, over how far L did.
    drift: float = 1.0
    #: Whether the rank stands clear of the threshold, as it does when recovery is exact.
    #: Each tenfold rise of μ then gains about a digit.
    exact: bool = False
    #: The factor by which μ should change.
    wanted: float = 1.0
    cap: float = math.inf
    sweeps: int = 0

    def observe(self, heights: np.ndarray, drift: float, cap: float) -> None:
        """`heights` are L's singular values over the threshold; `cap` is the μ rounding allows."""
        self.drift, self.cap, self.sweeps = drift, cap, self.sweeps + 1
        if not len(heights):
            self.exact, self.wanted = False, math.inf
            return
        self.exact = self.sweeps <= FREE_SWEEPS and heights[-1] > 2
        height = math.exp(np.log1p(heights).mean())
        stalled = _STALLED_IF_EXACT if self.exact else _STALLED
        self.wanted = max(_HEIGHT / height * math.sqrt(drift), drift / stalled)

    def after(self, iteration: Iteration) -> float:
        fastest = 1.5 if iteration.rank and not self.exact else 2.0
        factor = min(max(self.wanted, 0.8), fastest)
        fade = min(1.0, FREE_SWEEPS / iteration.number) ** 1.1
        return min(iteration.penalty * factor**fade, self.cap)


class Adaptive(Spectral):
    """LADMAP's rule: μ never falls, and rises by 1.9 if the iterates and the spectrum agree."""

    def after(self, iteration: Iteration) -> float:
        grow = iteration.dual < 0.05 and self.wanted > 1.9
        return min(iteration.penalty * 1.9, self.cap) if grow else iteration.penalty


class Annealed(Spectral):
    """At a fixed μ a nonconvex problem can cycle for ever, so in the end μ only grows."""

    stationary = False

    def after(self, iteration: Iteration) -> float:
        self.stationary |= iteration.dual < _STATIONARY
        if self.stationary:  # Only feasibility is left, and a larger μ hurries it.
            return min(3 * iteration.penalty, self.cap)
        if iteration.number < PATIENCE:
            return super().after(iteration)
        return min(1.2 * iteration.penalty, self.cap)
