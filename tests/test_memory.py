"""A job that cannot fit is refused, under a real cap on memory or a container's."""

import subprocess
import sys

import array_api_strict
import numpy as np
import pytest

from lrsrr import memory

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


MiB = 2**20
FILES = {
    1: ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    2: ("memory.max", "memory.current", ""),
}


@pytest.fixture
def group(tmp_path, monkeypatch):
    """Put this process in the group /job/step of a made-up tree, and return a writer of groups."""
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "_MEMBERSHIPS", tmp_path / "memberships")

    def write(version, path, limit, held=0, mapped=0):
        lines = "5:cpu,cpuacct:/\n4:memory:/job/step\n0::/\n" if version == 1 else "0::/job/step\n"
        (tmp_path / "memberships").write_text(lines)
        folder = tmp_path / ("memory" if version == 1 else "") / path
        folder.mkdir(parents=True, exist_ok=True)
        limit_file, usage_file, prefix = FILES[version]
        unlimited = 2**63 - 4096 if version == 1 else "max"
        (folder / limit_file).write_text(f"{limit * MiB if limit else unlimited}\n")
        (folder / usage_file).write_text(f"{(held + mapped) * MiB}\n")
        half = mapped * MiB // 2
        (folder / "memory.stat").write_text(
            f"{prefix}active_anon {held * MiB}\n"
            f"{prefix}active_file {half}\n{prefix}inactive_file {half}\n"
        )

    return write


@pytest.mark.parametrize("version", FILES)
@pytest.mark.parametrize("limited", ["", "job", "job/step"])
def test_a_limit_on_any_enclosing_group_counts_what_its_processes_hold(version, limited, group):
    for path in "", "job", "job/step":
        group(version, path, limit=None)
    group(version, limited, limit=100, held=70)
    assert memory.available_bytes() == 30 * MiB


@pytest.mark.parametrize("version", FILES)
def test_mapped_pages_are_free_in_a_container_that_sees_only_its_own_group(version, group):
    group(version, "", limit=100, held=10, mapped=90)
    assert memory.available_bytes() == 90 * MiB


def test_work_on_a_gpu_is_not_held_to_the_hosts_memory():
    class OnGpu:
        def __dlpack_device__(self):
            return 2, 0

    memory.require_memory(2**60, "A job", "Shrink it.", beside=OnGpu())
    for array in np.ones(1), array_api_strict.ones(1):
        with pytest.raises(MemoryError, match="Shrink it"):
            memory.require_memory(2**60, "A job", "Shrink it.", beside=array)
