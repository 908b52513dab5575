"""What a stream of rows leaves behind, and when its model must be learned afresh.

Steps of EM follow slow change, but cannot find a new subspace or take back a column that they have
come to distrust. So the latest rows are kept for the learner.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..arrays import Array, precision, to_host
from ..rows.sampling import take_rows
from . import readings
from .cleaner import Cleaner
from .posterior import Posterior

_MOST_ROWS, _MOST_CELLS, _FEWEST_ROWS = 2048, 2**21, 64  # that a model stands for
_STEP_ROWS = 32  # With fewer, a step's fixed costs would exceed those of its rows.
_STEPS = 8  # the fewest in which the rows are renewed
_STRANGE = 1 / 8  # of the rows: once so many were strange, the model is stale


class Batch(NamedTuple):
    """Some rows on the host, oldest first."""

    X: np.ndarray
    weights: np.ndarray

    @classmethod
    def blank(cls, n: int, d: int) -> "Batch":
        """Return rows of no weight, in a type that widens to that of any later ones."""
        return cls(np.zeros((n, d), np.float32), np.zeros(n))

    def then(self, later: "Batch") -> "Batch":
        return Batch(*map(np.concatenate, zip(self, later, strict=True)))


class Review(NamedTuple):
    """What a model makes of rows that it has not seen."""

    cleaned: np.ndarray
    wrong: np.ndarray  # the probability that a cell is observed and wrong
    strange: np.ndarray  # for each row


@dataclass(frozen=True, eq=False)
class Stream:
    """The state of learning between batches. Its size does not depend on the rows seen.

    Attributes
    ----------
    count, weight : float
        The number of rows that the model stands for, at most `memory`, and their total weight.
    learned : float
        That number when the model was last learned afresh.
    strange : int
        The rows that the model has found strange since then.
    wrong : ndarray of shape (d,)
        The cells of each column that it has found wrong since then.
    latest : Batch
        The last `memory` rows, of which those yet to come have no weight. A `fit` leaves none.
    waiting : Batch
        Later rows, too few for a step.
    """

    count: float
    weight: float
    learned: float
    strange: int
    wrong: np.ndarray
    latest: Batch
    waiting: Batch

    @classmethod
    def after(cls, weights: np.ndarray, n_features: int) -> "Stream":
        """Return the stream that follows a fit on rows of these weights."""
        count = min(int(np.count_nonzero(weights)), memory(n_features))
        weight, none = count * float(weights[weights > 0].mean()), Batch.blank(0, n_features)
        return cls(count, weight, count, 0, np.zeros(n_features), latest=none, waiting=none)

    def remembering(self, X: Array, weights: np.ndarray) -> "Stream":
        """Put the rows of X among the latest, in place of the oldest."""
        size = memory(X.shape[1])
        last = np.flatnonzero(weights)[-size:]
        latest = self.latest if len(self.latest.X) else Batch.blank(size, X.shape[1])
        kept = Batch(*(part[len(last) :] for part in latest))
        return replace(self, latest=kept.then(_batch(X, weights, last)))

    def joined_by(self, batch: Batch) -> "Stream":
        """Add rows to those that wait."""
        return replace(self, waiting=self.waiting.then(batch))

    @property
    def is_due(self) -> bool:
        """Whether enough rows wait for a step."""
        return len(self.waiting.X) >= min(_STEP_ROWS, self.count / _STEPS)

    def advanced(self, review: Review) -> "Stream":
        """Count the waiting rows in, and forget as many if the memory is full."""
        X, weights = self.waiting
        total = self.count + len(X)
        count = min(total, memory(X.shape[1]))
        return replace(
            self.remembering(X, weights),
            count=count,
            weight=(self.weight + weights.sum()) * count / total,
            strange=self.strange + int(review.strange.sum()),
            wrong=self.wrong + review.wrong.sum(axis=0),
            waiting=Batch.blank(0, X.shape[1]),
        )

    @property
    def is_stale(self) -> bool:
        """Whether the rows have doubled, or many were strange, or a column was mostly wrong."""
        return bool(
            self.count >= 2 * self.learned
            or self.strange >= _STRANGE * self.count
            or np.max(self.wrong) >= self.count / 2
        )

    def recall(self, model: Cleaner) -> Batch:
        """Return the rows that the model stands for. Draws from it replace those of a `fit`."""
        X, weights = (part[self.latest.weights > 0] for part in self.latest)
        drawn = _draw(model, int(self.count) - len(X), np.random.default_rng(0)).astype(X.dtype)
        return Batch(drawn, np.full(len(drawn), self.weight / self.count)).then(Batch(X, weights))

    def relearned(self) -> "Stream":
        """Return the stream of a model that has just been learned afresh."""
        return replace(self, learned=self.count, strange=0, wrong=np.zeros_like(self.wrong))


def memory(n_features: int) -> int:
    """Return the most rows that a stream's model stands for."""
    return min(max(_MOST_CELLS // n_features, _FEWEST_ROWS), _MOST_ROWS)


def batches(X: Array, weights: np.ndarray) -> Iterator[Batch]:
    """Cut the rows that have weight into batches, each short enough for one step."""
    places = np.flatnonzero(weights)
    for part in np.array_split(places, -(-len(places) * _STEPS // memory(X.shape[1]))):
        yield _batch(X, weights, part)


def review(model: Cleaner, X: np.ndarray) -> Review:
    """Read the rows once for all that a step needs."""
    table, d = model.read(X, _review), X.shape[1]
    return Review(table[:, :d], table[:, d:-1], table[:, -1] > 1)


def _review(model: Cleaner, X: np.ndarray, posterior: Posterior) -> np.ndarray:
    model = replace(model, threshold=0.5)  # Learning does not depend on what the user flags.
    wrong = readings.wrong(model, posterior) * posterior.observed
    scores = readings.scores(model, X, posterior) * posterior.observed.any(axis=1)
    return np.column_stack([readings.repaired(model, X, posterior), wrong, scores])


def _batch(X: Array, weights: np.ndarray, places: np.ndarray) -> Batch:
    return Batch(to_host(take_rows(X, places)).astype(precision(X), copy=False), weights[places])


def _draw(model: Cleaner, n: int, rng: np.random.Generator) -> np.ndarray:
    """Return n clean rows from the model, with Gaussian noise."""
    if model.subspaces:
        pairs = zip(model.subspaces, rng.multinomial(n, model.shares), strict=True)
        return np.vstack([_draw(subspace, count, rng) for subspace, count in pairs])
    k, d = model.basis.shape
    Y = rng.standard_normal((n, k)) @ model.loadings() + rng.standard_normal((n, d))
    return np.clip(model.centre + model.unit * Y, model.columns.floor, model.columns.ceiling)
