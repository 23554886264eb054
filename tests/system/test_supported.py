"""The systems that lazyt refuses, and code for those that the tests may not be running on."""

import os
import re
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import lazyt as lt
from lazyt.lower_cpu import llvm, lowering, shared_math, workers
from lazyt.lower_cpu.target import Target
from lazyt.system import supported
from tests.children import ROOT
from tests.lower_cuda.programs import planned

pytestmark = pytest.mark.cpu_only


@pytest.mark.parametrize(
    ("platform", "machine", "bits", "python", "named"),
    [
        ("darwin", "arm64", 64, "cpython", None),
        ("win32", "AMD64", 64, "cpython", None),
        ("win32", "ARM64", 64, "cpython", r"win32 \(arm64\)"),
        ("linux", "ppc64le", 64, "cpython", r"linux \(ppc64le\)"),
        ("linux", "x86_64", 32, "cpython", "32-bit"),
        ("linux", "x86_64", 64, "pypy", "pypy"),
    ],
)
def test_which_systems_are_refused(monkeypatch, platform, machine, bits, python, named):
    described = {"platform": platform, "version": f"[{bits} bit ({machine})]", "maxsize": 2 ** (bits - 1) - 1}
    monkeypatch.setattr(
        supported, "sys", SimpleNamespace(implementation=SimpleNamespace(name=python), **described)
    )
    monkeypatch.setattr(supported, "os", SimpleNamespace(uname=lambda: SimpleNamespace(machine=machine)))
    if named is None:
        return supported.check()
    with pytest.raises(ImportError, match=f"^lazyt needs .* this is .*{named}"):
        supported.check()


def test_the_refusal_comes_before_anything_else_can_fail():
    code = "import sys, numpy; sys.platform = 'aix'; sys.modules['ctypes'] = None; import lazyt"
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    errors = subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True
    ).stderr
    assert errors.splitlines()[-1].startswith("ImportError: lazyt needs 64-bit CPython")


@pytest.mark.parametrize(
    ("target", "own"),
    [
        (Target("arm64-apple-darwin23", "apple-m1", ""), {"bzero"}),
        (Target("x86_64-pc-windows-msvc-elf", "x86-64-v2", "+sse4.1,+sse4.2"), {"chkstk"}),
    ],
)
def test_code_for_another_system_calls_only_what_that_has(target, own):
    x = lt.asarray(np.ones((300, 300)))
    (launch,) = planned([x.T % x + lt.special.gammaln(x).astype("float16")])
    math = [each.source(target) for each in shared_math.calls(launch.kernel, target).values()]
    sources = [workers.source(target), lowering.lower(launch.kernel, target), *math]
    text = "".join(llvm.assembly(source, target) for source in sources)
    called = set(re.findall(r"^\s*(?:callq?|bl)\s+_*(\w+)", text, re.MULTILINE))
    called -= set(re.findall(r"^_*(\w+):", text, re.MULTILINE))
    assert {"sched_yield", "fmod", "lgamma"} == called - own - {"memcpy", "memset"}
