"""LRSRegressor beside what the hardware allows: an SVD, a matrix product, an import."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import best_time, data_parser, load, print_table
from lrsrr import LRSRegressor, Solver
from lrsrr.datasets import add_salt_and_pepper, add_spikes, make_subspaces
from lrsrr.problems import LRSRegressionProblem

SHAPES = [(50, 700, 5), (200, 200, 15), (200, 20_000, 15), (2000, 2000, 15), (2000, 2000, 100)]
SHAPES += [(50_000, 200, 15)]
IMPORTS = "import numba, sklearn.linear_model"
SMALL_FIT = """
import numpy as np, lrsrr
X = np.random.default_rng(0).standard_normal((60, 3)) @ np.arange(60).reshape(3, 20) ** 0.5
lrsrr.LRSRegressor().fit(X, X[:, 0]).predict(X)
"""


def planted(n, d, rank, dtype):
    data = make_subspaces(n, d, n_subspaces=1, rank=rank, noise=0.01, random_state=0)
    return add_spikes(data.X, random_state=0).astype(dtype), data.y


def fit_rows(cases):
    for name, X, y in cases:
        repeats = 3 if X.size < 10**6 else 2
        fit = partial(LRSRegressor(random_state=0).fit, X, y)
        seconds, model = best_time(fit, repeats)
        with threadpool_limits(1):
            serial = best_time(fit, repeats)[0]
        svd = best_time(partial(np.linalg.svd, X, full_matrices=False), repeats)[0]
        row = best_time(partial(model.predict, X[:1]), 20)[0]
        product = best_time(partial(np.matmul, model.dictionary_, X[0]), 50)[0]
        yield name, X.dtype, seconds, seconds / svd, serial / seconds, 1e3 * row, row / product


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
    pose = load(data_parser(__doc__).parse_args().data, "pointing04_48x48")
    train = pose["subject"] % 5 > 0
    X = add_salt_and_pepper(pose["X"][train] / 255, random_state=0)
    cases = [("head pose, 2232 × 2304", X, np.sin(np.radians(pose["yaw"][train] * 1.0)))]
    for dtype, shapes in (np.float64, SHAPES), (np.float32, SHAPES[-3::2]):
        LRSRegressor().fit(*planted(50, 50, 2, dtype))  # Compile.
        cases += [(f"{n} × {d}, rank {r}", *planted(n, d, r, dtype)) for n, d, r in shapes]
    header = ["Type", "Fit (s)", "Fit / SVD", "One thread / two", "One row (ms)", "Row / product"]
    print_table(["Data", *header], fit_rows(cases))
    print_table(["Sweep at 8000 × 4000, 96 atoms", "GFLOP/s", "GEMM", "Share"], sweep_rows())

    with tempfile.TemporaryDirectory() as cache:
        cold, warm = (script_seconds(SMALL_FIT, n, NUMBA_CACHE_DIR=cache) for n in (1, 5))
    imports = script_seconds(IMPORTS, 5)
    header = ["Import scikit-learn and Numba (s)", "Import and small fit", "Ratio", "First run"]
    print_table(header, [(imports, warm, warm / imports, cold)])


if __name__ == "__main__":
    main()
