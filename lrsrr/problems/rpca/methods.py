"""Two algorithms for principal component pursuit, with one sweep and one certificate."""

import math
from typing import Protocol

import numpy as np

from ...arrays import Array, like
from ...backends import Thresholder
from ...rows import Rows
from ...solver import Bounds, Method, Residuals, Run
from ...solver.schedules import FREE_SWEEPS, Adaptive, Spectral
from . import steps
from .layouts import Layout, best_layout

_START_CAP = 8  # In typical cells. Larger ones start clipped.
_HEADROOM = 2000  # 1/μ stays this far above the rounding error in L, or the multiplier is noise.


class Pursuit(Protocol):
    """A problem with the terms ‖L‖_* + λ‖X − L‖₁."""

    @property
    def X(self) -> Array: ...

    @property
    def noise_penalty(self) -> float: ...


class Splitting(Method):
    """Over-relaxed ADMM in its Douglas–Rachford form, which stores neither E nor the multiplier.

    No step or residual depends on the size of a gross error, only on its sign. The objective
    does, so a small relative gap alone would say little about L: the residuals must be small too.
    """

    tol = 1e-3
    max_iter = 3000
    schedule: Spectral
    schedule_type = Spectral

    def __init__(self, problem: Pursuit, run: Run) -> None:
        if not 0 < problem.noise_penalty < math.inf:
            raise ValueError(f"noise_penalty must be positive, not {problem.noise_penalty!r}.")
        self.weight = float(problem.noise_penalty)
        self.layout = self.lay_out(problem, run.thresholder())
        self.layout.thresholder.tolerance = 1e-2
        self.layout.thresholder.thorough = not self.convex  # The gap would show a missed value.
        rows = self.layout.rows
        self.scale = _typical_size(rows)
        (energy,) = rows.sum(steps.start, _START_CAP * self.scale)
        # Noise of this energy has no singular value above the first threshold: the rank starts low.
        self.penalty = 1 / (math.sqrt(energy) * sum(side**-0.5 for side in rows.shape) or 1.0)
        self.schedule = self.schedule_type(self.penalty)

    def lay_out(self, problem: Pursuit, thresholder: Thresholder) -> Layout:
        return best_layout(problem.X)(problem.X, thresholder)

    def relaxation(self) -> float:
        """Overshoot most where progress is a slow drift; it would make the first sweeps ring."""
        if self.schedule.sweeps < 10 and self.schedule.drift <= 1:
            return 1.0
        return 1.2 if self.schedule.exact else 1.8

    def sweep(self, penalty: float) -> Residuals:
        layout, relaxation = self.layout, self.relaxation()
        residual = layout.reflect(self.weight / penalty, self.penalty / penalty, relaxation)
        change, multiplier = layout.threshold(1 / penalty)
        self.penalty = penalty

        size = (
            float(np.linalg.norm(layout.values)) or self.scale * math.prod(layout.rows.shape) ** 0.5
        )
        rounding = float(np.finfo(layout.rows.dtype).eps) * size
        # M moved by relaxation × residual, which L and the multiplier share at about right angles.
        drift = math.sqrt(max(relaxation**2 * residual / change - 1, 0)) if change else math.inf
        self.dual = math.sqrt(change / (multiplier or 1.0))
        self.schedule.observe(layout.values * penalty, drift, 1 / (_HEADROOM * rounding))
        layout.thresholder.tolerance = min(1e-2, 0.1 * math.sqrt(max(residual, change)) / size)
        return Residuals(math.sqrt(residual) / size, self.dual)

    def overfits(self) -> bool:
        """Tell whether L has more degrees of freedom, r (n + d − r), than cells that it fits."""
        rank = len(self.layout.values)
        return bool(rank * (sum(self.layout.rows.shape) - rank) > self.layout.fitted)

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        # A multiplier that settles long before L does is another sign of exact recovery.
        settled = residuals.dual < tol and self.schedule.sweeps < FREE_SWEEPS
        exact = self.schedule.exact or (settled and not self.overfits())
        cheap_digits = exact and self.penalty < self.schedule.cap / 2
        primal = tol / (1000 if cheap_digits else 10)
        return residuals.primal <= primal and residuals.dual <= 5 * tol

    def bounds(self) -> Bounds:
        """The dual is to maximise ⟨X, Y⟩ over ‖Y‖₂ ≤ 1 and |Y| ≤ λ."""
        errors, inner, norm = self.layout.certify(
            self.penalty, self.weight, min(self.dual / 20, 1e-4)
        )
        return Bounds(float(self.layout.values.sum()) + self.weight * errors, inner / max(norm, 1))

    def variables(self) -> dict[str, Array]:
        components = self.layout.components()
        low_rank, sparse = self.layout.parts()
        return {
            "low_rank": low_rank,
            "sparse": sparse,
            "singular_values": like(self.layout.values, components),
            "components": components,
        }


class ExactOnly(Splitting):
    """Give up, with no lower bound, once exact recovery is out of reach.

    The gross errors have been found by then, and the sweeps that remain are the dearest, since the
    rank is high.
    """

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        return self.overfits() or super().nearly_done(residuals, tol)

    def bounds(self) -> Bounds:
        bounds = super().bounds()
        return Bounds(bounds.objective) if self.overfits() else bounds


class Ladmap(Splitting):
    """LADMAP. The constraint's operators are identities, so its linearised steps are exact."""

    max_iter = 10_000
    schedule_type = Adaptive

    def relaxation(self) -> float:
        return 1.0


def _typical_size(rows: Rows) -> float:
    """Return the mean size of a nonzero cell, each capped at twice that mean.

    Like the median it ignores gross errors, but it is made of sums, so blocks do not change it.
    """
    size = math.sqrt(np.finfo(rows.dtype).max)
    while True:
        total, count = rows.sum(steps.measure, 2 * size)
        size, previous = float(total / count) if count else 1.0, size
        if size > 0.8 * previous:
            return size
