"""LR-RR beside its textbook iteration, which takes a full SVD and two d × d solves each time."""

import numpy as np

from lrsrr import Solver
from lrsrr.datasets import add_salt_and_pepper, add_spikes, make_subspaces
from lrsrr.problems import LowRankRegressionProblem

from .common import best_time, data_parser, load, print_table


def ridge(L, Y, gamma):
    """Eq. 8, with the intercept unpenalised."""
    centred = L - L.mean(axis=0)
    T = np.linalg.solve(centred.T @ centred + gamma * np.eye(L.shape[1]), centred.T @ Y)
    return T, Y.mean(axis=0) - L.mean(axis=0) @ T


def objective(problem, L):
    T, b = ridge(L, problem.Y, problem.ridge)
    responses = np.sum((problem.Y - L @ T - b) ** 2) + problem.ridge * np.sum(T**2)
    pursuit = np.linalg.norm(L, "nuc") + problem.noise_penalty * np.abs(problem.X - L).sum()
    return problem.target_weight / 2 * responses + pursuit


def textbook(problem, growth=1.2, tol=1e-7):
    """The augmented Lagrangian method on X = D + E and D̂ = D, with a growing penalty."""
    X, Y, eta = problem.X, problem.Y, problem.target_weight
    D, copy, (E, Y1, Y2) = X, X, np.zeros((3, *X.shape))
    mu = 1.25 / np.linalg.norm(X, 2)
    while True:
        T, b = ridge(copy, Y, problem.ridge)
        system = eta * T @ T.T + mu * np.eye(len(T))
        copy = np.linalg.solve(system, (eta * (Y - b) @ T.T + mu * D - Y2).T).T
        U, s, Vt = np.linalg.svd((X - E + copy + (Y1 + Y2) / mu) / 2, full_matrices=False)
        D = U * np.maximum(s - 1 / (2 * mu), 0) @ Vt
        E = X - D + Y1 / mu
        E = np.sign(E) * np.maximum(np.abs(E) - problem.noise_penalty / mu, 0)
        Y1, Y2, mu = Y1 + mu * (X - D - E), Y2 + mu * (copy - D), growth * mu
        if max(np.linalg.norm(X - D - E), np.linalg.norm(copy - D)) < tol * np.linalg.norm(X):
            return D


def cases(folder):
    planted = make_subspaces(600, 400, n_targets=3, noise=0.0, random_state=0)
    yield "subspaces, 5% spikes", add_spikes(planted.X, random_state=0), planted.y
    pose = load(folder, "pointing04_48x48")
    level, yaw = pose["pitch"] == 0, np.radians(pose["yaw"].astype(float))
    faces = pose["X"][level].reshape(-1, 24, 2, 24, 2).mean(axis=(2, 4)).reshape(-1, 576) / 255
    X = add_salt_and_pepper(faces, random_state=0)
    yield "head pose, 20% salt and pepper", X, np.c_[np.cos(yaw), np.sin(yaw)][level]
    corn = load(folder, "nir_corn")
    yield "corn, 5% spikes", add_spikes(corn["X"].astype(float), random_state=0), corn["Y"]


def measure(name, X, Y):
    problem = LowRankRegressionProblem(X, Y, max(X.shape) ** -0.5, target_weight=1.0, ridge=1.0)
    ours, result = best_time(lambda: Solver().solve(problem), 2)
    theirs, D = best_time(lambda: textbook(problem), 1)
    excess = objective(problem, result.variables["low_rank"]) / objective(problem, D) - 1
    return name, "{} × {}".format(*X.shape), ours, theirs, theirs / ours, excess


if __name__ == "__main__":
    header = "data", "size", "lrsrr (s)", "textbook (s)", "speed-up", "objective / textbook − 1"
    print_table(header, (measure(*case) for case in cases(data_parser(__doc__).parse_args().data)))
