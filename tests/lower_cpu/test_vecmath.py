"""The vector math library, run in small loops on every instruction set that this machine has."""

import ctypes
import itertools
import re
from fractions import Fraction
from functools import cache

import mpmath as mp
import numpy as np
import pytest

from lazyt.lower_cpu import llvm
from lazyt.lower_cpu.builder import I64, PTR, Builder, Type
from lazyt.lower_cpu.target import host, level
from lazyt.lower_cpu.vecmath import FUNCTIONS, half_to_float, to_half
from lazyt.system import linker
from tools.accuracy_samples import (
    BINARY,
    BY_MPMATH,
    any_bits,
    arguments,
    ordinary,
    precise,
    special_values,
    ulps,
)

ULP_BOUND = 2
ELEMENTS = {"float32": "float", "float64": "double", "uint16": "i16"}
EMITTERS = {**FUNCTIONS, "half_to_float": half_to_float, "to_half": to_half}

every_dtype = pytest.mark.parametrize("dtype", ["float32", "float64"])


@pytest.fixture(params=["host", "sse4", "avx2"])
def target(request):
    if request.param == "host":
        return host()
    wanted = level(request.param)
    if not (host().x86 and all(host().has(flag[1:]) for flag in wanted.features.split(","))):
        pytest.skip(f"this processor cannot run {request.param}")
    return wanted


@pytest.fixture(autouse=True)
def quiet_numpy():
    with np.errstate(all="ignore"):
        yield


def source(name, dtype, target, lanes):
    builder, vector = Builder(target), Type(ELEMENTS[dtype], lanes)
    with (
        builder.function("apply", [I64, PTR, PTR, PTR]) as (count, output, *inputs),
        builder.loop(0, count, lanes) as loop,
    ):
        offset = loop.index * (vector.bits // 8)
        arguments = [
            builder.load(vector, builder.offset(at, offset)) for at in inputs[: 1 + (name in BINARY)]
        ]
        result = EMITTERS[name](*arguments)
        builder.store(result, builder.offset(output, loop.index * (result.type.bits // 8)))
    return builder.source()


@cache
def library(name, dtype, target, lanes):
    link = linker.link if host().windows else llvm.link  # llvmlite has no linker there
    return link(llvm.object_code(source(name, dtype, target, lanes), target), "apply")


def run(name, target, *columns, lanes=8):
    dtype, count = columns[0].dtype.name, len(columns[0])
    padded = [np.concatenate([column, np.ones(-count % lanes, dtype)]) for column in columns]
    output = np.empty(len(padded[0]), {"half_to_float": "float32", "to_half": "uint16"}.get(name, dtype))
    signature = ctypes.CFUNCTYPE(None, ctypes.c_int64, *[ctypes.c_void_p] * 3)
    function = signature(library(name, dtype, target, lanes)["apply"])
    function(len(output), output.ctypes.data, padded[0].ctypes.data, padded[-1].ctypes.data)
    return output[:count]


def assert_same_bits(got, want, *columns):
    same = ((got == want) & (np.signbit(got) == np.signbit(want))) | (np.isnan(got) & np.isnan(want))
    at = np.argmin(same)
    assert same.all(), f"{got[at]!r} instead of {want[at]!r} at {[column[at] for column in columns]}"


@cache
def sample(name, dtype):
    if dtype == "float64" and np.finfo(np.longdouble).nmant < 63:
        pytest.skip("long double is no wider than double here")
    count = 20_000 if dtype == "float32" else 1000 if name in BY_MPMATH else 10_000
    columns = arguments(name, dtype, count)
    return columns, precise(name, *columns)


@every_dtype
@pytest.mark.parametrize("name", sorted(FUNCTIONS.keys() - {"fmod"}))
def test_error_is_within_the_bound(name, dtype, target):
    columns, exact = sample(name, dtype)
    errors = ulps(run(name, target, *columns), exact)
    at = np.argmax(errors)
    assert errors[at] <= ULP_BOUND, f"{errors[at]:.2f} ULP at {[column[at] for column in columns]}"


@every_dtype
@pytest.mark.parametrize("name", ["exp", "exp2"])
def test_wide_exponentials_have_the_bits_of_narrow_ones(name, dtype):
    """With AVX-512 they scale in another way, which must agree down through the subnormal results."""
    information = np.finfo(dtype)
    powers = np.linspace(information.minexp - information.nmant - 4, information.maxexp + 2, 200_001)
    x = powers * np.log(2) if name == "exp" else np.concatenate([powers, np.round(2 * powers) / 2])
    x = np.concatenate([x.astype(dtype), special_values(dtype), *arguments(name, dtype, 20_000)], dtype=dtype)
    assert_same_bits(run(name, host(), x, lanes=32), run(name, host(), x, lanes=4), x)


@every_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_special_values_are_those_of_c(name, dtype, target):
    points = itertools.product(special_values(dtype), repeat=1 + (name in BINARY))
    columns = [np.array(column, dtype) for column in zip(*points, strict=True)]
    want = ordinary(name)(*(column.astype(np.float64) for column in columns)).astype(dtype)
    if name == "gammaln":  # SciPy overflows on subnormals, and is less accurate than the bound
        want = precise(name, *columns).astype(dtype)
    got = run(name, target, *columns)
    rounds = np.isfinite(want) & (want != 0) & (np.abs(want) != 1)
    assert_same_bits(np.where(rounds & (ulps(got, want) <= ULP_BOUND), want, got), want, *columns)


@every_dtype
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_lane_depends_on_its_own_arguments_only(name, dtype):
    columns = arguments(name, dtype, 500)
    alone = run(name, host(), *columns, lanes=1)
    assert_same_bits(run(name, host(), *columns), alone, *columns)
    order = np.random.default_rng(1).permutation(len(alone))
    mixed = [column[order] for column in columns]
    assert_same_bits(run(name, host(), *mixed), alone[order], *mixed)


@every_dtype
@pytest.mark.parametrize("lanes", [2, 4, 16, 64])
@pytest.mark.parametrize("name", ["log", "sin", "fmod"])
def test_every_width_gives_the_same_bits(name, lanes, dtype):
    columns = arguments(name, dtype, 500)
    assert_same_bits(run(name, host(), *columns, lanes=lanes), run(name, host(), *columns), *columns)


@every_dtype
def test_exact_results_are_exact(dtype, target):
    def check(name, want, *columns):
        columns = [np.array(column, dtype) for column in np.broadcast_arrays(*columns)]
        assert_same_bits(run(name, target, *columns), np.array(want, dtype), *columns)

    info = np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    check("exp2", np.ldexp(1.0, exponents), exponents)
    check("log2", exponents, np.ldexp(1.0, exponents))
    decades = range(int(np.log10(info.tiny)), int(np.log10(info.max)) + 1)
    check("log10", decades, [float(f"1e{decade}") for decade in decades])
    check("hypot", [5, 13, 17, 29], [3, 5, 8, 20], [4, 12, 15, 21])
    check("cos", [1, 1, -1, 1], [0, 1e-9, np.pi, 2 * np.pi])
    check("sin", [1, -1], [np.pi / 2, 3 * np.pi / 2])
    check("asin", [np.pi / 2], [1])
    check("acos", [np.pi, np.pi / 2, 0], [-1, 0, 1])
    check("atan", [np.pi / 4, np.pi / 2], [1, np.inf])
    check("atan2", [np.pi / 4, np.pi / 2, 3 * np.pi / 4, np.pi], [1, 1, 1, 0], [1, 0, -1, -1])
    check("sigmoid", [0.5], [0])
    below_underflow = np.linspace(exponents[0] - 2, 3 * exponents[0], 20_000)
    check("exp2", 0 * -below_underflow, below_underflow)
    check("exp", 0 * -below_underflow, below_underflow * np.log(2))

    pairs = itertools.product(range(-300, 300), range(54))
    bases, powers = np.array([(b, p) for b, p in pairs if abs(b**p) <= 2 ** (info.nmant + 1)]).T
    check("pow", bases**powers, bases, powers)
    check("pow", np.ldexp(1.0, exponents), 2, exponents)
    check("pow", np.arange(4096), np.arange(4096) ** 2, 0.5)
    (x,) = arguments("log", dtype, 20_000)
    check("pow", x, x, 1)


@every_dtype
@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf", "sigmoid"])
def test_bounded_functions_never_pass_one(name, dtype, target):
    rng = np.random.default_rng(0)
    offsets = rng.uniform(-4, 4, 200_000) * np.sqrt(np.finfo(dtype).eps)
    x = np.concatenate(
        [rng.integers(-50, 50, len(offsets)) * np.pi / 2 + offsets, np.linspace(3, 45, 200_000)]
    )
    assert np.abs(run(name, target, x.astype(dtype))).max() == 1


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_float32_trigonometry_next_to_every_multiple_of_a_right_angle(name, target):
    multiples = (np.arange(1, 50_000) * (np.pi / 2)).astype(np.float32)
    x = (multiples.view(np.int32)[:, None] + np.arange(-2, 3, dtype=np.int32)).view(np.float32).ravel()
    assert ulps(run(name, target, x), ordinary(name)(x.astype(np.float64))).max() <= ULP_BOUND


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_huge_float32_arguments_next_to_a_multiple_of_a_right_angle(name, target):
    """In each binade, the continued fraction of its step over pi / 2 gives the nearest of them."""
    with mp.workprec(300):
        ratios = [Fraction(str(mp.ldexp(2 / mp.pi, exponent))) for exponent in range(105)]
    steps = [ratio.limit_denominator(2**24 - 1).denominator for ratio in ratios]
    x = np.ldexp(np.array([steps, np.negative(steps)], np.float32), np.arange(105)).ravel()
    assert np.abs(np.sin(2 * x.astype(np.float64))).min() < 2.0**-28
    assert ulps(run(name, target, x), precise(name, x)).max() <= ULP_BOUND


@every_dtype
def test_fmod_is_exact(dtype, target):
    x, y = arguments("fmod", dtype, 10_000)
    multiples = (y * np.rint(np.exp2(np.random.default_rng(0).uniform(0, 56, len(y))))).astype(dtype)
    for dividend in (x, multiples, np.nextafter(multiples, 0), np.full_like(x, np.finfo(dtype).max)):
        assert_same_bits(run("fmod", target, dividend, y), np.fmod(dividend, y), dividend, y)


@pytest.mark.parametrize("lanes", [1, 4, 32])
def test_every_half_widens_exactly(lanes, target):
    bits = np.arange(1 << 16, dtype=np.uint16)
    want = bits.view(np.float16).astype(np.float32)
    assert_same_bits(run("half_to_float", target, bits, lanes=lanes), want, bits)


@every_dtype
@pytest.mark.parametrize("lanes", [1, 4, 32])
def test_narrowing_to_half_rounds_once(lanes, dtype, target):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(dtype)
    ties = np.append((halves[1:] + halves[:-1]) / 2, np.array([65520, -65520], dtype))
    infinity = np.array([np.inf], dtype)
    faint_nan = (infinity.view(f"u{infinity.itemsize}") + 1).view(dtype)
    others = [faint_nan, special_values(dtype), any_bits(np.random.default_rng(0), dtype, 100_000)]
    x = np.concatenate([halves, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties), *others])
    assert_same_bits(run("to_half", target, x, lanes=lanes).view(np.float16), x.astype(np.float16), x)


@pytest.mark.parametrize("level_name", ["sse4", "avx512", "neon"])
@pytest.mark.parametrize("name", EMITTERS)
def test_other_targets_compile_and_call_only_libm(name, level_name):
    target = level(level_name)
    wanted = {"lgamma", "lgammal"} if name == "gammaln" else {name}
    for dtype in ["uint16"] if name == "half_to_float" else ["float32", "float64"]:
        text = llvm.assembly(source(name, dtype, target, target.vector_bytes // 4), target)
        assert set(re.findall(r"^\s*(?:callq?|bl)\s+\*?(\w+)", text, re.MULTILINE)) <= wanted
