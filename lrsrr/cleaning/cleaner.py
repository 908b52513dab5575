"""A fitted model of clean rows, and what it can say about any rows."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Array, like, namespace, precision
from ..kernels.cleaning import restore
from ..rows import Block, map_rows
from .coding import Coding, code_rows

CUTOFF = 3.2  # in deviations of the noise; Gaussian noise exceeds it in one cell in 700
_FIRST_LEVEL = 0.2  # of the largest variance
_LEVEL_RATIO = 3.0
_FINAL_STAGES = 6
_EASING = 0.65  # the share of the falling levels over which the early cutoff gives way


@dataclass(frozen=True, eq=False)
class Cleaner:
    """Clean rows are `centre + unit * (codes @ basis + noise)`, with Gaussian codes and noise.

    Its methods work through NumPy, memory-mapped, device or Dask input a block at a time.

    Attributes
    ----------
    centre, unit : ndarray of shape (d,)
        `unit` is the size of each column's noise.
    basis : ndarray of shape (k, d)
        Orthonormal rows.
    variances : ndarray of shape (k,)
        Of the codes.
    cutoffs : ndarray of shape (d,)
        The residual, in units, beyond which a cell is distrusted.
    image_shape : tuple or None
        If given, occluded regions are distrusted too.
    hides_solid_patches : bool
        Whether regions of exactly one colour count as occluded.
    code_centre, code_spread : ndarray of shape (k,) or float
        Where the bulk of the training rows' codes lie, for outlier scores.
    """

    centre: np.ndarray
    unit: np.ndarray
    basis: np.ndarray
    variances: np.ndarray
    cutoffs: np.ndarray
    image_shape: tuple[int, ...] | None = None
    hides_solid_patches: bool = False
    code_centre: np.ndarray | float = 0.0
    code_spread: np.ndarray | float = 1.0
    #: By stage: the assumed noise variance, one over the residual to expect, one over the cutoff.
    levels: np.ndarray = field(init=False, repr=False)
    scales: np.ndarray = field(init=False, repr=False)
    strictness: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        first = max(_FIRST_LEVEL * self.variances.max(initial=0), 1.0)
        count = int(np.ceil(np.log(first) / np.log(_LEVEL_RATIO)))
        levels = np.r_[np.geomspace(first, 1, count + 1)[:-1], np.ones(_FINAL_STAGES)]
        unexplained = self.variances / (1 + self.variances / np.r_[np.inf, levels][:, None]) ** 2
        scales = (1 + unexplained @ self.basis**2) ** -0.5
        # A lenient cutoff sets in gradually, or the early stages would absorb gross errors.
        early = np.minimum(self.cutoffs, CUTOFF)
        progress = np.minimum(np.arange(len(scales)) / max(_EASING * count, 1), 1)[:, None]
        strictness = (early / self.cutoffs) ** progress / early
        vars(self).update(levels=levels, scales=scales, strictness=strictness)

    def code(self, X: Array, rough: bool = False) -> Coding:
        """Code one block of rows, in float32 if `rough`."""
        if isinstance(X, np.ndarray):
            X = np.ascontiguousarray(X, dtype=precision(X))
        return code_rows(X, self, rough)

    def mended(self, coding: Coding) -> Array:
        """Return the coded rows with their wrong and missing cells replaced."""
        X = coding.X
        rows = coding.codes @ like(self.basis, X)
        restore(
            rows,
            X,
            coding.weights * coding.credit[:, None],
            like(self.centre, X),
            like(self.unit, X),
            1.0,
        )
        return rows

    def clean(self, X: Array) -> Array:
        """Replace wrong and missing cells, and keep the rest as they are."""
        return self._apply(Cleaner.mended, X)

    def project(self, X: Array) -> Array:
        """Return the low-rank part of each row."""
        return self._apply(_projected, X)

    def predict(self, X: Array, coef: Array, intercept: Array) -> Array:
        """Return `clean(X) @ coef.T + intercept` without holding all the cleaned rows."""
        return self._apply(_predicted, X, coef, intercept)

    def flags(self, X: Array) -> Array:
        """Mark the observed cells that are judged wrong."""
        return self._apply(_flagged, X)

    def scores(self, X: Array) -> Array:
        """Return each row's robust Mahalanobis distance for each cell: about 1 if ordinary."""
        return self._apply(_scored, X)

    def _apply(self, reading: Callable[..., Array], X: Array, *arguments: Any) -> Array:
        return map_rows(X, _read, self, reading, *arguments)


def _read(block: Block, model: Cleaner, reading: Callable[..., Array], *arguments: Any) -> Array:
    return reading(model, model.code(block.X), *arguments)


def _projected(model: Cleaner, coding: Coding) -> Array:
    X = coding.X
    return coding.codes @ like(model.basis, X) * like(model.unit, X) + like(model.centre, X)


def _predicted(model: Cleaner, coding: Coding, coef: Array, intercept: Array) -> Array:
    return model.mended(coding) @ (coef.T if coef.ndim == 2 else coef) + intercept


def _flagged(model: Cleaner, coding: Coding) -> Array:
    return (coding.weights < 1) & (coding.X == coding.X)


def _scored(model: Cleaner, coding: Coding) -> Array:
    xp, (X, codes, R, *_) = namespace(coding.X), coding
    within = (codes - like(model.code_centre, X)) / like(model.code_spread, X)
    observed = R == R
    R = xp.where(observed, xp.clip(R, -1e15, 1e15), 0.0)
    count = xp.clip(xp.sum(xp.astype(observed, X.dtype), axis=1), min=1.0)
    return xp.sqrt((xp.vecdot(within, within) + xp.vecdot(R, R)) / count)
