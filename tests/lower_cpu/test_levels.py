"""The code for each instruction set.

Where the host lacks a set, the same IR, with that set's lanes and masks, runs as the host's
instructions; separately it must compile for the real thing.
"""

import ctypes
import mmap
import re

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import UFUNC_OPS
from lazyt.lower_cpu import llvm, lowering, target, workers
from lazyt.lower_cpu.builder import Type
from lazyt.lower_cpu.shared_math import MathFunction
from lazyt.runtime import planning
from tests.functions import test_reductions, test_scatters, test_selections
from tests.support import assert_same, check, random_array
from tests.tensor import test_ops

pytestmark = [pytest.mark.cpu_only, pytest.mark.skipif(not target.host().x86, reason="the levels are x86's")]

LIBM = {"sin", "cos", "tan", "fmod", "memset", "memcpy", "sched_yield"}
LIBM |= {
    "getpid",
    "sched_getaffinity",
    "sched_getcpu",
    "sched_setaffinity",
}  # for the workers


@pytest.fixture(params=["sse4", "avx2", "avx512"])
def level(request, monkeypatch):
    design = target.level(request.param)
    monkeypatch.setattr(lt.cpu, "design", design)
    if design.vector_bytes <= target.host().vector_bytes:
        monkeypatch.setattr(lt.cpu, "target", design)
    planning.program_for.cache_clear()
    yield
    planning.program_for.cache_clear()


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint64", "float16", "float32", "float64"])
def test_ops_on_a_level(level, dtype):
    ops = [op for op in UFUNC_OPS if op.name not in test_ops.APPROXIMATE or op.name in ("exp", "sin", "pow")]
    test_ops.check_ops(ops, dtype, dtype)


@pytest.mark.parametrize("source", ["uint64", "float16", "float64"])
def test_casts(level, source):
    test_ops.test_casts(source)


@pytest.mark.parametrize("case", ["row", "split row", "column", "split column"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_reductions_on_a_level(level, case, dtype):
    test_reductions.test_every_reduction_on_every_dtype(case, dtype)


def test_scatters_on_a_level(level):
    test_scatters.test_bincount_is_one_kernel_with_its_indices_and_weights()
    test_scatters.test_indices_convert_exactly_between_floats_and_64_bit_integers()
    test_selections.test_compaction("f4")


def guarded(values, at_end):
    """A copy with an unreadable page just after it, or just before."""
    pages = -(-values.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, pages + 1):
        address = ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE)
        assert ctypes.CDLL(None).mprotect(address, mmap.PAGESIZE, 0) == 0
    start = (pages + 1) * mmap.PAGESIZE - values.nbytes if at_end else mmap.PAGESIZE
    array = memory[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    array[...] = values
    return array


@pytest.mark.parametrize("dtype", ["uint8", "int32"])
def test_nothing_is_touched_outside_an_array(level, dtype):
    def program(x, y, out):
        out[...] = x + y.T
        out[::-1, ::-1] += x
        out -= x[0]
        return out, x.max(axis=0), x.max(axis=1), x.min(), y[::-1, ::-2] + 1

    for shape in [(67, 3), (17, 21), (70, 131)]:
        arrays = [random_array(each, dtype) for each in (shape, shape[::-1], shape)]
        for at_end in (True, False):
            results = program(*(lt.asarray(guarded(array, at_end)) for array in arrays))
            for got, want in zip(results, program(*(array.copy() for array in arrays)), strict=True):
                assert_same(got, want)


def test_several_passes(level):
    def program(xp, x):
        costly = xp.sqrt(abs(x - x.max(axis=1, keepdims=True))) / 3
        return costly / costly.max(axis=1, keepdims=True)

    check(program, random_array((9, 333), "float32"))


def expressions_of_every_kind():
    matrix = lt.asarray(np.ones((100, 100), "float32"))
    yield matrix + matrix.T
    yield matrix.reshape(-1, 4) * matrix[0, :4]
    yield matrix / matrix.exp().sum(axis=1, keepdims=True)
    yield matrix.astype("float64").sum().astype("float16")
    yield matrix.argmax(axis=0)
    yield matrix.prod(axis=0)
    for dtype in ("int8", "uint64", "float16", "float64"):
        x = lt.asarray(np.ones(100, dtype))
        wanted = [op for op in UFUNC_OPS if op.name not in test_ops.APPROXIMATE or op.name == "pow"]
        ops = [op for op in wanted if x.dtype.kind != "f" or not op.name.startswith("bitwise")]
        yield from (getattr(lt, op.name)(*[x] * op.arity) for op in ops)


@pytest.mark.parametrize(
    ("name", "register"), [("avx512", r"%zmm\d"), ("neon", r"v\d+\.4s"), ("sse4", r"%xmm\d")]
)
def test_code_compiles_to_vector_instructions_and_needs_only_libc(name, register, monkeypatch):
    design = target.level(name)
    monkeypatch.setattr(lt.cpu, "design", design)
    expressions = list(expressions_of_every_kind())
    kernels = [k for each in expressions[:6] for k in lt.explain(each).kernels] + [
        *lt.explain(*expressions[6:]).kernels
    ]
    assert {kernel.schedule for kernel in kernels} == {"map", "tiled map", "row", "column", "split"}
    math = [MathFunction(op, 2, Type("double", design.vector_bytes // 2)) for op in ("pow", "fmod")]
    sources = [*(k.source for k in kernels), *(each.source(design) for each in math), workers.source(design)]
    listings = [llvm.assembly(source, design) for source in sources]
    assert re.search(register, listings[0]) and re.search(register, listings[2])
    called = set(re.findall(r"^\s+(?:callq?|bl)\s+(\w+)", "\n".join(listings), re.MULTILINE))
    assert {name for name in called if not name.startswith("lazyt_")} <= LIBM | set(lowering.SYMBOLS)


def test_arithmetic_is_not_contracted_and_large_results_can_stream():
    x = lt.asarray(np.ones(100, "float32"))
    listing = llvm.assembly(lt.explain(x * x + x).source, target.level("avx2"))
    assert "vmulps" in listing and "vfmadd" not in listing and "vmovntps" in listing
