"""The slides' semi-supervised table: labels spread along several graphs on Yale B and USPS."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from lrsrr import LRR, NNLRS, SSC, Solver, SubspaceLabelPropagation

from .common import data_parser, load, print_table, spread

PERCENTS = (10, 20, 30, 40, 50, 60)
ALPHAS = (0.5, 0.9, 0.99)
PUBLISHED = {
    "yaleb_48x42": {
        "kNN": (33.51, 34.66, 33.71, 33.00, 33.10, 32.48),
        "l1": (46.13, 45.54, 46.14, 43.39, 42.25, 41.52),
        "LRR": (28.22, 24.46, 22.33, 19.42, 18.04, 16.09),
        "NNLRS": (3.75, 9.84, 10.54, 9.38, 9.64, 8.13),
    },
    "usps_16x16": {
        "kNN": (1.87, 2.51, 5.88, 7.87, 17.19, 11.04),
        "l1": (43.27, 41.27, 38.31, 34.86, 29.42, 23.36),
        "LRR": (2.25, 3.10, 8.91, 13.44, 21.88, 17.75),
        "NNLRS": (1.57, 1.93, 4.95, 7.44, 11.27, 6.09),
    },
}


class Neighbours(BaseEstimator):
    """Five nearest neighbours with equal weights, in the guise of a representation."""

    def fit(self, X: NDArray, y: None = None) -> Self:
        self.representation_ = kneighbors_graph(X, 5)
        return self


def hide(truth: NDArray, percent: float, rng: np.random.Generator) -> NDArray:
    """Keep that share of each class's labels, and set the rest to -1."""
    y = np.full(len(truth), -1)
    for label in set(truth) - {-1}:
        members = rng.permutation(np.flatnonzero(truth == label))
        y[members[: round(len(members) * percent / 100)]] = label
    return y


def error(model: Any, X: NDArray, y: NDArray, truth: NDArray) -> float:
    """Return the percentage of the labels in `truth` but not in `y` that come out wrong."""
    return 100 * np.mean((model.fit(X, y).transduction_ != truth)[y != truth])


def as_in_slides(graph: Any, X: NDArray, y: NDArray, rng: np.random.Generator) -> Any:
    """Choose alpha by holding out a third of the known labels."""
    models = [SubspaceLabelPropagation(graph, alpha=a, sharpness=1, refine=False) for a in ALPHAS]
    fewer = hide(y, 67, rng)
    return min(models, key=lambda model: error(model, X, fewer, y))


def rows(X: NDArray, truth: NDArray, published: dict) -> Iterator[list]:
    rng = np.random.default_rng(0)
    splits = [[hide(truth, percent, rng) for _ in range(3)] for percent in PERCENTS]
    graphs = {
        "kNN": Neighbours(),
        "l1": SSC(),
        "LRR": LRR(),
        "NNLRS": NNLRS(solver=Solver(tol=0.03)),
    }
    for name, model in graphs.items():
        graph, row = FrozenEstimator(model.fit(X)), [name]  # a graph does not depend on the labels
        for figure, repeats in zip(published[name], splits, strict=True):
            errors = [error(as_in_slides(graph, X, y, rng), X, y, truth) for y in repeats]
            row.append(f"{spread(errors)} ({figure})")
        yield row
    default = SubspaceLabelPropagation(graph)
    yield ["default", *(spread(error(default, X, y, truth) for y in ys) for ys in splits)]


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    for name, published in PUBLISHED.items():
        data = load(folder, name)
        labels = data["labels"]
        chosen = np.concatenate([np.flatnonzero(labels == label)[:64] for label in range(10)])
        print(f"{name}, 64 samples of each of 10 classes: error (%), with the published figure.\n")
        print_table(
            ["Graph", *(f"{percent}% labelled" for percent in PERCENTS)],
            rows(normalize(data["X"][chosen].astype(float)), labels[chosen], published),
        )


if __name__ == "__main__":
    main()
