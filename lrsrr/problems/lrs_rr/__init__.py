"""Low-rank-sparse robust regression: eq. 4 of Zhang et al. (CVPR 2017), by two methods."""

from .problem import LRSRegressionProblem

__all__ = ["LRSRegressionProblem"]
