"""Every backend must threshold like LAPACK, and say so when another had to step in."""

import array_api_strict as strict
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse.linalg import aslinearoperator

from lrsrr import CellCleaner, Solver
from lrsrr.backends import Factors, Thresholder, resolve, spectral_norm
from lrsrr.datasets import add_spikes, make_subspaces

NAMES = ["auto", "full", "arpack", "randomized", "gram", "subspace"]
every_backend = pytest.mark.parametrize("svd", NAMES)


def thresholder(svd, seed=0):
    return Thresholder(resolve(svd), np.random.default_rng(seed))


def with_spectrum(values, shape=(90, 70), seed=0):
    rng = np.random.default_rng(seed)
    U, V = (np.linalg.qr(rng.standard_normal((side, len(values))))[0] for side in shape)
    return U * values @ V.T


def reference(matrix, threshold):
    U, s, Vt = np.linalg.svd(np.asarray(matrix, float), full_matrices=False)
    return U * np.maximum(s - threshold, 0) @ Vt


def assert_thresholds(factors, matrix, threshold, tolerance=1e-7):
    error = np.linalg.norm(factors.product() - reference(matrix, threshold), 2)
    assert error <= tolerance * np.linalg.norm(matrix.astype(float), 2)
    assert np.all(factors.s > 0)
    assert np.all(np.diff(factors.s) <= 0)


SPECTRA = {
    "zero": ([0.0], 1),
    "nothing survives": (np.linspace(0.9, 0.1, 70), 1),
    "everything survives": (np.linspace(9, 2, 70), 1),
    "projector": (np.ones(5), 0.5),
    "wide projector": (np.ones(30), 0.5),
    "cluster at the threshold": (np.r_[5, 1 + np.linspace(1e-3, -1e-3, 40)], 1),
    "one value just above a plateau": (np.r_[9, 1.001, np.full(68, 0.999)], 1),
    "underestimated rank": (np.r_[np.linspace(9, 2, 33), np.full(37, 0.01)], 1),
    "twelve decades": (np.logspace(0, -12, 70), 1e-10),
    "zero threshold": (np.linspace(3, 1, 4), 0),
}


@every_backend
@pytest.mark.parametrize("case", SPECTRA)
@pytest.mark.parametrize("shape", [(90, 70), (70, 90)])
def test_hard_spectra(svd, case, shape):
    values, threshold = SPECTRA[case]
    matrix = with_spectrum(values, shape)
    assert_thresholds(thresholder(svd)(matrix, threshold), matrix, threshold)


@every_backend
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    shape=st.tuples(st.integers(1, 60), st.integers(1, 60)),
    rank=st.integers(1, 30),
    noise=st.sampled_from([0, 1e-6, 1e-2, 1]),
    level=st.floats(1e-4, 1.2),
    scale=st.sampled_from([1e-25, 1e-8, 1, 1e8, 1e25]),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_random_matrices(svd, shape, rank, noise, level, scale, dtype):
    rng = np.random.default_rng(rank)
    matrix = rng.standard_normal((shape[0], rank)) @ rng.standard_normal((rank, shape[1]))
    matrix = (scale * (matrix + noise * rng.standard_normal(shape))).astype(dtype)
    matrix.setflags(write=False)
    threshold = level * np.linalg.norm(matrix.astype(float), 2)
    factors = thresholder(svd)(matrix, threshold)
    assert {factor.dtype for factor in factors} == {np.dtype(dtype)}
    assert_thresholds(factors, matrix, threshold, 1e-7 if dtype is np.float64 else 1e-4)


@pytest.mark.parametrize("svd", NAMES[1:])
@pytest.mark.parametrize("wrap", [np.asarray, aslinearoperator])
def test_follows_a_changing_rank_without_help(svd, wrap):
    shrink = thresholder(svd)
    for seed, rank in enumerate([3, 4, 25, 2, 0, 12]):
        values = np.r_[np.linspace(9, 3, rank), np.full(100 - rank, 0.1)]
        matrix = with_spectrum(values, (100, 120), seed)
        assert_thresholds(shrink(wrap(matrix), 1), matrix, 1)
        assert (shrink.rank, shrink.used) == (rank, svd)
    assert shrink.seconds > 0


@every_backend
def test_new_direction_orthogonal_to_the_warm_start(svd):
    shrink, values = thresholder(svd), np.r_[9, 8, np.linspace(0.95, 0.5, 238)]
    shrink(np.diag(values), 1)
    values[-1] = 1.02
    assert_thresholds(shrink(np.diag(values), 1), np.diag(values), 1)


def test_untested_power_steps_find_a_missed_value_within_a_few_calls():
    shrink, values = thresholder("subspace"), np.r_[9, 8, np.linspace(0.95, 0.5, 238)]
    shrink.thorough = False
    shrink(np.diag(values), 1)
    values[-1] = 1.2
    ranks = [len(shrink(np.diag(values), 1).s) for _ in range(10)]
    assert ranks[-1] == 3


class Altered:
    def __init__(self, alter):
        self.alter = alter

    def decompose(self, matrix, request):
        return self.alter(*Factors(*np.linalg.svd(matrix)).head(request.rank))


FAULTS = {
    "raises": lambda U, s, Vt: 1 / 0,
    "skips a value": lambda U, s, Vt: (U[:, 1:], s[1:], Vt[1:]),
    "stops early": lambda U, s, Vt: (U[:, :2], s[:2], Vt[:2]),
    "underestimates": lambda U, s, Vt: (U, 0.999 * s, Vt),
    "repeats a triplet": lambda U, s, Vt: (np.c_[U[:, 0], U], np.r_[s[0], s], np.r_[Vt[:1], Vt]),
    "returns NaN": lambda U, s, Vt: (U, s * np.nan, Vt),
    "returns V": lambda U, s, Vt: (U, s, Vt.T),
    "returns nothing": lambda U, s, Vt: None,
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("thorough", [True, False])
def test_faulty_backend_is_replaced_and_recorded(fault, thorough):
    matrix, shrink = with_spectrum([5, 4, 3, 2, 0.5]), thresholder(Altered(FAULTS[fault]))
    shrink.thorough = thorough
    assert_thresholds(shrink(matrix, 1), matrix, 1)
    assert shrink.used == "Altered>gram"


class Misleading:
    """Wrong only where it is asked for a basis, with no threshold."""

    def __init__(self, alter):
        self.alter = alter

    def decompose(self, matrix, request):
        factors = np.linalg.svd(matrix, full_matrices=False)
        return self.alter(*factors) if request.threshold is None else factors


WRONG_BASES = {
    "skips a value": FAULTS["skips a value"],
    "underestimates": FAULTS["underestimates"],
    "repeats a triplet": FAULTS["repeats a triplet"],
    "shuffles the features": lambda U, s, Vt: (U, s, np.roll(Vt, 1, axis=1)),
    "shuffles the samples": lambda U, s, Vt: (np.roll(U, 1, axis=0), s, Vt),
    "pads with zeros": lambda U, s, Vt: (U, s, Vt * (s > 1e-9)[:, None]),
}


@pytest.mark.parametrize("fault", WRONG_BASES)
def test_a_wrong_basis_is_replaced_and_recorded(fault):
    matrix, svd = with_spectrum([5, 4, 3, 2, 1e-3]), thresholder(Misleading(WRONG_BASES[fault]))
    factors = svd.leading(matrix, 7)
    np.testing.assert_allclose(factors.product(), matrix, atol=1e-12)
    np.testing.assert_allclose(factors.Vt @ factors.Vt.T, np.eye(7), atol=1e-12)
    assert svd.used == "Misleading>full"


def test_a_wrong_basis_does_not_reach_a_fit():
    X = add_spikes(
        make_subspaces(80, 30, n_subspaces=1, noise=0.01, random_state=0).X, random_state=0
    )
    backends = Misleading(WRONG_BASES["shuffles the features"]), "full"
    found, expected = (CellCleaner(solver=Solver(svd=svd)).fit_transform(X) for svd in backends)
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_sound_backend_of_a_user_is_kept_in_any_order():
    matrix = with_spectrum(np.linspace(9, 0.1, 25))
    shrink = thresholder(Altered(lambda U, s, Vt: (U[:, ::-1], s[::-1], Vt[::-1])))
    assert_thresholds(shrink(matrix, 1), matrix, 1)
    assert shrink.used == "Altered"
    np.testing.assert_allclose(shrink.leading(matrix, 5).s, np.linspace(9, 0.1, 25)[:5])
    assert shrink.used == "Altered"


def test_gram_declines_values_that_it_cannot_resolve():
    shrink = thresholder("gram")
    factors = shrink(with_spectrum([1, 1e-9]), 1e-10)
    assert shrink.used == "gram>full"
    np.testing.assert_allclose(factors.s, [1, 9e-10], rtol=1e-5)


def test_full_survives_a_failure_of_gesdd(monkeypatch):
    def fail(*arguments, **keywords):
        raise np.linalg.LinAlgError

    matrix = with_spectrum([3, 2])
    monkeypatch.setattr(np.linalg, "svd", fail)
    np.testing.assert_allclose(thresholder("full")(matrix, 1).s, [2, 1])


@every_backend
@pytest.mark.parametrize("rank", [1, 6, 20, 70, 500])
def test_leading_gives_a_near_best_orthonormal_basis(svd, rank):
    values = np.r_[0.7 ** np.arange(12), np.zeros(58)]
    matrix = with_spectrum(values)
    factors = thresholder(svd).leading(matrix, rank)
    identity = np.eye(min(rank, 70))
    np.testing.assert_allclose(factors.U.T @ factors.U, identity, atol=1e-6)
    np.testing.assert_allclose(factors.Vt @ factors.Vt.T, identity, atol=1e-6)
    assert np.linalg.norm(matrix - factors.product()) <= 1.01 * np.linalg.norm(values[rank:]) + 1e-7


@every_backend
def test_same_seed_same_answer(svd):
    matrix = with_spectrum(0.8 ** np.arange(70))
    first, second = (thresholder(svd)(matrix, 0.1).product() for _ in range(2))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("svd", ["auto", "full", "gram", "subspace"])
def test_other_array_libraries(svd):
    matrix, shrink = with_spectrum(np.r_[5, 4, 3, np.full(60, 0.1)]), thresholder(svd)
    device = strict.Device("device1")
    for _ in range(2):
        product = shrink(strict.asarray(matrix, device=device), 1).product()
        assert ">" not in shrink.used
    assert (
        strict.max(strict.abs(product - strict.asarray(reference(matrix, 1), device=device))) < 1e-7
    )


@pytest.mark.parametrize("svd", ["arpack", "randomized"])
def test_host_backends_refuse_other_arrays(svd):
    with pytest.raises(ValueError, match="NumPy arrays only"):
        thresholder(svd)(strict.ones((5, 5)), 1)


def test_product_writes_in_place():
    matrix = with_spectrum([3, 2])
    out = np.full_like(matrix, np.nan)
    assert thresholder("full")(matrix, 1).product(out) is out
    np.testing.assert_allclose(out, reference(matrix, 1), atol=1e-12)
    assert not thresholder("full")(matrix, 9).product(out).any()


@pytest.mark.parametrize(
    ("svd", "error"), [("qr", ValueError), (3, TypeError), (Altered, TypeError)]
)
def test_resolve_names_the_cause(svd, error):
    with pytest.raises(error, match="svd must be"):
        resolve(svd)


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_a_loose_tolerance_is_still_met(scale):
    matrix = scale * with_spectrum(np.r_[9, 5, 2, np.linspace(0.9, 0.1, 60)])
    shrink = thresholder("subspace")
    shrink.tolerance = 1e-4
    factors = shrink(matrix, scale)
    assert (shrink.used, factors.U.dtype) == ("subspace", np.float64)
    assert_thresholds(factors, matrix, scale, 1e-4)


def test_auto_goes_by_the_rank():
    for rank, name in (5, "subspace"), (150, "gram"):
        shrink, matrix = thresholder("auto"), with_spectrum(np.full(rank, 4.0), (300, 300))
        for _ in range(2):
            shrink(matrix, 1)
        assert shrink.used == name


@pytest.mark.parametrize("shape", [(40, 30), (310, 400)])
@pytest.mark.parametrize("values", [[0.0], np.linspace(1, 0.999, 30), np.linspace(1, 0, 30)])
def test_spectral_norm_errs_upwards(shape, values, rng):
    assert (
        values[0] - 1e-12
        <= spectral_norm(with_spectrum(values, shape), 1e-4, rng)
        <= values[0] + 1e-4
    )
