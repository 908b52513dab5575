"""Tables 1 to 3 and Figures 2 to 4 of the LRS-RR paper, beside the published figures."""

import time
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, RANSACRegressor
from sklearn.model_selection import GroupKFold, ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.utils.extmath import randomized_svd

from benchmarks.common import data_parser, load, print_table, spread
from benchmarks.regression_cases import head_poses, ridge
from lrsrr import LowRankRobustRegressor, LRSRegressor, RobustPCA, Solver, plot
from lrsrr.datasets import (
    add_occlusions,
    add_salt_and_pepper,
    add_spikes,
    make_subspaces,
    make_two_planes,
)
from lrsrr.metrics import angle_error, relative_error

PUBLISHED = {  # Table 1's RAE_T and RAE_Y, Table 2's angle, Table 3's model and fitting errors
    "LSR": (0.269, 0.035, 27.56, "", ""),
    "RANSAC": (0.256, 0.036, 23.20, 1.058, 0.185),
    "RPCA+LSR": (0.464, 0.051, 20.45, 1.075, 0.187),
    "LR-RR": (0.035, 0.015, 1.97, 1.069, 0.185),
    "LRS-RR as published": (0.005, 0.011, 1.03, 1.045, 0.164),
}
LADMAP = Solver(method="ladmap", tol=1e-3)


def published(name, columns):
    return PUBLISHED.get(name, ("",) * 5)[columns]


def tuned(model, grid, error):
    """Return the model at the grid point where `error`, which sees no test data, is least."""
    candidates = [clone(model).set_params(**point) for point in ParameterGrid(grid)]
    return min(candidates, key=error) if grid else model


def linear_map(model):
    model = model[-1] if hasattr(model, "steps") else getattr(model, "estimator_", model)
    return np.c_[np.atleast_2d(model.coef_), model.intercept_]


def rpca_lsr(noise_penalty=1.0):
    """A numeric weight gives plain pursuit, as in the paper."""
    return make_pipeline(RobustPCA(noise_penalty, random_state=0), LinearRegression())


def two_planes(figures: Path) -> None:
    def errors(model, seed):
        data = make_two_planes(random_state=seed)
        model.fit(data.X[:200], data.y[:200])
        y, found, wrong = data.y[200:], model.predict(data.X[200:]), data.corrupted[200:]
        by_kind = (relative_error(y[rows], found[rows]) for rows in (~wrong, wrong))
        return relative_error(np.c_[data.coef, data.intercept], linear_map(model)), *by_kind

    weights = {"noise_penalty": [0.1, 1.0], "target_weight": [1.0, 30.0, 1e3], "ridge": [1e-6]}
    lrs = LRSRegressor(code_penalty=1e-3, refit=False, random_state=0)
    methods = {
        "LSR": (LinearRegression(), {}),
        "RANSAC": (RANSACRegressor(random_state=0), {"residual_threshold": [0.01, 0.1, 1, None]}),
        "RPCA+LSR": (rpca_lsr(), {"robustpca__noise_penalty": [0.07, 0.1, 0.15, 0.3]}),
        "LR-RR": (LowRankRobustRegressor(n_subspaces=1, refit=False), weights),
        "LRS-RR as published": (clone(lrs).set_params(solver=LADMAP), weights),
        "LRS-RR, compact": (lrs, weights),
        "LRS-RR, defaults": (LRSRegressor(random_state=0), {}),
    }
    rows, fitted = [], {}
    for name, (model, grid) in methods.items():
        fitted[name] = model = tuned(model, grid, lambda m: errors(m, 100)[0] + errors(m, 101)[0])
        measured = np.transpose([errors(model, seed) for seed in range(10)])
        rows.append([name, *(spread(m, 2) for m in measured), *published(name, slice(2))])
    header = ["RAE_T", "RAE_Y, clean rows", "RAE_Y, corrupted rows", "Paper RAE_T", "Paper RAE_Y"]
    print_table(["Table 1", *header], rows)

    figure, axes = plt.subplots(1, 2, figsize=(9, 3.2), sharey=True, layout="constrained")
    for ax, name in zip(axes, ["LRS-RR as published", "LRS-RR, compact"], strict=True):
        plot.convergence(fitted[name].result_, ax=ax).set_title(name)
    figure.savefig(figures / "paper-convergence.png", dpi=90)


def many_subspaces(figures: Path) -> None:
    """The paper's argument: one low-rank part fails once the subspaces fill the space."""
    counts, n_train = [1, 2, 4, 6, 10, 15, 20], 1200
    methods = {
        "RPCA+LSR": rpca_lsr(n_train**-0.5),
        "LR-RR": LowRankRobustRegressor(n_subspaces=1, refit=False, random_state=0),
        "LRS-RR": LRSRegressor(random_state=0),
    }

    def errors(count):
        data = make_subspaces(1500, 100, n_subspaces=count, rank=5, noise=0.01, random_state=0)
        order = np.random.default_rng(0).permutation(len(data.X))
        X, y = add_spikes(data.X, 0.1, random_state=0)[order], data.y[order]
        fitted = (model.fit(X[:n_train], y[:n_train]) for model in methods.values())
        return [relative_error(y[n_train:], model.predict(X[n_train:])) for model in fitted]

    table = np.array([errors(count) for count in counts])
    print_table(["Subspaces", *map(str, counts)], zip(methods, *table, strict=True))
    figure, ax = plt.subplots(figsize=(5.5, 3.4), layout="constrained")
    ax.semilogy(counts, table, "o-", label=list(methods))
    ax.set(
        xlabel="subspaces of dimension 5, in 100 columns", ylabel="relative error of predictions"
    )
    ax.set_xticks(counts)
    ax.legend()
    figure.savefig(figures / "paper-subspaces.png", dpi=90)


def head_pose(folder: Path, figures: Path) -> None:
    X, Y, data = head_poses(folder)
    level = data["pitch"] == 0
    X, Y, people = add_salt_and_pepper(X[level], random_state=0), Y[level], data["subject"][level]
    weights = {"target_weight": [1.0], "ridge": [1.0], "refit": [False]}
    methods = {
        "LSR": (LinearRegression(), {}),
        "ridge": (ridge(), {}),
        "RANSAC": (RANSACRegressor(ridge(), random_state=0), {"min_samples": [0.3, 0.6, 0.9]}),
        "RPCA+LSR": (rpca_lsr(), {"robustpca__noise_penalty": [0.015, 0.025, 0.04]}),
        "LR-RR": (
            LowRankRobustRegressor(n_subspaces=1),
            weights | {"noise_penalty": [0.015, 0.025, 0.04]},
        ),
        "LRS-RR as published": (
            LRSRegressor(solver=LADMAP, code_penalty=1e-3),
            weights | {"noise_penalty": [0.02, 0.05, 0.12]},
        ),
        "LRS-RR, defaults": (LRSRegressor(random_state=0), {}),
    }

    def error_on(train, test):
        return lambda model: angle_error(Y[test], model.fit(X[train], Y[train]).predict(X[test]))

    rows = []
    figure, axes = plt.subplots(
        2, 4, figsize=(9, 5.4), sharex=True, sharey=True, layout="constrained"
    )
    for ax, (name, (model, grid)) in zip(axes.flat, methods.items(), strict=False):
        found, errors, seconds = np.empty_like(Y), [], []
        for train, test in GroupKFold(5).split(X, groups=people):
            inner, held = next(GroupKFold(4).split(train, groups=people[train]))
            best = tuned(model, grid, error_on(train[inner], train[held]))
            began = time.process_time()
            found[test] = best.fit(X[train], Y[train]).predict(X[test])
            seconds.append(time.process_time() - began)
            errors.append(angle_error(Y[test], found[test]))
        rows.append([name, spread(errors), np.mean(seconds), published(name, 2)])
        ax.scatter(*found.T, c=Y[:, 1], s=5, cmap="viridis")
        ax.plot(*np.unique(Y, axis=0).T, "r+")
        ax.set(title=name, xlim=(-0.6, 1.6), ylim=(-1.5, 1.5), aspect="equal")
    print_table(["Table 2", "Yaw error (degrees)", "Seconds", "Paper"], rows)
    axes.flat[-1].axis("off")
    figure.supxlabel("cos(yaw)")
    figure.supylabel("sin(yaw)")
    figure.savefig(figures / "paper-pose.png", dpi=90)


def faces(folder: Path, figures: Path) -> None:
    data, shape = load(folder, "yaleb_192x168_first15"), (192, 168)
    images = np.random.default_rng(0).permutation(data["X"][~data["corrupted"]]) / 255
    X = 180 * randomized_svd(images[11:], 20, random_state=0)[2].T  # Pixels are the samples.
    blocked = add_occlusions(images[:11], shape, 30, count=10, random_state=0)
    goals = [LinearRegression().fit(X, face) for face in images[:11]]

    def errors(model, index):
        goal, model = goals[index], model.fit(X, blocked[index])
        fitting = relative_error(goal.predict(X), model.predict(X))
        return relative_error(linear_map(goal), linear_map(model)), fitting

    weights = {"target_weight": [1e-3], "ridge": [1e-6], "refit": [False]}
    methods = {
        "LSR": (LinearRegression(), {}),
        "RANSAC": (RANSACRegressor(random_state=0), {"min_samples": [21, 60, 200]}),
        "RPCA+LSR": (rpca_lsr(), {"robustpca__noise_penalty": [0.006, 0.02]}),
        "LR-RR": (
            LowRankRobustRegressor(n_subspaces=1),
            weights | {"noise_penalty": [0.006, 0.02]},
        ),
        "LRS-RR as published": (LRSRegressor(), weights | {"noise_penalty": [1e-3, 0.02]}),
        "LRS-RR, defaults": (LRSRegressor(random_state=0), {}),
        'LRS-RR, loss="tukey"': (LRSRegressor(loss="tukey", random_state=0), {}),
    }
    rows, pictures = [], {"input": blocked[:3], "goal": [g.predict(X) for g in goals[:3]]}
    for name, (model, grid) in methods.items():
        model, measured = tuned(model, grid, lambda m: errors(m, 10)[1]), []
        for index in range(10):
            measured.append(errors(model, index))
            pictures.setdefault(name, []).append(model.predict(X))
        rows.append([name, *map(spread, np.transpose(measured)), *published(name, slice(3, 5))])
    print_table(["Table 3", "Model error", "Fitting error", "Paper model", "Paper fitting"], rows)

    figure, axes = plt.subplots(1, len(pictures), figsize=(10, 4.2), layout="constrained")
    for ax, (name, column) in zip(axes, pictures.items(), strict=True):
        ax.imshow(np.reshape(column[:3], (-1, shape[1])), cmap="gray", vmin=0, vmax=1)
        ax.set_title(name.replace("-RR, ", "-RR\n").replace(" as", "\nas"), fontsize=9)
        ax.axis("off")
    figure.savefig(figures / "paper-faces.png", dpi=90)


def main() -> None:
    parser = data_parser(__doc__)
    parser.add_argument("--figures", type=Path, default=Path("docs/images"))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")  # Some grid points are trivial or do not converge.
    many_subspaces(arguments.figures)
    two_planes(arguments.figures)
    head_pose(arguments.data, arguments.figures)
    faces(arguments.data, arguments.figures)


if __name__ == "__main__":
    main()
