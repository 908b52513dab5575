"""Reading a block of rows, each under the subspace that explains it."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..arrays import Array, like, namespace, precision, take, to_host, with_rows
from ..rows import Block
from . import readings
from .coding import code_rows
from .posterior import Guess, Posterior

if TYPE_CHECKING:
    from .cleaner import Cleaner


def posterior_of(block: Block, model: "Cleaner", single: bool = False) -> tuple[Array, Posterior]:
    """Return a block's rows as floats, and their posterior under one subspace.

    The search goes on from the block's `guess` or its `cleaned` rows, if it has either.
    """
    X, guess = block.X, getattr(block, "guess", None)
    if isinstance(X, np.ndarray):
        X = np.ascontiguousarray(X, dtype=precision(X))
    if hasattr(block, "cleaned"):
        rows = (block.cleaned - like(model.centre, X)) / like(model.unit, X)
        flagged = (block.cleaned != X) & (X == X) if model.image_shape else None
        guess = Guess(rows, model.centre, model.unit, block.cleaned == X, flagged)
    return X, code_rows(X, model, single, guess)


def read_block(
    block: Block, model: "Cleaner", reading: Callable[..., Array], *arguments: Any
) -> Array:
    """Apply a reading to each row.

    The model of all the rows repairs it, which shows its subspace. But that repair may have failed,
    so a row that its subspace finds wild is tried under them all.
    """
    X, posterior = posterior_of(block, model)
    if not model.subspaces:
        return reading(model, X, posterior, *arguments)
    xp, count = namespace(X), len(model.subspaces)

    def read(rows: Array, labels: np.ndarray) -> tuple[Array, np.ndarray]:
        """Return the readings of some rows under their labels, and the rows' scales."""
        parts, scales = [], []
        for label in np.unique(labels).tolist():
            subspace, own = (*model.subspaces, model)[label], take(rows, labels == label)
            found = code_rows(own, subspace)
            parts.append(reading(subspace, own, found, *arguments))
            scales.append(found.row_scale)
        places = np.argsort(np.argsort(labels, kind="stable"))
        return take(xp.concat(parts), places), to_host(xp.concat(scales))[places]

    labels = model.likeliest(readings.repaired(replace(model, threshold=0.5), X, posterior))
    # So few cells fit every subspace, and only the whole can speak for them.
    few = xp.sum(posterior.trust, axis=1) <= min(len(part.basis) for part in model.subspaces)
    labels = to_host(xp.where(few, count, labels))
    found, scales = read(X, labels)
    wild = np.flatnonzero((scales > model.settings.wild_row) & (labels < count))
    if not len(wild):
        return found
    rows = take(X, wild)
    scales = to_host(xp.stack([code_rows(rows, part).row_scale for part in model.subspaces]))
    tamed = scales.min(axis=0) <= model.settings.wild_row
    better = np.where(tamed, scales.argmin(axis=0), labels[wild])
    return with_rows(found, wild, read(rows, better)[0])
