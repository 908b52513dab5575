"""Synthetic data with a known answer, and ways to corrupt any data.

Generators return a :class:`~sklearn.utils.Bunch`. Corruptions return a corrupted copy, in float32
for float32 input and in float64 otherwise. ``random_state`` is a seed or a NumPy generator.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.datasets import load_sample_images
from sklearn.utils import Bunch, check_array

from .solver import generator

__all__ = [
    "add_occlusions",
    "add_salt_and_pepper",
    "add_spikes",
    "drop_cells",
    "make_rotated_subspaces",
    "make_subspaces",
    "make_two_planes",
]

Seed = int | np.random.Generator | None
Content = Literal["white", "dark", "stripes", "photograph"]


def make_subspaces(
    n_samples: int = 200,
    n_features: int = 50,
    *,
    n_subspaces: int = 5,
    rank: int = 4,
    span: int | None = None,
    n_targets: int = 1,
    noise: float = 0.0,
    random_state: Seed = None,
) -> Bunch:
    """Draw samples from a union of random subspaces, with responses linear in the samples.

    Parameters
    ----------
    n_samples, n_features, n_subspaces, n_targets : int
        Sizes. The samples are shared evenly among the subspaces.
    rank : int
        Dimension of each subspace.
    span : int, optional
        Dimension of a space that holds them all. Below ``n_subspaces * rank`` they are dependent.
    noise : float
        Standard deviation of Gaussian noise on ``X``. The clean cells have about unit variance.
    random_state : int or Generator, optional

    Returns
    -------
    Bunch
        ``X``, ``clean``, ``labels``, ``coef``, ``intercept`` and
        ``y = clean @ coef.T + intercept``, which is a vector when there is one target.
    """
    rng = generator(random_state)
    span = min(n_subspaces * rank, n_features) if span is None else span
    if not rank <= span <= n_features:
        raise ValueError(f"Need rank <= span <= n_features, got {rank}, {span} and {n_features}.")
    labels = np.arange(n_samples) * n_subspaces // n_samples
    latent = np.vstack(
        [
            rng.standard_normal((size, rank)) @ _orthonormal_rows(rank, span, rng)
            for size in np.bincount(labels)
        ]
    )
    embedding = _orthonormal_rows(span, n_features, rng)
    clean = latent @ (np.sqrt(n_features / rank) * embedding)
    targets = () if n_targets == 1 else (n_targets,)
    coef = rng.standard_normal((*targets, span)) @ embedding / np.sqrt(n_features)
    X = clean + noise * rng.standard_normal(clean.shape) if noise else clean.copy()
    return _with_responses(X, clean, labels, coef, rng.standard_normal(targets))


def make_two_planes(
    n_samples: int = 400, *, corrupted: float = 0.2, random_state: Seed = None
) -> Bunch:
    """Draw the planes z = x + y and z = x - y of the paper's section 5.1, with three responses.

    The paper does not state its corruption. Here a share ``corrupted`` of the samples have
    Gaussian noise of standard deviation 3 on one coordinate. The planes alternate, so any
    slice holds both.

    Returns
    -------
    Bunch
        The fields of :func:`make_subspaces`, and the row mask ``corrupted``.
    """
    rng = generator(random_state)
    labels = np.arange(n_samples) % 2
    x, y = rng.uniform(-6, 6, (2, n_samples))
    clean = np.column_stack([x, y, np.where(labels, x - y, x + y)])
    rows = _choose_rows(n_samples, corrupted, rng)
    X = clean.copy()
    X[rows, rng.integers(3, size=rows.sum())] += 3 * rng.standard_normal(rows.sum())
    data = _with_responses(X, clean, labels, rng.standard_normal((3, 3)), rng.standard_normal(3))
    return Bunch(**data, corrupted=rows)


def make_rotated_subspaces(
    n_subspaces: int = 10,
    n_per_subspace: int = 20,
    n_features: int = 200,
    rank: int = 5,
    *,
    corrupted: float = 0.2,
    noise: float = 0.1,
    random_state: Seed = None,
) -> Bunch:
    """Draw the (s, p, d, r) family of the slides' Table 1: each subspace is the last one, rotated.

    A share ``corrupted`` of the samples get Gaussian noise on every cell, with a standard
    deviation of ``noise`` times the sample's length.

    Returns
    -------
    Bunch
        ``X``, ``clean``, ``labels`` and the row mask ``corrupted``.
    """
    rng = generator(random_state)
    rotation = _orthonormal_rows(n_features, n_features, rng)
    bases = [_orthonormal_rows(rank, n_features, rng)]
    while len(bases) < n_subspaces:
        bases.append(bases[-1] @ rotation)
    clean = np.vstack(rng.standard_normal((n_subspaces, n_per_subspace, rank)) @ np.array(bases))
    rows = _choose_rows(len(clean), corrupted, rng)
    deviation = noise * rows * np.linalg.norm(clean, axis=1)
    X = clean + deviation[:, None] * rng.standard_normal(clean.shape)
    labels = np.repeat(np.arange(n_subspaces), n_per_subspace)
    return Bunch(X=X, clean=clean, labels=labels, corrupted=rows)


def add_salt_and_pepper(
    X: ArrayLike, fraction: float = 0.2, *, random_state: Seed = None
) -> NDArray:
    """Set each cell, with probability ``fraction``, to the smallest or the largest value of X."""
    X, cells, rng = _choose_cells(X, fraction, random_state)
    X[cells] = rng.choice([np.nanmin(X), np.nanmax(X)], cells.sum())
    return X


def add_spikes(
    X: ArrayLike,
    fraction: float = 0.05,
    *,
    height: tuple[float, float] = (3, 10),
    random_state: Seed = None,
) -> NDArray:
    """Add a spike of either sign to each cell with probability ``fraction``.

    Its size is uniform over ``height``, in units of the columns' mean standard deviation.
    """
    X, cells, rng = _choose_cells(X, fraction, random_state)
    unit = np.nanstd(X, axis=0).mean()
    X[cells] += rng.choice([-unit, unit], cells.sum()) * rng.uniform(*height, cells.sum())
    return X


def drop_cells(X: ArrayLike, fraction: float = 0.2, *, random_state: Seed = None) -> NDArray:
    """Set each cell to NaN with probability ``fraction``."""
    X, cells, _ = _choose_cells(X, fraction, random_state)
    X[cells] = np.nan
    return X


def add_occlusions(
    X: ArrayLike,
    image_shape: tuple[int, ...],
    size: int | tuple[int, int],
    *,
    content: Content = "white",
    count: int = 1,
    random_state: Seed = None,
) -> NDArray:
    """Cover ``count`` rectangles, placed at random, in each image.

    Parameters
    ----------
    X : array of shape (n_images, n_features)
    image_shape : (height, width) or (height, width, channels)
    size : int or (height, width)
        Size of a rectangle in pixels.
    content : {"white", "dark", "stripes", "photograph"}
        White and dark are the largest and smallest values of X. A photograph is a random piece
        of one of the two that scikit-learn ships; reading them needs Pillow.
    count : int
    random_state : int or Generator, optional
    """
    X, rng = _float_copy(X), generator(random_state)
    if len(image_shape) not in (2, 3) or np.prod(image_shape) != X.shape[1]:
        raise ValueError(f"image_shape={image_shape} does not describe {X.shape[1]} features.")
    images = X.reshape(len(X), *image_shape[:2], -1)
    block = np.broadcast_to(size, 2)
    if np.any(block < 1) or np.any(block > image_shape[:2]):
        raise ValueError(f"size={size} does not fit in images of shape {image_shape}.")
    dark, white = np.nanmin(X), np.nanmax(X)
    source = dark + (white - dark) * _texture(content, block, n_channels=images.shape[-1])

    def window(image: NDArray) -> NDArray:
        top, left = rng.integers(image.shape[:2] - block, endpoint=True)
        return image[top : top + block[0], left : left + block[1]]

    for image in images:
        for _ in range(count):
            window(image)[:] = window(source)
    return X


def _texture(content: Content, block: NDArray, n_channels: int) -> NDArray:
    """Return an image with values in [0, 1], at least as large as the block, to cut it from."""
    if content == "photograph":
        photographs = np.vstack(load_sample_images().images) / 255
        # Shrink them, so that a small block shows a scene and not a flat patch.
        step = max(1, photographs.shape[1] // (8 * block.max()))
        photographs = photographs[::step, ::step]
        return photographs if n_channels == 3 else photographs.mean(axis=2, keepdims=True)
    periods = {"white": [1], "dark": [0], "stripes": [0, 0, 1, 1]}
    if content not in periods:
        raise ValueError(f"content must be one of {[*periods, 'photograph']}, got {content!r}.")
    return np.tile(periods[content], block)[:, :, None]


def _orthonormal_rows(n_rows: int, n_columns: int, rng: np.random.Generator) -> NDArray:
    return np.linalg.qr(rng.standard_normal((n_columns, n_rows))).Q.T


def _with_responses(
    X: NDArray, clean: NDArray, labels: NDArray, coef: NDArray, intercept: NDArray
) -> Bunch:
    y = clean @ coef.T + intercept
    return Bunch(X=X, y=y, clean=clean, labels=labels, coef=coef, intercept=intercept)


def _float_copy(X: ArrayLike) -> NDArray:
    dtypes = [np.float64, np.float32]
    return check_array(X, dtype=dtypes, order="C", copy=True, ensure_all_finite="allow-nan")


def _checked_share(share: float) -> float:
    if not 0 <= share <= 1:
        raise ValueError(f"The fraction to corrupt must lie between 0 and 1, got {share}.")
    return share


def _choose_rows(n_rows: int, share: float, rng: np.random.Generator) -> NDArray:
    return rng.permutation(n_rows) < round(_checked_share(share) * n_rows)


def _choose_cells(
    X: ArrayLike, share: float, random_state: Seed
) -> tuple[NDArray, NDArray, np.random.Generator]:
    X, rng = _float_copy(X), generator(random_state)
    return X, rng.random(X.shape) < _checked_share(share), rng
