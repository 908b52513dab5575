"""Other ways to clean a matrix.

Each takes the damaged X and the rows to learn from, and returns every row cleaned, and the flagged
cells if it has any notion of them. robpy is imported on use, since it is optional.
"""

import numpy as np
from scipy.ndimage import convolve1d
from scipy.stats import median_abs_deviation
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer, KNNImputer, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler


def column_means(X, train):
    return SimpleImputer().fit(X[train]).transform(X), None


def nearest_neighbours(X, train):
    return impute_standardised(KNNImputer(), X, train)


def iterative(X, train):
    return impute_standardised(IterativeImputer(random_state=0), X, train)


def impute_standardised(imputer, X, train):
    model = make_pipeline(StandardScaler(), imputer).fit(X[train])
    return model[0].inverse_transform(model.transform(X)), None


def whitaker_hayes(X, train, threshold=6, half_width=5):
    """Flag large steps along each spectrum, and average the unflagged channels around them.

    The method is from Chemometrics and Intelligent Laboratory Systems 179, 2018. It learns nothing
    from other rows. A spike makes a step up and a step down, so the next channel is flagged too.
    """
    steps = np.diff(X, axis=1)
    steps -= np.median(steps, axis=1, keepdims=True)
    deviation = median_abs_deviation(steps, axis=1, scale="normal", keepdims=True)
    flags = np.pad(np.abs(steps) > threshold * deviation, [(0, 0), (1, 0)])
    window = np.ones(2 * half_width + 1)
    total = convolve1d(np.where(flags, 0, X), window, mode="constant")
    count = convolve1d(np.where(flags, 0.0, 1.0), window, mode="constant")
    return np.divide(total, count, out=X.copy(), where=flags & (count > 0)), flags


def ddc(X, train):
    import pandas as pd
    from robpy.outliers import DDC

    # DDC rounds its repairs to three decimals, which would ruin columns in small units.
    scaler = StandardScaler().fit(X[train])
    frame = pd.DataFrame(scaler.transform(X))
    model = DDC().fit(frame.iloc[train])
    return scaler.inverse_transform(model.impute(frame).to_numpy()), model.predict(frame)[0]


def cell_mcd(X, train):
    """It cannot clean new rows, so it learns from all of them."""
    from robpy.covariance import CellMCD

    model = CellMCD()
    model.calculate_covariance(X)
    return model.X_imputed, model.W == 0
