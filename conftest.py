import contextlib
import os
import signal
import tempfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import lazyt as lt
from tests import harness, needs

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--device",
        choices=["cpu", "gpu", "harness"],
        default="cpu",
        help="where tensors go by default; `harness` runs the CUDA back end on the host",
    )
    parser.addoption("--slow", action="store_true", help="also run the tests marked `slow`")


def pytest_configure(config):
    # A shell's background job starts so, and a test that waits for its own Ctrl-C would never end.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    cache = tempfile.TemporaryDirectory()
    config.add_cleanup(cache.cleanup)
    os.environ["LAZYT_CACHE_DIR"] = cache.name
    config.addinivalue_line("markers", "cpu_only: about memory shared with NumPy, or the CPU's own machinery")
    config.addinivalue_line("markers", "slow: too long for every run, so skipped without --slow")
    if config.getoption("device") == "harness" and not needs.has_host_compiler():
        raise pytest.UsageError("--device harness needs the program g++, on Linux")
    if config.getoption("device") == "gpu":
        try:
            lt.gpu.check()
        except lt.GpuUnavailableError as error:
            raise pytest.UsageError(str(error)) from None


def pytest_collection_modifyitems(config, items):
    if not config.getoption("slow"):
        for item in items:
            if item.get_closest_marker("slow"):
                item.add_marker(pytest.mark.skip(reason="needs --slow"))


def pytest_terminal_summary(terminalreporter):
    """One line for each reason to skip, where `-rs` gives one for each test."""
    reasons = Counter(report.longrepr[2] for report in terminalreporter.stats.get("skipped", []))
    for reason, count in reasons.most_common():
        terminalreporter.line(f"{reason} ({count})")


@pytest.fixture(scope="session")
def suite_device(pytestconfig):
    name = pytestconfig.getoption("device")
    with harness.installed() if name == "harness" else contextlib.nullcontext():
        yield lt.cpu if name == "cpu" else lt.gpu


@pytest.fixture(autouse=True)
def device(request, suite_device):
    """Every test runs with the suite's device as the default, and without NumPy's warnings."""
    if suite_device is not lt.cpu and request.node.get_closest_marker("cpu_only"):
        pytest.skip("only for the CPU")
    with lt.default_device(suite_device), np.errstate(all="ignore"):
        yield suite_device
