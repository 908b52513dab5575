"""Motion segmentation: the tracks of a rigid body lie in an affine subspace of dimension three."""

from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import check_scalar

from ..estimators.cell_cleaner import CellCleaner
from ..graphs.clustering import cluster_rows
from ..graphs.coordinates import principal_axes
from ..graphs.outliers import unexplained_rows
from ..inputs import as_numbers
from ..solver.loop import generator

_POSITION_WEIGHT = 0.25  # how a point moves says more about its body than where it is
_RANK_PER_MOTION = 9  # room for perspective; weaker directions hold only tracking noise
_ATOMS_PER_MOTION = 5  # for repairs: an affine camera needs four
_USUAL_MOTIONS, _MOST_MOTIONS = 3, 10


def segment_motion(
    tracks: ArrayLike,
    n_motions: int | None = None,
    *,
    random_state: int | np.random.RandomState | None = None,
) -> NDArray:
    """Group tracked points by the rigid motion that they follow.

    Parameters
    ----------
    tracks : array of shape (n_points, n_frames, 2)
        Image coordinates, in any unit and from any origin. NaN marks a point that was not
        seen. Those and wrong positions are repaired first.
    n_motions : int, optional
        The number of bodies, counting the background. Estimated, up to ten, if not given.
    random_state : int or RandomState, optional

    Returns
    -------
    labels : ndarray of shape (n_points,)
        A track that follows no body gets the likeliest one, and has no say in the others' labels.

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr.vision import segment_motion
    >>> rng = np.random.default_rng(0)
    >>> points = np.dstack([rng.standard_normal((2, 30, 3)), np.ones((2, 30))])
    >>> cameras = rng.standard_normal((2, 4, 20))
    >>> labels = segment_motion((points @ cameras).reshape(60, 10, 2), 2, random_state=0)
    >>> labels.tolist() == [0] * 30 + [1] * 30
    True
    """
    if n_motions is not None:
        check_scalar(n_motions, "n_motions", Integral, min_val=1)
    X = as_numbers(tracks, "tracks", ensure_2d=False, allow_nd=True).astype(float)
    if X.ndim != 3 or X.shape[1] < 2 or X.shape[2] != 2:
        raise ValueError(f"tracks must have shape (n_points, n_frames >= 2, 2), not {X.shape}.")
    seed = int(generator(random_state).integers(2**31))
    if np.isnan(X).all():
        raise ValueError("tracks has no position that is not NaN.")
    if (n_motions or 1) > len(X):
        raise ValueError(f"n_motions={n_motions} is more than the {len(X)} tracks.")
    X = _repaired(X, n_motions or _USUAL_MOTIONS, seed)
    # Junk tracks would otherwise shift the centre and claim the principal axes.
    rigid = ~unexplained_rows(_subspace_rows(X, np.ones(len(X), dtype=bool), rank=None), seed)
    rows = _subspace_rows(X, rigid, _RANK_PER_MOTION * (n_motions or _USUAL_MOTIONS))
    return cluster_rows(rows, n_motions, seed, _MOST_MOTIONS).labels


def _repaired(tracks: NDArray, n_motions: int, seed: int) -> NDArray:
    """Replace wrong and missing positions. A few motions together still have a low rank."""
    cleaner = CellCleaner(n_atoms=_ATOMS_PER_MOTION * n_motions + 1, random_state=seed)
    return cleaner.fit_transform(tracks.reshape(len(tracks), -1)).reshape(tracks.shape)


def _subspace_rows(tracks: NDArray, rigid: NDArray, rank: int | None) -> NDArray:
    """Return a row for each track, such that each body's rows lie in a linear subspace."""
    # These steps are affine maps of the tracks, so each body's subspace remains one.
    X = tracks - tracks[rigid].mean(axis=0)
    X = (X - (1 - _POSITION_WEIGHT) * X.mean(axis=1, keepdims=True)).reshape(len(X), -1)
    X = X @ principal_axes(X[rigid], rank).vectors.T
    # A constant column turns affine subspaces into linear ones.
    constant = np.linalg.norm(X[rigid]) / np.sqrt(rigid.sum())
    return np.column_stack([X, np.full(len(X), constant)])
