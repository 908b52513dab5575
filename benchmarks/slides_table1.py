"""The slides' Table 1: solvers for LRR on rotated subspaces, at λ = 0.1.

Errors are against a solution with a duality gap of 1e-9. The three slow baselines run on one data
set, and are left off the largest size unless --all is given.
"""

import argparse
import warnings

import numpy as np
from numpy.linalg import norm
from sklearn.cluster import spectral_clustering
from sklearn.exceptions import ConvergenceWarning

from lrsrr import LRR, Solver
from lrsrr.datasets import make_rotated_subspaces
from lrsrr.metrics import clustering_accuracy, relative_error
from lrsrr.problems import LRRProblem
from lrsrr.problems.lrr_ladmap import Ladmap
from lrsrr.solver import Bounds, Growing, Residuals

from . import textbook
from .common import best_time, print_table, spread

WEIGHT = 0.1
FEASIBLE, SETTLED = 1e-4, 1e-5
SLOW = ("APG", "ADM", "LADM")
COLUMNS = ("Seconds", "Iterations", "Z error %", "E error %", "Accuracy %")
PUBLISHED = {
    (10, 20, 200, 5): {
        "APG": (33.2, 110, 2.2079, 1.5096, 81.5),
        "ADM": (52.9, 176, 0.5491, 0.5093, 90.0),
        "LADM": (60.3, 194, 0.5480, 0.5024, 90.0),
        "LADMAP": (14.5, 46, 0.5480, 0.5024, 90.0),
        "LADMAP(A)": (1.0, 46, 0.5480, 0.5024, 90.0),
    },
    (15, 20, 300, 5): {
        "APG": (86.9, 106, 2.4824, 1.0341, 80.0),
        "ADM": (152.6, 185, 0.6519, 0.4078, 83.7),
        "LADM": (294.3, 363, 0.6518, 0.4076, 86.7),
        "LADMAP": (33.6, 41, 0.6518, 0.4076, 86.7),
        "LADMAP(A)": (1.5, 41, 0.6518, 0.4076, 86.7),
    },
    (20, 25, 500, 5): {
        "APG": (1883.7, 117, 2.8905, 2.4017, 72.4),
        "ADM": (3713.9, 225, 1.1191, 1.0170, 80.0),
        "LADM": (8157.4, 508, 0.6379, 0.4268, 80.0),
        "LADMAP": (776.2, 40, 0.6379, 0.4268, 84.6),
        "LADMAP(A)": (5.3, 40, 0.6379, 0.4268, 84.6),
    },
    (30, 30, 900, 5): {
        "APG": (6125.2, 116, 3.0667, 0.9199, 69.4),
        "ADM": (11718.5, 220, 0.6865, 0.4866, 76.0),
        "LADMAP": (2389.1, 44, 0.6864, 0.4294, 80.1),
        "LADMAP(A)": (5.8, 44, 0.6864, 0.4294, 80.1),
    },
}


class AsPublished(Ladmap):
    """The library's LADMAP step with the usual schedule, stopping once the iterates settle."""

    convex = False

    def __init__(self, problem, run):
        super().__init__(problem, run)
        self.schedule = Growing(min(problem.X.shape) * SETTLED, 1.9, 1e10, below=SETTLED)

    def sweep(self, penalty):
        before = self.E
        primal = super().sweep(penalty).primal
        self.change = max(self.moved, norm(self.E - before)) / self.size
        return Residuals(primal, penalty * self.change)

    def nearly_done(self, residuals, tol):
        return residuals.primal < FEASIBLE and self.change < SETTLED

    def bounds(self):
        return Bounds(super().bounds().objective)


class FixedPenalty(AsPublished):
    max_iter = 1000

    def __init__(self, problem, run):
        super().__init__(problem, run)
        self.schedule = Growing(2.5 / min(problem.X.shape))


class Problem(LRRProblem):
    methods = LRRProblem.methods | {"published": AsPublished, "fixed": FixedPenalty}


def run(svd, method):
    def solve(X, weight):
        result = Solver(svd, method).solve(Problem(X, weight))
        U, s, Vt = (result.variables[name] for name in ("U", "s", "Vt"))
        return U * s @ Vt, result.n_iter

    return solve


METHODS = {
    "APG": textbook.lrr_apg,
    "ADM": textbook.lrr_adm,
    "LADM": run("full", "fixed"),
    "LADMAP": run("full", "published"),
    "LADMAP(A)": run("auto", "published"),
    'method="ladmap"': run("auto", "ladmap"),
    "default": run("auto", "auto"),
}


def objective(X, Z):
    return norm(Z, "nuc") + WEIGHT * norm(X - Z @ X, axis=1).sum()


def measure(solve, data, best):
    X, labels = data.X, data.labels
    seconds, (Z, count) = best_time(lambda: solve(X, WEIGHT), 1)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a disconnected graph
        found = spectral_clustering(abs(Z) + abs(Z.T), n_clusters=len(set(labels)), random_state=0)
    errors = relative_error(best, Z), relative_error(X - best @ X, X - Z @ X)
    excess = objective(X, Z) / objective(X, best) - 1
    return seconds, count, *(100 * np.array([*errors, clustering_accuracy(labels, found)])), excess


def rows(size, names, repeats):
    sets = [make_rotated_subspaces(*size, random_state=seed) for seed in range(repeats)]
    optima = [LRR(WEIGHT, solver=Solver(tol=1e-9)).fit(data.X).representation_ for data in sets]
    cases = list(zip(sets, optima, strict=True))
    for name in names:
        figures = np.array(
            [measure(METHODS[name], *pair) for pair in (cases[:1] if name in SLOW else cases)]
        )
        published = " / ".join(f"{figure:g}" for figure in PUBLISHED[size].get(name, ()))
        yield (
            name,
            *(spread(column) if len(column) > 1 else column[0] for column in figures.T),
            published,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", help="not used: the data are synthetic")
    parser.add_argument("--repeats", type=int, default=2, help="data sets of each size")
    parser.add_argument("--all", action="store_true", help="run every method on every size")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)  # LADM's iteration count shows it.
    for name in ("default", "LADMAP"):  # Load the kernels before anything is timed.
        METHODS[name](make_rotated_subspaces(3, 10, 30, 2, random_state=0).X, 0.3)
    for size in PUBLISHED:
        everything = arguments.all or size != max(PUBLISHED)
        print(f"(s, p, d, r) = {size}\n")
        print_table(
            ["Method", *COLUMNS, "Objective above optimum", "Slides"],
            rows(
                size,
                [name for name in METHODS if everything or name not in SLOW],
                arguments.repeats,
            ),
        )


if __name__ == "__main__":
    main()
