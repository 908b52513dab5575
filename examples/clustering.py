"""Group noisy samples by subspace, without being told how many there are."""

from matplotlib import pyplot
from sklearn.cluster import KMeans

from lrsrr import SubspaceClustering, plot
from lrsrr.datasets import make_subspaces
from lrsrr.metrics import clustering_accuracy

# Six 4-dimensional subspaces that overlap inside one of dimension 15.
data = make_subspaces(900, 60, n_subspaces=6, rank=4, span=15, noise=0.25, random_state=0)
X, truth = data.X[::2], data.labels[::2]

model = SubspaceClustering(random_state=0).fit(X)
print(f"Found {model.n_clusters_} subspaces, of dimensions {[len(b) for b in model.bases_]}.")
print(f"Accuracy:    {clustering_accuracy(truth, model.labels_):.1%}")
print(f"On new rows: {clustering_accuracy(data.labels[1::2], model.predict(data.X[1::2])):.1%}")
print(f"k-means:     {clustering_accuracy(truth, KMeans(6, random_state=0).fit_predict(X)):.1%}")

plot.affinity(model.affinity_matrix_, model.labels_)
pyplot.show()
