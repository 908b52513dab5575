"""An active-set lasso on a Gram matrix, for one sample after another.

The worst violator of |correlation| ≤ 1 enters along the direction that keeps the active
correlations fixed; an active code that reaches zero on the way leaves. This is Goldfarb and
Idnani's method on the dual, so repeated and dependent atoms need no special case. Violators are
sought in a short list, and all the atoms are looked at only when that runs out.
"""

import numpy as np

from .compiling import compiled

SHORTLIST = 24
_LIMIT = 1 + 1e-8


@compiled
def _forward(L: np.ndarray, v: np.ndarray, k: int) -> None:
    """Overwrite v with L⁻¹ v."""
    for a in range(k):
        total = 0.0
        for b in range(a):
            total += L[a, b] * v[b]
        v[a] = (v[a] - total) / L[a, a]


@compiled
def _remove(L: np.ndarray, gone: int, k: int) -> None:
    """Delete one atom from the Cholesky factor of k, by Givens rotations."""
    for a in range(gone, k - 1):
        for b in range(a + 2):
            L[a, b] = L[a + 1, b]
    for a in range(gone, k - 1):
        length = (L[a, a] * L[a, a] + L[a, a + 1] * L[a, a + 1]) ** 0.5
        cos, sin = L[a, a] / length, L[a, a + 1] / length
        for b in range(a, k - 1):
            L[b, a], L[b, a + 1] = (
                cos * L[b, a] + sin * L[b, a + 1],
                cos * L[b, a + 1] - sin * L[b, a],
            )


@compiled
def _shortlist(c: np.ndarray, listed: np.ndarray, sizes: np.ndarray) -> int:
    """List the largest violators, in descending order, and return how many there are."""
    count, bar = 0, _LIMIT
    for j in range(len(c)):
        if abs(c[j]) > bar:
            count = min(count + 1, SHORTLIST)
            place = count - 1
            while place > 0 and sizes[place - 1] < abs(c[j]):
                listed[place], sizes[place] = listed[place - 1], sizes[place - 1]
                place -= 1
            listed[place], sizes[place] = j, abs(c[j])
            if count == SHORTLIST:
                bar = sizes[count - 1]
    return count


@compiled
def _enter(
    H: np.ndarray,
    z: np.ndarray,
    active: np.ndarray,
    L: np.ndarray,
    v: np.ndarray,
    k: int,
    j: int,
    c: float,
) -> int:
    """Bring in atom j, whose correlation is c. Return the new number of active atoms."""
    sign, excess = (1.0 if c > 0 else -1.0), abs(c) - 1
    while True:
        for a in range(k):
            v[a] = H[active[a], j]
        _forward(L, v, k)
        curvature = H[j, j]
        for a in range(k):
            L[k, a] = v[a]
            curvature -= v[a] * v[a]
        for a in range(k - 1, -1, -1):  # v ← L⁻ᵀ v
            value = v[a] = v[a] / L[a, a]
            for b in range(a):
                v[b] -= value * L[a, b]
        curvature = max(curvature, 1e-15 * H[j, j])
        step, gone = (excess / curvature if k + 1 < len(L) else np.inf), -1
        for a in range(k):
            if sign * v[a] * z[active[a]] > 0 and z[active[a]] / (sign * v[a]) < step:
                step, gone = z[active[a]] / (sign * v[a]), a
        if step == np.inf:  # Only rounding can ask for more atoms than there are dimensions.
            return k
        for a in range(k):
            z[active[a]] -= step * sign * v[a]
        z[j] += step * sign
        if gone < 0:
            active[k], L[k, k] = j, curvature**0.5
            return k + 1
        excess -= step * curvature
        z[active[gone]] = 0
        _remove(L, gone, k)
        k -= 1
        for a in range(gone, k):
            active[a] = active[a + 1]


@compiled
def lasso_codes(
    H: np.ndarray,
    first: int,
    Z: np.ndarray,
    worst: np.ndarray,
    L: np.ndarray,
    floats: np.ndarray,
    integers: np.ndarray,
) -> None:
    """For sample i = first + row, minimise ‖z‖₁ + z H z / 2 − z · H[i] with z_i = 0.

    Z must be zero, and receives the codes; `worst` receives the largest correlation left. The rest
    is scratch: L is square and two larger than the rank of H, and `floats` and `integers` have
    three and two rows of length len(H) + SHORTLIST.
    """
    n = len(H)
    c, v, sizes, active, listed = floats[0], floats[1], floats[2], integers[0], integers[1]
    for row in range(len(Z)):
        i, z, k = first + row, Z[row], 0
        for rounds_left in range(4 * len(L) + 20, -1, -1):
            for j in range(n):
                c[j] = H[i, j]
            for a in range(k):
                atom, code = H[active[a]], z[active[a]]
                for j in range(n):
                    c[j] -= code * atom[j]
            c[i], largest = 0.0, 0.0
            for a in range(k):
                largest, c[active[a]] = max(largest, abs(c[active[a]])), 0.0
            count = _shortlist(c, listed, sizes)
            worst[row] = max(largest, sizes[0]) if count else max(largest, _LIMIT)
            if count == 0 or rounds_left == 0:
                break
            for _ in range(count):
                for w in range(count):
                    sizes[w] = H[i, listed[w]]
                for a in range(k):
                    atom, code = H[active[a]], z[active[a]]
                    for w in range(count):
                        sizes[w] -= code * atom[listed[w]]
                best, correlation = -1, _LIMIT
                for w in range(count):
                    if abs(sizes[w]) > abs(correlation) and z[listed[w]] == 0:
                        best, correlation = listed[w], sizes[w]
                if best < 0:
                    break
                k = _enter(H, z, active, L, v, k, best, correlation)
