"""Singular value thresholding: interchangeable SVD backends and the driver that checks them."""

from lrsrr.backends.auto import Auto, resolve
from lrsrr.backends.dense import Full, Gram
from lrsrr.backends.protocol import Backend, Factors, Request
from lrsrr.backends.subspace import Subspace
from lrsrr.backends.thresholder import Thresholder
from lrsrr.backends.truncated import Arpack, Randomized

__all__ = [
    "Arpack",
    "Auto",
    "Backend",
    "Factors",
    "Full",
    "Gram",
    "Randomized",
    "Request",
    "Subspace",
    "Thresholder",
    "resolve",
]
