"""Learning a union of subspaces, from the model of all the rows."""

from dataclasses import replace

import numpy as np

from ..arrays import to_host
from ..backends import Thresholder
from ..solver import Solver
from .cleaner import Cleaner
from .learning import CleaningProblem
from .partition import FEWEST_ROWS, Grouper, partition, shortfall

_SEED_ROWS = 1500  # Grouping takes time and memory in their square.
_PASSES = 3
_SETTLED = 0.02  # the share of the rows that may still change subspace


def learn_union(
    problem: CleaningProblem,
    whole: Cleaner,
    cleaned: np.ndarray,
    count: int | None,
    group: Grouper,
    solver: Solver,
    svd: Thresholder,
) -> tuple[Cleaner, np.ndarray]:
    """Return the model with its subspaces, if it has several, and the sample as they clean it.

    `whole` is the solution of `problem`, and `cleaned` the sample as that cleans it. Each subspace
    is learned as the whole was, from its own rows. Rows then move to their likeliest subspace.
    """
    if count == 1 or (problem.rank is not None and not count):
        return whole, cleaned
    rows = whole.standardise(cleaned)
    seeds = np.sort(np.random.default_rng(0).permutation(len(rows))[:_SEED_ROWS])
    labels = np.full(len(rows), -1)
    labels[seeds] = partition(rows[seeds], count, group, whole.settings, svd)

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
                borrowed=shortfall(rows[members], whole, svd),
            )
            for members in places
        ]
        found = [solver.solve(part).variables for part in parts]
        sizes = np.array([part.sample.weights.sum() for part in parts])
        subspaces = tuple(variables["cleaner"] for variables in found)
        model = replace(whole, subspaces=subspaces, shares=sizes / sizes.sum())
        learned = np.full(len(rows), -1)
        for label, members in enumerate(places):
            learned[members] = label
        labels = to_host(model.likeliest(cleaned))
        if np.mean(labels != learned) < _SETTLED:
            break

    cleaned = cleaned.copy()
    for members, variables in zip(places, found, strict=True):
        cleaned[members] = variables["cleaned"]
    if (moved := labels != learned).any():
        cleaned[moved] = model.clean(problem.sample.X[moved])
    return model, cleaned
