"""Measure a concentration from spectra that have spikes and missing channels."""

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeCV
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline

from lrsrr import LRSRegressor
from lrsrr.datasets import add_spikes, drop_cells

# Six substances absorb in overlapping bands. The one to measure is a hundred times fainter.
rng = np.random.default_rng(0)
wavelength = np.linspace(0, 1, 300)
bands = np.exp(-(((wavelength - np.linspace(0.2, 0.8, 6)[:, None]) / 0.1) ** 2))
amounts = rng.uniform(0, 1, (100, 6))
clean = amounts * [1, 1, 0.01, 1, 1, 1] @ bands + 1e-4 * rng.standard_normal((100, 300))
X, y = drop_cells(add_spikes(clean, random_state=1), 0.1, random_state=2), amounts[:, 2]

ridge = make_pipeline(SimpleImputer(), RidgeCV(np.logspace(-8, 4, 25)))
for name, model, data in [
    ("ridge, clean spectra", ridge, clean),
    ("ridge", ridge, X),
    ("LRSRegressor", LRSRegressor(), X),
]:
    predicted = model.fit(data[:60], y[:60]).predict(data[60:])
    print(f"{name:<22} RMSE {root_mean_squared_error(y[60:], predicted):.4f}")

print(f"Repaired spectra are within {np.abs(model.transform(X[60:]) - clean[60:]).max():.4f}")
