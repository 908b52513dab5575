"""How often a 90% prediction interval holds the first response, in four-fold cross-validation."""

import numpy as np
from sklearn.model_selection import GroupKFold

from benchmarks.common import data_parser, print_table
from benchmarks.real_sets import ASIDE, DEVELOPMENT
from lrsrr import LRSRegressor
from lrsrr.datasets import drop_cells

SETS = "soil", "tecator", "raman_fishoil", "air_quality"


def row(name, folder):
    data = (DEVELOPMENT | ASIDE)[name](folder)
    known = ~np.isnan(data.Y[:, 0])
    groups = (np.arange(len(known)) if data.groups is None else data.groups)[known]
    X, y = data.X[known], data.Y[known, 0]
    new, held = (X, drop_cells(X, 0.7, random_state=0)), np.empty((2, len(y)))
    for train, test in GroupKFold(4, shuffle=True, random_state=0).split(X, groups=groups):
        model = LRSRegressor(random_state=0).fit(X[train], y[train], groups=groups[train])
        for inside, rows in zip(held, new, strict=True):
            lower, upper = model.predict_interval(rows[test], coverage=0.9)
            inside[test] = (lower <= y[test]) & (y[test] <= upper)
    return name, *(f"{share:.0%}" for share in held.mean(axis=1))


if __name__ == "__main__":
    folder = data_parser(__doc__).parse_args().data
    print_table(["Set", "Complete rows", "70% missing"], (row(name, folder) for name in SETS))
