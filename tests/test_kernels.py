"""Each kernel against its formula in plain NumPy, compiled and through the array API."""

import sys
from types import SimpleNamespace

import array_api_strict
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from lrsrr.kernels import codes, fusing, lrs_rr, repairs, shrinkage
from lrsrr.kernels.fusing import Column, Out, Row


def soft(x, t):
    return np.sign(x) * np.maximum(np.abs(x) - t, 0)


def data_pull(U, L, X, t, rescale):
    E = soft(X - L + rescale * U, t)
    new = rescale * U + X - L - E
    return new, X - E + new - L, (X - L - E) ** 2


def code_pull(U, pull, Z, t, cap, rescale):
    J = np.maximum(Z + rescale * U - t, 0) + np.minimum(Z + rescale * U + cap, 0)
    new = rescale * U + Z - J
    return new, pull + J - new - Z


FORMULAS = {
    shrinkage.shrink: lambda _, x, t: (soft(x, t), np.abs(soft(x, t))),
    shrinkage.shrink_nonnegative: lambda _, x, t: (np.maximum(soft(x, t), 0),) * 2,
    shrinkage.ascend: lambda Y, a, b, mu: (Y + mu * (a - b), (a - b) ** 2),
    shrinkage.absolute_residual: lambda X, L, _: (np.abs(X - L),),
    lrs_rr.data_pull: data_pull,
    lrs_rr.code_pull: code_pull,
    lrs_rr.trim: lambda fit, X, bound: (np.clip(X, fit - bound, fit + bound),),
    lrs_rr.remove_errors: lambda _, X, L, Y1, mu, t: (X - soft(X - L + Y1 / mu, t),),
    lrs_rr.gradient: lambda L, C, D, Y1, Y2, mu: (2 * mu * L - mu * C - Y1 - (mu * D + Y2),),
    lrs_rr.descend_codes: lambda F, Z, J, Y3, mu, b: (Z - (F + mu * (Z - J) + Y3) / b,),
    codes.weighted_squares: lambda X, weights: (weights * X**2,),
    codes.add_outer: lambda X, left, right: (X + left * right,),
    codes.advance: lambda X, change, slope, a, b: (X + slope / (a + b) * change,),
}


def draw(kernel, n, d, dtype, rng):
    def argument(name, kind):
        if kind is float:
            return {"one": 1.0, "zero": 0.0}.get(name, rng.uniform(0.3, 1))
        if kind in (Row, Column):
            return rng.uniform(0.5, 2, n if kind is Row else d).astype(dtype)
        return (rng.random((n, d)) if name == "W" else rng.standard_normal((n, d))).astype(dtype)

    return [argument(*pair) for pair in kernel.kinds.items()]


def check(kernel, arguments, convert=np.asarray):
    kinds = list(kernel.kinds.values())
    plain = [a[:, None] if kind is Row else a for a, kind in zip(arguments, kinds, strict=True)]
    expected = FORMULAS[kernel](*plain)
    passed = [a if np.isscalar(a) else convert(a.copy()) for a in arguments]
    sums = kernel(*passed)
    tol = 500 * np.finfo(arguments[0].dtype).eps
    for place in range(kinds.count(Out)):
        assert_allclose(np.asarray(passed[place]), expected[place], rtol=tol, atol=tol)
    if kernel.n_sums:
        total = expected[-1].sum(axis=1 if kernel.by == "row" else None)
        assert_allclose(np.asarray(sums)[..., 0], total, rtol=tol, atol=tol)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kernel", FORMULAS, ids=lambda kernel: kernel.__name__)
@given(n=st.integers(1, 9), d=st.integers(1, 70), seed=st.integers(0, 99))
def test_a_kernel_matches_its_formula(kernel, dtype, n, d, seed):
    arguments = draw(kernel, n, d, dtype, np.random.default_rng(seed))
    check(kernel, arguments)
    check(kernel, arguments, array_api_strict.asarray)


@pytest.mark.parametrize("kernel", [lrs_rr.data_pull, codes.weighted_squares, codes.advance])
def test_a_large_pass_is_cut_by_rows(kernel, rng, monkeypatch):
    monkeypatch.setattr(fusing, "_CELLS_PER_THREAD", 100)
    check(kernel, draw(kernel, 51, 20, np.float64, rng))


@pytest.mark.parametrize("kernel", FORMULAS, ids=lambda kernel: kernel.__name__)
def test_the_function_that_cupy_fuses_matches_the_formula(kernel, rng, monkeypatch):
    class Traced(np.ndarray):
        __abs__ = __getitem__ = None  # CuPy's stand-ins for arrays have neither.

    def fuse(kernel_name):
        return lambda function: lambda *arrays: run(function, arrays)

    def run(function, arrays):
        calls.append(function)
        return [np.asarray(term) for term in function(*(a.view(Traced) for a in arrays)) or ()]

    calls, library = [], SimpleNamespace(fuse=fuse, where=np.where)
    monkeypatch.setitem(sys.modules, "cupy", library)
    monkeypatch.setattr(fusing, "is_cupy_array", lambda array: True)
    monkeypatch.setattr(fusing, "COMPILING", False)
    monkeypatch.setitem(vars(kernel), "_cupy_pass", fusing.Kernel._cupy_pass.func(kernel))
    check(kernel, draw(kernel, 5, 7, np.float64, rng))
    assert len(calls) == 1


@given(n=st.integers(1, 5), d=st.integers(1, 3 * fusing._TILE), seed=st.integers(0, 99))
def test_sums_by_column_cover_every_tile(n, d, seed):
    out, X, cleaned, factor = draw(repairs.removed, n, d, np.float64, np.random.default_rng(seed))
    squares = repairs.removed(out, X, cleaned, factor)
    assert_allclose(out, factor[:, None] * (X - cleaned))
    assert_allclose(squares, [np.sum(out**2, axis=0)])


def test_a_missing_cell_exerts_no_pull():
    U, L = np.ones((1, 2)), np.full((1, 2), 5.0)
    lrs_rr.data_pull(U, L, np.array([[np.nan, 5.0]]), 2.0, 1.0)
    assert U.tolist() == [[0, 1]]
    assert np.isfinite(L).all()
