"""The simplex method for min ‖z‖₁ + ‖x − z A‖₁, on a basis only as large as the support of z.

At a vertex, k atoms are active and k features are fitted exactly. `inverse[b, a]` is how code a
moves with the target of equation b. A step frees one equation, which is an exact feature or
"z_j = 0" for an idle atom, and passes every corner of the objective until it stops falling.
"""

import numpy as np

from .compiling import compiled

_LIMIT = 1 + 1e-9
# The length taken for an entering atom's edge. Halving or doubling it at most doubles the steps.
# At 2, atoms churn at the degenerate vertices of sparse data, for ten times as many.
_ATOM_EDGE = 10.0


@compiled
def _last_corner(
    times: np.ndarray, rises: np.ndarray, names: np.ndarray, count: int, fall: float
) -> tuple:
    """Return the time and name of the corner at which the rises in slope first reach `fall`."""
    time, name = 0.0, -1
    while count:
        pivot, candidate, before, at = times[count // 2], names[count // 2], 0.0, 0.0
        for m in range(count):
            before += rises[m] if times[m] < pivot else 0.0
            at += rises[m] if times[m] == pivot else 0.0
        earlier = before >= fall
        if not earlier:
            time, name, fall = pivot, candidate, fall - before - at
            if fall <= 0:
                break
        kept = 0
        for m in range(count):
            wanted = times[m] < pivot if earlier else times[m] > pivot
            times[kept], rises[kept], names[kept] = times[m], rises[m], names[m]
            kept += wanted
        count = kept
    return time, name


@compiled
def _add(total: np.ndarray, factor: float, row: np.ndarray, count: int) -> None:
    for m in range(count):
        total[m] += factor * row[m]


@compiled
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    total = 0.0
    for m in range(count):
        total += left[m] * right[m]
    return total


@compiled
def absolute_code(
    A: np.ndarray,
    At: np.ndarray,
    i: int,
    jitter: np.ndarray,
    z: np.ndarray,
    y: np.ndarray,
    inverse: np.ndarray,
    floats: np.ndarray,
    integers: np.ndarray,
) -> None:
    """Code row i of A by the others. It is moved by `jitter` meanwhile, to break ties.

    z and y must be zero, and receive the codes and the dual solution. The rest is scratch:
    `inverse` is square and one larger than min(A.shape), and `floats`, which must be zero, and
    `integers` have eight and three rows of length sum(A.shape) + 1.
    """
    n, d = A.shape
    pull, c, v, exact_y, dr = floats[0], floats[1], floats[2], floats[3], floats[4]
    times, rises, atoms, features, names = (
        floats[5],
        floats[6],
        integers[0],
        integers[1],
        integers[2],
    )
    r, k = floats[7], 0
    _add(r, 1.0, A[i], d)
    _add(r, 1.0, jitter, d)
    for steps_left in range(50 * (n + d), -1, -1):
        # The dual point: the sign of each residual, and on exact features whatever balances z.
        for f in range(d):
            sign = np.sign(r[f])
            if sign != y[f]:
                _add(pull, sign - y[f], At[f], n)
                y[f] = sign
        for a in range(k):
            v[a] = np.sign(z[atoms[a]]) - pull[atoms[a]]
        for j in range(n):
            c[j] = pull[j]
        freed, entering, steepest, excess = -1, -1, 0.0, 0.0
        for b in range(k):
            exact_y[b] = _dot(inverse[b], v, k)
            _add(c, exact_y[b], At[features[b]], n)
            slope = (abs(exact_y[b]) - _LIMIT) / _dot(inverse[b], inverse[b], k) ** 0.5
            if slope > steepest:
                freed, steepest, excess = b, slope, -exact_y[b]
        for j in range(n):
            if abs(c[j]) - _LIMIT > _ATOM_EDGE * steepest and z[j] == 0 and j != i:
                freed, entering, steepest, excess = k, j, (abs(c[j]) - _LIMIT) / _ATOM_EDGE, c[j]
        if freed < 0 or steps_left == 0:
            break
        if entering >= 0:  # Border the basis with the atom and its equation z_j = 0.
            for a in range(k):
                inverse[k, a] = inverse[a, k] = 0.0
            for b in range(k):
                _add(inverse[k], -A[entering, features[b]], inverse[b], k)
            inverse[k, k], atoms[k], features[k] = 1.0, entering, -1
            k += 1

        sign, count = np.sign(excess), 0
        for f in range(d):
            dr[f] = 0.0
        for a in range(k):
            v[a] = sign * inverse[freed, a]
            _add(dr, -v[a], A[atoms[a]], d)
            times[count], rises[count], names[count] = -z[atoms[a]] / v[a], abs(v[a]), d + a
            count += z[atoms[a]] * v[a] < 0
        for b in range(k):
            if b != freed:
                dr[features[b]] = 0.0
        for f in range(d):
            times[count], rises[count], names[count] = -r[f] / dr[f], abs(dr[f]), f
            count += r[f] * dr[f] < 0
        time, name = _last_corner(times, rises, names, count, (abs(excess) - 1) / 2)
        if name < 0:
            k -= entering >= 0
            break
        _add(r, time, dr, d)
        for a in range(k):
            z[atoms[a]] += time * v[a]
            v[a] = A[atoms[a], name] if name < d else 1.0 * (a == name - d)

        # The corner's equation replaces the freed one.
        pivot = _dot(inverse[freed], v, k)
        for a in range(k):
            inverse[freed, a] /= pivot
        for b in range(k):
            if b != freed:
                _add(inverse[b], -_dot(inverse[b], v, k), inverse[freed], k)
        if name < d:
            features[freed], r[name] = name, 0.0
        else:  # It reads z_a = 0, so the atom and the equation both leave.
            k -= 1
            z[atoms[name - d]] = 0.0
            atoms[name - d], features[freed] = atoms[k], features[k]
            for a in range(k + 1):
                inverse[freed, a] = inverse[k, a]
            for b in range(k):
                inverse[b, name - d] = inverse[b, k]
    for b in range(k):
        y[features[b]] = exact_y[b]
        for a in range(k):
            z[atoms[a]] -= jitter[features[b]] * inverse[b, a]
