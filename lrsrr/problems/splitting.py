"""ADMM in Douglas–Rachford form with Anderson acceleration, for the self-expressive models.

It minimises Σ_j f_j(x_j) + h(x_1, x_2, ...) from the proximal operators of the f_j and of h.
The whole state is one point p_j = x_j + y_j / μ_j for each term, where y_j is the multiplier, so
a sweep is a fixed-point map that can be extrapolated.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from array_api_compat import device

from ..arrays import Array, like, namespace, to_host
from ..kernels.splitting import relaxed_step
from ..solver import Balanced, Method, Residuals
from .penalties import TINY, Nuclear, RowPenalty

_DAMPING = 1e-3  # Without it, nearly parallel steps turn rounding errors into leaps.


class Term(NamedTuple):
    """One f_j, its variable and multiplier at the start, and its share of the ADMM penalty."""

    penalty: Nuclear | RowPenalty
    start: Array
    multiplier: Array
    stiffness: float = 1.0


class Anderson:
    """Extrapolate p ← p + step(p) to the mix of recent images that has the shortest step."""

    def __init__(self, depth: int, point: Array) -> None:
        xp, shape = namespace(point), (depth + 1, point.shape[0])
        self.steps, self.images = (
            xp.zeros(shape, dtype=point.dtype, device=device(point)) for _ in range(2)
        )
        self.products = np.zeros((depth + 1, depth + 1))
        self.count = 0

    def next_rows(self) -> tuple[Array, Array]:
        """Return the rows in which to write the next step and its image."""
        slot = self.count % len(self.products)
        return self.steps[slot : slot + 1, :], self.images[slot : slot + 1, :]

    def extrapolate(self, products: np.ndarray) -> Array:
        """Return the next point, given the products of all the steps with the latest."""
        size = len(self.products)
        slot, last, used = self.count % size, (self.count - 1) % size, min(self.count + 1, size)
        self.products[slot] = self.products[:, slot] = products
        weights = np.zeros(size)
        if self.count > 1 and products[slot] > 2 * self.products[last, last]:
            weights[last], self.count = 1, 0  # That leap failed: take the plain step instead.
        else:
            gram = self.products[:used, :used]
            gram = gram / (gram.trace() or 1)
            gram += np.diag(_DAMPING * gram.diagonal() + 1e-14)
            weights[:used] = np.linalg.solve(gram, np.ones(used))
            self.count += 1
        return like(weights / weights.sum(), self.images) @ self.images


class Splitting(Method):
    """A subclass calls `begin`, and supplies `couple`, `bounds` and `variables`.

    After a sweep, `x[j]` is the output of term j's proximal operator, `multiplier(j)` is a
    subgradient there, and `penalties[j]` is μ_j.
    """

    #: Past steps kept for extrapolation. Each holds two copies of the variables.
    depth = 4
    relaxation = 1.5
    #: How unequal the residuals may be before the penalty moves.
    slack = 10.0
    max_iter = 3000

    point: Array

    def begin(self, penalty: float, *terms: Term) -> None:
        # The start has the right scale, and degenerate problems would drag the penalty far from it.
        self.schedule = Balanced(
            penalty, slack=self.slack, ratio=0.5, freely=0, floor=penalty / 4, cap=8 * penalty
        )
        self.norms = [term.penalty for term in terms]
        self.roots = [math.sqrt(term.stiffness) for term in terms]
        self.x = [term.start for term in terms]
        self.penalty = penalty
        self._aim([term.multiplier for term in terms])
        self.anderson = Anderson(self.depth, self.point)
        self.previous = self._pack(self.x)
        self._demand(1.0)

    @property
    def penalties(self) -> list[float]:
        return [self.penalty * root**2 for root in self.roots]

    def multiplier(self, j: int) -> Array:
        return self.penalties[j] * (self.points[j] - self.x[j])

    @abstractmethod
    def couple(self, targets: list[Array]) -> list[Array]:
        """Minimise h(z) + Σ_j μ_j ‖z_j − targets_j‖² / 2."""

    def sweep(self, penalty: float) -> Residuals:
        xp = namespace(self.point)
        self.points = self._unpack(self.point)
        terms = zip(self.norms, self.points, self.penalties, strict=True)
        self.x = [norm.prox(point, 1 / mu) for norm, point, mu in terms]
        if penalty != self.penalty:
            multipliers = [self.multiplier(j) for j in range(len(self.x))]
            self.penalty, self.anderson.count = penalty, 0
            self._aim(multipliers)
        x = self._pack(self.x)
        coupled = self._pack(self.couple(self._unpack(2 * x - self.point)))
        step, image = self.anderson.next_rows()
        as_rows = (vector[None, :] for vector in (self.point, x, coupled, self.previous))
        squares = relaxed_step(step, image, *as_rows, self.relaxation)
        # The one transfer from a device that this loop adds to the backend's.
        sums = to_host(xp.concat([squares, self.anderson.steps @ step[0, :]]))
        self.point, self.previous = self.anderson.extrapolate(sums[3:]), x
        apart, moved, size = np.sqrt(sums[:3]).tolist()
        residuals = Residuals(apart / (size + TINY), moved / (size + TINY))
        self._demand(residuals.primal)
        return residuals

    def nearly_done(self, residuals: Residuals, tol: float) -> bool:
        return residuals.primal <= math.sqrt(tol)

    def _demand(self, residual: float) -> None:
        """Ask of the backends an accuracy well beyond that of the iterates, and no more."""
        self.roughness = residual
        for norm in self.norms:
            if isinstance(norm, Nuclear):
                norm.thresholder.tolerance = min(max(1e-2 * residual, 1e-10), 1e-4)

    def _aim(self, multipliers: Sequence[Array]) -> None:
        terms = zip(self.x, multipliers, self.penalties, strict=True)
        self.points = [x + y / mu for x, y, mu in terms]
        self.point = self._pack(self.points)

    def _pack(self, blocks: Sequence[Array]) -> Array:
        """Join the blocks in one vector whose plain length is that of the ADMM metric."""
        xp, pairs = namespace(blocks[0]), zip(blocks, self.roots, strict=True)
        flat = [xp.reshape(block if root == 1 else block * root, (-1,)) for block, root in pairs]
        return xp.concat(flat) if len(flat) > 1 else flat[0]

    def _unpack(self, vector: Array) -> list[Array]:
        xp, blocks, first = namespace(vector), [], 0
        for x, root in zip(self.x, self.roots, strict=True):
            block = xp.reshape(vector[first : (first := first + math.prod(x.shape))], x.shape)
            blocks.append(block if root == 1 else block / root)
        return blocks
