"""The ridge on a sample of cleaned rows, and its verdict on any row and response."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, take, to_host
from ..kernels import maximum
from ..rows.copies import first_of_runs
from .labels import LabelModel, fit_label_model
from .losses import FENCE, deviation, influence
from .prediction import SUSPECT
from .ridge import RidgeFit, RidgePath

_LEAST_UNIT = 0.3  # of a column's spread. Standardising must not blow up what cleaning flattened.
_SAME = 1e-3  # the distance between two copies of a row, in standard deviations


class Labelled(NamedTuple):
    """Rows of a sample in which some targets are all known."""

    X: Array
    cleaned: Array
    Y: np.ndarray
    weights: np.ndarray
    groups: np.ndarray
    scores: np.ndarray  # the outlier scores
    targets: np.ndarray  # which of the model's targets the columns of Y are

    def take(self, rows: np.ndarray) -> "Labelled":
        """Keep the marked rows."""
        if rows.all():
            return self
        return Labelled._make([*(take(values, rows) for values in self[:-1]), self.targets])


class Validation(NamedTuple):
    """The rows of a fit, their held-out residuals, and which responses are grossly wrong."""

    rows: Labelled
    residual: np.ndarray
    gross: np.ndarray


class Ridge(NamedTuple):
    """A ridge to be fitted. With no strength given, it standardises the columns and chooses one.

    With `classes`, Y holds ±1 indicators, which share one strength.
    """

    strength: float | None
    loss: str
    classes: bool
    centre: np.ndarray  # of the columns before cleaning
    spread: np.ndarray
    importance: np.ndarray  # of each of the model's targets, in the choices that they share

    @property
    def shrinks(self) -> bool:
        """Whether the loss believes only a part of each residual."""
        return self.loss in ("huber", "tukey") and not self.classes

    def fit(self, rows: Labelled) -> "SampleFit":
        """Fit without the suspect rows, and then admit those whose responses bear them out.

        Suspect rows cannot be judged by a fit that includes them: they would vouch for each other.
        """
        kept = rows.scores <= SUSPECT
        if kept.all() or np.average(kept, weights=rows.weights) <= 0.5 or kept.sum() < 3:
            return SampleFit(self, rows)
        found, suspect = SampleFit(self, rows.take(kept)), rows.take(~kept)
        fitted, leverage = np.hsplit(to_host(assess(suspect.cleaned, found.linear_map())), 2)
        sound = found.bears_out(suspect.Y, fitted, leverage)
        kept[~kept] = sound
        return SampleFit(self, rows.take(kept)) if sound.any() else found


class LinearMap(NamedTuple):
    """A fit on (x − mean) / unit, with the spectrum that gives a new row's leverage."""

    mean: np.ndarray
    unit: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray
    axes: Array
    squares: np.ndarray  # like `strength`, over the mean weight
    strength: np.ndarray


def assess(cleaned: Array, linear_map: LinearMap) -> Array:
    """Return each row's predictions, and then its leverage xᵀ (XᵀX + γ I)⁻¹ x for each target."""
    xp = namespace(cleaned)
    rows = xp.astype(cleaned, xp.float64)
    mean, unit, coef, intercept, axes, squares, strength = (like(a, rows) for a in linear_map)
    rows = (rows - mean) / unit
    along = (rows @ axes) ** 2
    outside = maximum(xp.vecdot(rows, rows) - xp.sum(along, axis=1), 0.0)
    leverage = along @ (1 / (squares[:, None] + strength)) + outside[:, None] / strength
    return xp.concat([rows @ coef + intercept, leverage], axis=1)


class SampleFit:
    """A `Ridge` fitted to some rows. `found` is in units of `unit`, and `coef` in the user's.

    `say` is the importance of these targets, scaled to a mean of one.
    """

    def __init__(self, ridge: Ridge, rows: Labelled) -> None:
        self.ridge, self.unit = ridge, np.ones(rows.X.shape[1])
        importance = ridge.importance[rows.targets]
        self.say = importance / importance.mean() if importance.any() else np.ones_like(importance)
        cleaned, first = rows.cleaned, np.arange(len(rows.Y))
        if ridge.strength is None:
            least = np.where(ridge.spread > 0, _LEAST_UNIT * ridge.spread, np.abs(ridge.centre) + 1)
            self.unit = np.maximum(mean_and_spread(cleaned, rows.weights)[1], least)
            cleaned = cleaned / like(self.unit, cleaned)
            first = _first_copies(cleaned, rows.Y)
        kept, place = np.unique(first, return_inverse=True)
        cleaned = take(cleaned, kept) if len(kept) < len(first) else cleaned
        self.path = RidgePath(cleaned, np.bincount(place, rows.weights), rows.groups[kept])
        self.labels: LabelModel | None = None
        if ridge.classes:
            found = self._fit_classes(rows.Y[kept])
        else:
            found = self.path.fit(rows.Y[kept], ridge.loss, ridge.strength, say=self.say)
        self.found, self.coef = found, found.coef / self.unit[:, None]
        self.validation = Validation(rows, found.held_out[place], found.gross[place])
        self.deviation = deviation(found.studentised, self.path.weights)
        believed = np.where(found.gross, 0.0, self.path.weights[:, None]) + 1e-300
        self.mean, self.spread = mean_and_spread(rows.Y[kept], believed)

    def _fit_classes(self, Y: np.ndarray) -> RidgeFit:
        """If labels are often wrong, take an EM step: refit on the expected true classes."""
        path, (strength, loss, *_) = self.path, self.ridge
        found = path.fit(Y, "squared", strength, tie=True, say=self.say)
        if loss == "squared":
            return found
        scores = Y - found.held_out
        labels = fit_label_model(scores, Y, path.weights)
        if labels.noise_rate * len(Y) < 1:
            return found
        self.labels, believed = labels, labels.believed(scores, Y)
        found = path.fit(believed, "squared", strength, tie=True, say=self.say)
        return found._replace(held_out=found.held_out + Y - believed)

    def linear_map(self) -> LinearMap:
        """Return what `assess` needs."""
        path, found, weight = self.path, self.found, self.path.weights.mean()
        # Of a row that moves in a column that never did here, the fit knows nothing.
        unit = np.where(self.ridge.spread > 0, self.unit, 1e-9 * self.unit)
        intercept = found.intercept + path.mean @ found.coef
        linear = path.mean * self.unit, unit, self.coef * unit[:, None], intercept
        return LinearMap(*linear, path.axes(), path.squares / weight, found.strength / weight)

    def bears_out(self, Y: np.ndarray, fitted: np.ndarray, leverage: np.ndarray) -> np.ndarray:
        """Mark the rows whose responses show them to be sound, in at least half of the targets.

        Either the fit predicts the response no worse than the mean does, or its prediction is
        ordinary and wrong by no more than it expected to be, as with a rare category.
        """
        residual = np.abs(Y - fitted)
        expected = residual <= FENCE * self.deviation * np.sqrt(1 + leverage)
        ordinary = np.abs(fitted - self.mean) <= FENCE * self.spread
        no_worse = residual <= (1 + 1e-9) * np.abs(Y - self.mean)
        return np.average(no_worse | expected & ordinary, axis=1, weights=self.say) >= 0.5

    def believed(self, Y: np.ndarray, fitted: np.ndarray, leverage: np.ndarray) -> np.ndarray:
        """Return the responses of any rows, with what the loss disbelieves taken out."""
        found, loss = self.found, self.ridge.loss
        if self.labels:
            return self.labels.believed(fitted, Y)
        if self.ridge.classes or loss == "squared":
            return Y
        if loss != "auto":
            return fitted + influence(Y - fitted, found.limit, loss)
        # Where the sample held no gross response, one is gross far beyond all that it did hold.
        limit = np.minimum(found.gross_limit, FENCE**2 * np.abs(found.studentised).max(axis=0))
        gross = np.abs(Y - fitted) > limit * np.sqrt(1 + leverage)
        return np.where(gross & (self.spread > 0), fitted, Y)

    def believes_all(self) -> bool:
        """Tell whether every response of the fitted rows was taken as given."""
        return not (self.ridge.shrinks or self.labels or self.found.gross.any())


def mean_and_spread(values: Array, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and standard deviation, under weights for rows or for cells."""
    xp, share = namespace(values), like(weights / weights.sum(axis=0), values)

    def average(cells: Array) -> Array:
        return share @ cells if share.ndim == 1 else xp.sum(share * cells, axis=0)

    mean = average(values)
    return to_host(mean), np.sqrt(to_host(average((values - mean) ** 2)))


def _first_copies(X: Array, Y: np.ndarray) -> np.ndarray:
    """Map each row to the first of its copies that were corrupted differently.

    Cleaned, they nearly agree, and leave-one-out would reward a ridge for interpolating them.
    """
    xp = namespace(X)
    means = to_host(xp.mean(X, axis=1))
    order = np.lexsort((means, *Y.T))
    alike = (np.diff(Y[order], axis=0) == 0).all(axis=1) & (np.diff(means[order]) <= _SAME)
    pairs = np.flatnonzero(alike)
    gaps = take(X, order[pairs]) - take(X, order[pairs + 1])
    apart = to_host(xp.vecdot(gaps, gaps)) / X.shape[1]
    near = (apart > 0) & (apart <= _SAME**2)  # Equal rows are categories.
    return first_of_runs(order, pairs[near])
