"""Joins, pads, rolls and their kin: NumPy's values, from one kernel."""

import numpy as np
import pytest

import lazyt as lt
from tests.support import DTYPES, assert_same, check, counted, fused_result, random_array


def windows(xp, *args, **keywords):
    return (xp if xp is lt else np.lib.stride_tricks).sliding_window_view(*args, **keywords)


PROGRAMS = {
    "concat rows": lambda xp, x: xp.concat([x * 2, x[:1], x[::-1] + x[0]]),
    "concat columns": lambda xp, x: xp.concatenate([x[:, 3:] + 1, x[:, :0], -x.astype("int8")], axis=1),
    "concat flat": lambda xp, x: xp.concat([x, xp.arange(5)], axis=None),
    "stack first": lambda xp, x: xp.stack([x, x * 2, x - 1]),
    "stack last": lambda xp, x: xp.stack([x, x * 2, x - 1], axis=-1),
    "hstack and vstack": lambda xp, x: xp.vstack([xp.hstack([x, x]), xp.hstack([x[0], x[1]])]),
    "column_stack": lambda xp, x: xp.column_stack([x[:, 0], x]),
    "roll flat": lambda xp, x: xp.roll(x + 1, 40),
    "roll axes": lambda xp, x: xp.roll(x * x[0], (3, -50, 1), (0, 1, 0)),
    "roll stencil": lambda xp, x: (
        xp.roll(x, 1, 0) + xp.roll(x, -1, 0) + xp.roll(x, 1, 1) + xp.roll(x.T, 1, 0).T
    ),
    "roll of roll": lambda xp, x: xp.roll(xp.roll(x, 2, 1) + x, 5, 1),
    "pad": lambda xp, x: xp.pad(x + 1, ((1, 2), (30, 0)), constant_values=((1, 2), (3, 4))),
    "pad stencil": lambda xp, x: xp.pad(x, 1)[2:, 1:-1] - xp.pad(x, 1, "edge")[1:-1, :-2],
    **{
        f"pad {m}": lambda xp, x, m=m: xp.pad(x * 2, (2, 5), m)
        for m in ("edge", "wrap", "reflect", "symmetric")
    },
    **{f"far {m}": lambda xp, x, m=m: xp.pad(x[:3], (20, 7), m) for m in ("wrap", "reflect", "symmetric")},
    "flip": lambda xp, x: xp.flip(x + 1) + xp.flip(x, 0),
    "tile": lambda xp, x: xp.tile(x + 1, (2, 1, 3)),
    "repeat": lambda xp, x: xp.repeat(x + 1, 3, axis=1),
    "diff": lambda xp, x: xp.diff(x * 2, 2, axis=0),
    "diff with ends": lambda xp, x: xp.diff(x, prepend=0, append=x[:, :2]),
    "triangles": lambda xp, x: xp.tril(x + 1, 2) - xp.triu(x, -3),
    "windows": lambda xp, x: windows(xp, x * 2, (2, 3)).sum(axis=(2, 3)),
    "long windows": lambda xp, x: windows(xp, x, 20, axis=1).max(axis=-1),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_one_kernel_and_no_temporary(name):
    a = random_array((19, 37), "int32")
    assert_same(fused_result(PROGRAMS[name](lt, lt.asarray(a)) + 1), PROGRAMS[name](np, a) + 1)


@pytest.mark.parametrize("name", PROGRAMS)
def test_strided_input_and_reductions_of_the_result(name):
    def program(xp, x):
        result = PROGRAMS[name](xp, x[::-1, ::2].T)
        return result.sum(axis=0), result.argmax(axis=-1)

    check(program, random_array((70, 40), "int16"))


@pytest.mark.parametrize("dtype", [*DTYPES, "complex128"])
def test_every_dtype(dtype):
    def program(xp, x):
        pieces = (
            xp.concat([x, x[::-1]], axis=1),
            xp.roll(x, 5, 1),
            xp.pad(x, 2, constant_values=1),
            xp.tril(x),
        )
        return *pieces, xp.diff(x), xp.tile(x, 2), xp.pad(xp.arange(3, dtype="int8") * x[0, 0], 1)

    check(program, random_array((5, 150), dtype))


def test_empty_and_tiny_arrays():
    def program(xp, empty, one):
        joins = xp.concat([empty, empty]), xp.stack([one, one]), xp.concat([empty, xp.ones((1, 3), "int8")])
        pads = xp.pad(empty, 1), xp.pad(one[None], 3, "reflect"), xp.pad(empty, ((0, 0), (1, 1)), "edge")
        return (
            *joins,
            *pads,
            xp.roll(empty, 1, 0),
            xp.roll(one, 1),
            xp.tile(one, 0),
            xp.diff(empty, 5),
            xp.tril(empty),
        )

    check(program, np.zeros((0, 3), "float32"), np.array(2.5))


def test_many_pieces_are_written_one_by_one():
    rows = random_array((30, 9), "float32")
    with counted() as work:
        result = lt.stack([lt.asarray(row) * 2 for row in rows], axis=1).eval()
    assert work.bytes_allocated <= 2 * rows.nbytes and work.compiles <= 1
    assert_same(result, rows.T * 2)


def test_results_are_copies_and_writes_may_read_their_target():
    def program(xp, x):
        copies = [xp.roll(x, 0), xp.concat([x]), xp.pad(x, 0), xp.tile(x, 1), xp.repeat(x, 1)]
        for each in copies:
            each[0] = 5
        x[...] = xp.roll(x, 3)
        x += xp.concat([x[100:], x[:100]])
        return x, *copies

    check(program, np.arange(300))


def test_other_modes_and_counts_are_library_calls():
    def program(xp, x):
        return (
            xp.pad(x, 1, "mean"),
            xp.pad(x, 1, "reflect", reflect_type="odd"),
            xp.repeat(x, [1, 0, 2], axis=0),
        )

    with counted() as work:
        check(program, random_array((3, 4), "float64"))
    assert work.fallbacks == 3


@pytest.mark.parametrize(
    "statement",
    [
        "xp.concat([x, x.T])", "xp.concat([])", "xp.concat([x, x], axis=2)", "xp.concat([x[0, 0], x[0, 0]])",
        "xp.stack([x, x[0]])", "xp.pad(x, -1)", "xp.pad(x, 1.5)", "xp.pad(x, 1, 'nonsense')",
        "xp.roll(x, 1, 2)",
        "xp.pad(x[:0], 1, 'edge')", "xp.tile(x, -1)", "xp.repeat(x, -1)", "xp.diff(x, -1)", "xp.flip(x, 2)",
        "windows(xp, x, 4, axis=1)", "windows(xp, x, 2, axis=1)[0] = 1", "xp.take(x, [0.5] * x[0])",
    ],
)  # fmt: skip
def test_errors_are_numpys(statement):
    with pytest.raises(Exception) as numpys:
        exec(statement, {"xp": np, "x": np.ones((2, 3)), "windows": windows})
    with pytest.raises(numpys.type):
        exec(statement, {"xp": lt, "x": lt.ones((2, 3)), "windows": windows})
