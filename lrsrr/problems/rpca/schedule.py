"""Penalty schedules for principal component pursuit.

The best μ varies a thousandfold between data sets of one scale, and balancing the residuals alone
feeds back on itself. The spectrum is a steadier guide: ADMM is fastest when the threshold 1/μ lies
a few times below the typical singular value that survives it.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...solver import Iteration

_HEIGHT = 3.2  # The typical singular value over the threshold, at the best μ.
_STALLED = 2.5  # Beyond this drift, L is waiting for multipliers that a larger μ would hurry.
_STALLED_IF_EXACT = 0.8
FREE_SWEEPS = 50  # After these the changes fade, since ADMM converges only if μ settles.


@dataclass
class Spectral:
    """Steer μ by the singular values of L. Call `observe` after each sweep."""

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
    """LADMAP's rule: μ never falls, and rises by 1.9 once the iterates have nearly stopped."""

    def after(self, iteration: Iteration) -> float:
        grow = iteration.dual < 0.05 and self.wanted > 1.9
        return min(iteration.penalty * 1.9, self.cap) if grow else iteration.penalty
