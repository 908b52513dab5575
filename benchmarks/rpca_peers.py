"""RobustPCA beside the other Python packages, each stopped at the same accuracy.

Needs the `peers` extra. On the planted matrix a peer's tolerance is the loosest power of ten at
which it errs by about 1e-5. The video has no true answer, so there all use their defaults.
"""

from contextlib import redirect_stdout

import numpy as np

from lrsrr import RobustPCA
from lrsrr.metrics import relative_error

from .common import best_time, data_parser, load, print_table


def ours(X, weight, tol):
    return RobustPCA(weight).fit(X).low_rank_


def pyrpca(X, weight, tol):
    from pyrpca import rpca_pcp_ialm

    return rpca_pcp_ialm(X, weight, verbose=False, **({"tol": tol} if tol else {}))[0]


def skpcp(X, weight, tol):
    from skpcp import PCP

    return PCP(alpha=weight, **({"tol": tol} if tol else {})).fit(X).low_rank_


def sporco(X, weight, tol):
    from sporco.admm import rpca

    options = rpca.RobustPCA.Options({"FastSolve": True} | ({"RelStopTol": tol} if tol else {}))
    return rpca.RobustPCA(X, weight, options).solve()[0]


def rpca(X, weight, tol):
    """Nonconvex, and told the rank. It centres the columns, which adds one to it."""
    from rpca import RobustPCA

    model = RobustPCA(n_components=26, tol=tol, verbose=False)
    with redirect_stdout(None):
        model.fit(X)
    return model.low_rank_ + model.mean_


PLANTED = {ours: None, rpca: 1e-6, pyrpca: 1e-5, skpcp: 1e-5, sporco: 1e-5}
VIDEO = dict.fromkeys([ours, pyrpca, skpcp, sporco])


def race(X, solvers, score, names):
    for solver, tol in solvers.items():
        if names and solver is not ours and solver.__name__ not in names:
            continue
        repeats = 3 if solver in (ours, rpca) else 1
        seconds, L = best_time(lambda f=solver, tol=tol: f(X, max(X.shape) ** -0.5, tol), repeats)
        if solver is ours:
            unit = seconds
        yield "lrsrr" if solver is ours else solver.__name__, seconds, seconds / unit, score(L)


def main():
    parser = data_parser(__doc__)
    parser.add_argument("--peers", nargs="+", help="only these")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    clean = rng.standard_normal((1000, 25)) @ rng.standard_normal((25, 1000))
    X = clean + (rng.random(clean.shape) < 0.1) * rng.uniform(-50, 50, clean.shape)
    rows = race(X, PLANTED, lambda L: relative_error(clean, L), arguments.peers)
    print_table(["planted, 1000 × 1000", "seconds", "over lrsrr", "error"], rows)

    video = load(arguments.data, "escalator_65x80")["X"] / 255

    def objective(L):
        return f"{np.linalg.norm(L, 'nuc') + max(L.shape) ** -0.5 * np.abs(video - L).sum():.3f}"

    rows = race(video, VIDEO, objective, arguments.peers)
    print_table(["video, 198 × 5200", "seconds", "over lrsrr", "objective"], rows)


if __name__ == "__main__":
    main()
