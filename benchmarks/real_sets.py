"""Each real data set as one matrix of at most 600,000 cells. docs/data.md lists the cuts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from sklearn import datasets
from sklearn.feature_extraction.image import extract_patches_2d

from benchmarks.common import load
from benchmarks.regression_cases import head_poses


@dataclass
class RealSet:
    """The data as recorded, with NaN for missing cells and responses."""

    kind: Literal["table", "spectra", "images"]
    X: np.ndarray
    Y: np.ndarray | None = None
    labels: np.ndarray | None = None
    groups: np.ndarray | None = None  # Rows of one group stay on one side of a split.
    known_errors: np.ndarray | bool = False

    @property
    def truth(self) -> np.ndarray:
        """X, with NaN wherever the right value is unknown."""
        return np.where(self.known_errors, np.nan, self.X)


def pixels(data, shrink: int = 1) -> np.ndarray:
    """Return the images from 0 to 1, averaged over squares of `shrink` pixels a side."""
    height, width = data["image_shape"] // shrink
    images = data["X"].reshape(-1, *data["image_shape"])[:, : height * shrink, : width * shrink]
    squares = images.reshape(-1, height, shrink, width, shrink)
    return squares.mean(axis=(2, 4)).reshape(len(images), -1) / 255


def quiet_nan(X: np.ndarray) -> np.ndarray:
    """R's NA is a signalling NaN, which makes NumPy warn at every operation."""
    return np.where(np.isnan(X), np.nan, X)


def random_rows(X: np.ndarray, count: int) -> np.ndarray:
    return np.random.default_rng(0).choice(len(X), count, replace=False)


def bundled(loader: Callable, folder: Path, *, classes: bool, kind: str = "table") -> RealSet:
    X, y = loader(return_X_y=True)
    return RealSet(kind, X, labels=y) if classes else RealSet(kind, X, y.reshape(len(y), -1))


def topgear(folder: Path) -> RealSet:
    data = load(folder, "topgear")
    X = quiet_nan(data["X"])
    skewed = np.isin(data["feature_names"], ["Price", "Displacement", "BHP", "Torque", "TopSpeed"])
    X[:, skewed] = np.log(X[:, skewed])
    return RealSet("table", X)


def philips(folder: Path) -> RealSet:
    return RealSet("table", load(folder, "philips")["X"])


def mortality(folder: Path) -> RealSet:
    return RealSet("table", np.log(load(folder, "mortality_france")["X"]))


def air_quality(folder: Path) -> RealSet:
    data = load(folder, "air_quality")
    X, Y = (np.where(data[f"{name}_missing"], np.nan, data[name]) for name in "XY")
    # Of the other two gases, NMHC is mostly missing and benzene is a function of one sensor.
    gases = np.isin(data["target_names"], ["CO(GT)", "NOx(GT)", "NO2(GT)"])
    rows = ~np.isnan(X).all(axis=1)
    return RealSet("table", X[rows], Y[rows][:, gases])


def parking(folder: Path) -> RealSet:
    data = load(folder, "parking_birmingham")
    missing = data["X_missing"]
    X = np.where(missing, np.nan, data["X"].astype(float))[:, missing.mean(axis=0) < 0.5]
    return RealSet("table", X[~np.isnan(X).all(axis=1)])


def riboflavin(folder: Path) -> RealSet:
    data = load(folder, "riboflavin")
    return RealSet("table", data["X"].astype(float), data["Y"])


def hopkins(folder: Path) -> RealSet:
    return RealSet("table", load(folder, "hopkins155")["1R2RC/X"].astype(float))


def spectra(name: str, folder: Path, responses: slice = slice(None)) -> RealSet:
    data = load(folder, name)
    X, Y = data["X"].astype(float), quiet_nan(data["Y"][:, responses])
    return RealSet("spectra", X, Y, groups=data.get("group"))


def cl_emitters(folder: Path) -> RealSet:
    data = load(folder, "cl_spikes_emitters")
    return RealSet("spectra", data["X"].astype(float), known_errors=data["spike_mask_inferred"])


def classes(name: str, folder: Path, *, count: int, shrink: int = 1) -> RealSet:
    """Return the images of the first `count` classes."""
    data = load(folder, name)
    rows = data["labels"] < count
    return RealSet("images", pixels(data, shrink)[rows], labels=data["labels"][rows])


def yaleb_large(folder: Path) -> RealSet:
    data = load(folder, "yaleb_192x168_first15")
    person = {"X": data["X"][data["labels"] == 0], "image_shape": data["image_shape"]}
    return RealSet("images", pixels(person, shrink=2))


def usps(folder: Path) -> RealSet:
    data = load(folder, "usps_16x16")
    rows = random_rows(data["X"], 1500)
    return RealSet("images", pixels(data)[rows], labels=data["labels"][rows])


def pointing(folder: Path) -> RealSet:
    X, Y, data = head_poses(folder)
    rows = random_rows(X, 800)
    return RealSet("images", X[rows], Y[rows], groups=data["subject"][rows])


def video(name: str, folder: Path) -> RealSet:
    return RealSet("images", pixels(load(folder, name), shrink=2))


def patches(name: str, folder: Path) -> RealSet:
    data = load(folder, name)
    greys = [data[f"{photograph}/image"].mean(axis=2) / 255 for photograph in data["names"]]
    cuts = [extract_patches_2d(grey, (8, 8), max_patches=250, random_state=0) for grey in greys]
    # Patches of one photograph can overlap, so they must not straddle the split.
    groups = np.repeat(data["names"], 250)
    return RealSet("images", np.vstack(cuts).reshape(-1, 64), groups=groups)


DEVELOPMENT: dict[str, Callable[[Path], RealSet]] = {
    "linnerud": partial(bundled, datasets.load_linnerud, classes=False),
    "diabetes": partial(bundled, datasets.load_diabetes, classes=False),
    "wine": partial(bundled, datasets.load_wine, classes=True),
    "philips": philips,
    "topgear": topgear,
    "mortality": mortality,
    "parking": parking,
    "tecator": partial(spectra, "nir_tecator"),
    "octane": partial(spectra, "nir_octane"),
    "gasoline": partial(spectra, "nir_gasoline"),
    "corn": partial(spectra, "nir_corn"),
    "soil": partial(spectra, "nir_soil", responses=slice(2)),  # The third is half missing.
    "cl_emitters": cl_emitters,
    "digits": partial(bundled, datasets.load_digits, classes=True, kind="images"),
    "usps": usps,
    "coil20": partial(classes, "coil20_32x32", count=6),
    "yaleb": partial(classes, "yaleb_48x42", count=12, shrink=2),
    "yaleb_large": yaleb_large,
    "pointing": pointing,
    "escalator": partial(video, "escalator_65x80"),
    "bsds": partial(patches, "bsds_12"),
}

# These show whether a design holds on new data, so nothing may be tuned on them.
ASIDE: dict[str, Callable[[Path], RealSet]] = {
    "iris": partial(bundled, datasets.load_iris, classes=True),
    "breast_cancer": partial(bundled, datasets.load_breast_cancer, classes=True),
    "air_quality": air_quality,
    "hopkins": hopkins,
    "riboflavin": riboflavin,
    "raman_fishoil": partial(spectra, "raman_fishoil"),
    "orl": partial(classes, "orl_32x32", count=40),
    "sbi_highway": partial(video, "sbi_highway1_60x80"),
    "saliency": partial(patches, "saliency_12"),
}
