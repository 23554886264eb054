import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import lazyt as lt
from tests.support import assert_same, check, counted, random_array

shapes = npst.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)


def moving_strides(x):
    return [stride for extent, stride in zip(x.shape, x.strides, strict=True) if extent > 1 and x.size]


@st.composite
def strided_arrays(draw, shape):
    order = draw(st.permutations(range(len(shape))))
    steps = [draw(st.sampled_from([1, 1, 2, -1])) for _ in shape]
    memory = np.zeros([2 * shape[axis] for axis in order]).transpose(np.argsort(order).astype(int))
    array = memory[(*(slice(None, None, step) for step in steps), ...)][(*map(slice, shape), ...)]
    return array.copy("K") if draw(st.booleans()) else array


@pytest.mark.cpu_only
@settings(max_examples=300)
@given(st.data(), shapes)
def test_layouts_are_numpys(data, shape):
    """These build expressions and run nothing, so there can be many."""
    a = data.draw(strided_arrays(shape))
    b = data.draw(strided_arrays(data.draw(npst.broadcastable_shapes(shape, max_dims=4, min_side=0))))
    key = data.draw(npst.basic_indices(shape, allow_newaxis=True))
    programs = [
        lambda xp, x, y: x + y,
        lambda xp, x, y: xp.where(y > 0, x, 1),
        lambda xp, x, y: x.astype("float32"),
        lambda xp, x, y: x.copy(),
        lambda xp, x, y: xp.zeros_like(x),
        lambda xp, x, y: (x * 2)[key],
        lambda xp, x, y: x.sum(axis=0) if x.ndim else x,
        lambda xp, x, y: x.reshape(x.shape[::-1]),
        lambda xp, x, y: x.reshape(x.size, order="F"),
    ]
    for program in programs:
        got, want = program(lt, lt.asarray(a), lt.asarray(b)), program(np, a, b)
        assert (got.shape, moving_strides(got)) == (want.shape, moving_strides(want))


VIEWS = {
    "slices": lambda e: e[1:, ::-2, 5:30:3],
    "integers and new axes": lambda e: e[None, -1, ..., None, 7],
    "transpose": lambda e: e.transpose(1, 2, 0),
    "flatten": lambda e: e.reshape(-1),
    "split an axis": lambda e: e.reshape(4, 2, 3, 6, 6),
    "merge and split": lambda e: e.reshape(8, 108),
    "reshape that copies": lambda e: e.T.reshape(36, -1),
    "Fortran reshape": lambda e: e.reshape(24, 36, order="F"),
    "reversed flatten": lambda e: e.ravel()[::-1],
    "squeeze and swap": lambda e: e[:1].squeeze().swapaxes(0, 1),
}


@pytest.mark.parametrize("name", VIEWS)
def test_views_fuse_through_a_broadcast_expression(name):
    a, b = random_array((4, 6, 36), "int32"), random_array((6, 1), "int32")
    x, y = lt.asarray(a), lt.asarray(b)
    with counted() as work:
        result = (VIEWS[name](x * 2 + y) - 1).eval()
    assert (work.launches, work.bytes_allocated) == (1, result.nbytes)
    assert_same(result, VIEWS[name](a * 2 + b) - 1)


def test_a_slice_across_rows_fuses_only_if_the_operands_are_contiguous():
    a, b = random_array((5, 7), "int32"), random_array(7, "int32")
    x = lt.asarray(a)
    assert len(lt.explain((x * 2).reshape(-1)[3::4] + 1).kernels) == 1
    assert "reshaped across axes" in str(lt.explain((x * b).reshape(-1)[3::4] + 1))
    check(lambda xp, x, y: ((x * 2).reshape(-1)[3::4] + 1, (x * y).reshape(-1)[3::4] + 1), a, b)


def test_shape_functions():
    def program(xp, x):
        spread = xp.broadcast_to(x[0] + 1, (2, 3, 4))
        return (
            spread,
            spread.sum(axis=0),
            xp.expand_dims(x, (0, 2)),
            xp.permute_dims(x),
            x.flatten(),
            xp.copy(x.T),
        )

    check(program, random_array((3, 4), "int8"))


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
@pytest.mark.parametrize("shape", [(301, 67), (3, 70, 263)])
def test_tiles_of_transposed_operands(dtype, shape):
    a, b = random_array(shape, dtype), random_array(shape[::-1], dtype, 1)
    assert lt.explain(lt.asarray(a) + lt.asarray(b).T).kernels[0].schedule == "tiled map"
    check(lambda xp, x, y: x + y.T, a, b)


@pytest.mark.parametrize("width", [2, 3, 15])
def test_short_last_axis(width):
    arrays = [
        random_array(shape, "float32") for shape in [(3, 201, width), (width,), (201, 1), (3, 1, width)]
    ]
    check(lambda xp, x, row, column, plane: (x - row) * column + plane + xp.arange(width), *arrays)


def test_index_arrays_and_masks_give_numpys_answers():
    def program(xp, x):
        before = x + 0
        x[x > 50] = 0
        x[[0, 2]] = x[[2, 0]]
        return x, before, x[x < 0], x[:, [1, 1, 0]], x[x[:, 0].argmax()], x[True]

    check(program, random_array((4, 9), "int32"))
