"""The real regression tasks, and the rival methods, that several benchmarks share."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_diabetes
from sklearn.impute import SimpleImputer
from sklearn.linear_model import HuberRegressor, LinearRegression, RANSACRegressor, RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import load
from lrsrr import LowRankRobustRegressor, RobustPCA
from lrsrr.metrics import angle_error

POSE_SHAPE = 24, 24


@dataclass
class Task:
    """Clean data, the splits to test on, and the measure of error."""

    name: str
    X: np.ndarray
    Y: np.ndarray
    splits: list
    error: Callable = root_mean_squared_error

    def run(self, model, X_fit, X_new=None, Y_fit=None) -> tuple[float, float]:
        """Return the test error and the processor time of one fit."""
        X_new, Y_fit = X_fit if X_new is None else X_new, self.Y if Y_fit is None else Y_fit
        truth, predicted, seconds = [], [], 0.0
        for train, test in self.splits:
            began = time.process_time()
            fitted = clone(model).fit(X_fit[train], Y_fit[train])
            seconds += time.process_time() - began
            truth.append(self.Y[test])
            predicted.append(fitted.predict(X_new[test]).reshape(len(test), -1))
        return self.error(np.vstack(truth), np.vstack(predicted)), seconds / len(self.splits)


def head_poses(folder: Path) -> tuple[np.ndarray, np.ndarray, np.lib.npyio.NpzFile]:
    """Return Pointing'04 at half size, the cosine and sine of the yaw, and its other fields."""
    data = load(folder, "pointing04_48x48")
    X = data["X"].reshape(-1, 24, 2, 24, 2).mean(axis=(2, 4)).reshape(-1, 576) / 255
    yaw = np.radians(data["yaw"].astype(float))
    return X, np.c_[np.cos(yaw), np.sin(yaw)], data


def pose_task(folder: Path) -> Task:
    """Train on one series of twelve people, and test on both series of the other three."""
    X, Y, data = head_poses(folder)
    test = data["subject"] % 5 == 0
    train = ~test & (data["series"] == data["series"].min())
    return Task("head pose", X, Y, [(np.flatnonzero(train), np.flatnonzero(test))], angle_error)


def table_task(folder: Path, name: str) -> Task:
    """Four folds of a set of spectra, or of diabetes, with standardised responses."""
    if name == "diabetes":
        X, Y = load_diabetes(return_X_y=True)
    else:
        data = load(folder, f"nir_{name}")
        X, Y = data["X"].astype(float), data["Y"]
    Y = StandardScaler().fit_transform(Y.reshape(len(Y), -1))
    return Task(name, X, Y, list(KFold(4, shuffle=True, random_state=0).split(X)))


def ridge() -> RidgeCV:
    return RidgeCV(np.logspace(-8, 4, 25))


class PlainPursuit(RobustPCA):
    """The paper's baseline: pursuit at the textbook weight for the training rows, unrefined."""

    def fit(self, X, y=None):
        self.noise_penalty = max(np.shape(X)) ** -0.5
        return super().fit(X)


def rivals() -> dict:
    """Those that cannot take NaN get each column's mean in its place."""
    ransac = RANSACRegressor(ridge(), min_samples=0.5, max_trials=20, random_state=0)
    plain = {
        "RidgeCV": ridge(),
        "PLS": GridSearchCV(PLSRegression(), {"n_components": [1, 2, 4, 6, 10, 15, 22]}, cv=3),
        "Huber": make_pipeline(StandardScaler(), MultiOutputRegressor(HuberRegressor())),
        "RANSAC": MultiOutputRegressor(ransac),
    }
    return {name: make_pipeline(SimpleImputer(), model) for name, model in plain.items()} | {
        "RPCA+LSR": make_pipeline(PlainPursuit(random_state=0), LinearRegression()),
        "LR-RR": LowRankRobustRegressor(refit=False, random_state=0),
    }
