"""Time and memory against size: in memory, from a memory-mapped file, and on Dask workers."""

import pickle
import tempfile
from pathlib import Path
from unittest.mock import patch

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

from benchmarks.common import best_time, peak_bytes, print_table
from lrsrr import LRSRegressor, RobustPCA
from lrsrr.metrics import relative_error
from lrsrr.rows.cluster import ClusterRows

CHUNK, FEATURES = 25_000, 200
BASIS = np.random.default_rng(0).standard_normal((15, FEATURES)).astype(np.float32) / 4
ESTIMATORS = LRSRegressor, RobustPCA


def codes(chunk: int) -> np.ndarray:
    return np.random.default_rng([1, chunk]).standard_normal((CHUNK, 15), dtype=np.float32)


def rows(block_id: tuple) -> np.ndarray:
    """Make one chunk: rank 15, with 5% of the cells wrong."""
    rng, X = np.random.default_rng([2, block_id[0]]), codes(block_id[0]) @ BASIS
    wrong = rng.random(X.shape, dtype=np.float32) < 0.05
    X[wrong] += rng.uniform(-6, 6, wrong.sum())
    return X


def problem(n: int) -> tuple[da.Array, np.ndarray]:
    chunks = (CHUNK,) * (n // CHUNK), (FEATURES,)
    X = da.map_blocks(rows, chunks=chunks, meta=np.empty((0, 0), np.float32))
    return X, np.concatenate([codes(i).sum(axis=1) for i in range(n // CHUNK)])


def error(model) -> float:
    return relative_error(codes(0)[:2000] @ BASIS, model.transform(rows((0,))[:2000]))


def in_memory():
    for kind in ESTIMATORS:
        for n in 25_000, 100_000, 1_000_000:
            X, y = problem(n)
            X = X.compute(scheduler="threads")
            peak, model = peak_bytes(lambda: kind().fit(X, y))  # noqa: B023
            found, model = error(model), None
            seconds = best_time(lambda: kind().fit(X, y), 1)[0]  # noqa: B023
            yield kind.__name__, f"{n:,}", seconds, peak / X.nbytes, found


def memory_mapped():
    X, y = problem(CHUNK)
    model = LRSRegressor().fit(X.compute(), y)
    with tempfile.TemporaryDirectory() as folder:
        for n in 100_000, 1_000_000:
            np.save(path := Path(folder, f"{n}.npy"), problem(n)[0].compute())
            mapped = np.load(path, mmap_mode="r")
            seconds = best_time(lambda: model.predict(mapped), 1)[0]  # noqa: B023
            yield f"{n:,}", seconds, peak_bytes(lambda: model.predict(mapped))[0] / 2**20  # noqa: B023


def on_workers(n_workers: int, limit: int, sizes: list[int]):
    traffic, run = [], ClusterRows.sum

    def counted(self, step, *arguments):
        sums = run(self, step, *arguments)
        traffic.append(len(pickle.dumps((arguments, sums))))
        return sums

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with (
        LocalCluster(n_workers=n_workers, memory_limit=limit, **options) as cluster,
        Client(cluster),
        patch.object(ClusterRows, "sum", counted),
    ):
        for kind in ESTIMATORS:
            kind().fit(*problem(n_workers * CHUNK))  # Each worker loads the kernels.
            for n in sizes:
                (X, y), _ = problem(n), traffic.clear()
                seconds, model = best_time(lambda: kind().fit(X, y), 1)  # noqa: B023
                found, model = error(model), None
                shape = f"{n_workers} × {limit / 2**30:.2g} GiB"
                yield (
                    kind.__name__,
                    f"{n:,}",
                    X.nbytes / 2**30,
                    shape,
                    seconds,
                    np.median(traffic) / 1024,
                    found,
                )


def main() -> None:
    for kind in ESTIMATORS:
        kind().fit(rows((0,))[:6000], codes(0)[:6000, 0])  # Compile.
    print_table(["In memory", "Rows", "Seconds", "Peak memory / X", "Error"], in_memory())
    print_table(["Rows predicted from a file", "Seconds", "Peak MiB"], memory_mapped())
    header = ["On Dask", "Rows", "X (GiB)", "Workers", "Seconds", "KiB a step", "Error"]
    settings = (2, 2**32, [100_000, 1_000_000]), (10, 2**30, [1_500_000])
    print_table(header, (row for setting in settings for row in on_workers(*setting)))


if __name__ == "__main__":
    main()
