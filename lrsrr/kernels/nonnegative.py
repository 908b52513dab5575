"""ADMM steps on a nonnegative regression for each sample, over a short list of its atoms.

Sample i solves  min over z ≥ 0 of  μ/2 ‖z − a‖² + β Σ z + λ ‖((U_i − z U) S, remainder_i)‖,
where U has orthonormal columns. The state is one point p, and a step at penalty ν is

    z = max(μ a + ν p − β, 0) / (μ + ν)
    move = m − prox(m),  for the miss m = U_i − (2 z − p) U and the prox of the last term
    p ← p + relaxation (z − p + move Uᵀ)

Only the listed cells of p are formed, beside p U. The other cells of z stay at zero.
"""

import numpy as np

from .compiling import compiled

_TINY = 1e-90


@compiled
def _length(
    m: np.ndarray, scales: np.ndarray, poles: np.ndarray, remainder: float, t: float
) -> float:
    """Return the length of prox(m), by the Newton steps of `secular_root` from the guess t."""
    for _ in range(20):
        f = (remainder / t) ** 2
        slope = f / t
        for c in range(len(m)):
            inverse = 1 / (t + poles[c])
            term = (scales[c] * m[c] * inverse) ** 2
            f += term
            slope += term * inverse
        change = f / (slope + _TINY) * (f**0.5 - 1) if f > 0 else -t
        t, last = max(t + change, remainder + _TINY), t
        if abs(t - last) <= 1e-3 * t:  # The next step would be about the square of this one.
            break
    return t


@compiled
def listed_steps(
    U: np.ndarray,
    scales: np.ndarray,
    poles: np.ndarray,
    share: float,
    relaxation: float,
    n_steps: int,
    own: np.ndarray,
    remainder: np.ndarray,
    offset: np.ndarray,
    listed: np.ndarray,
    p: np.ndarray,
    pU: np.ndarray,
    lengths: np.ndarray,
    Z: np.ndarray,
    move: np.ndarray,
    moves: np.ndarray,
    atoms: np.ndarray,
) -> None:
    """Take `n_steps` for the samples whose rows of U are `own`, with z = max(offset + share p, 0).

    `poles` are λ S² / ν. The listed cells of p, all of `pU` and the `lengths` of the residuals are
    updated, and `listed` keeps only the atoms that some step used. Z and `move` receive their last
    values. `moves` must be zero, and receives the sum by which an unlisted cell of p becomes
    (1 − relaxation)ⁿ p + moves Uᵀ. `atoms` is scratch, as long as U.
    """
    rank, keep = U.shape[1], 1 - relaxation
    for i in range(len(own)):
        m, image, total, count = move[i], pU[i], moves[i], 0
        for j in range(len(U)):
            Z[i, j], atoms[count] = 0.0, j
            count += listed[i, j]
            listed[i, j] = False
        for _ in range(n_steps):
            for c in range(rank):
                m[c] = 0.0
            for j in atoms[:count]:
                code = Z[i, j] = max(offset[i, j] + share * p[i, j], 0.0)
                if code > 0:
                    listed[i, j] = True
                    for c in range(rank):
                        m[c] += code * U[j, c]
            for c in range(rank):
                fit, last = m[c], image[c]
                m[c], image[c] = own[i, c] - 2 * fit + last, keep * last + relaxation * fit
            t = lengths[i] = _length(m, scales, poles, remainder[i], lengths[i])
            for c in range(rank):
                m[c] *= poles[c] / (t + poles[c])
                image[c] += relaxation * m[c]
                total[c] = keep * total[c] + relaxation * m[c]
            for j in atoms[:count]:
                pull = 0.0
                for c in range(rank):
                    pull += m[c] * U[j, c]
                p[i, j] = keep * p[i, j] + relaxation * (Z[i, j] + pull)
