"""Finding and repairing wrong cells, with no responses, as a scikit-learn transformer."""

from typing import Any

import numpy as np

from ..arrays import Array
from ..cleaning.following import Step, follow
from ..cleaning.streaming import Stream, batches, memory, review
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
        (height, width) or (height, width, channels) if rows are images, or (length,) if they are
        spectra or signals. Occluded regions and bands are then found too.
    solver : Solver, optional
        Runs the rounds of learning.
    random_state : int or RandomState, optional

    Attributes
    ----------
    error_rate_ : float
        The estimated share of wrong cells in the training rows.
    n_subspaces_, n_atoms_ : int
    cleaner_ : lrsrr.cleaning.Cleaner
    stream_ : lrsrr.cleaning.streaming.Stream
        What `partial_fit` keeps between calls. After `fit` it holds no rows.
    n_iter_ : int
    result_ : Result
        Of the latest learning afresh.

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

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "cleaner_" in state and "stream_" not in state:
            self.stream_ = Stream.after(np.ones(memory(self.n_features_in_)), self.n_features_in_)

    def fit(self, X: Any, y: None = None, sample_weight: Any = None) -> "CellCleaner":
        """Learn from X, where NaN marks a missing cell. `y` is ignored."""
        X = self._check_X(X, reset=True)
        weights = self._check_weights(X, sample_weight)
        self._learn_afresh(X, weights)
        self.stream_ = Stream.after(weights, X.shape[1])
        return self

    def partial_fit(self, X: Any, y: None = None, sample_weight: Any = None) -> "CellCleaner":
        """Learn from more rows, and slowly forget the older ones. `y` is ignored.

        The first call is a `fit`. Later ones may bring any number of rows, and the model moves
        once up to 32 have gathered. It stands for about the latest 2,048 rows, or two million
        cells. That many are kept in `stream_`, and learned afresh if the model ceases to fit them.
        """
        first = not hasattr(self, "cleaner_")
        if first:
            self.fit(X, sample_weight=sample_weight)
        X = self._check_rows(X)
        if np.isnan(X.shape[0]):  # Dask has not counted the rows.
            X = X.copy().compute_chunk_sizes()
        weights = self._check_weights(X, sample_weight)
        if first:
            self.stream_ = self.stream_.remembering(X, weights)
            return self
        for batch in batches(X, weights):
            self.stream_ = self.stream_.joined_by(batch)
            if self.stream_.is_due:
                self._follow()
        return self

    def _follow(self) -> None:
        """Take a step of EM on the waiting rows, or learn all the latest rows afresh."""
        self._validate_params()
        waiting, reading = self.stream_.waiting, review(self.cleaner_, self.stream_.waiting.X)
        stream = self.stream_.advanced(reading)
        if stream.is_stale:
            self._learn_afresh(*stream.recall(self.cleaner_))
            self.stream_ = stream.relearned()
            return
        rank = None if self.n_atoms == "auto" else int(self.n_atoms) - 1
        weights = waiting.weights * (stream.count / stream.weight)
        step = Step(waiting.X, reading.cleaned, weights, stream.count)
        self.cleaner_, self.stream_ = follow(self.cleaner_, step, rank, self._thresholder()), stream
        observed = weights @ (waiting.X == waiting.X).mean(axis=1)
        wrong = weights @ reading.wrong.mean(axis=1)
        self.error_rate_ += float(wrong - observed * self.error_rate_) / stream.count
        self._count_atoms()

    def _learn_afresh(self, X: Array, weights: np.ndarray) -> None:
        self._require_room(X, copies=0)
        sample = sample_rows(X, weights=weights)
        self.result_, _ = self._learn(X, sample, weights, self.solver or Solver())
        self.n_iter_ = self.result_.n_iter
        self._count_atoms()

    def _count_atoms(self) -> None:
        subspaces = self.cleaner_.subspaces or [self.cleaner_]
        self.n_atoms_ = sum(len(subspace.basis) + 1 for subspace in subspaces)
