"""The right values for the faults that have been found, by the fuzzer or beside it."""

from dataclasses import dataclass

import numpy as np
import pytest

import lazyt as lt
from tests.fuzz.running import Setting
from tests.fuzz.running import check as check_program
from tests.support import assert_same, check, random_array


@pytest.mark.cpu_only
def test_zero_strides_count_in_the_layout_of_a_concat():
    check_program(
        """
        x0 = given((3,), 'int32')
        x1 = given((4, 3), 'int32', order=(1, 0))
        v0 = xp.broadcast_to(x0, (2, 3))
        v1 = xp.concat([v0, v0])
        v2 = xp.concat([v0.T, x1.T.copy('F')], axis=1)
        """
    )


@pytest.mark.parametrize("number", [1.0, 1, 300, -1, True, [1.0], np.float64(1)], ids=repr)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
def test_python_numbers_are_weak_in_a_flat_concat(dtype, number):
    check(lambda xp, x: xp.concat([x, number], axis=None), random_array((2, 3), dtype))


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["int32", "float32"])
def test_round_has_numpys_layout(dtype):
    check_program(
        f"""
        x0 = given((2, 3, 4), '{dtype}', order=(1, 0, 2))
        x1 = given((2, 3, 4), '{dtype}', order=(2, 1, 0))
        v0, v1, v2 = xp.round(x0), xp.round(x0, 1), xp.round(x0, -1)
        v3, v4 = xp.round(x1, -1), xp.round(x1[::-1], -1)
        """
    )


@pytest.mark.cpu_only
def test_clip_has_numpys_layout():
    check_program(
        """
        x0 = given((3, 1), 'float32')
        x1 = given((1, 4), 'float32')
        x2 = given((3, 4), 'float32', order=(1, 0))
        v0, v1, v2 = xp.clip(x0, x1, x2), xp.clip(x0, x0[::-1], x2), xp.clip(x2, x2.copy(), x2)
        """
    )


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("exponent_shape", [(), (1,), (1, 1)])
@pytest.mark.parametrize("shape", [(), (1,), (2,), (1, 1)])
def test_one_exponent_of_a_half_takes_numpys_short_cut(shape, exponent_shape, dtype):
    for value in (-0.0, -np.inf):
        check(lambda xp, x, y: x**y, np.full(shape, value, dtype), np.full(exponent_shape, 0.5, dtype))


@pytest.mark.cpu_only
def test_a_concat_on_cuda_stays_within_the_span_of_padded_rows():
    check_program(
        """
        x0 = given((3, 2), 'float32', padding=1)
        x1 = given((3, 2), 'float64')
        v0 = xp.concat([x0, x1, x0], axis=1)
        """,
        Setting(level="cuda"),
    )


@dataclass(frozen=True)
class Options:
    scale: object


@pytest.mark.parametrize(
    ("wrapped", "unwrapped"),
    [
        (Options, lambda options: options.scale),
        (lambda scale: Options((Options(scale),)), lambda options: options.scale[0].scale),
        (lambda scale: frozenset([scale]), lambda options: next(iter(options))),
        (lambda scale: {(scale,): None}, lambda options: next(iter(options))[0]),
    ],
)
def test_equal_arguments_that_compute_differently_do_not_share_a_trace(wrapped, unwrapped):
    scaled, flags = lt.jit(lambda x, options: x * unwrapped(options)), np.array([True, False])
    for scale in (1, 1.0, True, 0.0, -0.0):
        assert_same(scaled(lt.asarray(flags), wrapped(scale)), flags * scale)


@pytest.mark.cpu_only
def test_a_new_empty_array_has_no_say_in_a_layout():
    check_program(
        """
        x0 = given((0, 2, 3), 'int32', order=(2, 1, 0))
        x1 = given((4, 2, 3), 'int32', order=(2, 1, 0))
        v0 = xp.sum(-x0, axis=0)
        v1 = xp.sum(x0, axis=0)
        v2 = xp.concat([-x0, x1])
        """
    )


def test_indices_that_are_broadcast_with_empty_ones_are_not_checked():
    none, a = np.zeros(0, int), random_array((2, 3), "int32")
    x = lt.asarray(a.copy())
    assert_same(x[none, [7]], a[none, [7]])
    assert_same(x[:, :0][none[:, None], [0, -1]], a[:, :0][none[:, None], [0, -1]])
    assert_same(lt.take_along_axis(x[:0], [[7]], 1), np.take_along_axis(a[:0], np.array([[7]]), 1))
    x[none, [7]] = 1
    assert_same(x, a)
    for key in ((none, 7), (none, np.array(7)), (slice(0), [7])):
        with pytest.raises(IndexError):
            x[key]


@pytest.mark.cpu_only
def test_a_gather_of_single_elements_is_laid_out_like_its_indices():
    check_program(
        """
        x0 = given((4, 5), 'int16')
        x1 = given((3, 4), 'uint8', order=(1, 0))
        v0 = x0[x1 % 4, x1[:, :1] % 5]
        v1 = x0[:1, x1 % 5]
        v2 = x0[x1 % 4]
        v3 = xp.take_along_axis(x0[:3], x1 % 5, 1)
        """
    )


@pytest.mark.parametrize("axis", [0.0, False])
def test_the_axis_of_a_scalar_must_be_an_integer(axis):
    with pytest.raises(TypeError):
        lt.ones(3).sum().any(axis)


@pytest.mark.parametrize("wrap", [lambda function: function, lt.jit], ids=["plain", "jit"])
@pytest.mark.parametrize("key", [0, slice(None)])
@pytest.mark.parametrize(
    ("number", "error"),
    [(1e30, OverflowError), (np.inf, OverflowError), (np.nan, ValueError), (32768, OverflowError)],
)
def test_a_scalar_that_does_not_fit_is_not_assigned_to_signed_integers(wrap, key, number, error):
    @wrap
    def put(target, source):
        target[key] = source[0] * 1

    x, expected = lt.zeros(2, "int16"), np.zeros(2, "int16")
    put(x, lt.asarray(np.array([-7], type(number))))
    expected[key] = -7
    with pytest.raises(error):
        expected[key] = np.array([number])[0]
    with pytest.raises(error):
        put(x, lt.asarray(np.array([number])))
    assert_same(x, expected)


def test_flipping_no_axes_gives_a_scalar():
    x = lt.asarray(np.array(2.0))
    flipped = lt.flip(x)
    flipped -= 1
    assert (float(x), float(flipped)) == (2.0, 1.0)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "mask",
    ["(), 'bool'", "(2, 3, 0), 'bool', order=(1, 2, 0)", "(2, 3, 1), 'bool'"],
    ids=["0-d", "same", "C"],
)
def test_a_masked_reduction_over_an_empty_axis_has_numpys_layout(mask):
    check_program(
        f"""
        x0 = given((2, 3, 0), 'float32', order=(1, 2, 0))
        x1 = given({mask})
        v0 = xp.any(x0, axis=-1, keepdims=True, where=x1)
        v1 = xp.sum(x0, axis=-1, where=x1)
        v2 = xp.max(x0, axis=-1, where=x1, initial=1)
        v3 = xp.mean(x0, axis=-1, where=x1)
        """
    )


@pytest.mark.parametrize("shape", [(0, 0), (0, 3), (0, 3, 2)])
@pytest.mark.parametrize("indices", [5, [5], [[-9, 0]]], ids=repr)
def test_take_checks_no_index_when_there_is_no_row(shape, indices):
    check(lambda xp, x: xp.take(x, indices, axis=1), np.zeros(shape))


def test_take_checks_its_indices_when_only_a_later_axis_is_empty():
    for xp in (np, lt):
        with pytest.raises(IndexError):
            xp.take(xp.zeros((2, 3, 0)), [5], axis=1)


@pytest.mark.parametrize(("dtype", "error"), [("uint8", TypeError), ("float32", ValueError)])
def test_a_result_that_cannot_be_cast_is_reported_before_shapes_that_do_not_broadcast(dtype, error):
    for xp in (np, lt):
        x, y = xp.ones((2, 2), dtype), xp.ones((3, 2), dtype)
        with pytest.raises(error):
            x /= y
        with pytest.raises(error):
            xp.divide(x, y, out=x)
        assert x.tolist() == [[1, 1], [1, 1]]


def test_bools_compared_with_an_integer_beyond_int64_raise():
    for x in (np.ones(3, bool), lt.ones(3, bool)):
        with pytest.raises(OverflowError):
            _ = x >= 2**64
        assert (x.astype("int8") < 2**64).all()


@pytest.mark.parametrize("name", ["exp", "tan", "tanh", "sqrt", "arccos", "arcsinh"])
def test_the_sign_of_a_nan_does_not_show_in_a_complex_function(name):
    parts = np.array([np.inf, np.nan, -np.inf, np.nan, np.nan, np.inf, np.nan, -np.inf])
    plain, flipped = (
        getattr(lt, name)(lt.asarray(each.view(complex))).numpy().view(float)
        for each in (parts, np.where(np.isnan(parts), -parts, parts))
    )
    assert repr(flipped.tolist()) == repr(plain.tolist())


def test_rounded_integers_are_laid_out_as_a_copy():
    a = np.broadcast_to(np.ones((3, 2), "uint32"), (4, 3, 2))
    assert lt.round(lt.asarray(a), 1).strides == a.copy("K").strides != np.positive(a).strides


@pytest.mark.parametrize("shape", [(0,), (3, 0)])
@pytest.mark.cpu_only
def test_tiles_of_nothing_are_read_only_if_it_is(shape):
    a = np.broadcast_to(np.zeros(shape), shape)
    for xp in (np, lt):
        tiled = xp.tile(xp.asarray(a), (2, 2))
        assert tiled.shape == np.tile(a, (2, 2)).shape
        with pytest.raises(ValueError, match="read-only"):
            tiled[...] = 1
        xp.tile(xp.asarray(a), 1)[...] = 1
