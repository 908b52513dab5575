"""How a solver converged, and the graph that a model found."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import check_array, check_consistent_length

from ..solver import Result
from .drawing import axes_or_new, colour_bar, show_matrix


def convergence(result: Result, *, ax: Axes | None = None) -> Axes:
    """Plot the residuals and the duality gap of a run, such as ``model.result_``."""
    ax, history = axes_or_new(ax), result.history
    lines = {"primal": "primal residual", "dual": "dual residual", "gap": "duality gap"}
    for key, label in lines.items():
        shown = history[key] > 0  # drops NaN too
        if shown.any():
            ax.plot(history["number"][shown], history[key][shown], ".-", label=label)
    if ax.lines:
        ax.legend(frameon=False)
    ax.set(xlabel="iteration", ylabel="relative size", yscale="log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def affinity(matrix: ArrayLike, labels: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Show a dense or sparse affinity or representation, sorted by cluster.

    For a `SubspaceClustering`, pass ``affinity_matrix_`` and ``labels_[landmarks_]``.
    """
    weights = abs(sparse.csr_array(check_array(matrix, accept_sparse=True, dtype=float)))
    check_consistent_length(weights, weights.T, labels)
    ax, order = axes_or_new(ax), np.argsort(labels, kind="stable")
    image = show_matrix(ax, weights[order][:, order], cmap="Blues", norm=PowerNorm(0.5, vmin=0))
    colour_bar(ax, image, label="weight")
    for edge in np.cumsum(np.unique(labels, return_counts=True)[1])[:-1] - 0.5:
        ax.axhline(edge, color="0.6", linewidth=0.5)
        ax.axvline(edge, color="0.6", linewidth=0.5)
    ax.set(xlabel="sample, sorted by cluster", ylabel="sample, sorted by cluster")
    return ax
