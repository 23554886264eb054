"""The published table, and that the tool behind it notices errors."""

import numpy as np
import pytest

import lazyt as lt
from tools import accuracy, accuracy_sweep

pytestmark = pytest.mark.cpu_only

ONE = 0x3F800000 // accuracy_sweep.BLOCK  # the block that starts at 1.0
FIGURES = accuracy.read_table(accuracy.PAGE.read_text())


def test_every_function_is_published_and_within_the_bound():
    for back_end in ("FMA", "SSE4"):
        for dtype in accuracy.DTYPES:
            assert all(float(FIGURES[back_end, dtype, name]) <= accuracy.CPU_BOUND for name in accuracy.NAMES)


@pytest.mark.parametrize("name", sorted(set(accuracy.NAMES) - accuracy.BINARY))
def test_every_float16_is_within_the_published_error(name):
    published = max(float(FIGURES[back_end, "float16", name]) for back_end in ("FMA", "SSE4"))
    assert accuracy_sweep.every_half(name)[0] <= published


@pytest.mark.parametrize(("name", "block"), [("exp", ONE), ("cos", ONE + 800), ("tan", ONE + 2048 + 400)])
@pytest.mark.parametrize("fault", ["off by four", "NaN"])
def test_the_sweep_finds_one_wrong_float32(monkeypatch, name, block, fault):
    where = np.uint32(block * accuracy_sweep.BLOCK + 54321).view(np.float32)

    def faulty(x):
        y = getattr(lt, name)(x)
        return lt.where(x == where, y * (1 + 2**-21 if fault == "off by four" else np.nan), y)

    assert accuracy_sweep.every_single(name, block)[0] < 2
    monkeypatch.setattr(
        accuracy_sweep, "function", lambda _: lambda x: faulty(x) if x.itemsize == 4 else getattr(lt, name)(x)
    )
    error, at = accuracy_sweep.every_single(name, block)
    assert error > 2 and at == [where]


def test_the_sweep_finds_a_fault_that_float32_and_float64_share(monkeypatch):
    monkeypatch.setattr(accuracy_sweep, "function", lambda _: lambda x: lt.exp(x) * (1 + 2**-20))
    with pytest.raises(AssertionError, match="disagree"):
        accuracy_sweep.every_single("exp", ONE)
    assert accuracy_sweep.sampled("exp", "float64", 800, 1)[0] > 2


def test_a_run_changes_only_its_own_figures():
    measured = {("CUDA", dtype, "exp"): 1.231 for dtype in accuracy.DTYPES}
    page = accuracy.with_figures(accuracy.PAGE.read_text(), measured)
    assert accuracy.read_table(page) == FIGURES | dict.fromkeys(measured, "1.24")


@pytest.mark.parametrize("dtype", accuracy.DTYPES)
@pytest.mark.parametrize("power", [3, 4])
def test_a_small_power_overflows_where_the_true_value_does(dtype, power):
    edge = np.array([np.longdouble(np.finfo(dtype).max) ** (1 / np.longdouble(power))]).astype(dtype)
    bits = edge.view(f"i{edge.itemsize}")
    x = (bits + np.arange(-8, 9, dtype=bits.dtype)).view(dtype)
    assert 0 < np.isinf((lt.asarray(x) ** power).numpy()).sum() < len(x)
    assert accuracy_sweep.errors(f"x**{power}", np.concatenate([x, -x])).max() <= accuracy.CPU_BOUND
