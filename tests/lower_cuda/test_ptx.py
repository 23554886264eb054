"""The real NVRTC on the generated source. It needs no GPU and no driver."""

import re

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.gpu.compiler import compile_source
from lazyt.devices.gpu.device import gpu
from lazyt.ir import dtypes
from lazyt.ir.body import Body
from lazyt.ir.graph import flatten
from lazyt.ir.ops import OPS
from lazyt.lower_cuda import arguments, geometry, variants
from lazyt.lower_cuda.lowering import lower
from lazyt.tensor.selections import as_planned
from tests import needs
from tests.lower_cuda.programs import CASES, as_tensors, every_op, every_reduction, planned, takes, whole
from tests.support import DTYPES, FLOATS

nvrtc = needs.package("cupy").cuda.nvrtc

pytestmark = pytest.mark.cpu_only  # these bring their own GPU, or need none

WIDE = r"\.global\.(v4\.[a-z]32|v2\.[a-z]64|v8\.[a-z]16)"


def ptx_of(kernel, variant, architecture="compute_90"):
    ptx = compile_source(nvrtc, lower(kernel, variant), architecture).decode()
    # The compiler must lay the arguments out as they are packed.
    assert set(re.findall(r"\.param \.align 8 \.b8 \w+_param_0\[(\d+)\]", ptx)) >= {
        str(arguments.layout(kernel, variant).size)
    }
    assert not re.search(r"\b(atom|red)\.", ptx)
    return ptx


def typical_ptx(*results):
    (launch,) = planned(results)
    return ptx_of(launch.kernel, variants.typical(launch.kernel))


def kernels_of_every_op(dtype):
    results = every_op(lt, *as_tensors([whole(64, dtype=dtype), whole(64, dtype=dtype, seed=1)]))
    return [launch.kernel for launch in planned(results.values())]


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_op_and_reduction_compiles(dtype):
    rows = planned(every_reduction(lt, lt.asarray(whole(8, 64, dtype=dtype)), 1))
    for kernel in [*kernels_of_every_op(dtype), *(launch.kernel for launch in rows)]:
        assert ".entry" in ptx_of(kernel, variants.typical(kernel)._replace(lanes=1))


def test_those_kernels_hold_every_primitive_of_the_table():
    def is_primitive(op):
        body = Body()
        terms = [body.literal(1, dtype) for dtype in dtypes.ALL if op.typed_like and takes(op, dtype)]
        return not op.expand or any(op.expand(body, *[term] * op.arity) is None for term in terms)

    seen = {each.op for dtype in DTYPES for kernel in kernels_of_every_op(dtype) for each in kernel.body}
    seen |= {each.op for kernel in complex_kernels("complex64") for each in kernel.body}
    assert {op.name for op in OPS.values() if is_primitive(op)} - seen == {"pcg64"}  # only regions draw


def complex_kernels(dtype):
    z = lt.asarray(whole(8, 64, dtype=dtype))
    return [launch.kernel for launch in planned([lt.exp2(z) * z, z.prod(0)])]


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_numbers_compile(dtype):
    for kernel in complex_kernels(dtype):
        assert ".entry" in ptx_of(kernel, variants.typical(kernel))


@pytest.mark.parametrize("name", CASES)
def test_every_style_compiles_without_flushing_or_contraction(name):
    results = CASES[name].program(lt, *as_tensors(CASES[name].inputs()))
    (launch,) = planned(results)
    nodes = flatten([result._node for result in results])[0]
    variant = geometry.arrange(launch, [nodes[each.slot].value for each in launch.operands]).variant
    assert (variant.style.value, variant.lanes) == CASES[name][:2]
    ptx = ptx_of(launch.kernel, variant)
    assert not re.search(r"\.ftz|\bfma\.|\bmad\.\S*f(32|64)|\.global\.nc", ptx)
    assert not re.search(r"\b(ld|st)\.local", ptx)
    packed = variants.packed(launch.kernel, variant.style).keys() - variant.unaligned
    sizes = [launch.kernel.operands[number].dtype.itemsize for number in packed]
    if variant.lanes * max(sizes, default=0) == 16:
        assert re.search(WIDE, ptx)


@pytest.mark.parametrize("dtype", DTYPES)
def test_contiguous_arrays_move_in_sixteen_bytes(dtype):
    x, y = as_tensors([whole(64, dtype=dtype), whole(64, dtype=dtype, seed=1)])
    ptx = typical_ptx(lt.maximum(x, y[::-1]))
    assert len(re.findall("ld" + WIDE, ptx)) == 2
    assert len(re.findall("st" + WIDE, ptx)) == 1


@pytest.mark.parametrize("dtype", FLOATS)
def test_users_arithmetic_is_rounded_op_by_op(dtype):
    a, b, c = as_tensors(whole(64, dtype=dtype, seed=seed) for seed in range(3))
    ptx = typical_ptx(lt.sqrt(a * b + c) / (a * a - b))
    type = "f64" if dtype == "float64" else "f32"
    # Only an instruction with an explicit rounding is safe from contraction by the assembler.
    found = set(re.findall(r"\b(?:add|sub|mul|div|sqrt|rcp|fma|mad)\.\S*f\d\d", ptx))
    assert found == {f"{name}.rn.{type}" for name in ("add", "sub", "mul", "div", "sqrt")}
    assert ".ftz" not in ptx


@pytest.mark.parametrize("dtype", FLOATS)
def test_sign_operations_use_no_float_instruction(dtype):
    x = lt.asarray(whole(64, dtype=dtype))
    assert not re.search(r"\b(neg|abs)\.f", typical_ptx(-x, abs(x)))


@pytest.mark.parametrize("dtype", FLOATS)
def test_minimum_and_maximum_keep_numpys_rules(dtype):
    """The GPU's own instructions drop NaN, and order the two zeros."""
    x, y = as_tensors(whole(64, dtype=dtype, seed=seed) for seed in range(2))
    assert not re.search(r"\b(min|max)\.\S*f\d\d", typical_ptx(lt.minimum(x, y), lt.maximum(x, y)))


@pytest.mark.parametrize("architecture", ["sm_75", "sm_90", "sm_120"])
def test_machine_code_for_old_and_new_cards(architecture):
    x = lt.asarray(whole(4, 4096, dtype="float16")).astype("float32")
    (launch,) = planned([(x / lt.max(x, axis=1, keepdims=True)).astype("float16")])
    variant = variants.typical(launch.kernel)._replace(long_index=True)
    assert compile_source(nvrtc, lower(launch.kernel, variant), architecture).startswith(b"\x7fELF")


def test_arguments_past_the_limit_compile(monkeypatch):
    monkeypatch.setattr(arguments, "PARAMETER_BYTES", 0)
    (launch,) = planned([lt.asarray(np.ones(9)) * 2])
    ptx = compile_source(nvrtc, gpu.source(launch.kernel), "compute_90").decode()
    assert re.findall(r"\.param \.\w64 .*param_\d", ptx) != [] == re.findall(r"\.param \.align", ptx)


def test_a_compile_error_shows_the_log():
    with pytest.raises(RuntimeError, match="nonsense"):
        compile_source(nvrtc, "nonsense x;", "compute_90")


def test_a_compaction_compiles():
    x = lt.asarray(whole(8, 64))
    assert "vote.sync.ballot" in typical_ptx(as_planned(x[x.T.copy().T > 0] * 2))


def test_lanes_share_the_coefficients_of_float64_polynomials(monkeypatch):
    x = lt.ones(64).eval()
    (launch,) = planned([lt.erf(1 / x) / lt.erf(x)])

    def code_bytes():
        return len(compile_source(nvrtc, lower(launch.kernel, variants.typical(launch.kernel)), "sm_90"))

    in_step = code_bytes()
    monkeypatch.setattr(variants, "lanes_go_in_step", lambda kernel: False)
    assert in_step < code_bytes()
