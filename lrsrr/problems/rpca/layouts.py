"""Two ways to hold the iterates and threshold them: one matrix, or many blocks of rows."""

import math
from abc import ABC, abstractmethod

import numpy as np
from array_api_compat import is_dask_array

from ...arrays import Array, precision
from ...backends import Thresholder
from ...memory import require_memory
from ...rows import Rows, split_rows
from ...threads import borrowed_cores
from . import steps

_SINGLE, _DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)


class Layout(ABC):
    """L and M for one run. `values` are the singular values of L, on the host."""

    rows: Rows
    values: np.ndarray
    #: The number of observed cells where E is zero.
    fitted: np.ndarray

    def __init__(self, X: Array, thresholder: Thresholder, whole: bool) -> None:
        if isinstance(X, np.ndarray):
            size = 4 * X.size * precision(X).itemsize
            require_memory(size, "Robust PCA", "Use float32, or a Dask array chunked by rows.")
            X = np.ascontiguousarray(X, dtype=precision(X))
        self.rows, self.thresholder = split_rows(X, whole=whole), thresholder

    @abstractmethod
    def reflect(self, bound: float, rescale: float, relaxation: float) -> float:
        """Update M, and return ‖X − L − E‖²."""

    @abstractmethod
    def threshold(self, level: float) -> tuple[float, float]:
        """Set L = SVT(M, level), and return ‖L − previous L‖² and ‖M − L‖²."""

    @abstractmethod
    def certify(
        self, penalty: float, weight: float, tolerance: float
    ) -> tuple[float, float, float]:
        """Return ‖X − L‖₁, and ⟨X, Y⟩ and ‖Y‖₂ for the multiplier Y clipped to ±weight."""

    @abstractmethod
    def components(self) -> Array:
        """Return the right singular vectors of L."""

    def parts(self) -> tuple[Array, Array]:
        """Return L and X − L. This ends the run."""
        sparse = self.rows.collect(steps.sparse)
        return self.rows.collect(steps.low_rank), sparse


class Whole(Layout):
    """The backend sees M itself, so a truncated one costs O(ndr)."""

    def __init__(self, X: Array, thresholder: Thresholder) -> None:
        super().__init__(X, thresholder, True)

    def reflect(self, bound: float, rescale: float, relaxation: float) -> float:
        residual, self.fitted = self.rows.sum(steps.reflect, bound, rescale, relaxation)
        return float(residual)

    def threshold(self, level: float) -> tuple[float, float]:
        change, rest, self.values = self.rows.sum(steps.threshold, self.thresholder, level)
        return float(change), float(rest)

    def certify(
        self, penalty: float, weight: float, tolerance: float
    ) -> tuple[float, float, float]:
        rng = self.thresholder.rng
        errors, inner, norm = self.rows.sum(steps.certify, penalty, weight, tolerance, rng)
        return float(errors), float(inner), float(norm)

    def components(self) -> Array:
        return self.rows.collect(steps.components)


class Tall(Layout):
    """The backend sees the d × d factor R of M = QR, which has the same values and right vectors.

    Rows meet only in MᵀM, so blocks can live on threads or on Dask workers.
    """

    def __init__(self, X: Array, thresholder: Thresholder) -> None:
        require_memory(48 * X.shape[1] ** 2, "The features' Gram matrix", "Transpose X.")
        super().__init__(X, thresholder, False)

    def reflect(self, bound: float, rescale: float, relaxation: float) -> float:
        sums = self.rows.sum(steps.reflect_and_square, bound, rescale, relaxation)
        residual, self.fitted, self.gram = sums
        return float(residual)

    @borrowed_cores()  # BLAS threads woken for the small matrices would spin beside the blocks.
    def threshold(self, level: float) -> tuple[float, float]:
        R, shift = _square_root(self.gram)
        if shift > self.thresholder.tolerance * math.sqrt(np.trace(self.gram)) * level:
            # Squaring has blurred the values near the level. A second pass recovers them.
            R = _square_root(self.rows.sum(steps.square, np.linalg.inv(R))[0])[0] @ R
        _, self.values, self.Vt = self.thresholder(R, level)
        left, right = self.Vt.T * (self.values / (self.values + level)), self.Vt
        self.factors = (left, right) if 2 * len(right) < len(R) else (left @ right,)
        # Single precision pays once the product, rather than memory, is what takes the time.
        allowed = self.thresholder.tolerance > 4 * _SINGLE and 1e-20 < level < 1e20
        self.rough = allowed and len(right) > 16
        change, rest = self.rows.sum(steps.project, self.rough, *self.factors)
        return float(change), float(rest)

    @borrowed_cores()
    def certify(
        self, penalty: float, weight: float, tolerance: float
    ) -> tuple[float, float, float]:
        errors, inner, gram = self.rows.sum(steps.square_dual_point, penalty, weight)
        return float(errors), float(inner), math.sqrt(max(np.linalg.eigvalsh(gram)[-1], 0))

    def components(self) -> Array:
        return self.Vt.astype(self.rows.dtype)

    def parts(self) -> tuple[Array, Array]:
        if self.rough:
            self.rows.sum(steps.project, False, *self.factors)
        return super().parts()


class Wide(Tall):
    """`Tall` on the transpose, which has the same problem."""

    def __init__(self, X: np.ndarray, thresholder: Thresholder) -> None:
        super().__init__(X.T, thresholder)

    def components(self) -> Array:
        return self.rows.collect(steps.scores, self.Vt.T / self.values).T

    def parts(self) -> tuple[Array, Array]:
        low_rank, sparse = super().parts()
        return low_rank.T, sparse.T


def best_layout(X: Array) -> type[Whole] | type[Tall]:
    """Use blocks where the Gram matrix is small beside X, and X is too large for the cache."""
    if is_dask_array(X):
        return Tall
    short, long = sorted(X.shape)
    if not isinstance(X, np.ndarray) or short > 400 or long < 4 * short or X.size < 2**18:
        return Whole
    return Tall if long == X.shape[0] else Wide


def _square_root(gram: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the Cholesky factor, and the shift that keeps rounding from making it fail."""
    shift = (len(gram) + 16) * _DOUBLE * np.trace(gram) or 1e-300
    return np.linalg.cholesky(gram + shift * np.eye(len(gram))).T, shift
