"""Short strides and short axes, which large arrays shuffle, and the runs of rolls, pads and joins."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.fuse import thresholds
from lazyt.lower_cpu import geometry
from tests.lower_cpu.test_levels import guarded, level, pytestmark  # noqa: F401
from tests.support import assert_same, random_array

ROWS = 1100


@pytest.fixture(autouse=True)
def specialised_and_streaming(level, monkeypatch):  # noqa: F811
    monkeypatch.setattr(thresholds, "WORTH_SPECIALISING", 0)
    monkeypatch.setattr(geometry, "STREAMING_BYTES", 0)


def same_beside_guards(program, *arrays):
    for at_end in (False, True):
        ours, theirs = [guarded(a, at_end) for a in arrays], [a.copy() for a in arrays]
        assert_same(program(lt, *map(lt.asarray, ours)), program(np, *theirs))
        for written, wanted in zip(ours, theirs, strict=True):
            assert written.tobytes() == wanted.tobytes()


def whole_numbers(shape, dtype):
    return np.random.default_rng(0).integers(0, 100, shape).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "step"), [("u1", 3), ("u1", 16), (">i2", 2), ("f4", 4), ("f4", 13), ("f8", 2)]
)
def test_a_short_stride_touches_only_its_elements(dtype, step):
    def program(xp, x, out):
        out[::step] = x[::step] + 1
        return out

    length = 1023 * step + 1  # the last whole vector ends with the array
    same_beside_guards(program, whole_numbers(length, dtype), whole_numbers(length, dtype)[::-1].copy())


@pytest.mark.parametrize(("dtype", "width"), [("u1", 3), ("f4", 4), ("f8", 7)])
def test_a_short_last_axis_with_uneven_operands(dtype, width):
    def program(xp, x, wider, planes):
        return x * wider[:, -1:] + wider[:, :width] - planes.T

    shapes = (ROWS, width), (ROWS, width + 1), (width, ROWS)
    same_beside_guards(program, *(whole_numbers(shape, dtype) for shape in shapes))


def test_passes_over_short_rows():
    same_beside_guards(lambda xp, x: x - xp.max(x, axis=1, keepdims=True), whole_numbers((ROWS, 3), "f4"))


MOVES = {
    "rolls": lambda xp, x: xp.roll(x + xp.roll(x, 1, 0), 200, 1) - xp.roll(x, -1, 1),
    "flat roll": lambda xp, x: xp.roll(x, 1000),
    "constant": lambda xp, x: xp.pad(x, ((1, 2), (150, 131)), constant_values=7),
    "edge": lambda xp, x: xp.pad(x, ((1, 2), (150, 131)), mode="edge"),
    "reflect": lambda xp, x: xp.pad(x, ((1, 2), (150, 131)), mode="reflect"),
    "join": lambda xp, x: xp.concat([x[:, 3:], x[::-1, :200] + 1, x[:, :2], x], axis=1),
    "rows": lambda xp, x: x[xp.arange(x.shape[0]) % 3],
}


@pytest.mark.parametrize("move", MOVES)
def test_runs_end_where_a_piece_does(move):
    for dtype in ("u1", "f8") if move in ("rolls", "join") else ("f4",):
        same_beside_guards(MOVES[move], whole_numbers((5, 517), dtype))


@pytest.mark.parametrize("slope", [3, -7, 1 << 58, (1 << 63) // 63 * 2 - (1 << 64) // 2 + 5])
def test_a_comparison_beside_a_roll_may_be_steep_or_wrap_round(slope):
    def program(xp, x):
        line = xp.arange(x.size) * slope - 900 * (slope % 11)
        return xp.where(line <= 300, xp.roll(x, 5), xp.minimum(line, -2000))

    same_beside_guards(program, whole_numbers(1500, "i8"))


@pytest.mark.parametrize("dtype", ["int16", "uint16", "int32", "uint32"])
def test_quotients_next_to_exact_ones(dtype):
    info, rng = np.iinfo(dtype), np.random.default_rng(0)
    divisors = np.concat([random_array((3000,), dtype), rng.integers(1, 300, 3000).astype(dtype)])
    extremes = rng.choice([info.min, info.max, info.max // 3], divisors.size).astype(dtype)
    for nudge in (-1, 0, 1):
        dividends = (extremes // divisors * divisors).astype("int64") + nudge
        dividends = dividends.astype(dtype)
        assert_same(lt.asarray(dividends) // lt.asarray(divisors), dividends // divisors)
