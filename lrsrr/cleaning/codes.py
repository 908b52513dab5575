"""The codes of rows on a Gaussian subspace, from cells that are trusted only in part."""

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import cleaning as kernels
from ..kernels import maximum, minimum
from ..kernels.inverses import inverses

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
        self._direction = self._gradient = self.z
        self._size = self.information + 1

    def fit_variance(self) -> Array:
        """Return the variance h of each cell's fit, over that of the row's noise."""
        return self.covariance @ self.squares

    def step(self, trust: Array, pull: Array, trusted: Array, scale: Array) -> None:
        """Move z, given `pull`, which is trust × (y − fit), and each row's sum of trust."""
        xp, d = namespace(trust), trust.shape[1]
        prior = scale[:, None] / self.variances
        # γ = w / (1 + (1 − γ) h): cells that were lost cost more than their share 1 − w.
        information = share = trusted / d
        for _ in range(3):
            mean_variance = xp.sum(1 / (prior + information[:, None]), axis=1) / d
            information = share / (1 + (1 - information) * mean_variance)
        self.information, self.covariance = information, 1 / (prior + information[:, None])

        gradient = pull @ self.V.T - prior * self.z
        direction = self.covariance * gradient
        memory = xp.vecdot(direction, gradient - self._gradient) / self._size  # Polak-Ribière
        self._gradient, self._size = gradient, xp.vecdot(direction, gradient) + _TINY
        direction = direction + minimum(maximum(memory, 0.0), 1.0)[:, None] * self._direction
        change = direction @ self.V
        curvature = kernels.weighted_squares(change, trust)[:, 0]
        curvature += xp.vecdot(prior * direction, direction) + _TINY
        length = (xp.vecdot(gradient, direction) / curvature)[:, None]
        change *= length
        self.fit += change
        self.z, self._direction = self.z + length * direction, direction

    def length(self) -> Array:
        """Return the mean square of each row's codes, in their own deviations."""
        return namespace(self.z).vecdot(self.z, self.z / self.variances) / max(self.z.shape[1], 1)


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
