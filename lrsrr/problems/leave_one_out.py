"""What the other rows make of a row, in a model where it may also represent itself."""

import numpy as np

from ..arrays import Array, like, to_host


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
