"""The start that a model of clean rows gives the paper's problems."""

import numpy as np

from ..arrays import Array, like
from ..problems.lrs_rr import Start
from ..rows.sampling import Sample
from .cleaner import Cleaner


def start_of(
    model: Cleaner,
    X: Array,
    sample: Sample,
    cleaned: np.ndarray,
    centre: np.ndarray,
    unit: np.ndarray,
    rank: int | None,
) -> Start:
    """Return the leading components of (X − centre) / unit, and the cleaned rows' scores on them.

    By default they are the strong ones, since an l1 fit cannot hold those near the noise.
    """
    rank = max(model.strong_components(len(cleaned)), 1) if rank is None else rank
    loadings = np.sqrt(model.variances[:rank, None]) * model.basis[:rank] * model.unit / unit
    components = np.linalg.svd(loadings, full_matrices=False).Vh
    encoder = components / unit
    if len(cleaned) == X.shape[0]:
        scores = like((cleaned - model.centre) @ encoder.T, X)
    else:
        scores = model.predict(X, encoder, -encoder @ model.centre)
    left = model.unit**2 * (1 + model.variances[rank:] @ model.basis[rank:] ** 2)
    noise = float(np.median(np.sqrt(left) / unit))
    return Start((model.centre - centre) / unit, components, scores, noise)
