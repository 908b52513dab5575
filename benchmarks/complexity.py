"""How an iteration's cost grows with samples, features and rank, for every backend.

This measures the paper's section 4.2, O(dn²) + O(d³), and the slides' O(n³) → O(rn²).
"""

import argparse
import cProfile
import pstats
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from lrsrr import Solver
from lrsrr.datasets import add_spikes, make_subspaces
from lrsrr.metrics import relative_error
from lrsrr.problems import LRRProblem, LRSRegressionProblem

from .common import peak_bytes, print_table

BACKENDS = "full", "gram", "subspace", "arpack", "randomized", "auto"
COLOURS = "#555555", "#0072B2", "#009E73", "#D55E00", "#CC79A7", "black"
AXES = {"n": "samples n", "d": "features d", "r": "rank r"}
MULTIPLES = 0.5, 1, 2, 4
N_ITER = 8
HOPELESS = 4  # A backend this many times slower than the best is not timed again.


def regression(n, d, r):
    data = make_subspaces(n, d, n_subspaces=1, rank=r, random_state=0)
    X = add_spikes(data.X, random_state=0)
    return LRSRegressionProblem(X, data.y.reshape(n, -1), max(n, d) ** -0.75, n_atoms=2 * r + 1)


def representation(n, d, r):
    X = make_subspaces(n, d, n_subspaces=2, rank=r // 2, random_state=0).X
    X[::5] += 0.3 * np.random.default_rng(0).standard_normal(X[::5].shape)
    return LRRProblem(X, 2 * (r / n / d) ** 0.5)


class Model(NamedTuple):
    make: object
    method: str
    errors: str  # the variable that is compared with LAPACK's
    base: dict
    slopes: dict  # the exponents that theory gives, as {axis: {label: exponent}}


PAPER = {"n": {"paper: dn²": 2}, "d": {"paper: d³": 3}}
SLIDES = {"n": {"slides: n³": 3, "slides: rn²": 2}, "r": {"slides: rn²": 1}}
LINEAR = {axis: {"ndr": 1} for axis in AXES}
MODELS = {
    "LRS-RR, ladmap": Model(regression, "ladmap", "sparse", {"n": 150, "d": 200, "r": 12}, PAPER),
    "LRS-RR": Model(regression, "auto", "sparse", {"n": 1200, "d": 200, "r": 12}, LINEAR),
    "LRR, ladmap": Model(representation, "ladmap", "E", {"n": 250, "d": 200, "r": 12}, SLIDES),
    "LRR": Model(representation, "auto", "E", {"n": 500, "d": 200, "r": 12}, {}),
}


def solve(model, problem, svd, callback=None):
    return Solver(svd, model.method, 1e-14, N_ITER, callback=callback).solve(problem)


def race(model, size):
    """Return, for each backend, seconds an iteration, seconds in all, and the error."""
    problem, stages, errors = model.make(**size), {}, {}
    for turn in range(4):  # Taking turns spreads any disturbance over all the backends.
        best = min((times.sum() for times in stages.values()), default=np.inf)
        for svd in BACKENDS:
            if turn and stages[svd].sum() > (HOPELESS if turn == 1 else 1.5) * best:
                continue
            result = solve(model, problem, svd)
            times = np.diff(result.history["seconds"], prepend=0)
            stages[svd] = np.minimum(stages.get(svd, np.inf), times)
            errors[svd] = result.variables[model.errors]
    return {
        svd: (times[1:].mean(), times.sum(), relative_error(errors["full"], errors[svd]))
        for svd, times in stages.items()
    }


def sweep(model):
    """Vary one size at a time. Return {axis: {size: race}}."""
    solve(model, model.make(**model.base), "auto")  # compiles the kernels
    centre = race(model, model.base)
    return {
        axis: {
            int(k * base): centre if k == 1 else race(model, model.base | {axis: int(k * base)})
            for k in MULTIPLES
        }
        for axis, base in model.base.items()
    }


def exponent(line, svd):
    """Fit the growth over the three largest sizes, where overheads matter least."""
    sizes = sorted(line)[-3:]
    return np.polyfit(np.log(sizes), np.log([line[size][svd][0] for size in sizes]), 1)[0]


def shares(model, problem, svd):
    """Split the iterations after the first into SVT, solves, fused passes and the rest, in %."""
    profile = cProfile.Profile()

    def switch(iteration):
        (profile.disable if iteration.number == N_ITER else profile.enable)()

    with threadpool_limits(1):  # The profiler sees one thread.
        solve(model, problem, svd, switch)
    profile.disable()
    total = svt = solves = passes = 0.0
    for (file, _, name), (_, _, own, inclusive, callers) in pstats.Stats(profile).stats.items():
        total += own
        svt += inclusive * (name == "_decompose")
        passes += inclusive * (name == "__call__" and file.endswith("fusing.py"))
        if "linalg" in Path(file).parts and "sparse" not in Path(file).parts and name != "norm":
            outside = (times for (caller, *_), times in callers.items() if "problems" in caller)
            solves += sum(times[3] for times in outside)
    parts = svt, total - svt - solves - passes, solves, passes
    return [round(100 * part / total) for part in parts]


def summary(name, model, lines):
    size = model.base | {"n": 2 * model.base["n"]}
    problem, races = model.make(**size), [race for line in lines.values() for race in line.values()]
    for svd in BACKENDS:
        memory = peak_bytes(lambda svd=svd: solve(model, problem, svd))[0]
        slowest = max(race[svd][1] / min(times[1] for times in race.values()) for race in races)
        yield (
            f"{name} ({size['n']} × {size['d']})" if svd == BACKENDS[0] else "",
            svd,
            1e3 * lines["n"][size["n"]][svd][0],
            " / ".join(map(str, shares(model, problem, svd))),
            memory / 2**20,
            " / ".join(f"{exponent(lines[axis], svd):.1f}" for axis in AXES),
            f"{max(race[svd][2] for race in races):.0e}" if svd != "full" else "",
            slowest,
        )


def plot(studies, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 2.7 * len(studies)), layout="constrained")
    grid = figure.subplots(len(studies), len(AXES), sharey="row", squeeze=False)
    for row, (name, lines) in zip(grid, studies.items(), strict=True):
        row[0].set_ylabel(f"{name}\nms an iteration")
        for panel, (axis, line) in zip(row, lines.items(), strict=True):
            sizes = np.array(sorted(line))
            for svd, colour in zip(BACKENDS, COLOURS, strict=True):
                times = [1e3 * line[size][svd][0] for size in sizes]
                style = {"ls": "", "marker": "o", "mfc": "none", "ms": 8} if svd == "auto" else {}
                panel.loglog(sizes, times, color=colour, label=svd, **style)
            guides = []
            for style, (label, power) in zip(
                (":", "--"), MODELS[name].slopes.get(axis, {}).items(), strict=False
            ):
                guide = 700 * line[sizes[1]]["auto"][0] * (sizes[1:] / sizes[1]) ** power
                guides += panel.loglog(sizes[1:], guide, style, color="goldenrod", label=label)
            if guides:
                panel.legend(handles=guides, loc="lower right", fontsize=8, frameon=False)
            panel.set_xticks(sizes, sizes)
            panel.set_xticks([], minor=True)
            panel.set_xlabel(AXES[axis])
    figure.legend(handles=grid[0, 0].lines[: len(BACKENDS)], loc="outside upper center", ncols=6)
    figure.savefig(path, dpi=90)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default="complexity.png", help="where to draw")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    studies = {name: sweep(MODELS[name]) for name in arguments.models}
    header = (
        "model",
        "backend",
        "ms an iteration",
        "% SVT / products / solves / passes",
        "peak MiB",
        "exponent of n / d / r",
        "largest error",
        "worst time / best backend's",
    )
    print_table(
        header, (row for name in studies for row in summary(name, MODELS[name], studies[name]))
    )
    plot(studies, arguments.plot)


if __name__ == "__main__":
    main()
