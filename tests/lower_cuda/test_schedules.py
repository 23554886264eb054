"""Every style of kernel on the host harness, through the real geometry and argument packing."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.gpu.device import gpu
from lazyt.ir.body import Body
from lazyt.ir.dtypes import FLOAT64
from lazyt.ir.kernel import Kernel, KernelOperand, Launch, Reference, Schedule, StrideClass
from lazyt.lower_cuda import arguments, geometry
from tests.harness.machine import ORDERS
from tests.lower_cuda.placing import placed, variants_used
from tests.lower_cuda.programs import CASES, whole
from tests.support import assert_same, counted

pytestmark = pytest.mark.cpu_only  # these bring their own GPU, or need none

LONG_INDEX_CASES = [
    "map, broadcast",
    "map of indices",
    "map, joined",
    "folded",
    "tiles, odd",
    "held, odd",
    "split, positions",
    "split columns in passes",
]


def run_case(cupy, name, orders):
    style, lanes, program, inputs = CASES[name]
    hosts = inputs()
    wanted, tensors = program(np, *hosts), [placed(cupy, host) for host in hosts]
    runs = [(order, program(lt, *tensors)) for order in orders]
    with variants_used() as used:
        for cupy.order, results in runs:
            lt.eval(*results)
            for number, (result, want) in enumerate(zip(results, wanted, strict=True)):
                assert_same(result, want, what=f"result {number} in order {cupy.order}")
    assert [(variant.style.value, variant.lanes) for variant in used] == [(style, lanes)]
    return used[0]


@pytest.mark.parametrize("name", CASES)
def test_any_order_of_threads_gives_numpys_answer(cupy, name):
    assert not run_case(cupy, name, ORDERS).long_index


@pytest.mark.parametrize("name", LONG_INDEX_CASES)
def test_long_indices_give_the_same(cupy, name, monkeypatch):
    monkeypatch.setattr(geometry, "SHORT_INDEX_LIMIT", 0)
    assert run_case(cupy, name, [None]).long_index


@pytest.mark.parametrize("order", ORDERS)
def test_writes_in_place_touch_only_their_target(cupy, order):
    def program(xp, x, y, square, totals):
        x[::-1] *= 3
        y += x[:40]
        square += y[:, None] * 2
        square -= xp.max(square, axis=1, keepdims=True)
        totals[...] = xp.sum(square - totals, axis=0)

    cupy.order = order
    hosts = [whole(1030)[2:], whole(120)[::3], whole(40, 48)[:, 4:44], whole(40)]
    tensors = [placed(cupy, host) for host in hosts]
    program(lt, *tensors)
    program(np, *hosts)
    for tensor, host in zip(tensors, hosts, strict=True):
        assert_same(tensor, host)


def test_a_misaligned_target_leaves_the_other_accesses_wide(cupy):
    host = whole(1031)
    target, source = placed(cupy, np.zeros(1032, "float32")[1:]), placed(cupy, host)
    with variants_used() as used:
        target[...] = source * 2
    assert [(variant.lanes, variant.unaligned) for variant in used] == [(4, (1,))]
    assert_same(target, host * 2)


def test_new_sizes_offsets_and_scalars_reuse_a_few_kernels(cupy, tmp_path, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path))
    host = whole(3000)
    x = placed(cupy, host)
    with counted() as growth:
        for start in range(20):
            part = slice(start, 50 + start * 97)
            assert_same(x[part] * start, host[part] * start)
            assert_same(lt.sum(x[part] + start), np.sum(host[part] + start))
    assert growth.compiles == 4  # each of the two, aligned and not


@pytest.mark.parametrize(("count", "scalars", "by_value"), [(127, 100, True), (127, 400, False)])
def test_arguments_of_any_size_reach_the_kernel(cupy, count, scalars, by_value):
    body = Body()
    total = body.add("load", FLOAT64, detail=0)
    for number in range(1, count):
        total = body("add", total, body.add("load", FLOAT64, detail=number))
    for number in range(scalars):
        total = body("subtract", body.add("scalar", FLOAT64, detail=number), total)
    operands = (KernelOperand(FLOAT64, (StrideClass.ANY,)),) * (count + 1)
    kernel = Kernel(
        Schedule.MAP, 1, 0, 0, operands, (FLOAT64,) * scalars, tuple(body.instructions), (total.number,)
    )
    references = [Reference(0, 8 * number, (8 * (2 + number),)) for number in range(count)]
    launch = Launch(kernel, (5,), (*references, Reference(1, 0, (16,))), ())
    assert arguments.by_value(kernel, geometry.arrange(launch, [0] * (count + 1)).variant) == by_value

    source, target = cupy.asarray(whole(700, dtype="f8")), cupy.asarray(np.zeros(10))
    values = whole(scalars, dtype="f8").tolist()
    gpu.prepare(launch)(*[source.data.ptr] * count, target.data.ptr, *values)
    want = sum(source.values[number :: 2 + number][:5] for number in range(count))
    for value in values:
        want = value - want
    assert_same(target.values[::2], want)
