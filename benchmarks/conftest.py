import pytest

collect_ignore = ["foreground.py"]  # It races OpenCV, which the tests do not install.


@pytest.fixture
def timed(benchmark):
    """Time a call after one that compiles and warms it, and return its result."""

    def run(function, *arguments, rounds=5):
        return benchmark.pedantic(function, arguments, rounds=rounds, warmup_rounds=1)

    return run


@pytest.fixture
def accuracy(benchmark):
    """Save an error beside the time, and fail if speed was bought with it."""

    def record(error, limit):
        benchmark.extra_info["error"] = float(error)
        assert error <= limit

    return record


def pytest_terminal_summary(terminalreporter, config):
    """pytest-benchmark saves the extra figures but does not print them."""
    entries = [entry for entry in config._benchmarksession.benchmarks if entry.extra_info]
    if entries:
        terminalreporter.section("accuracy and throughput")
    for entry in entries:
        figures = ", ".join(f"{name} {value:.3g}" for name, value in entry.extra_info.items())
        terminalreporter.line(f"{entry.name}: {figures}")
