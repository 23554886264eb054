"""What fuses, what is stored, and what is compiled again."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.fuse import thresholds
from tests.support import assert_same, check, counted, random_array


def softmax(xp, x, axis):
    e = xp.exp(x - x.max(axis=axis, keepdims=True))
    return e / e.sum(axis=axis, keepdims=True)


def standardized(xp, x, axis):
    return (x - x.mean(axis=axis, keepdims=True)) / xp.sqrt(x.var(axis=axis, keepdims=True) + 1e-5) + 9


def work_of(function, *arrays):
    tensors = [lt.asarray(array) for array in arrays]
    with counted() as work:
        results = function(lt, *tensors)
        results = results if isinstance(results, tuple) else (results,)
        lt.eval(*results)
    work.temporary_bytes = work.bytes_allocated - sum(result.nbytes for result in results)
    return work


@pytest.mark.parametrize("function", [softmax, standardized])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((33, 771), -1),
        ((20, 9001), -1),
        ((301, 3), -1),
        ((301, 10), -1),
        ((99, 201), 0),
        ((501,), 0),
        ((4, 9, 40), (0, 2)),
    ],
)
def test_normalisations_are_one_kernel(function, shape, axis):
    values = random_array(shape, "float32")
    work = work_of(lambda xp, x: function(xp, x, axis), values)
    assert (work.launches, work.temporary_bytes) == (1, 0)
    check(lambda xp, x: function(xp, x, axis), values, rtol=1e-5)


def test_one_long_row_is_split_instead():
    values = random_array(600_001, "float64")
    assert [k.schedule for k in lt.explain(softmax(lt, lt.asarray(values), 0)).kernels] == [
        "split",
        "split",
        "map",
    ]
    check(lambda xp, x: softmax(xp, x, 0), values, rtol=1e-13)


@pytest.mark.parametrize("dimensions", [3, 16])
def test_nearest_centre_stores_no_table(dimensions):
    def nearest(xp, points, centres):
        distance = ((points[:, None] - centres) ** 2).sum(axis=-1)
        return distance.min(axis=-1), distance.argmin(axis=-1)

    arrays = random_array((1003, dimensions), "int32"), random_array((40, dimensions), "int32", 1)
    work = work_of(lambda *args: nearest(*args)[0], *arrays)
    assert (work.launches, work.temporary_bytes) == (1, 0)
    assert work_of(nearest, *arrays).temporary_bytes == 0
    check(nearest, *arrays)


def test_several_results_share_one_pass():
    def program(xp, x):
        doubled = x * 2
        return doubled, doubled.sum(axis=1), x.max(axis=1) + 1, doubled - doubled.min(axis=1, keepdims=True)

    values = random_array((30, 100), "int32")
    work = work_of(program, values)
    assert (work.launches, work.temporary_bytes) == (1, 0)
    check(program, values)


def test_reductions_over_different_axes_are_not_confused():
    def program(xp, x):
        return (
            x - x.sum(axis=1),
            x - x.sum(axis=0)[:, None],
            x.sum(axis=0) + x.sum(axis=1),
            x.T - x.max(axis=0),
        )

    check(program, random_array((40, 40), "int32"))


def test_costly_values_are_stored_and_cheap_ones_recomputed():
    row, matrix = lt.asarray(random_array(100, "float32")), lt.asarray(random_array((90, 100), "float32"))
    assert len(lt.explain((row * 2 + 1) * matrix).kernels) == 1
    assert "costly, and is read under a broadcast" in str(lt.explain(row.sin().exp() * matrix))
    costly = row.sin().exp().log()
    assert "costly, and is read at several places" in str(lt.explain(costly[1:] - costly[:-1]))


def test_a_chain_of_stencils_does_not_explode():
    def program(xp, u):
        for _ in range(12):
            u = (u[2:] + u[:-2]) // 2 - u[1:-1]
        return u

    values = random_array(200, "int32")
    assert work_of(program, values).launches <= 12
    check(program, values)


def test_kernels_stay_within_their_limits():
    arrays = [random_array(9, "int16", seed) for seed in range(100)]
    for kernel in lt.explain(sum(map(lt.asarray, arrays))).kernels:
        assert kernel.bytes_read < thresholds.MAX_ARRAYS * 18
    check(lambda xp, *terms: sum(terms), *arrays)


def test_unfused_runs_one_kernel_per_operation():
    x = lt.asarray(random_array((9, 50), "float32"))
    with lt.unfused(), counted() as work:
        result = (lt.sqrt(abs(x[1:])) * 2).max(axis=1).eval()
    assert work.launches == 4
    assert_same(result, (lt.sqrt(abs(x[1:])) * 2).max(axis=1))


@pytest.mark.cpu_only
def test_new_sizes_offsets_and_scalars_reuse_a_kernel():
    def run(size, offset, factor):
        x = lt.asarray(np.arange(size * 100, dtype="float32"))
        rows = x.reshape(-1, 100)
        results = (
            x[offset:] * factor + 2,
            (x * factor).sum(),
            (rows + factor).max(axis=1),
            (rows * factor).sum(axis=0),
        )
        return [result.eval() for result in results]

    run(20, 1, 2)
    with counted() as work:
        for arguments in [(21, 0, 3), (333, 7, 0.5), (50_000, 64, -0.0)]:
            run(*arguments)
    assert (work.compiles, work.launches) == (0, 12)


def test_explain_describes_and_runs_nothing():
    x, y = lt.asarray(np.ones(1000, "float32")), lt.asarray(np.ones(1000, "float32"))
    with counted() as work:
        explanation = lt.explain(lt.sqrt(abs(x)) * y)
    assert work.launches == work.compiles == work.bytes_allocated == 0
    assert (
        str(explanation) == "kernel 1: map over 1000; reads 8,000 bytes, writes 4,000"
        " (unfused: 3 kernels read 16,000, write 12,000)\n  out0 = sqrt(abs(in0)) * in1"
    )
    assert "sqrt" in explanation.source
    assert lt.explain(x).kernels == ()


def test_a_reduction_whose_result_is_ignored_is_dropped():
    check(lambda xp, x: (x.max().argmax(), xp.isnan(x.sum(axis=1))), random_array((9, 40), "int32"))


def test_an_empty_tensor_may_be_evaluated_with_its_reader():
    x = lt.empty(50, "int32")
    x, twice = lt.eval(x, x * 2)
    assert_same(twice, x.numpy() * 2)


@pytest.mark.parametrize(("centres", "dimensions"), [(8, 2), (6, 3)])
def test_totals_for_a_few_short_vectors_share_one_pass(centres, dimensions):
    def moments(xp, points, means):
        offsets = points[:, None, :] - means
        return (offsets * offsets).sum(0) + offsets.max(0)

    arrays = random_array((1501, dimensions), "float64"), random_array((centres, dimensions), "float64", 1)
    (kernel,) = lt.explain(moments(lt, *map(lt.asarray, arrays))).kernels
    assert kernel.extents == (centres, 1501)
    check(moments, *arrays, rtol=1e-12)
