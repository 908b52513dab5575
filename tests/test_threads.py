"""Our threads, beside other people's threads and other builds of BLAS."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from lrsrr import threads
from lrsrr.threads import borrowed_cores, kept_helpers, thread_map


def blas_threads():
    """Leave out serial builds, such as the one that comes with CVXPY's SCS."""
    libraries = [library for library in threadpool_info() if library["user_api"] == "blas"]
    return {blas["num_threads"] for blas in libraries if blas.get("threading_layer") != "disabled"}


def side_by_side(function):
    meeting = threading.Barrier(2, timeout=10)
    return thread_map(lambda _: (meeting.wait(), function())[1], "ab")


@pytest.fixture
def other():
    """Run a function on another thread, after that has set BLAS to three threads for good."""
    before = ThreadpoolController().limit()
    with ThreadPoolExecutor(1) as setter:
        setter.submit(threadpool_limits, 3, "blas").result()
    with ThreadPoolExecutor(1) as pool:
        yield lambda *call: pool.submit(*call).result()
    with before:
        pass


@pytest.mark.parametrize("limit", [1, 2])
def test_another_threads_limit_that_ends_during_our_work_stays_ended(limit, other):
    limiter = other(lambda: threadpool_limits(limit, "blas").__enter__())
    with borrowed_cores():
        other(limiter.__exit__, None, None, None)
    assert blas_threads() == {3}


def test_another_thread_can_set_a_limit_after_our_work(other):
    def limited():
        with threadpool_limits(2, "blas"):
            return blas_threads()

    with borrowed_cores() as count:
        assert (count, blas_threads()) == (3, {1})
    assert other(limited) == {2}
    assert blas_threads() == {3}


class OpenMPBlas(threading.local):
    """Each thread has a limit of its own, which starts at two."""

    user_api, threading_layer, prefix, filepath = "blas", "openmp", "libopenblas", "libopenblas.so"
    num_threads = 2

    def set_num_threads(self, count):
        self.num_threads = count

    def info(self):
        return {"user_api": "blas", "num_threads": self.num_threads}


def with_libraries(monkeypatch, *libraries):
    controller = ThreadpoolController()
    controller.lib_controllers = list(libraries)
    monkeypatch.setattr(threads, "_blas", lambda: controller)


def test_a_blas_with_a_limit_for_each_thread_is_limited_on_all_of_ours(monkeypatch):
    with_libraries(monkeypatch, blas := OpenMPBlas())
    assert side_by_side(lambda: blas.num_threads) == [1, 1]
    assert blas.num_threads == 2


def test_with_no_blas_in_sight_openmps_limit_gives_the_number_of_threads(monkeypatch):
    with_libraries(monkeypatch)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")  # or the machine's cores would cap it
    with threadpool_limits(2, "openmp"):
        assert len(set(side_by_side(threading.get_ident))) == 2
    with threadpool_limits(1, "openmp"), borrowed_cores() as count:
        assert count == 1


def test_an_error_on_another_of_our_threads_reaches_the_caller():
    def fail_elsewhere():
        if threading.current_thread() is not caller:
            raise ZeroDivisionError

    caller = threading.current_thread()
    with threadpool_limits(2), pytest.raises(ZeroDivisionError):
        side_by_side(fail_elsewhere)


def test_kept_helpers_serve_many_maps_and_then_end():
    with threadpool_limits(2), kept_helpers():
        used = {thread for _ in range(50) for thread in side_by_side(threading.current_thread)}
    helpers = used - {threading.current_thread()}
    assert 1 <= len(helpers) < 10
    assert not any(helper.is_alive() for helper in helpers)


LATE = """
import threading
import numpy as np
from threadpoolctl import threadpool_limits
from lrsrr import LRSRegressor

X = np.outer(np.linspace(0, 1, 3000), np.arange(100.0))
model = LRSRegressor().fit(X[::100], X[::100, 1])

def predict():
    threading.main_thread().join()
    with threadpool_limits(2):
        print(round(model.score(X, X[:, 1]), 3))

threading.Thread(target=predict).start()
"""


def test_predict_works_in_a_thread_that_outlives_the_main_one():
    done = subprocess.run([sys.executable, "-c", LATE], capture_output=True, text=True)
    assert done.stdout.strip() == "1.0", done.stderr
