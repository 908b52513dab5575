"""LRSRegressor beside ridge, and beside what the hardware allows: an SVD, a product, an import."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, data_parser, load, print_table
from benchmarks.regression_cases import ridge
from lrsrr import LRSRegressor, Solver
from lrsrr.datasets import add_salt_and_pepper, add_spikes, make_subspaces
from lrsrr.problems import LRSRegressionProblem

SHAPES = [(700, 10, 3), (200, 20_000, 15), (2000, 2000, 15), (50_000, 200, 15)]
IMPORTS = "import numba, sklearn.linear_model"
SMALL_FIT = """
import numpy as np, lrsrr
X = np.random.default_rng(0).standard_normal((60, 3)) @ np.arange(60).reshape(3, 20) ** 0.5
lrsrr.LRSRegressor().fit(X, X[:, 0]).predict(X)
"""


def planted(n, d, rank, dtype=np.float64):
    data = make_subspaces(n, d, n_subspaces=1, rank=rank, noise=0.01, random_state=0)
    return add_spikes(data.X, random_state=0).astype(dtype), data.y


def cases(folder):
    for name in "tecator", "corn":
        data = load(folder, f"nir_{name}")
        yield name, add_spikes(data["X"].astype(float), random_state=0), data["Y"]
    pose = load(folder, "pointing04_48x48")
    train = pose["subject"] % 5 > 0
    X = add_salt_and_pepper(pose["X"][train] / 255, random_state=0)
    yield "head pose", X, np.sin(np.radians(pose["yaw"][train] * 1.0))
    for n, d, rank in SHAPES:
        yield f"rank {rank}", *planted(n, d, rank)


def fit_row(name, X, y):
    LRSRegressor().fit(X[:300], y[:300])  # Load the kernels.
    repeats, models = 5 if X.size < 10**6 else 1, (LRSRegressor(random_state=0), ridge())
    ours, theirs = (best_time(partial(model.fit, X, y), repeats)[0] for model in models)
    with threadpool_limits(1):
        serial = best_time(partial(models[0].fit, X, y), repeats)[0]
    svd = best_time(partial(np.linalg.svd, X, full_matrices=False), repeats)[0]
    row, their_row = (best_time(partial(model.predict, X[:1]), 100)[0] for model in models)
    ratios = ours / theirs, ours / svd, serial / ours
    return "{}, {:,} × {:,}".format(name, *X.shape), ours, *ratios, 1e3 * row, row / their_row


def sweep_rows():
    for dtype in np.float64, np.float32:
        (X, y), k = planted(8000, 4000, 95, dtype), 96
        square = np.ones((2000, 2000), dtype)
        peak = 2 * 2000**3 / best_time(partial(np.matmul, square, square))[0]
        solver = Solver(callback=lambda iteration: iteration.number == 8)
        history = solver.solve(LRSRegressionProblem(X, y, 0.002, n_atoms=k)).history
        speed = 6 * X.size * k / np.diff(history["seconds"]).min()
        yield dtype.__name__, speed / 1e9, peak / 1e9, speed / peak


def script_seconds(code, repeats, **environment):
    command = [sys.executable, "-c", code]
    run = partial(subprocess.run, command, check=True, env=os.environ | environment)
    return best_time(run, repeats)[0]


def main() -> None:
    found = cases(data_parser(__doc__).parse_args().data)
    of_fit = ["Fit (s)", "over `RidgeCV`'s", "over an SVD", "One thread over all"]
    header = ["X", *of_fit, "One row (ms)", "over `RidgeCV`'s"]
    print_table(header, (fit_row(*case) for case in found))
    print_table(["Sweep at 8000 × 4000, 96 atoms", "GFLOP/s", "GEMM", "Share"], sweep_rows())

    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (script_seconds(SMALL_FIT, n, NUMBA_CACHE_DIR=cache) for n in (1, 3))
    imports = script_seconds(IMPORTS, 3)
    header = ["Import scikit-learn and Numba (s)", "Import and small fit", "Ratio", "First run"]
    print_table(header, [(imports, warm, warm / imports, cold)])


if __name__ == "__main__":
    main()
