"""Plug your own SVD into the solver, and see what happens when it is wrong."""

from collections import Counter

import numpy as np

from lrsrr import RobustPCA, Solver
from lrsrr.datasets import add_spikes, make_subspaces
from lrsrr.metrics import relative_error


class BlockKrylov:
    """The SVD of the matrix on span(Ω, AᵀAΩ, (AᵀA)²Ω, ...). It holds settings and no state."""

    def __init__(self, depth):
        self.depth = depth

    def decompose(self, matrix, request):
        blocks = [request.rng.standard_normal((matrix.shape[1], request.rank + 4))]
        for _ in range(self.depth):
            blocks.append(np.linalg.qr(matrix.T @ (matrix @ blocks[-1]))[0])
        basis = np.linalg.qr(np.hstack(blocks))[0]
        U, s, rotation = np.linalg.svd(matrix @ basis, full_matrices=False)
        return U, s, rotation @ basis.T


data = make_subspaces(300, 200, n_subspaces=1, rank=5, random_state=0)
X = add_spikes(data.X, random_state=0)

# Depth 0 is a random guess. The solver notices, uses an exact method, and records that it did.
for depth in 6, 0:
    model = RobustPCA(solver=Solver(svd=BlockKrylov(depth)), random_state=0).fit(X)
    used = Counter(model.result_.history["backend"].tolist())
    print(f"depth {depth}: error {relative_error(data.clean, model.low_rank_):.0e}, {dict(used)}")
