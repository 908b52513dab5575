"""Time SSC beside a lasso for each sample, and four models beside their textbook iterations.

Every objective is recomputed here from the variables. Ours runs at the loosest tolerance, in
steps of about three, that gives an objective no worse than the other's.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lars_path_gram, lasso_path
from sklearn.preprocessing import normalize

from lrsrr import FRR, LRR, LRSC, NNLRS, RSI, SSC, KernelLRR, LatentLRR
from lrsrr.datasets import make_rotated_subspaces, make_subspaces

from . import textbook
from .common import best_time, data_parser, load, print_table


def by_sample(code):
    """Make an SSC from a lasso on a Gram matrix, min ‖x − z X‖² / 2 + alpha ‖z‖₁."""

    def solve(X, weight):
        gram = np.asfortranarray(X @ X.T)
        Z = np.zeros(gram.shape)
        for i, x in enumerate(X):
            # Blanking the atom in place spares the peer a copy of the matrix for each sample.
            column = gram[:, i].copy()
            gram[i] = gram[:, i] = 0
            gram[i, i] = column[i]
            Z[i] = code(X, x, gram, np.where(np.arange(len(X)) == i, 0, column), 0.5 / weight)
            gram[i] = gram[:, i] = column
        return Z

    return solve


@by_sample
def coordinate_descent(X, x, gram, products, alpha):
    options = {"precompute": gram.T, "Xy": products, "check_input": False, "copy_X": False}
    return lasso_path(X.T, x, alphas=[alpha / len(x)], tol=1e-4, **options)[1][:, 0]


@by_sample
def lars(X, x, gram, products, alpha):
    options = {"method": "lasso", "return_path": False}
    return lars_path_gram(products, gram, n_samples=len(x), alpha_min=alpha / len(x), **options)[2]


@by_sample
def spams_by_sample(X, x, gram, products, alpha):
    import spams

    x, products = np.asfortranarray(x[:, None]), np.asfortranarray(products[:, None])
    found = spams.lasso(x, Q=gram, q=products, lambda1=alpha, numThreads=1)
    return found.toarray()[:, 0]


def spams_at_once(X, weight):
    """One threaded call, in which a large weight keeps each sample from its own atom."""
    import spams

    weights = np.asfortranarray(1 + 1e6 * np.eye(len(X)))
    columns = np.asfortranarray(X.T)
    return spams.lassoWeighted(columns, columns, weights, lambda1=0.5 / weight).T.toarray()


def compare_ssc(name, X, peers):
    weight = SSC().fit(X).noise_penalty_

    def objective(Z):
        return abs(Z).sum() + weight * norm(X - Z @ X) ** 2

    ours, model = best_time(lambda: SSC(weight).fit(X), 5)
    for peer in peers:
        repeats = 5 if peer.startswith("SPAMS") else 1
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            seconds, Z = best_time(lambda peer=peer: PEERS[peer](X, weight), repeats)
        excess = objective(Z) / objective(model.representation_) - 1
        yield name, peer, seconds, ours, seconds / ours, excess


PEERS = {
    "scikit-learn, coordinate descent": coordinate_descent,
    "scikit-learn, LARS": lars,
    "SPAMS, a call for each sample": spams_by_sample,
    "SPAMS, one call": spams_at_once,
}


def cost(weight, E, *nuclear):
    return weight * norm(E, axis=1).sum() + sum(norm(matrix, "nuc") for matrix in nuclear)


class Race(NamedTuple):
    """A textbook iteration, the objective of its variables, and those variables from our fit."""

    estimator: type
    iterate: Callable
    objective: Callable
    variables: Callable


def tail_energy(Z, rank):
    return np.sum(np.linalg.svd(Z, compute_uv=False)[rank:] ** 2)


# `m` is a fitted model, which carries the weights.
RACES = {
    "RSI": Race(
        RSI,
        lambda X, m, start: textbook.rsi(X, m.noise_penalty_, start),
        lambda X, m, D: cost(m.noise_penalty_, X - D, D),
        lambda X, m: [m.dictionary_],
    ),
    "LatentLRR": Race(
        LatentLRR,
        lambda X, m, start: textbook.latent_lrr(X, m.noise_penalty_, start),
        lambda X, m, Z, L: cost(m.noise_penalty_, X - Z @ X - X @ L, Z, L),
        lambda X, m: [m.representation_, m.salient_factors_.product()],
    ),
    "FRR": Race(
        FRR,
        lambda X, m, start: textbook.frr(X, m.rank_, m.noise_penalty_, start),
        lambda X, m, Z: cost(m.noise_penalty_, X - Z @ X) + tail_energy(Z, m.rank_),
        lambda X, m: [(X - m.result_.variables["E"]) @ np.linalg.pinv(X, 1e-7)],
    ),
    "NNLRS": Race(
        NNLRS,
        lambda X, m, start: textbook.nnlrs(X, m.noise_penalty_, m.code_penalty_, start),
        lambda X, m, Z: cost(m.noise_penalty_, X - Z @ X, Z) + m.code_penalty_ * Z.sum(),
        lambda X, m: [m.representation_],
    ),
}


def compare_textbook(kind, name, X, tuned):
    race = RACES[kind]
    default = race.estimator(random_state=0)
    usual, _ = best_time(lambda: default.fit(X), 1)
    start = norm(X, 2) ** (-1 if kind == "RSI" else -2) if tuned else textbook.START
    seconds, (*found, count) = best_time(lambda: race.iterate(X, default, start), 1)
    theirs = race.objective(X, default, *found)
    for tol in (10.0**-power * step for power in range(1, 10) for step in (1, 0.3)):
        model = clone(default).set_params(solver__tol=tol).fit(X)
        if (excess := theirs / race.objective(X, model, *race.variables(X, model)) - 1) >= 0:
            break
    ours, _ = best_time(lambda: model.fit(X), 2)
    return kind, name, seconds, count, ours, model.n_iter_, tol, seconds / ours, excess, usual


def default_times(folder):
    small = make_subspaces(100, 30, noise=0.05, random_state=0).X
    sets = small, load(folder, "yaleb_48x42")["X"][:640], load(folder, "usps_16x16")["X"][:1500]
    plain = (kind() for kind in (LRR, LRSC, RSI, LatentLRR, FRR, KernelLRR, NNLRS, SSC))
    for model in *plain, SSC(noise="l1"), LRR(noise="l1"):
        model.fit(small)  # Load the kernels.
        yield f"`{model}`", *(best_time(partial(model.fit, X), 1)[0] for X in sets)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--models", nargs="+", default=["SSC", *RACES], choices=["SSC", *RACES])
    parser.add_argument(
        "--tuned-start", action="store_true", help="skip the textbooks' idle first iterations"
    )
    parser.add_argument("--times", action="store_true", help="only time each default fit")
    arguments = parser.parse_args()
    if arguments.times:
        header = "Estimator", "planted, 100 × 30", "Yale B, 640 × 2016", "USPS, 1500 × 256"
        print_table(header, default_times(arguments.data))
        return
    faces = normalize(load(arguments.data, "yaleb_48x42")["X"][:640].astype(float))
    digits = normalize(load(arguments.data, "usps_16x16")["X"][:1000].astype(float))
    tracks = load(arguments.data, "hopkins155")["cars1/X"].astype(float)
    if "SSC" in arguments.models:
        sets = {"Yale B 640 × 2016": faces, "USPS 1000 × 256": digits, "cars1 307 × 40": tracks}
        print_table(
            ["Data", "Peer", "Peer (s)", "SSC (s)", "Speed-up", "Peer's objective above ours"],
            (row for name, X in sets.items() for row in compare_ssc(name, X, PEERS)),
        )
    if arguments.models == ["SSC"]:
        return
    for race in RACES.values():  # Load the kernels before anything is timed.
        race.estimator().fit(tracks[::10])
    sets = {
        "Yale B 320 × 504": normalize(
            faces[:320].reshape(-1, 48, 42)[:, ::2, ::2].reshape(320, -1)
        ),
        "USPS 400 × 256": digits[:400],
        "cars1 307 × 40": tracks,
        "(10, 20, 200, 5)": make_rotated_subspaces(10, 20, 200, 5, random_state=0).X,
    }
    header = ["Model", "Data", "Textbook (s)", "Iterations", "Ours (s)", "Iterations", "tol"]
    print_table(
        [*header, "Speed-up", "Textbook's objective above ours", "Ours at default tol (s)"],
        (
            compare_textbook(kind, name, X, arguments.tuned_start)
            for kind in RACES
            if kind in arguments.models
            for name, X in sets.items()
        ),
    )


if __name__ == "__main__":
    main()
