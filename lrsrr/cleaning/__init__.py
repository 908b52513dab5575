"""Cleaning rows that a model has not seen: one piece of code for every estimator."""

from .cleaner import Cleaner
from .cross_fit import CrossFit
from .learning import subspace_cleaner

__all__ = ["Cleaner", "CrossFit", "subspace_cleaner"]
