"""PyTorch, CuPy, JAX and devices that lack something. The first three are skipped where absent."""

from contextlib import contextmanager

import array_api_strict as strict
import numpy as np
import pytest
from estimator_cases import ESTIMATORS, answer, example, fit
from numpy.testing import assert_allclose, assert_array_equal

from lrsrr import LRR, CellCleaner, LRSClassifier, LRSRegressor, RobustPCA, Solver
from lrsrr.arrays import to_host
from lrsrr.problems import RobustPCAProblem

X, LABELS = example()
SINGLE = X.astype(np.float32)
ON_DEVICE = [CellCleaner, LRR, LRSClassifier, LRSRegressor, RobustPCA]


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


def run(kind, data, labels=LABELS):
    return answer(fit(kind, data, labels), data)


@pytest.mark.parametrize("kind", ON_DEVICE)
def test_a_device_without_float64_gets_numpys_answer(kind):
    there = strict.asarray(SINGLE, device=strict.Device("no_float64"))
    assert_array_equal(run(kind, there), run(kind, SINGLE))


@pytest.mark.parametrize("kind", ON_DEVICE)
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])  # Both hold these whole numbers.
def test_jax_arrays_get_numpys_answer(kind, dtype):
    jnp = pytest.importorskip("jax.numpy")
    assert_array_equal(run(kind, jnp.asarray(X, dtype), jnp.asarray(LABELS)), run(kind, SINGLE))


@pytest.mark.parametrize("kind", ON_DEVICE)
def test_cupy_arrays_get_numpys_answer(kind):
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("CuPy finds no GPU.")
    assert_allclose(to_host(run(kind, cupy.asarray(X))), run(kind, X), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_a_tensor_that_needs_gradients_is_read_like_any_other(kind, torch):
    found = run(kind, torch.tensor(X, requires_grad=True))
    assert_allclose(to_host(found), run(kind, X), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("kind", [LRSClassifier, LRSRegressor])
def test_responses_and_weights_may_be_half_precision_and_need_gradients(kind, torch):
    y, weights = (
        torch.tensor(values, dtype=torch.bfloat16, requires_grad=True)
        for values in (LABELS, 1 + LABELS)
    )
    model, reference = kind().fit(X, y, weights), kind().fit(X, LABELS, 1 + LABELS)
    assert_allclose(model.coef_, reference.coef_)
    assert model.score(X, y, weights) == pytest.approx(reference.score(X, LABELS, 1 + LABELS))


def test_a_reversed_dictionary_goes_with_tensors(torch):
    found, expected = (LRR(dictionary=X[::-1]).fit(data).low_rank_ for data in (torch.tensor(X), X))
    assert_allclose(to_host(found), expected, rtol=1e-3)


@contextmanager
def tf32(torch, allow):
    """Round the factors of each product to 10 bits while PyTorch is allowed to, as a GPU does."""

    def rounded(factor):
        if factor.dtype != torch.float32 or torch.backends.cuda.matmul.fp32_precision != "tf32":
            return factor
        return (factor.contiguous().view(torch.int32) & -(2**13)).view(torch.float32)

    class Rounding(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            args = map(rounded, args) if "matmul" in function.__name__ else args
            return function(*args, **kwargs or {})

    allow(torch)
    try:
        with Rounding():
            yield
    finally:
        torch.set_float32_matmul_precision("highest")


ROUNDINGS = {
    "autocast": lambda torch: torch.autocast("cpu"),
    "TF32": lambda torch: tf32(torch, lambda torch: torch.set_float32_matmul_precision("high")),
    "TF32 for CUDA": lambda torch: tf32(
        torch, lambda torch: setattr(torch.backends.cuda.matmul, "fp32_precision", "tf32")
    ),
}
JOBS = {
    "predict": lambda data: run(LRSRegressor, data),
    "transform": lambda data: run(RobustPCA, data),
    "low_rank_": lambda data: fit(LRSRegressor, data, LABELS).low_rank_,
    "representation_": lambda data: run(LRR, data),
    "solve": lambda data: Solver().solve(RobustPCAProblem(data, 0.2)).variables["low_rank"],
}


@pytest.mark.parametrize("rounding", ROUNDINGS.values(), ids=ROUNDINGS)
@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_the_callers_reduced_precision_stays_outside_and_stays_on(job, rounding, torch):
    data, thirds = torch.tensor(SINGLE), torch.eye(2) / 3
    with rounding(torch):
        found, callers = job(data), thirds @ torch.eye(2)
    assert found.dtype == torch.float32
    assert torch.equal(found, job(data))
    assert not torch.equal(callers.float(), thirds)
