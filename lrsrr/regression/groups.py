"""The residuals of a linear smoother when whole groups of rows are left out."""

import numpy as np


class GroupsOut:
    """For the hat matrix H = B diag(s) Bᵀ, map residuals e to (I − H_gg)⁻¹ e_g in each group g.

    With B_g = Q R that is e + Q ((I − R diag(s) Rᵀ)⁻¹ − I) Qᵀ e, so no system is larger than the
    group or the rank. Groups of one size are solved together.
    """

    def __init__(self, B: np.ndarray, groups: np.ndarray) -> None:
        _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
        order, self.batches = np.argsort(group, kind="stable"), []
        for size in np.unique(sizes):
            rows = order[sizes[group[order]] == size].reshape(-1, size)
            Q, R = np.linalg.qr(B[rows]) if size > B.shape[1] else (np.eye(size), B[rows])
            self.batches.append((rows, Q, R))

    def __call__(self, residual: np.ndarray, smoothing: np.ndarray) -> np.ndarray:
        held_out = residual.copy()
        for rows, Q, R in self.batches:
            root = R * np.sqrt(smoothing)
            freedom = (1 + 1e-13) * np.eye(R.shape[1]) - root @ root.swapaxes(-1, -2)
            along = Q.swapaxes(-1, -2) @ residual[rows]
            held_out[rows] += Q @ (np.linalg.solve(freedom, along) - along)
        return held_out
