import math

import numpy as np
import pytest

import lazyt as lt
from tests.support import assert_same, fused_result, random_array


def piecewise(v):
    if -1 < v <= 1:
        return v * v
    if v > 3 or not v > -3:
        return 0.5
    w = v
    w += 1
    return max(w, v * 2) if v > 0 and v != 2.5 else abs(v)


def bounded_loop(v):
    for _ in range(3):
        if v > 1:
            v = v / 2
    return v


@pytest.mark.parametrize(
    "function", [lambda v: v if v > 0 else -v, piecewise, bounded_loop, lambda v: (v and 2.0) or v]
)
def test_branches_become_selects(function):
    a = np.append(random_array(99, "float64"), [0, 1, 2.5, np.nan, np.inf])
    assert_same(
        fused_result(lt.asarray(a).unary_expr(function) + 1), np.array([function(v) for v in a.tolist()]) + 1
    )


def test_several_arguments_and_results_broadcast():
    @lt.vectorize
    def ordered(a, b, scale, flip=False):
        low, high = (a, b) if (a < b) != flip else (b, a)
        return low * scale, high

    a, b = random_array((5, 1), "int8"), random_array(7, "float32")
    low, high = ordered(lt.asarray(a), b, scale=2)
    assert_same(low, np.minimum(a, b) * 2)
    assert_same(high, np.maximum(a, b))
    assert ordered.__name__ == "ordered"


def test_dtypes_constants_captures_and_nesting():
    a = random_array(9, "float32")
    x, relu = lt.asarray(a), lt.vectorize(lambda v: max(v, 0))
    largest = x.max()
    assert_same(x.unary_expr(lambda v: 3), np.full(9, 3))
    assert_same(x.unary_expr(lambda v: not v > 0), a <= 0)
    assert_same(
        x.unary_expr(lambda v: np.square(v) + relu(v) if v < largest else 0),
        (a * a + a.clip(0)) * (a < a.max()),
    )
    same = x.unary_expr(lambda v: v)
    same[0] = 99
    assert_same(x, a)


def test_work_before_a_branch_is_done_once():
    def function(v):
        costly = lt.exp(v * 2)
        return costly if costly > 1 else costly - 1 if v > -1 else -costly

    assert str(lt.explain(lt.ones(3).unary_expr(function))).count("exp(") == 1


def collatz(v):
    while v > 1:
        v = v / 2
    return v


@pytest.mark.parametrize(
    ("function", "reason"),
    [
        (collatz, "loop on the data"),
        (lambda v: sum(1 if v > bound else 0 for bound in range(10)), "more than 64 paths"),
        (lambda v: math.sin(v), "Python number"),
        (lambda v: v if v > 0 else None, "returns NoneType"),
        (lambda v: (v, v) if v > 0 else v, "different numbers"),
        (lambda v: v.sum(), "as an array"),
    ],
)
def test_what_cannot_be_traced_says_why(function, reason):
    with pytest.raises(lt.TracingError, match=reason):
        lt.ones(3).unary_expr(function)


def test_all_paths_promote_together_and_no_constant_wraps():
    x = lt.asarray([1, 4, 6], "float32")
    assert_same(
        x.unary_expr(lambda v: v if v > 5 else 0.1 if v > 3 else 0.2), np.array([0.2, 0.1, 6], "float32")
    )
    with pytest.raises(OverflowError, match="1000"):
        x.astype("uint8").unary_expr(lambda v: 1000 if v > 3 else v)
    assert lt.vectorize(lambda a, b: a + b)((1, 2), range(2)).tolist() == [1, 3]
    assert lt.asarray([1j, 2 - 3j]).unary_expr(lambda v: v.real if v.imag < 0 else v.imag).tolist() == [1, 2]
