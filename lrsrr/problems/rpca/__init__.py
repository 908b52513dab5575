"""Principal component pursuit (paper eq. 1):  minimise ‖L‖_* + λ‖E‖₁  subject to  X = L + E."""

from dataclasses import dataclass

from ...arrays import Array
from ...solver import Run
from .methods import ExactOnly, Ladmap, Splitting


def _splitting(problem: "RobustPCAProblem", run: Run) -> Splitting:
    return (ExactOnly if problem.exact_only else Splitting)(problem, run)


@dataclass(frozen=True)
class RobustPCAProblem:
    """Split a matrix into a part of low rank and a sparse part.

    The result's variables are "low_rank" (L), "sparse" (X − L, and zero where X is missing), and
    L's "singular_values" and right singular vectors, "components". A `warm_start` is ignored:
    without the multiplier, which is not kept, it would save nothing.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        float32 or float64; NumPy, a device array, or Dask chunked by rows. NaN is a missing cell.
    noise_penalty : float
        λ.
    exact_only : bool, default=False
        Let the default method end as soon as exact recovery is out of reach. L is then rough, and
        the result has no gap.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import Solver
    >>> X = np.ones((20, 20)) + 9 * np.eye(20)
    >>> Solver().solve(RobustPCAProblem(X, 0.2)).variables["singular_values"].round(3)
    array([20.])
    """

    X: Array
    noise_penalty: float
    exact_only: bool = False

    methods = {"auto": _splitting, "ladmap": Ladmap}
