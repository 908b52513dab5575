"""The codes of rows on a Gaussian subspace, from cells that are trusted only in part."""

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum
from ..kernels.compiling import portable
from ..kernels.inverses import inverses
from ..kernels.scalar import row_sums, unit_clip

_TINY = 1e-30
_CHEAP, _AFFORDABLE = 2**14, 2**16  # k² d, the cost of solving for one row


class Codes:
    """The z that minimises Σ trust (y − z V)² / scale + Σ z² / variances, for each row.

    A step of conjugate gradients costs O(k d), where solving would cost O(k² d). The Hessian's
    average over the patterns of trust is diagonal; it preconditions the step and gives the
    variance of the fit.
    """

    def __init__(self, basis: np.ndarray, variances: np.ndarray, Y: Array) -> None:
        xp, self.V = namespace(Y), like(basis, Y)
        self.variances, self.squares = like(variances, Y), self.V * self.V
        self.fit, self.information = xp.zeros_like(Y), xp.zeros_like(Y[:, 0])
        self.z = like(np.zeros((Y.shape[0], len(basis))), Y)
        self.covariance = self.z + self.variances  # of z, over the scale
        self._per_code = like(1 / (variances * len(variances)), Y)
        self._memory = [self.z, self.information[:, None] + 1, self.z]
        self._constants = [like(np.array([[value]]), Y) for value in (Y.shape[1], _TINY)]

    def fit_variance(self) -> Array:
        """Return the variance h of each cell's fit, over that of the row's noise."""
        return self.covariance @ self.squares

    def step(self, trust: Array, pull: Array, trusted: Array, scale: Array) -> None:
        """Move z, given `pull`, which is trust × (y − fit), and each row's sum of trust."""
        rows = scale[:, None], trusted[:, None]
        found = _direction(
            self.z, pull @ self.V.T, self.variances, *rows, *self._constants, *self._memory
        )
        information, self.covariance, slope, stiffness, *self._memory = found
        direction = self._memory[-1]
        change = direction @ self.V
        length = slope / (kernels.weighted_squares(change, trust) + stiffness)
        kernels.advance(self.fit, change, length[:, 0])
        self.z, self.information = self.z + length * direction, information[:, 0]

    def length(self) -> Array:
        """Return the mean square of each row's codes, in their own deviations."""
        return (self.z * self.z) @ self._per_code


@portable
def _direction(
    z: Array,
    pulled: Array,
    variances: Array,
    scale: Array,
    trusted: Array,
    d: Array,
    tiny: Array,
    last_gradient: Array,
    last_size: Array,
    last_direction: Array,
) -> tuple[Array, ...]:
    """Return the information γ, the covariance, and a direction of conjugate gradients.

    That is the slope along it, the prior's part of the curvature, and the next call's last three
    arguments. What has one value for each row is a column.
    """
    one = d / d  # A literal would widen float32.
    prior = scale / variances
    # γ = w / (1 + (1 − γ) h): cells that were lost cost more than their share 1 − w.
    information = share = trusted / d
    for _ in range(3):
        mean_variance = row_sums(one / (prior + information)) / d
        information = share / (one + (one - information) * mean_variance)
    covariance = one / (prior + information)
    gradient = pulled - prior * z
    direction = covariance * gradient
    memory = row_sums(direction * (gradient - last_gradient)) / last_size  # Polak-Ribière
    size = row_sums(direction * gradient) + tiny
    direction = direction + unit_clip(memory) * last_direction
    slope, stiffness = row_sums(gradient * direction), row_sums(prior * direction * direction)
    return information, covariance, slope, stiffness + tiny, gradient, size, direction


class ExactCodes(Codes):
    """`Codes` by a solve for each row.

    In a narrow table, or across a gap, it matters which cells are lost, so the average Hessian
    will not do. `information` stays zero, since the fit's variance already leaves each cell out.
    """

    def __init__(self, basis: np.ndarray, variances: np.ndarray, Y: Array) -> None:
        super().__init__(basis, variances, Y)
        (k, d), xp = basis.shape, namespace(Y)
        self._left_out = super().fit_variance()
        precise = xp.astype(Y[:1, :], xp.float64)  # The Hessian can be very ill-conditioned.
        self._products = like((basis[:, None] * basis).reshape(k * k, d), precise)
        self._diagonal = like(np.diag(1 / variances)[:, :, None], precise)

    def fit_variance(self) -> Array:
        return self._left_out + 0.0

    def step(self, trust: Array, pull: Array, trusted: Array, scale: Array) -> None:
        xp, (n, k) = namespace(trust), self.z.shape
        gradient = pull @ self.V.T - scale[:, None] / self.variances * self.z
        trust, scale, gradient = (xp.astype(a, xp.float64) for a in (trust, scale, gradient))
        hessian = xp.reshape(self._products @ trust.T, (k, k, n))
        hessian += self._diagonal * scale
        covariance = inverses(hessian)
        step = xp.sum(covariance * gradient.T, axis=1).T
        self.z = self.z + xp.astype(step, self.z.dtype)
        self.fit = self.z @ self.V
        h = xp.reshape(covariance, (k * k, n)).T @ self._products
        self._left_out = xp.astype(h / maximum(1 - trust * h, 1e-6), self.z.dtype)


def codes_for(basis: np.ndarray, variances: np.ndarray, Y: Array, gaps: bool) -> Codes:
    """Solve exactly if that is cheap, or affordable where rows have gaps or leverage is high."""
    k, d = basis.shape
    exact = 0 < k * k * d <= (_AFFORDABLE if gaps or 3 * k > d else _CHEAP)
    return (ExactCodes if exact else Codes)(basis, variances, Y)
