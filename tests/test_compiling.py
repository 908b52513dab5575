"""Numba's cache and switches, in fresh processes on a copy of the kernels."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import lrsrr

SHRINK = """
import numpy as np
from lrsrr.kernels.shrinkage import shrink

out = np.empty((1, 1))
shrink(out, np.full((1, 1), 5.0), 2.0)
print(out.item(), sum(shrink._loop.stats.cache_hits.values()))
"""
FULL_DISK = """
import resource, signal, sys
sys.dont_write_bytecode = True  # Python would cut its own cache short, and fail to read it later.
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))  # An index fits, and a kernel does not.
"""
FIT = """
import numpy as np
from lrsrr import SSC, CellCleaner

X = np.outer(np.linspace(1, 2, 20), np.arange(1.0, 7.0))
X[3, 4] = 99
print(*np.argwhere(CellCleaner().fit(X).flag_cells(X)).ravel())
print(*SSC().fit(np.array([[1.0, 0], [2, 0], [0, 1], [0, 3]])).representation_.nonzero()[1])
"""


@pytest.fixture(scope="module")
def used_once(tmp_path_factory):
    folder, ignore = tmp_path_factory.mktemp("install"), shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(lrsrr.__file__).parent, folder / "lrsrr", ignore=ignore)
    assert run(SHRINK, folder) == ["3.0", "0"]
    return folder


@pytest.fixture
def install(used_once, tmp_path):
    """Return a copy of the package that has one kernel in its cache."""
    return shutil.copytree(used_once, tmp_path / "install")


def run(script, folder, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": ""} | settings
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", script]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def upgrade(install):
    source = install / "lrsrr" / "kernels" / "scalar.py"
    source.write_text(source.read_text().replace("x - clip(x,", "x + clip(x,"))


def test_a_change_to_an_imported_formula_renews_the_cache(install):
    assert run(SHRINK, install) == ["3.0", "1"]
    upgrade(install)
    assert run(SHRINK, install) == ["7.0", "0"]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_file_is_replaced(install, suffix):
    (path,) = install.rglob(f"*.{suffix}")
    path.write_bytes(path.read_bytes()[:40])
    assert [run(SHRINK, install) for _ in range(2)] == [["3.0", "0"], ["3.0", "1"]]


def test_a_kernel_filed_under_another_signature_is_replaced(install):
    """Numba numbers its files, so two processes that compile at once can take the same name."""
    (double,) = install.rglob("*.nbc")
    run(SHRINK.replace("(1, 1))", "(1, 1), 'f4')").replace("5.0)", "5.0, 'f4')"), install)
    (single,) = set(install.rglob("*.nbc")) - {double}
    double.write_bytes(single.read_bytes())
    assert [run(SHRINK, install) for _ in range(2)] == [["3.0", "0"], ["3.0", "1"]]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_failed_write_is_survived_and_does_not_bring_the_old_kernel_back(install):
    upgrade(install)
    assert run(FULL_DISK + SHRINK, install) == run(SHRINK, install) == ["7.0", "0"]


def test_the_models_work_with_compilation_off(install):
    assert run(FIT, install, NUMBA_DISABLE_JIT="1") == ["3", "4", "1", "0", "3", "2"]
