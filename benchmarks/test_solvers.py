"""One thresholding step on every backend, and both methods for LRS-RR."""

from functools import cache

import numpy as np
import pytest

from lrsrr import Solver
from lrsrr.backends import Thresholder, resolve
from lrsrr.metrics import relative_error

from .complexity import BACKENDS, regression

CASES = {"square": (800, 800, 10), "high rank": (500, 500, 200), "tall": (10_000, 100, 10)}


@cache
def iterates(case):
    """Two nearby matrices, with a spectrum of noise below the threshold 1, and the last's SVT."""
    (n, d, rank), rng = CASES[case], np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.standard_normal((side, rank)))[0] for side in (n, d))
    noise = 0.5 * rng.standard_normal((2, n, d)) / (n**0.5 + d**0.5)
    first = U * np.geomspace(30, 3, rank) @ V.T + noise[0]
    U, s, Vt = np.linalg.svd(second := first + 0.05 * noise[1], full_matrices=False)
    return first, second, U * np.maximum(s - 1, 0) @ Vt


@pytest.mark.parametrize("svd", BACKENDS)
@pytest.mark.parametrize("case", CASES)
def test_backend(case, svd, benchmark, accuracy):
    benchmark.group = f"backends, {case}"
    *matrices, exact = iterates(case)
    shrink, (first, second) = Thresholder(resolve(svd), np.random.default_rng(0)), matrices

    def come_from_the_first():
        shrink(first, 1.0)
        return (second, 1.0), {}

    factors = benchmark.pedantic(shrink, setup=come_from_the_first, rounds=5)
    accuracy(relative_error(exact, factors.product()), 1e-7)


@pytest.mark.benchmark(group="LRS-RR")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("method", ["auto", "ladmap"])
def test_method(method, benchmark, timed, accuracy):
    problem = regression(150, 150, 5)
    result = timed(Solver(method=method, max_iter=200).solve, problem, rounds=3)
    benchmark.extra_info.update(objective=result.objective, iterations=result.n_iter)
    accuracy(result.history["primal"][-1], {"auto": 1e-3, "ladmap": 0.1}[method])
