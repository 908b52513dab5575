"""Under a real cap on memory, a job that needs n × n is refused and a linear one runs."""

import subprocess
import sys

import pytest

SCRIPT = """
import resource
import numpy as np, psutil
from lrsrr import NNLRS, KernelLRR, LRSRegressor, Solver, SubspaceClustering

rng = np.random.default_rng(0)
X = rng.standard_normal((12_000, 2)) @ rng.standard_normal((2, 8))
LRSRegressor().fit(X[:50], X[:50, 0])  # Load the libraries before the cap.
cap = psutil.Process().memory_info().vms + 2**30
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for model in (
    LRSRegressor(solver=Solver(method="ladmap")),
    NNLRS(),
    KernelLRR(),
    SubspaceClustering(2, n_landmarks=None),
):
    try:
        model.fit(X, X[:, 0])
    except MemoryError as error:
        print(error)
print(round(LRSRegressor().fit(X, X[:, 0]).score(X, X[:, 0]), 3))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_square_jobs_are_refused_with_the_size_and_an_alternative():
    run = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True)
    *refusals, score = run.stdout.splitlines()
    assert len(refusals) == 4
    for refusal in refusals:
        assert "GiB of working memory" in refusal
        assert refusal.partition("is available. ")[2]
    assert score == "1.0"
