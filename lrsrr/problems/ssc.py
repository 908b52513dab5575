"""Sparse subspace clustering: min ‖Z‖₁ + λ noise(E) subject to X = Z X + E, diag(Z) = 0.

Each sample is a problem of its own, solved exactly by an active-set method, so one sweep is all.
The affine constraint is one more feature, constant and heavy.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from ..arrays import Array
from ..kernels.lasso import SHORTLIST, lasso_codes
from ..kernels.simplex import absolute_code
from ..memory import require_memory
from ..solver import NO_PENALTY, Bounds, Method, Residuals, Run
from ..threads import even_slices, thread_map
from .penalties import NOISES, at_least
from .reduction import Weight


class _ActiveSet(Method):
    schedule = NO_PENALTY
    max_iter = 1
    #: Samples coded in one call, which cannot be interrupted.
    block: ClassVar[int]

    def __init__(self, problem: "SSCProblem", run: Run) -> None:
        if problem.affine and len(problem.X) < 2:
            raise ValueError("affine=True needs another sample to combine, but n_samples=1.")
        self.problem, self.rng = problem, run.rng
        self.X = np.ascontiguousarray(problem.X, dtype=np.float64)
        if problem.affine:  # The constraint makes the problem ignore a shift.
            self.X = self.X - self.X.mean(axis=0)
        self.weight = self._prepare()

    @abstractmethod
    def _prepare(self) -> float:
        """Set up what `_code` needs, and return the weight of E."""

    @abstractmethod
    def _code(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return the codes of some samples, and a number for each that `_lower` needs."""

    @abstractmethod
    def _lower(self, numbers: np.ndarray, residual: np.ndarray, sums: np.ndarray) -> float:
        """Return a lower bound on the objective."""

    def _choose(self, sizes: np.ndarray, multiple: float) -> float:
        """At the automatic weight, leaving the median sample uncoded costs `multiple`."""
        if self.problem.noise_penalty != "auto":
            return float(self.problem.noise_penalty)
        return multiple / float(np.median(sizes[sizes > 0])) if sizes.any() else 1.0

    def _solve_rows(self, rows: slice) -> tuple:
        codes, numbers = self._code(rows)
        cells, n = np.flatnonzero(codes != 0), len(self.X)  # Faster than SciPy's conversion.
        starts = cells.searchsorted(np.arange(0, codes.size + 1, n))
        indices = (cells % n).astype(np.int32), starts.astype(np.int32)  # as scikit-learn needs
        Z = sparse.csr_array((codes.ravel()[cells], *indices), shape=codes.shape)
        return Z, numbers, Z @ self.X

    def sweep(self, penalty: float) -> Residuals:
        if not hasattr(self, "Z"):
            n = len(self.X)
            blocks = even_slices(n, 2 * -(-n // (2 * self.block)))
            codes, numbers, fits = zip(*thread_map(self._solve_rows, blocks), strict=True)
            self.Z, fit = sparse.vstack(codes, format="csr"), np.vstack(fits)
            self.E, sums = self.X - fit, self.Z.sum(axis=1)
            self.lower = self._lower(np.concatenate(numbers), self.E, sums)
            if self.problem.affine:  # The heavy feature leaves the sums a millionth short.
                self.Z, self.E = sparse.diags_array(1 / sums) @ self.Z, self.X - fit / sums[:, None]
        return Residuals(0.0, 0.0)

    def bounds(self) -> Bounds:
        noise = NOISES[self.problem.noise](self.weight).value(self.E)
        return Bounds(float(abs(self.Z.data).sum() + noise), self.lower)

    def variables(self) -> dict[str, Array]:
        dtype = np.result_type(self.problem.X.dtype, np.float32)
        Z, E = self.Z.astype(dtype, copy=False), self.E.astype(dtype, copy=False)
        return {"Z": Z, "E": E, "noise_penalty": self.weight}


class _Lasso(_ActiveSet):
    block = 256

    def _prepare(self) -> float:
        n = len(self.X)
        require_memory(
            8 * n * (n + 4 * self.X.shape[1]),
            f"SSC, with its {n} × {n} Gram matrix,",
            "Use LRR, which keeps Z factored, or fewer samples.",
        )
        H = self.X @ self.X.T
        weight = self._choose(H.diagonal(), 10.0)
        H *= 2 * weight
        self.heavy = 0.0
        if self.problem.affine:
            self.heavy = 1e6 + 10 * float(H.diagonal().max())
            H += self.heavy
        self.H = H
        return weight

    def _code(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        n, count, size = len(self.H), rows.stop - rows.start, min(self.X.shape) + 3
        Z, worst = np.zeros((count, n)), np.empty(count)
        scratch = np.zeros((3, n + SHORTLIST)), np.zeros((2, n + SHORTLIST), dtype=np.intp)
        lasso_codes(self.H, rows.start, Z, worst, np.empty((size, size)), *scratch)
        return Z, worst

    def _lower(self, numbers: np.ndarray, residual: np.ndarray, sums: np.ndarray) -> float:
        # The dual point is the gradient of the loss, shortened by the worst correlation.
        scale, short = 2 * self.weight, 1 - sums
        linear = scale * np.vecdot(residual, self.X) + self.heavy * short
        square = scale * np.vecdot(residual, residual) + self.heavy * short**2
        return float(np.sum(linear / numbers - square / (2 * numbers**2)))


class _Simplex(_ActiveSet):
    block = 16

    def _prepare(self) -> float:
        lengths = abs(self.X).sum(axis=1)
        weight = self._choose(lengths, 5.0)
        self.A = weight * self.X
        if self.problem.affine:  # An l1 penalty heavier than any multiplier is exact.
            self.A = np.c_[self.A, np.full(len(lengths), 2 + 2 * weight * lengths.max())]
        self.At = np.ascontiguousarray(self.A.T)
        # Real data has ties, on which the simplex method stalls.
        self.jitter = 1e-10 * self.rng.standard_normal(len(self.At)) / len(self.At) ** 0.5
        return weight

    def _code(self, rows: slice) -> tuple[np.ndarray, np.ndarray]:
        A, (n, d), targets = self.A, self.A.shape, self.A[rows]
        Z, Y = np.zeros((len(targets), n)), np.zeros_like(targets)
        inverse, integers = np.empty((min(n, d) + 1,) * 2), np.empty((3, n + d + 1), dtype=np.intp)
        for i, (x, z, y) in enumerate(zip(targets, Z, Y, strict=True), rows.start):
            jitter, floats = self.jitter * abs(x).max(), np.zeros((8, n + d + 1))
            absolute_code(A, self.At, i, jitter, z, y, inverse, floats, integers)
        Z[abs(Z) < 1e-12 * abs(Z).max(axis=1, keepdims=True)] = 0  # Only the jitter wanted these.
        correlations = abs(Y @ self.At)
        np.fill_diagonal(correlations[:, rows], 0)
        worst = at_least(np.maximum(correlations.max(axis=1), abs(Y).max(axis=1)), 1.0)
        return Z, np.vecdot(Y, targets) / worst

    def _lower(self, numbers: np.ndarray, residual: np.ndarray, sums: np.ndarray) -> float:
        return float(numbers.sum())


def _active_set(problem: "SSCProblem", run: Run) -> Method:
    return {"frobenius": _Lasso, "l1": _Simplex}[problem.noise](problem, run)


@dataclass(frozen=True)
class SSCProblem:
    """min ‖Z‖₁ + noise_penalty · noise(E) subject to X = Z X + E and diag(Z) = 0.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
    noise_penalty : float or "auto"
    noise : {"frobenius", "l1"}
        The sum of squares, or of absolute values.
    affine : bool
        Make each row of Z sum to one.

    Notes
    -----
    The variables are "Z", a `scipy.sparse.csr_array`; "E"; and the "noise_penalty" used.
    """

    X: Array
    noise_penalty: Weight = "auto"
    noise: str = "frobenius"
    affine: bool = False

    methods: ClassVar = {"auto": _active_set}
