"""Between a model of clean rows and the paper's problems: their start, and their dictionary."""

from dataclasses import replace

import numpy as np
from array_api_compat import is_dask_array

from ..arrays import Array, like, namespace, persisted, take, to_host
from ..backends import Thresholder
from ..problems.lrs_rr import Start
from ..rows import Block, map_rows
from ..rows.sampling import Sample
from .calibration import centred_on, encoded
from .cleaner import Cleaner


def all_cleaned(model: Cleaner, X: Array, sample: Sample, cleaned: Array) -> Array:
    """Return every row of X cleaned, in its library. `cleaned` is the sample's."""
    if cleaned.shape[0] == X.shape[0] and not is_dask_array(X):
        return like(cleaned, X)
    return persisted(model.clean(X))


def starts_of(
    model: Cleaner,
    cleaned: Array,
    centre: np.ndarray,
    unit: np.ndarray,
    n_rows: int,
    rank: int | None = None,
) -> tuple[Start, ...]:
    """Return a start for each subspace, for the rows (X − centre) / unit.

    By default it has the components that are strong in `n_rows` rows, since an l1 fit cannot hold
    those near the noise.
    """
    if not model.subspaces:
        return (_start(model, cleaned, centre, unit, n_rows, rank),)
    labels = to_host(map_rows(cleaned, _likeliest, model))
    return tuple(
        _start(subspace, cleaned, centre, unit, share * n_rows, rank)._replace(members=labels == k)
        for k, (subspace, share) in enumerate(zip(model.subspaces, model.shares, strict=True))
    )


def _likeliest(block: Block, model: Cleaner) -> Array:
    return model.likeliest(block.X)


def _start(
    model: Cleaner,
    cleaned: Array,
    centre: np.ndarray,
    unit: np.ndarray,
    n_rows: float,
    rank: int | None,
) -> Start:
    rank = max(model.strong_components(n_rows), 1) if rank is None else rank
    components = np.linalg.svd(model.loadings()[:rank] * model.unit / unit, full_matrices=False).Vh
    scores = encoded(cleaned, model.centre, components / unit)
    left = model.unit**2 * (1 + np.sum(model.loadings()[rank:] ** 2, axis=0))
    noise = float(np.median(np.sqrt(left) / unit))
    return Start((model.centre - centre) / unit, components, scores, noise)


def on_dictionary(
    model: Cleaner,
    starts: tuple[Start, ...],
    codes: Array,
    dictionary: np.ndarray,
    sample: Sample,
    svd: Thresholder,
) -> Cleaner:
    """Return the model that repairs rows from the dictionary to which `starts` led.

    Each subspace takes its mean and its leading components from ``codes @ dictionary``, where
    `codes` are the sample's. Its weaker components stay, as correlated noise.
    """
    subspaces = []
    for subspace, start in zip(model.subspaces or [model], starts, strict=True):
        members = (
            np.full(codes.shape[0], True)
            if start.members is None
            else start.members[sample.indices]
        )
        own, rank = (take(codes, members), sample.weights[members]), len(start.components)
        enough = members.sum() > rank > 0
        subspaces.append(_on_atoms(subspace, *own, dictionary, rank, svd) if enough else subspace)
    return replace(model, subspaces=tuple(subspaces)) if model.subspaces else subspaces[0]


def _on_atoms(
    model: Cleaner,
    codes: Array,
    weights: np.ndarray,
    dictionary: np.ndarray,
    rank: int,
    svd: Thresholder,
) -> Cleaner:
    shares, atoms = weights / weights.sum(), dictionary / model.unit
    mean = like(shares, codes) @ codes
    codes, mean = codes - mean, to_host(mean)
    root = to_host(namespace(codes).linalg.qr(codes * like(np.sqrt(shares)[:, None], codes))[1])
    loadings = np.vstack([root @ atoms, model.loadings()[rank:]])
    _, values, basis = svd.leading(loadings, len(model.basis))
    kept = values > 1e-3  # in units of the noise
    model = replace(model, centre=mean @ dictionary, basis=basis[kept], variances=values[kept] ** 2)
    return centred_on(model, codes @ like(atoms @ model.basis.T, codes))
