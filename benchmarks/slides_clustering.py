"""The slides' Yale B and Hopkins155 tables, and the default clustering beside scikit-learn's."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.cluster import SpectralClustering

from lrsrr import LRR, LRSC, RSI, SSC, SubspaceClustering
from lrsrr.datasets import make_subspaces
from lrsrr.graphs.affinity import coefficient_graph
from lrsrr.graphs.coordinates import principal_axes
from lrsrr.graphs.spectral import normalized_cut
from lrsrr.metrics import clustering_accuracy
from lrsrr.vision import segment_motion

from .common import best_time, data_parser, load, peak_bytes, print_table, spread


def wrong(truth: NDArray, found: NDArray) -> float:
    return 100 * (1 - clustering_accuracy(truth, found))


def both_errors(representation: Any, X: NDArray, truth: NDArray) -> tuple[float, float]:
    """Return the error of the slides' cut of |Z| + |Z|ᵀ, and of `SubspaceClustering` on that Z."""
    count = len(set(truth))
    model = SubspaceClustering(count, representation=representation, random_state=0).fit(X)
    graph = coefficient_graph(model.representation_model_.representation_)
    return wrong(truth, normalized_cut(graph, count, seed=0)), wrong(truth, model.labels_)


def yale(folder: Path) -> None:
    data = load(folder, "yaleb_48x42")
    X, labels = data["X"] / 255, data["labels"]
    groups = [(X[rows], labels[rows]) for k in range(3) for rows in [labels // 10 == k]]

    def rows() -> Iterator[list]:
        for name, published, model in ("SSC", 37.66, SSC()), ("LRR, λ = 0.15", 62.53, LRR(0.15)):
            accuracies = 100 - np.array([both_errors(model, *group) for group in groups])
            yield [name, str(published), *map(spread, accuracies.T)]
        default = SubspaceClustering(10, random_state=0)
        yield ["default", "", "", spread(100 - wrong(y, default.fit_predict(X)) for X, y in groups)]

    print("Yale B: accuracy (%) over three disjoint groups of ten subjects.\n")
    print_table(["Method", "Published", "The slides' cut", "SubspaceClustering"], rows())


def load_sequences(folder: Path) -> list[tuple[NDArray, NDArray]]:
    data = load(folder, "hopkins155")
    names = data["names"][data["in_155"]]
    return [(data[f"{name}/X"].astype(float), data[f"{name}/labels"]) for name in names]


def summary(errors: Any) -> str:
    return f"{np.mean(errors):.2f} / {np.median(errors):.2f} / {np.std(errors):.2f}"


def hopkins(folder: Path) -> None:
    sequences = load_sequences(folder)

    def shape_interaction(X: NDArray, n_motions: int) -> tuple[Any, NDArray]:
        vectors = principal_axes(X, 4 * n_motions).vectors
        return LRR(noise=None), X @ vectors.T @ vectors

    def as_given(model: Any) -> Callable:
        return lambda X, n_motions: (model, X)

    methods = [
        ("LRR, λ = 2.4", "4.37 / 0.47 / 7.45 (first table); 3.16 (second)", as_given(LRR(2.4))),
        ("RSI, λ = 0.24", "2.85 / 0 / 7.59 (first)", as_given(RSI(0.24))),
        ("SIM, rank 4 a motion", "5.25 (second)", shape_interaction),
        ("SSC, affine", "3.89 (second)", as_given(SSC(affine=True))),
        ("LRSC, exact", "3.28 (second)", as_given(LRSC(form="exact"))),
    ]

    def rows() -> Iterator[list]:
        for name, published, prepare in methods:
            errors = [both_errors(*prepare(X, len(set(y))), y) for X, y in sequences]
            yield [name, published, *map(summary, np.transpose(errors))]

    print("Hopkins155: mean / median / standard deviation of the error (%).\n")
    print_table(["Method", "Published", "The slides' cut", "SubspaceClustering"], rows())


def motion(folder: Path) -> None:
    sequences = [(X.reshape(len(X), -1, 2), y) for X, y in load_sequences(folder)]

    def errors(seed: int) -> list[float]:
        return [wrong(y, segment_motion(X, len(set(y)), random_state=seed)) for X, y in sequences]

    runs = (best_time(partial(errors, seed), repeats=1) for seed in range(3))
    print("segment_motion on Hopkins155.\n")
    print_table(
        ["Seed", "Mean / median / standard deviation (%)", "Seconds for all 155"],
        ([seed, summary(found), seconds] for seed, (seconds, found) in enumerate(runs)),
    )
    found = [(y, segment_motion(X, random_state=0)) for X, y in sequences]
    right = np.mean([len(set(y)) == len(set(labels)) for y, labels in found])
    spread_of_errors = summary([wrong(*pair) for pair in found])
    print(f"Without n_motions: the count is right in {right:.0%}, error {spread_of_errors}.\n")


def default(folder: Path) -> None:
    def rows() -> Iterator[list]:
        for name in ("yaleb_48x42", "coil20_32x32", "orl_32x32", "usps_16x16"):
            data, row = load(folder, name), [name]
            X, truth, count = data["X"] / 255, data["labels"], len(set(data["labels"]))
            rival = SpectralClustering(count, affinity="nearest_neighbors")
            for model in (SubspaceClustering(count), rival):
                models = (clone(model).set_params(random_state=seed) for seed in range(3))
                runs = [best_time(partial(each.fit_predict, X), repeats=1) for each in models]
                row += [spread(wrong(truth, found) for _, found in runs), min(t for t, _ in runs)]
            yield row

    print("Error (%) over three seeds.\n")
    print_table(["Data", "SubspaceClustering", "Seconds", "SpectralClustering", "Seconds"], rows())


def scale(folder: Path) -> None:
    def row(name: str, data: Any, n_landmarks: int | None) -> list:
        X, truth = data["X"], data["labels"]
        model = SubspaceClustering(10, n_landmarks=n_landmarks, random_state=0)
        peak, (seconds, _) = peak_bytes(partial(best_time, partial(model.fit, X), 1))
        error = wrong(truth, model.labels_)
        return [name, len(X), n_landmarks or "all", error, seconds, round(peak / 2**20)]

    planted = partial(make_subspaces, n_features=100, n_subspaces=10, noise=1.0, random_state=0)
    small, usps = planted(6000), load(folder, "usps_16x16")
    cases = [
        ("planted", small, None),
        ("planted", small, 3000),
        ("planted", planted(100_000), 3000),
    ]
    cases += [("USPS", usps, None), ("USPS", usps, 3000)]
    print("Planted: ten 4-dimensional subspaces in 100 features, under noise as strong as they.\n")
    header = ["Data", "Samples", "Landmarks", "Error (%)", "Seconds", "Peak MiB"]
    print_table(header, (row(*case) for case in cases))


def main() -> None:
    tables = {table.__name__: table for table in (yale, hopkins, motion, default, scale)}
    parser = data_parser(__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    for name in arguments.tables:
        tables[name](arguments.data)


if __name__ == "__main__":
    main()
