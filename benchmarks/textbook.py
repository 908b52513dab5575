"""The usual iterations for the self-expressive models, with a full SVD, as baselines.

Samples are rows. The augmented Lagrangian methods raise their penalty by a tenth an iteration and
stop on feasibility. It starts at the customary 1e-6 unless `start` says otherwise. Each returns
its variables, then the number of iterations.
"""

import itertools

import numpy as np
from numpy.linalg import inv, norm

from lrsrr.backends import Full

START, GROWTH, FEASIBLE, MAX_ITER = 1e-6, 1.1, 1e-7, 1000


def svd(M):
    return Full().decompose(M, None)


def svt(M, threshold):
    U, s, Vt = svd(M)
    kept = s > threshold
    return U[:, kept] * (s[kept] - threshold) @ Vt[kept]


def shrink_rows(M, threshold):
    return M * (1 - threshold / np.maximum(norm(M, axis=1, keepdims=True), threshold))


def penalties(start):
    return ((k + 1, min(start * GROWTH**k, 1e10)) for k in range(MAX_ITER))


def feasible(*residuals):
    return max(abs(residual).max() for residual in residuals) < FEASIBLE


def lrr_adm(X, weight, start=START):
    """ADM with a copy J of Z."""
    Z, Y2 = np.zeros((2, len(X), len(X)))
    E, Y1 = np.zeros((2, *X.shape))
    inverse = inv(np.eye(len(X)) + X @ X.T)
    for count, mu in penalties(start):
        J = svt(Z + Y2 / mu, 1 / mu)
        Z = ((X - E + Y1 / mu) @ X.T + J - Y2 / mu) @ inverse
        left = X - Z @ X
        E = shrink_rows(left + Y1 / mu, weight / mu)
        Y1, Y2 = Y1 + mu * (left - E), Y2 + mu * (Z - J)
        if feasible(left - E, Z - J) or count == MAX_ITER:
            return Z, count


def lrr_apg(X, weight):
    """Accelerated proximal gradient on the penalised problem, with continuation.

    The smoothing stops falling where the constraint holds to 1%, since any less stalls the steps.
    """
    least = 0.01 * norm(X) / (weight * np.sqrt(len(X)))
    lipschitz, t = norm(X, 2) ** 2 + 1, 1.0
    Z, E, smoothing = np.zeros((len(X), len(X))), np.zeros_like(X), 100 * least
    Z_ahead, E_ahead = Z, E
    for count in itertools.count(1):
        descent, step = (X - Z_ahead @ X - E_ahead) / lipschitz, smoothing / lipschitz
        Z_new = svt(Z_ahead + descent @ X.T, step)
        E_new = shrink_rows(E_ahead + descent, weight * step)
        if (smoothing == least and norm(Z_new - Z) < 3e-4 * norm(Z)) or count == MAX_ITER:
            return Z_new, count
        if np.vdot(Z_ahead - Z_new, Z_new - Z) + np.vdot(E_ahead - E_new, E_new - E) > 0:
            t = 1.0  # The momentum points uphill.
        t_new = (1 + np.sqrt(1 + 4 * t * t)) / 2
        Z_ahead, E_ahead = (v + (t - 1) / t_new * (v - old) for v, old in [(Z_new, Z), (E_new, E)])
        Z, E, t, smoothing = Z_new, E_new, t_new, max(0.9 * smoothing, least)


def rsi(X, weight, start=START):
    E, Y = np.zeros((2, *X.shape))
    for count, mu in penalties(start):
        D = svt(X - E + Y / mu, 1 / mu)
        E = shrink_rows(X - D + Y / mu, weight / mu)
        Y = Y + mu * (X - D - E)
        if feasible(X - D - E) or count == MAX_ITER:
            return D, count


def latent_lrr(X, weight, start=START):
    n, d = X.shape
    (Z, Y2), (L, Y3), (E, Y1) = (np.zeros((2, *shape)) for shape in [(n, n), (d, d), (n, d)])
    for_Z, for_L = inv(np.eye(n) + X @ X.T), inv(np.eye(d) + X.T @ X)
    XL = X @ L
    for count, mu in penalties(start):
        J, S = svt(Z + Y2 / mu, 1 / mu), svt(L + Y3 / mu, 1 / mu)
        Z = ((X - XL - E + Y1 / mu) @ X.T + J - Y2 / mu) @ for_Z
        left = X - Z @ X
        L = for_L @ (X.T @ (left - E + Y1 / mu) + S - Y3 / mu)
        XL = X @ L
        E = shrink_rows(left - XL + Y1 / mu, weight / mu)
        residuals = left - XL - E, Z - J, L - S
        Y1, Y2, Y3 = (Y + mu * r for Y, r in zip((Y1, Y2, Y3), residuals, strict=True))
        if feasible(*residuals) or count == MAX_ITER:
            return Z, L, count


def frr(X, rank, weight, start=START):
    values, vectors = np.linalg.eigh(X @ X.T)
    fixed, (E, Y) = np.zeros((len(X), len(X))), np.zeros((2, *X.shape))
    for count, mu in penalties(start):
        Z = (2 * fixed + (mu * (X - E) + Y) @ X.T) @ vectors / (2 + mu * abs(values)) @ vectors.T
        U, s, Vt = svd(Z)
        fixed = U[:, :rank] * s[:rank] @ Vt[:rank]
        left = X - Z @ X
        E = shrink_rows(left + Y / mu, weight / mu)
        Y = Y + mu * (left - E)
        if feasible(left - E) or count == MAX_ITER:
            return Z, count


def nnlrs(X, weight, code_weight, start=START):
    """ADM with a low-rank copy J and a nonnegative copy W of Z."""
    Z, Y2, Y3 = np.zeros((3, len(X), len(X)))
    Y1, left = np.zeros_like(X), X
    inverse = inv(2 * np.eye(len(X)) + X @ X.T)
    for count, mu in penalties(start):
        J, W = svt(Z + Y2 / mu, 1 / mu), np.maximum(Z + (Y3 - code_weight) / mu, 0)
        E = shrink_rows(left + Y1 / mu, weight / mu)
        Z = ((X - E + Y1 / mu) @ X.T + J + W - (Y2 + Y3) / mu) @ inverse
        left = X - Z @ X
        residuals = left - E, Z - J, Z - W
        Y1, Y2, Y3 = (Y + mu * r for Y, r in zip((Y1, Y2, Y3), residuals, strict=True))
        if feasible(*residuals) or count == MAX_ITER:
            return W, count
