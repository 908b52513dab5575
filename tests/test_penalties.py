import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lrsrr.backends import Thresholder, resolve
from lrsrr.problems.penalties import L1, L21, Frobenius, NonnegativeL1, Nuclear, ScaledL21

seeds = st.integers(0, 2**32 - 1)
sizes = st.floats(-2, 1).map(lambda power: 10**power)

PENALTIES = {
    "l1": lambda weight, rng: L1(weight),
    "nonnegative": lambda weight, rng: NonnegativeL1(weight),
    "zero diagonal": lambda weight, rng: NonnegativeL1(weight, zero_diagonal=True),
    "l21": lambda weight, rng: L21(weight),
    "frobenius": lambda weight, rng: Frobenius(weight),
    "scaled": lambda weight, rng: ScaledL21(weight, 10 ** rng.uniform(-3, 1, 6), np.zeros(6)),
    "remainder": lambda weight, rng: ScaledL21(
        weight, rng.uniform(0.1, 3, 6), rng.uniform(0.1, 1, 6)
    ),
}


@pytest.mark.parametrize("name", PENALTIES)
@given(seed=seeds, weight=sizes, step=sizes)
def test_prox_attains_fenchel_equality(name, seed, weight, step):
    rng = np.random.default_rng(seed)
    penalty, x = PENALTIES[name](weight, rng), rng.standard_normal((6, 6))
    x[0] = 0
    z = penalty.prox(x, step)
    y = (x - z) / step
    assert penalty.dual_norm(y).max() <= weight * (1 + 1e-6)
    assert penalty.value(z) + penalty.conjugate(y) == pytest.approx(np.sum(y * z), abs=1e-6)


@pytest.mark.parametrize("name", PENALTIES)
@given(seed=seeds, weight=sizes)
def test_an_admitted_multiplier_bounds_the_value_from_below(name, seed, weight):
    rng = np.random.default_rng(seed)
    penalty, y = PENALTIES[name](weight, rng), 10 * rng.standard_normal((6, 6))
    x, admitted = penalty.prox(y, 1e-3), penalty.admit(y)
    assert np.sum(admitted * x) - penalty.conjugate(admitted) <= penalty.value(x) * (1 + 1e-9)
    assert np.linalg.norm(admitted, 2) <= np.linalg.norm(y, 2) * (1 + 1e-12)


def test_values_follow_their_formulas():
    x = np.array([[3.0, -4.0], [0.0, 1.0]])
    assert [kind(2).value(x) for kind in (L1, L21, Frobenius)] == [16, 12, 52]
    assert ScaledL21(1, np.array([1.0, 0.0]), np.array([4.0, 2.0])).value(x) == 7


@given(seed=seeds, step=sizes, shape=st.sampled_from([(7, 4), (4, 7)]))
def test_nuclear_norm_agrees_with_lapack(seed, step, shape):
    rng = np.random.default_rng(seed)
    nuclear, x = Nuclear(Thresholder(resolve("auto"), rng)), rng.standard_normal(shape)
    U, s, Vt = np.linalg.svd(x, full_matrices=False)
    kept = np.maximum(s - step, 0)
    np.testing.assert_allclose(nuclear.prox(x, step), U * kept @ Vt, atol=1e-10)
    assert nuclear.last_value() == pytest.approx(kept.sum())
    assert (nuclear.value(x), nuclear.dual_norm(x)) == pytest.approx((s.sum(), s[0]))
