"""Large fits on PyTorch or CuPy arrays, timed and checked against NumPy's answers.

With no GPU it runs on PyTorch's CPU tensors, and shows the share of a fit that is spent in NumPy,
Numba, the interpreter and the stopwatch: a bound on the part that no GPU could speed up.
"""

import argparse
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.common import best_time, load, print_table
from lrsrr import LRSRegressor, RobustPCA
from lrsrr.arrays import to_host
from lrsrr.datasets import add_salt_and_pepper, add_spikes, make_subspaces
from lrsrr.metrics import relative_error

CHECKED_ROWS = 500
TOLERANCE = 0.02  # of the answer. Rounding may tip a flag, and with it a prediction.


def planted(n, d, rank):
    data = make_subspaces(n, d, n_subspaces=1, rank=rank, noise=0.01, random_state=0)
    return add_spikes(data.X.astype(np.float32), random_state=0), data.y


def cases(folder, shrink):
    """Yield a name, an estimator's class, X and y. The first case pays for the compiling."""
    yield "2,000 × 100", LRSRegressor, *planted(2000, 100, 5)
    if folder:
        data = load(folder, "pointing04_48x48")
        X = add_salt_and_pepper((data["X"] / 255).astype(np.float32), random_state=0)
        yield "head pose, {:,} × {:,}".format(*X.shape), LRSRegressor, X, data["yaw"] / 90
    for n, d, rank in (1_000_000 // shrink**3, 200, 15), (8000 // shrink, 4000 // shrink, 50):
        X, y = planted(n, d, rank)
        for estimator in LRSRegressor, RobustPCA:
            yield f"{n:,} × {d:,}", estimator, X, y


def answer(model, X):
    rows = X[:CHECKED_ROWS]
    return to_host(model.predict(rows) if hasattr(model, "predict") else model.transform(rows))


def share_outside_torch(fit):
    """Return the share of a call that is spent outside PyTorch's functions and operators."""
    from torch.overrides import TorchFunctionMode

    class Stopwatch(TorchFunctionMode):
        seconds = 0.0

        def __torch_function__(self, function, types, arguments=(), options=None):
            seconds, result = best_time(lambda: function(*arguments, **options or {}), 1)
            self.seconds += seconds
            return result

    with Stopwatch() as watch:
        seconds = best_time(fit, 1)[0]
    return 1 - watch.seconds / seconds


def row(name, estimator, X, y, move, on_gpu):
    there, model = move(X), estimator(random_state=0)

    def fit():
        return answer(model.fit(there, y), there)  # Fetching it waits for the device.

    first, (again, found) = best_time(fit, 1)[0], best_time(fit, 1)
    seconds, expected = best_time(lambda: answer(estimator(random_state=0).fit(X, y), X), 1)
    if (difference := relative_error(expected, found)) > TOLERANCE:
        raise AssertionError(f"{estimator.__name__} on {name} is {difference:.1%} off NumPy's.")
    share = "–" if on_gpu else f"{share_outside_torch(fit):.0%}"
    return name, estimator.__name__, first, again, seconds, difference, share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of .npz data sets, for head pose")
    parser.add_argument("--library", choices=["torch", "cupy"], default="torch")
    parser.add_argument("--shrink", type=int, help="divides planted sizes: 1 on a GPU, or else 4")
    options = parser.parse_args()
    library = import_module(options.library)
    on_gpu = options.library == "cupy" or library.cuda.is_available()
    place = {"device": "cuda"} if on_gpu and options.library == "torch" else {}

    def move(X):
        return library.asarray(X, **place)

    print(f"{options.library} on the {'GPU' if on_gpu else 'CPU'}; seconds for a fit\n")
    found = cases(options.data, options.shrink or (1 if on_gpu else 4))
    header = ["X", "Estimator", "First", "Second", "NumPy", "Difference", "Outside PyTorch"]
    print_table(header, (row(*case, move, on_gpu) for case in found))


if __name__ == "__main__":
    main()
