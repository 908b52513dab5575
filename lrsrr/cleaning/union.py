"""Learning a union of subspaces, from the model of all the rows."""

from dataclasses import replace

import numpy as np

from ..arrays import Array, like, namespace, take, to_host, with_rows
from ..backends import Thresholder
from ..solver import Solver
from .cleaner import Cleaner
from .partition import FEWEST_ROWS, Grouper, partition, shortfall
from .problem import CleaningProblem

_SEED_ROWS = 1500  # Grouping takes time and memory in their square.
_PASSES = 3
_SETTLED = 0.02  # the share of the rows that may still change subspace


def learn_union(
    problem: CleaningProblem,
    whole: Cleaner,
    cleaned: Array,
    count: int | None,
    group: Grouper,
    solver: Solver,
    svd: Thresholder,
) -> tuple[Cleaner, Array]:
    """Return the model with its subspaces, if it has several, and the sample as they clean it.

    `whole` is the solution of `problem`, and `cleaned` the sample as that cleans it. Each subspace
    is learned as the whole was, from its own rows. Rows then move to their likeliest subspace.
    """
    if count == 1 or (problem.rank is not None and not count):
        return whole, cleaned

    def standardised(places: np.ndarray) -> Array:
        return (take(cleaned, places) - like(whole.centre, cleaned)) / like(whole.unit, cleaned)

    labels = np.full(cleaned.shape[0], -1)
    seeds = np.sort(np.random.default_rng(0).permutation(len(labels))[:_SEED_ROWS])
    labels[seeds] = partition(standardised(seeds), count, group, whole.settings, svd)

    model, found = whole, []
    for _ in range(_PASSES):
        places = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        places = [members for members in places if len(members) >= FEWEST_ROWS]
        if len(places) < 2:
            return whole, cleaned
        rank = None if problem.rank is None else max((problem.rank + 1) // len(places) - 1, 0)
        parts = [
            replace(
                problem,
                rank=rank,
                sample=problem.sample.part(members),
                whole=whole,
                borrowed=shortfall(standardised(members), whole, svd),
            )
            for members in places
        ]
        found = [solver.solve(part).variables for part in parts]
        sizes = np.array([part.sample.weights.sum() for part in parts])
        subspaces = tuple(variables["cleaner"] for variables in found)
        model = replace(whole, subspaces=subspaces, shares=sizes / sizes.sum())
        learned = np.full_like(labels, -1)
        for label, members in enumerate(places):
            learned[members] = label
        labels = to_host(model.likeliest(cleaned))
        if np.mean(labels != learned) < _SETTLED:
            break

    own = namespace(cleaned).concat([variables["cleaned"] for variables in found])
    cleaned = with_rows(cleaned, np.concatenate(places), own)
    if len(moved := np.flatnonzero(labels != learned)):
        cleaned = with_rows(cleaned, moved, model.clean(take(problem.sample.X, moved)))
    return model, cleaned
