"""Cleaning rows that a model has not seen: one piece of code for every estimator."""

from .cleaner import Cleaner
from .learning import CrossFit, subspace_cleaner

__all__ = ["Cleaner", "CrossFit", "subspace_cleaner"]
