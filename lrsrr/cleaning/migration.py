"""Opening the cleaners that release 0.1.0 stored."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..kernels import cleaning as kernels
from . import tables
from .cleaner import Cleaner
from .settings import Settings

_KEPT = "centre", "unit", "basis", "variances", "image_shape", "code_centre", "code_spread"

# The stored ridge was fitted on rows cleaned by hard cutoffs on Gaussian noise, with regions found
# at no price. These priors clean alike: the search is suspicious, and the cutoffs then decide.
_PRIORS: dict[str, Any] = {
    "error_shares": np.array([0.0, 0.9, 0.0, 0.1]),
    "has_gaps": True,
    "tail_share": 1e-6,
    "settings": Settings(steps=12, first_scale=0.5, scale_prior=1.0)._replace(
        region_odds=0.9, doubt=0.0, boundary=0.5, frame=0.5, outline_rank=8, price=-1e3
    ),
}


def from_first_release(state: dict[str, Any]) -> Cleaner:
    """Keep the Gaussian model as it is, and give a cell at its column's cutoff even odds."""
    rate = np.clip(
        0.4 * (2 / np.median(state["cutoffs"])) ** 4, 0.05, 0.4
    )  # The stricter, the higher.
    model = Cleaner.gaussian(**{name: state[name] for name in _KEPT}, error_rate=rate, **_PRIORS)
    finite = np.isfinite(state["cutoffs"])
    residual = np.where(finite, state["cutoffs"], 0.0)[None]
    right, wrong, zero = np.zeros((3, *residual.shape))
    kernels.cell_density(right, residual, zero, zero + 1, zero > 0, zero, model.tail_share)
    kernels.error_density(wrong, residual, zero == 0, zero > 0, tables.errors(model, residual))
    return replace(model, susceptibility=np.where(finite, right[0] / wrong[0], 0.0))
