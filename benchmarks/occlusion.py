"""Occluded faces, and spectra with a faulty band, under `image_shape`."""

import numpy as np
from sklearn.linear_model import RidgeClassifierCV, RidgeCV

from benchmarks.common import data_parser, load, print_table
from lrsrr import LRSClassifier, LRSRegressor
from lrsrr.datasets import add_occlusions

BAND = 70  # channels, of 700


def face_rows(folder):
    data, shape = load(folder, "yaleb_48x42"), (48, 42)
    clean, labels = data["X"] / 255, data["labels"]
    train = np.random.default_rng(0).random(len(clean)) < 0.5

    def fit(X):
        ridge = RidgeClassifierCV(np.logspace(-3, 5, 17))
        ours = LRSClassifier(image_shape=shape, random_state=0)
        return [model.fit(X[train], labels[train]) for model in (ridge, ours)]

    def errors(models, X):
        return [100 * (1 - model.score(X[~train], labels[~train])) for model in models]

    fitted_on_clean = fit(clean)
    yield "none", *errors(fitted_on_clean, clean)
    for content in "white", "dark", "stripes", "photograph":
        X = add_occlusions(clean, shape, 16, content=content, random_state=0)
        yield content, *errors(fit(X), X)
        yield f"{content}, only at prediction", *errors(fitted_on_clean, X)
    scarves = add_occlusions(clean, shape, shape, content="photograph", random_state=0)
    scarves[:, : 29 * 42] = clean[:, : 29 * 42]
    yield "a photograph over the lower 40%, only at prediction", *errors(fitted_on_clean, scarves)


def band_rows(folder):
    data, rng = load(folder, "nir_soil"), np.random.default_rng(0)
    known = rng.permutation(np.flatnonzero(~np.isnan(data["Y"]).any(axis=1)))
    X, Y = data["X"][known].astype(float), data["Y"][known].astype(float)
    Y, n = Y / Y.std(axis=0), len(X) * 3 // 4
    models = RidgeCV(np.logspace(-8, 4, 25)), LRSRegressor(), LRSRegressor(image_shape=(700,))
    for model in models:
        model.fit(X[:n], Y[:n])

    new, starts = X[n:], rng.integers(0, 700 - BAND, (len(X) - n, 1))
    place = np.arange(700) - starts
    inside, first = (place >= 0) & (place < BAND), np.take_along_axis(new, starts, axis=1)
    faults = {
        "none": new,
        "a dead band": np.where(inside, 0, new),
        "a saturated band": np.where(inside, X.max(), new),
        "a band stuck at its first value": np.where(inside, first, new),
        "the top 15% clipped": np.minimum(new, np.quantile(new, 0.85, axis=1, keepdims=True)),
        "a spike 8 channels wide": new + 0.05 * (inside & (place < 8)),
    }
    for name, rows in faults.items():
        yield name, *(np.sqrt(np.mean((model.predict(rows) - Y[n:]) ** 2)) for model in models)


def main() -> None:
    folder = data_parser(__doc__).parse_args().data
    print_table(["Fault", "RidgeCV", "LRSRegressor", "with `image_shape`"], band_rows(folder))
    print_table(["16 × 16 block", "RidgeClassifierCV", "LRSClassifier"], face_rows(folder))


if __name__ == "__main__":
    main()
