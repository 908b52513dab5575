"""Low-rank-sparse robust regression: eq. 4 of Zhang et al. (CVPR 2017), by two methods."""

from .problem import LRSRegressionProblem
from .start import Start, atoms_are_cheaper, each, full_rank_start
from .weights import automatic_weights

__all__ = [
    "LRSRegressionProblem",
    "Start",
    "atoms_are_cheaper",
    "automatic_weights",
    "each",
    "full_rank_start",
]
