"""The ridge regression on cleaned rows that `predict` uses."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, to_host
from ..cleaning import Cleaner, readings
from ..rows.sampling import Sample, as_counts, sample_rows
from .all_rows import AllRows
from .sample_fit import Labelled, Ridge, SampleFit, Validation
from .sparing import true_columns

_SPARING_ROUNDS = 3  # Each lowers the residuals, which shows the next columns.


class Regression(NamedTuple):
    """A linear map from cleaned rows, with what fitting it showed about the data."""

    coef: np.ndarray  # (d, m)
    intercept: np.ndarray
    strength: np.ndarray
    mean: np.ndarray  # of the believed responses
    spread: np.ndarray
    error: np.ndarray  # the robust deviation of the residuals
    cleaner: Cleaner  # which spares the columns whose removed values predict the responses
    responses: np.ndarray  # of every row; predictions stand in for unknown and wrong ones
    validations: list[Validation]
    n_rows: float  # the effective number, labelled or not

    def with_map(self, coef: np.ndarray, intercept: np.ndarray) -> "Regression":
        """Swap in another map of the same rows, taken to be as optimistic as the ridge is."""
        change, offset, moved = coef - self.coef, intercept - self.intercept, []
        for rows, residual, gross in self.validations:
            shift = (
                to_host(rows.cleaned @ like(change[:, rows.targets], rows.cleaned))
                + offset[rows.targets]
            )
            moved.append(Validation(rows, residual - shift, gross))
        return self._replace(coef=coef, intercept=intercept, validations=moved)


@dataclass(frozen=True)
class Refit:
    """A ridge on cleaned rows. With no strength given, it standardises them and chooses one.

    With `classes`, Y holds ±1 indicators, which share one strength. A ridge fits each target apart,
    so `importance` acts on what they share: the strength, the spared columns and the sound rows.
    """

    strength: float | None
    loss: str
    classes: bool
    importance: np.ndarray

    def fit(
        self,
        X: Array,
        Y: np.ndarray,
        weights: np.ndarray,
        groups: np.ndarray | None,
        sample: Sample,
        cleaner: Cleaner,
        cleaned: Array,
        all_cleaned: Array | None,
    ) -> tuple[Regression, Array | None]:
        """Fit on the cleaned sample and then, if that is not all of X, on every row.

        If the sample is not all the rows, they are returned too, cleaned. `all_cleaned` is a rough
        repair of them to start from, if there is one.

        NaN in Y is an unknown response. Targets that are known in the same rows share a fit.
        """
        # Pixels share a unit; one that seldom varies must not count for more.
        pixels = len(cleaner.image_shape or ()) > 1
        spread = np.full(X.shape[1], sample.spread.mean()) if pixels else sample.spread
        importance = self.importance if self.importance.any() else np.ones(Y.shape[1])
        ridge = Ridge(self.strength, self.loss, self.classes, sample.centre, spread, importance)
        parts = _labelled(X, Y, weights, groups, sample, cleaner, cleaned)
        fits, parts, spared = _fit_and_spare(ridge, parts)
        cleaner = cleaner.sparing(spared)

        coef, intercept = [fit.coef for fit in fits], [fit.found.intercept for fit in fits]
        pairs = zip(fits, parts, strict=True)
        if not sample.complete or np.isnan(Y).any() or not all(_takes_all(*p) for p in pairs):
            everything, Y = AllRows(X, cleaner, all_cleaned), Y.copy()
            for number, fit in enumerate(fits):
                targets = fit.validation.rows.targets
                believed, counted = everything.judge(fit, Y[:, targets])
                if not sample.complete:
                    found = everything.extend(fit, Y[:, targets], believed, weights * counted)
                    coef[number], intercept[number] = found
                Y[:, targets] = believed
            all_cleaned = None if sample.complete else everything.table[:, :-1]

        order = np.argsort(np.concatenate([rows.targets for rows in parts]))
        summaries = [(fit.found.strength, fit.mean, fit.spread, fit.deviation) for fit in fits]
        others = zip(*summaries, strict=True)
        joined = [np.hstack(values)[..., order] for values in (coef, intercept, *others)]
        validations, n_rows = [fit.validation for fit in fits], float(as_counts(weights).sum())
        return Regression._make([*joined, cleaner, Y, validations, n_rows]), all_cleaned


def _labelled(
    X: Array,
    Y: np.ndarray,
    weights: np.ndarray,
    groups: np.ndarray | None,
    sample: Sample,
    cleaner: Cleaner,
    cleaned: Array,
) -> list[Labelled]:
    """Return rows to fit on, for each set of targets that are known in the same rows."""
    known, parts = ~np.isnan(Y), []
    patterns: dict[bytes, list[int]] = {}
    for target, column in enumerate(known.T):
        patterns.setdefault(column.tobytes(), []).append(target)
    scores = to_host(cleaner.read_again(sample.X, cleaned, readings.scores))
    for targets in map(np.array, patterns.values()):
        rows, own, own_cleaned, own_scores = known[:, targets[0]], sample, cleaned, scores
        if not sample.complete and not rows.all():  # The sample may hold few of these rows.
            own = sample_rows(X, Y[:, targets], weights * rows, groups)
            own_cleaned, own_scores = cleaner.clean(own.X), to_host(cleaner.scores(own.X))
        labels = own.indices if own.groups is None else own.groups
        responses = Y[own.indices][:, targets]
        part = Labelled(own.X, own_cleaned, responses, own.weights, labels, own_scores, targets)
        parts.append(part.take(rows[own.indices]))
    return parts


def _fit_and_spare(
    ridge: Ridge, parts: list[Labelled]
) -> tuple[list[SampleFit], list[Labelled], np.ndarray]:
    """Fit, and refit with the columns as given in which cleaning removed true values."""
    fits, spared = [ridge.fit(rows) for rows in parts], np.zeros(len(ridge.spread), dtype=bool)
    for _ in range(_SPARING_ROUNDS):
        heard = [fit for fit in fits if ridge.importance[fit.validation.rows.targets].any()]
        found = np.any([true_columns(fit, spared) for fit in heard], axis=0)
        spared |= found
        if not found.any():
            break
        before, parts = parts, [_with_columns_as_given(rows, found) for rows in parts]
        xp, pairs = namespace(parts[0].X), zip(before, parts, strict=True)
        if all(xp.all(old.cleaned == new.cleaned) for old, new in pairs):
            break
        fits = [ridge.fit(rows) for rows in parts]
    return fits, parts, spared


def _with_columns_as_given(rows: Labelled, columns: np.ndarray) -> Labelled:
    xp, given = namespace(rows.X), (like(columns, rows.X) > 0) & (rows.X == rows.X)
    return rows._replace(cleaned=xp.where(given, rows.X, rows.cleaned))


def _takes_all(fit: SampleFit, rows: Labelled) -> bool:
    return fit.believes_all() and len(fit.validation.residual) == len(rows.Y)
