"""Draw the pictures of `lrsrr.plot` on one page, and save it as plots.png."""

import numpy as np
from matplotlib import pyplot
from sklearn.datasets import load_breast_cancer, load_sample_image

from lrsrr import CellCleaner, RobustPCA, SubspaceClustering, plot
from lrsrr.datasets import add_occlusions, add_spikes, drop_cells, make_subspaces

figure, axes = pyplot.subplot_mosaic(
    "ab;ac;de", figsize=(11, 8.5), height_ratios=[3, 3, 5], layout="constrained"
)
rng = np.random.default_rng(0)

tumours = load_breast_cancer()
slips = rng.choice([1, 0.5, 2], (569, 10), p=[0.9, 0.05, 0.05])
table = drop_cells(tumours.data[:, :10] * slips, 0.03, random_state=1)
cleaner = CellCleaner(random_state=0).fit(table)
residuals, flags = cleaner.cell_residuals(table[:20]), cleaner.flag_cells(table[:20])
plot.cell_map(residuals, flags, column_names=tumours.feature_names[:10], ax=axes["a"])

nm = np.linspace(400, 800, 200)
peaks = np.exp(-(((nm - [[480], [590], [700]]) / 25) ** 2))
spectra = add_spikes(rng.normal(rng.random((100, 3)) @ peaks, 0.01), 0.01, random_state=0)
flags = CellCleaner(random_state=0).fit(spectra).flag_cells(spectra)
plot.flag_overlay(spectra, flags, positions=nm, n_rows=3, ax=axes["b"]).set_xlabel("nm")

scene = load_sample_image("china.jpg")[::7, ::7].mean(axis=2)
frames = rng.normal(np.outer(rng.uniform(0.7, 1, 40), scene), 2)
frames = add_occlusions(frames, scene.shape, 16, content="photograph", random_state=0)
cleaner = CellCleaner(random_state=0).fit(frames)
flags = cleaner.flag_cells(frames)
plot.flag_overlay(frames, flags, image_shape=scene.shape, n_rows=2, ax=axes["c"])

X = make_subspaces(150, 64, n_subspaces=3, rank=3, noise=0.05, random_state=0).X
pursuit = RobustPCA().fit(add_spikes(X, random_state=0))
plot.convergence(pursuit.result_, ax=axes["d"])
clusters = SubspaceClustering(3, random_state=0).fit(pursuit.low_rank_)
plot.affinity(clusters.affinity_matrix_, clusters.labels_, ax=axes["e"])

figure.savefig("plots.png", dpi=80)
print(f"{flags.mean():.1%} of the frames' pixels are flagged")
