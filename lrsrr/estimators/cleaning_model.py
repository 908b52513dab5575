"""What every estimator with a model of clean rows shares: learning it, and its readings."""

import math
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.utils._param_validation import Interval
from sklearn.utils._set_output import _wrap_data_with_container
from sklearn.utils.validation import _check_sample_weight

from ..arrays import Array, precision
from ..cleaning import Cleaner, CleaningProblem
from ..cleaning.union import learn_union
from ..devices import in_host_memory
from ..graphs.clustering import quick_labels
from ..inputs import as_numbers
from ..memory import require_memory
from ..rows.sampling import Sample, sample_size
from ..solver import Result, Solver
from .base import AUTO, COUNT, Estimator

_SAMPLE_COPIES = 10  # that learning and the refit hold at once, in float64


class CleaningModel(OneToOneFeatureMixin, TransformerMixin, Estimator):
    """A transformer whose methods are readings of `cleaner_`."""

    _accepts_nan = True
    cleaner_: Cleaner

    def transform(self, X: Any) -> Array:
        """Replace the flagged and missing cells of X, and keep every other cell bit for bit.

        A row with nothing observed becomes the mean of the cleaned training rows.
        """
        X = self._check_rows(X)
        return self.cleaner_.clean(X)

    def flag_cells(self, X: Any) -> Array:
        """Mark the cells that are more likely wrong than `threshold`. Missing ones are not."""
        rows = self._check_rows(X)
        return _wrap_data_with_container("transform", self.cleaner_.flags(rows), X, self)

    def cell_residuals(self, X: Any) -> Array:
        """Return each cell less what the row's other trusted cells predict, in deviations.

        A missing cell gives NaN.
        """
        rows = self._check_rows(X)
        return _wrap_data_with_container("transform", self.cleaner_.residuals(rows), X, self)

    def outlier_score(self, X: Any) -> Array:
        """Score each row: above 1 if it is too strange or too empty to trust, even after repair."""
        X = self._check_rows(X)
        return self.cleaner_.scores(X)

    def flag_rows(self, X: Any) -> Array:
        """Mark the rows whose `outlier_score` is above 1: about one ordinary row in a hundred."""
        return self.outlier_score(X) > 1

    def _check_rows(self, X: Any) -> Array:
        return self._check_X(X, reset=False, convert=False)


class LearningModel(CleaningModel):
    """A `CleaningModel` that learns `cleaner_` from the training rows."""

    _parameter_constraints: ClassVar[dict[str, Any]] = Estimator._parameter_constraints | {
        "n_subspaces": [AUTO, COUNT],
        "threshold": [Interval(Real, 0, 1, closed="right")],
        "image_shape": ["array-like", None],
    }

    def _check_weights(self, X: Array, sample_weight: Any) -> np.ndarray:
        """Return a weight for each row."""
        if sample_weight is not None and not isinstance(sample_weight, Real):
            sample_weight = as_numbers(sample_weight, "sample_weight", ensure_2d=False)
        rows = np.empty((X.shape[0], 0))
        weights = _check_sample_weight(sample_weight, rows, ensure_non_negative=True)
        if not weights.any():
            raise ValueError("sample_weight must contain at least one non-zero weight.")
        return weights.astype(float)

    def _require_room(self, X: Array, copies: int) -> None:
        """Refuse an X whose sample, with that many copies of X itself, cannot fit in memory."""
        n, d = X.shape
        require_memory(
            (copies * n * d * precision(X).itemsize if in_host_memory(X) else 0)
            + _SAMPLE_COPIES * 8 * d * sample_size(n, d),
            f"Fitting {n} × {d} cells",
            "Pass float32, fewer rows, or a Dask array on a cluster.",
        )

    def _learn(
        self, X: Array, sample: Sample, weights: np.ndarray, solver: Solver, **options: Any
    ) -> tuple[Result, Array]:
        """Set `cleaner_` and `error_rate_`. Return how that went, and the sample, cleaned.

        The `options` are those of `CleaningProblem`.
        """
        shape = self._check_image_shape(X.shape[1])
        n_atoms = getattr(self, "n_atoms", "auto")
        rank = None if n_atoms == "auto" else int(n_atoms) - 1
        problem = CleaningProblem(X, sample, weights, rank, float(self.threshold), shape, **options)
        result = solver.solve(problem, random_state=self.random_state)
        found = result.variables
        count = None if self.n_subspaces == "auto" else int(self.n_subspaces)
        whole, cleaned, svd = found["cleaner"], found.pop("cleaned"), self._thresholder()
        problem = replace(problem, occluded=found.pop("occluded", False))
        self.cleaner_, cleaned = learn_union(
            problem, whole, cleaned, count, quick_labels, solver, svd
        )
        found["cleaner"], self.n_subspaces_ = self.cleaner_, len(self.cleaner_.subspaces) or 1
        self.error_rate_ = found["error_rate"]
        return result, cleaned

    def _check_image_shape(self, n_features: int) -> tuple[int, ...] | None:
        if self.image_shape is None:
            return None
        shape = np.asarray(self.image_shape)
        whole = shape.dtype.kind in "iu" and shape.shape in ((1,), (2,), (3,)) and shape.min() > 0
        if not whole or math.prod(shape.tolist()) != n_features:
            raise ValueError(
                f"image_shape must be (length,), (height, width) or (height, width, channels) "
                f"with {n_features} cells in all, one for each feature; got {self.image_shape}."
            )
        return tuple(shape.tolist())
