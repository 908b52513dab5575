"""Finding and repairing wrong cells, with no responses, as a scikit-learn transformer."""

from typing import Any

from ..rows.sampling import sample_rows
from ..solver import Solver
from .base import AUTO, COUNT
from .cleaning_model import LearningModel


class CellCleaner(LearningModel):
    """Find the wrong cells of a table, of spectra or of images, and repair them and any NaN.

    Clean rows are modelled as low-rank with noise, and each cell may be wrong with a probability
    that is estimated from the data. A cell is judged by what the rest of its row predicts of it.

    Parameters
    ----------
    n_subspaces : int or "auto"
        "auto" takes several if they are separate and predict left-out cells better than one.
    n_atoms : int or "auto"
        The most atoms to keep. One carries each subspace's mean, so rank r needs r + 1. A number
        means one subspace, unless `n_subspaces` is a number too.
    threshold : float
        The probability of being wrong above which a cell is flagged and replaced. At 1 nothing
        is flagged, and only NaN is filled.
    image_shape : tuple, optional
        (height, width) or (height, width, channels) if rows are images. Occluded regions are then
        found too.
    solver : Solver, optional
        Runs the rounds of learning.
    random_state : int or RandomState, optional

    Attributes
    ----------
    error_rate_ : float
        The estimated share of wrong cells in the training rows.
    n_subspaces_, n_atoms_ : int
    cleaner_ : lrsrr.cleaning.Cleaner
    n_iter_ : int
    result_ : Result

    Examples
    --------
    >>> import numpy as np
    >>> from lrsrr import CellCleaner
    >>> from lrsrr.datasets import make_subspaces
    >>> X = make_subspaces(200, 20, n_subspaces=1, rank=2, noise=0.01, random_state=0).X
    >>> X[3, 4] += 1
    >>> np.argwhere(CellCleaner().fit(X).flag_cells(X))
    array([[3, 4]])
    """

    _accepts_device = _accepts_dask = True
    _parameter_constraints = LearningModel._parameter_constraints | {"n_atoms": [AUTO, COUNT]}

    def __init__(
        self,
        *,
        n_atoms: int | str = "auto",
        n_subspaces: int | str = "auto",
        threshold: float = 0.5,
        image_shape: tuple[int, ...] | None = None,
        solver: Solver | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_atoms = n_atoms
        self.n_subspaces = n_subspaces
        self.threshold = threshold
        self.image_shape = image_shape
        self.solver = solver
        self.random_state = random_state

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> "CellCleaner":
        """Learn from X, where NaN marks a missing cell. `y` is ignored."""
        X = self._check_X(X, reset=True)
        weights = self._check_weights(X, sample_weight)
        self._require_room(X, copies=0)
        sample = sample_rows(X, weights=weights)
        self.result_, _ = self._learn(X, sample, weights, self.solver or Solver())
        self.n_iter_ = self.result_.n_iter
        subspaces = self.cleaner_.subspaces or [self.cleaner_]
        self.n_atoms_ = sum(len(subspace.basis) + 1 for subspace in subspaces)
        return self
