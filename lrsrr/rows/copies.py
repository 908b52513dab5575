"""Rows that are equal, and so would vouch for each other."""

from typing import NamedTuple

import numpy as np

from ..arrays import Array, like, namespace, take, to_host

_MISSING = 0.5772  # stands for NaN; zero would tie with the rows that have a zero there


class Copies(NamedTuple):
    """The rows of a matrix, in groups of equal ones."""

    first: np.ndarray  # the first row of each group, in rising order
    group: np.ndarray  # for each row, its group
    size: np.ndarray  # for each row, the size of its group


def find_copies(*tables: Array) -> Copies:
    """Group the rows that are equal in each of some tables. NaN equals NaN.

    Copies have one shadow on a random vector, so only neighbours in that order are compared.
    """
    shadows = np.array([to_host(_shadows(table)) for table in tables])
    order = np.lexsort(shadows)
    pairs = np.flatnonzero(~np.diff(shadows[:, order]).any(axis=0))
    for table in tables if len(pairs) else ():
        a, b = take(table, order[pairs]), take(table, order[pairs + 1])
        pairs = pairs[to_host(namespace(a).all((a == b) | (a != a) & (b != b), axis=1))]
    first, group = np.unique(first_of_runs(order, pairs), return_inverse=True)
    return Copies(first, group, np.bincount(group)[group])


def first_of_runs(order: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Map each row to the first of its run, given the places in `order` that join the next."""
    starts = np.ones(len(order), dtype=bool)
    starts[pairs + 1] = False
    first = np.empty_like(order)
    first[order] = order[starts][np.cumsum(starts) - 1]
    return first


def _shadows(rows: Array) -> Array:
    """A matrix product would round each row by its place."""
    xp, d = namespace(rows), rows.shape[1]
    terms = xp.where(rows == rows, xp.astype(rows, xp.float64, copy=False), _MISSING)
    terms *= like(np.random.default_rng(0).uniform(1, 2, d) / (2 * d + 1), terms)
    return xp.sum(terms, axis=1)
