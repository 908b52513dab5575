"""What the other rows make of a row, in a model where it may also represent itself."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, to_host


class Copies(NamedTuple):
    """The rows of a matrix, in groups of equal ones."""

    first: np.ndarray  # the first row of each group, in rising order
    group: np.ndarray  # for each row, its group
    size: np.ndarray  # for each row, the size of its group


def find_copies(X: Array) -> Copies:
    """Group equal rows, which are those that agree along two random directions."""
    xp = namespace(X)
    X = xp.astype(X, xp.float64, copy=False)
    directions = np.random.default_rng(0).standard_normal((2, X.shape[1]))
    real, imaginary = (to_host(xp.vecdot(X, like(row, X))) for row in directions)
    _, first, group = np.unique(real + 1j * imaginary, return_index=True, return_inverse=True)
    first, group = np.unique(first[group], return_inverse=True)
    return Copies(first, group, np.bincount(group)[group])


def left_out_errors(errors: Array, lengths: Array, leverage: Array) -> Array:
    """Return how far each row is from what the other rows make of it.

    Let e be the length of a row's error, and h its leverage: the weight that it has in its own
    representation. Leaving the row out, and scaling the others' weights up to make good, gives
    the error e / (1 − h). That fails for a row which represents itself, with h near 1 and e near
    0. So the others make good only up to the leverage H, halfway from the median to 1, and the
    rest of the row's own share counts as error:

        (e + max(h − H, 0) × length) / (1 − min(h, H))
    """
    h = np.clip(to_host(leverage).astype(float), 0, 1)
    limit = (1 + np.median(h)) / 2
    # If nearly every row represents itself, nothing is left to scale up.
    others = np.maximum(1 - np.minimum(h, limit), 1 / len(h))
    return (errors + like(np.maximum(h - limit, 0), errors) * lengths) / like(others, errors)
