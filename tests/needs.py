"""Skips, by name, the tests that need more than Python and the extra `test`.

With LAZYT_TESTS_NEED_ALL set, as it is in CI, such a test fails instead.
"""

import importlib
import importlib.util
import os
import shutil
import sys

import pytest

from lazyt.ir.atomic import HAS_GIL


def _lacking(what):
    if os.environ.get("LAZYT_TESTS_NEED_ALL"):
        pytest.fail(f"needs {what}, and LAZYT_TESTS_NEED_ALL allows no skip", pytrace=False)
    pytest.skip(f"needs {what}", allow_module_level=True)


def has_host_compiler():
    """The CUDA harness relies on Linux's loader and math library too."""
    return sys.platform == "linux" and shutil.which("g++") is not None


def host_compiler():
    if not has_host_compiler():
        _lacking("the program g++, on Linux")


def graphviz():
    if not shutil.which("dot"):
        _lacking("Graphviz's program dot")


def gil():
    if not HAS_GIL:
        pytest.skip("needs the GIL, which holds a thread still while it is sampled", allow_module_level=True)


def package(name):
    """The imported package. One that is installed but broken is an error."""
    if importlib.util.find_spec(name) is None:
        _lacking(f"the package {name}")
    return importlib.import_module(name)


posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, or Unix's files")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
