"""The probability model of clean rows and wrong cells, and what can be read from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..arrays import Array, like, namespace
from ..kernels import maximum
from ..rows import map_rows, split_rows
from . import readings
from .blocks import read_block
from .columns import Columns, gaussian_columns
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Cleaner:
    """A clean row is ``centre + unit * (z @ basis + noise)``, and any cell may be wrong instead.

    The codes z are Gaussian. The noise has heavy tails, and a variance that depends on the row,
    the column and the predicted value. A wrong cell ignores the rest of its row. The methods work
    through NumPy, memory-mapped, device or Dask input a block at a time.

    Attributes
    ----------
    centre, unit : ndarray of shape (d,)
        `unit` is the root mean square of each column's noise.
    basis : ndarray of shape (k, d)
        Orthonormal rows.
    variances : ndarray of shape (k,)
        Of the codes.
    columns : Columns
    error_rate : float
        The prior probability that a cell is wrong.
    susceptibility : ndarray of shape (d,)
        A factor on the odds that each column's cells are flagged. At 0, none ever is.
    error_shares : ndarray of shape (4,)
        The shares of wrong cells that are like another row's value, anywhere in the column's
        range, at a bound, and wild.
    profile : ndarray of shape (4, d)
        The noise variance from low to high predictions, in `unit` squared.
    tail_share : float
        The share of the noise that has heavy tails.
    code_centre, code_spread : ndarray of shape (k,) or float
        Where the bulk of the training rows' codes lie. An infinite spread leaves a code out.
    distance_limits : ndarray of shape (2,)
        Within the subspace and from it. One ordinary row in a hundred exceeds either.
    threshold : float
        The probability of being wrong above which a cell is flagged and replaced.
    image_shape : tuple or None
        If given, wrong cells are expected to form regions.
    occluded_share : float
        The share of the training images that had such regions.
    texture : ndarray or None
        For each brightness, the density of the log roughness of the training images' clean pixels.
    has_gaps : bool
        Whether many of the training cells were missing.
    settings : Settings
    subspaces : tuple of Cleaner
        If there are any, this model of all the rows only chooses which of them explains a row.
    shares : ndarray of shape (len(subspaces),)
        Of the training rows.
    """

    centre: np.ndarray
    unit: np.ndarray
    basis: np.ndarray
    variances: np.ndarray
    columns: Columns
    error_rate: float
    susceptibility: np.ndarray
    profile: np.ndarray
    error_shares: np.ndarray = field(default_factory=lambda: np.array([0.1, 0.4, 0.1, 0.4]))
    tail_share: float = 0.1
    code_centre: np.ndarray | float = 0.0
    code_spread: np.ndarray | float = 1.0
    distance_limits: np.ndarray = field(default_factory=lambda: np.full(2, 3.0))
    threshold: float = 0.5
    image_shape: tuple[int, ...] | None = None
    occluded_share: float = 0.0
    texture: np.ndarray | None = None
    has_gaps: bool = False
    settings: Settings = field(default_factory=Settings)
    subspaces: tuple["Cleaner", ...] = ()
    shares: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def gaussian(
        cls,
        centre: np.ndarray,
        unit: np.ndarray,
        basis: np.ndarray,
        variances: np.ndarray,
        error_rate: float,
        **others: Any,
    ) -> "Cleaner":
        """Return the model with this subspace, even noise and one error rate."""
        spread, d = unit * np.sqrt(1 + variances @ basis**2), len(centre)
        others = {"columns": gaussian_columns(centre, spread), "settings": Settings()} | others
        others["error_rate"] = min(max(float(error_rate), others["settings"].least_rate), 0.5)
        others |= {"susceptibility": np.ones(d), "profile": np.ones((4, d))}
        return cls(centre, unit, basis, variances, **others)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "cutoffs" in state:
            from .migration import from_first_release

            state = vars(from_first_release(state))
        vars(self).update(state)

    def clean(self, X: Array) -> Array:
        """Replace flagged and missing cells, and keep the rest as they are."""
        return self.read(X, readings.repaired)

    def project(self, X: Array) -> Array:
        """Return the low-rank part of each row."""
        return self.read(X, readings.low_rank)

    def predict(self, X: Array, coef: Array, intercept: Array) -> Array:
        """Return `clean(X) @ coef.T + intercept` without holding all the cleaned rows."""
        return self.read(X, readings.response, coef, intercept)

    def flags(self, X: Array) -> Array:
        """Mark the observed cells that are more likely wrong than `threshold`."""
        return self.read(X, readings.flags)

    def residuals(self, X: Array) -> Array:
        """Return each cell's distance from what the rest of its row predicts, in deviations."""
        return self.read(X, readings.residuals)

    def scores(self, X: Array) -> Array:
        """Return a score for each row that is above 1 if it cannot be trusted after repair."""
        return self.read(X, readings.scores)

    def read(self, X: Array, reading: Callable[..., Array], *arguments: Any) -> Array:
        """Stack `reading(model, rows, posterior, *arguments)` over the blocks of X."""
        return map_rows(X, read_block, self, reading, *arguments)

    def read_again(
        self, X: Array, cleaned: Array, reading: Callable[..., Array], *arguments: Any
    ) -> Array:
        """`read` rows in fewer steps, starting from what a similar model has `cleaned` of them."""
        return split_rows(X, cleaned=cleaned).collect(read_block, self, reading, *arguments)

    def sparing(self, columns: np.ndarray) -> "Cleaner":
        """Return the model that takes every value of some columns for right."""
        susceptibility = np.where(columns, 0.0, self.susceptibility)
        subspaces = tuple(subspace.sparing(columns) for subspace in self.subspaces)
        return replace(self, susceptibility=susceptibility, subspaces=subspaces)

    def leading(self, rank: int) -> "Cleaner":
        """Return the model with only its strongest components."""
        return replace(self, basis=self.basis[:rank], variances=self.variances[:rank])

    def likeliest(self, X: Array) -> Array:
        """Return the number of the subspace that best explains each complete row."""
        costs = [
            subspace.cost(X) - math.log(share)
            for subspace, share in zip(self.subspaces, self.shares, strict=True)
        ]
        return namespace(X).argmin(namespace(X).stack(costs), axis=0)

    def cost(self, X: Array) -> Array:
        """Return minus the Gaussian log density of each complete row, at the row's own scale."""
        xp, (k, d), V = namespace(X), self.basis.shape, like(self.basis, X)
        Y = xp.clip((X - like(self.centre, X)) / like(self.unit, X), -1e15, 1e15)
        codes = Y @ V.T
        residual = Y - codes @ V
        outside = xp.vecdot(residual, residual)
        scale = maximum(outside / max(d - k, 1), 1.0)
        variances = like(self.variances, X) + scale[:, None]
        within = xp.sum(codes * codes / variances + xp.log(variances), axis=1)
        total = within + outside / scale + (d - k) * xp.log(scale)
        return total / 2 + float(np.log(self.unit).sum())

    @property
    def signal_to_noise(self) -> float:
        """The variance of a cell over that of its noise, averaged over the columns."""
        return float(1 + self.variances.sum() / len(self.unit))

    @property
    def allows_single(self) -> bool:
        """Whether the noise is far above the rounding of float32."""
        return self.signal_to_noise < 1e6

    @property
    def has_high_leverage(self) -> bool:
        """Whether a cell has so much say in the codes that it matters which cells are trusted."""
        return 3 * len(self.basis) > len(self.unit)

    @property
    def n_steps(self) -> int:
        return self.settings.steps + int(math.log10(self.signal_to_noise))

    def strong_components(self, n_rows: float) -> int:
        """Count the components that stand far above the noise in that many rows."""
        return int(np.sum(self.variances > self.settings.strong * (1 + len(self.unit) / n_rows)))

    def loadings(self) -> np.ndarray:
        """Return the components, each times the deviation of its code."""
        return np.sqrt(self.variances)[:, None] * self.basis

    def marginal_variance(self) -> np.ndarray:
        """Return each column's variance, in `unit` squared."""
        return 1 + np.einsum("k,kd,kd->d", self.variances, self.basis, self.basis)

    def inflation(self) -> np.ndarray:
        """Return 1 / (1 − leverage): a left-out cell's variance in a full row, over its noise."""
        shrinkage = self.variances / (1 + self.variances)
        return 1 / np.maximum(1 - np.einsum("k,kd,kd->d", shrinkage, self.basis, self.basis), 1e-6)

    def standardise(self, values: np.ndarray) -> np.ndarray:
        """Express values about the centre, in units of the noise."""
        return (values - self.centre) / self.unit
