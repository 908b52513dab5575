"""Singular value thresholding: interchangeable SVD backends and the driver that checks them."""

from .auto import Auto, resolve
from .checks import spectral_norm
from .dense import Full, Gram
from .protocol import Backend, Factors, Request
from .subspace import Subspace
from .thresholder import Thresholder
from .truncated import Arpack, Randomized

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
    "spectral_norm",
]
