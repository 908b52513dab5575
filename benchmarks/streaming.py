"""`CellCleaner.partial_fit` against one fit on the same rows, on real data.

In every row, 5% of the cells are shifted by 3 to 6 deviations and 5% are missing. A fifth of the
rows are held out, and the rest come 25 at a time. Each figure is a median over three draws.
"""

import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from lrsrr import CellCleaner

from .common import data_parser, load, print_table

SETS = "nir_soil", "nir_tecator", "philips", "parking_birmingham", "usps_16x16", "coil20_32x32"


def streamed(X: NDArray) -> CellCleaner:
    model = CellCleaner(random_state=0)
    for start in range(0, len(X), 25):
        model.partial_fit(X[start : start + 25])
    return model


def ratios(clean: NDArray, seed: int) -> list[float]:
    """Return the stream's error, shuffled and in order, and its time, each over one fit's."""
    rng = np.random.default_rng(seed)
    shifts = rng.choice([-1, 1], clean.shape) * rng.uniform(3, 6, clean.shape)
    X = clean + (rng.random(clean.shape) < 0.05) * shifts * np.nanstd(clean, axis=0)
    X[rng.random(X.shape) < 0.05] = np.nan
    held_out, train = np.split(rng.permutation(len(X)), [len(X) // 5])
    errors, seconds = [], []
    for learn, order in (
        (CellCleaner(random_state=0).fit, train),
        (streamed, train),
        (streamed, np.sort(train)),
    ):
        began = time.process_time()
        model = learn(X[order])
        seconds.append(time.process_time() - began)
        errors.append(np.nanmean((model.transform(X[held_out]) - clean[held_out]) ** 2) ** 0.5)
    return [errors[1] / errors[0], errors[2] / errors[0], seconds[1] / seconds[0]]


def measure(folder: Path, name: str) -> list[str]:
    data = load(folder, name)
    clean = np.where(data.get("X_missing", False), np.nan, data["X"].astype(float))
    medians = np.median([ratios(clean, seed) for seed in range(3)], axis=0)
    return [f"{name}, {' × '.join(map(str, clean.shape))}", *(f"{ratio:.2f}" for ratio in medians)]


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    header = ["Over one fit's", "Error, shuffled", "Error, in stored order", "Time"]
    print_table(header, (measure(folder, name) for name in SETS))


if __name__ == "__main__":
    main()
