"""Loading object code, with LLVM and without."""

import ctypes
import sys
from dataclasses import replace

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler
from lazyt.lower_cpu import llvm, target
from lazyt.runtime import planning
from lazyt.system import linker
from tests.support import assert_same

pytestmark = pytest.mark.cpu_only

elf_only = pytest.mark.skipif(sys.platform != "linux" or not target.host().x86, reason="for x86-64 ELF")


def results():
    planning.program_for.cache_clear()
    compiler.load_kernel.cache_clear()
    compiler._load_math.cache_clear()
    x = lt.asarray(np.geomspace(1, 1e30, 3000))  # large enough to call libm
    half, single = x.log().astype("float16"), x.astype("float32")
    return [each.numpy() for each in (x.sin() % 1e-30, single.tan(), half * 3, x.reshape(30, -1).sum(axis=0))]


@elf_only
def test_either_linker_gives_the_same_results(monkeypatch):
    def refuse(*_, imports):
        raise linker.UnsupportedObjectError

    with monkeypatch.context() as patch:
        patch.setattr(linker, "link", refuse)
        wanted = results()
    monkeypatch.setattr(llvm, "link", None)
    for got, want in zip(results(), wanted, strict=True):
        assert_same(got, want)


@elf_only
def test_code_is_never_writable_and_is_unmapped_with_its_library():
    def permissions(address):
        with open("/proc/self/maps") as maps:
            rows = [(*(int(end, 16) for end in line.split()[0].split("-")), line.split()[1]) for line in maps]
        return [mode for low, high, mode in rows if low <= address < high and "x" in mode]

    library = linker.link(llvm.object_code("define i64 @f() { ret i64 7 }", target.host()), "f")
    address = library["f"]
    assert ctypes.CFUNCTYPE(ctypes.c_int64)(address)() == 7 and permissions(address) == ["r-xp"]
    del library
    assert permissions(address) == []


@pytest.mark.parametrize(
    ("source", "level"),
    [
        ("define i64 @f() { ret i64 7 }", "neon"),
        ("@n = internal global i64 0\ndefine void @f() { store i64 1, ptr @n\nret void }", "sse4"),
        ("@n = external global i64\ndefine ptr @f() { ret ptr @n }", "sse4"),
        ("declare void @cos()\ndefine ptr @f() { ret ptr @cos }", "sse4"),
    ],
)
def test_what_it_cannot_link_is_refused(source, level):
    design = target.level(level)
    design = replace(design, triple="x86_64-unknown-linux-gnu") if design.x86 else design
    with pytest.raises(linker.UnsupportedObjectError):
        linker.link(llvm.object_code(source, design), "f")
