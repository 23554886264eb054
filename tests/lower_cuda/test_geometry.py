"""Grids at full size, and past 2^31 elements, where the harness runs only the blocks that matter."""

from math import prod

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import lazyt as lt
from lazyt.devices.gpu.device import from_cuda_array_interface
from lazyt.lower_cuda import arguments, geometry, variants
from lazyt.tensor.tensor import wrap
from tests.harness.machine import machine
from tests.lower_cuda.placing import variants_used
from tests.lower_cuda.programs import planned
from tests.support import assert_same

pytestmark = pytest.mark.cpu_only  # these bring their own GPU, or need none

H100_THREADS = 132 * 2048


def untouched(shape, dtype="float32"):
    """A tensor of any size to plan with. There is no memory behind it."""
    itemsize = np.dtype(dtype).itemsize
    strides = [itemsize * prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return lt.asarray(np.lib.stride_tricks.as_strided(np.zeros(1, dtype), shape, strides))


def arranged(result):
    return [(launch, geometry.arrange(launch, [0] * len(launch.operands))) for launch in planned([result])]


@given(st.sampled_from([32, 64]), st.integers(0, 2**64), st.integers(0, 2**64), st.integers(0, 63))
@example(32, 2**31 - 1, 2**31 - 2, 0)
@example(32, 2**31 - 1, 2**30, 0)
@example(64, 2**63 - 1, 0, 0)
def test_division_by_multiplication_is_exact(bits, n, value, smaller):
    n, value = n % 2 ** (bits - 1), 1 + (value % (2 ** (bits - 1) - 1) >> smaller)
    _, multiplier, shift = arguments.divisor(value, bits)
    assert multiplier < 2**bits
    for each in (n, max(0, n // value * value - 1), n // value * value):
        assert (2 * each * multiplier) >> (bits + shift) == each // value


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("rows", [2**power for power in range(0, 27, 2)])
@pytest.mark.parametrize("passes", [1, 2])
def test_reductions_of_any_shape_fill_a_large_card(rows, axis, passes):
    x = untouched((rows, 2**26 // rows))
    result = lt.sum(x, axis=axis) if passes == 1 else x - lt.sum(x, axis=axis, keepdims=True)
    grids = [grid for launch, each in arranged(result) if prod(launch.extents) > 2**20 for grid in each.grids]
    working = [grid for grid in grids if not grid.entry.startswith("merge")]
    assert working and all(grid.blocks * grid.threads >= H100_THREADS // 3 for grid in working)


@pytest.mark.parametrize("size", [2**31 - 2**21, 2**31 - 1, 2**31 + 5, 2**36 + 1])
def test_a_large_map_is_covered_once(size):
    ((launch, chosen),) = arranged(untouched((size,)) + 1)
    (grid,), variant = chosen.grids, chosen.variant
    per_block = grid.threads * variant.lanes * variants.groups(launch.kernel, variant)
    assert (grid.blocks - 1) * per_block < size <= grid.blocks * per_block
    assert variant.long_index == (size > 2**31 - 2**21)


def test_a_grid_that_cannot_be_launched_is_refused():
    with pytest.raises(ValueError, match="too large for a GPU"):
        arranged(untouched((2**42,)) + 1)


def huge(cupy, shape, strides=None):
    """Bytes of which none may be touched until `allow` says so."""
    array = cupy.ndarray(shape, "u1", cupy.cuda.alloc(2**32 + 2**20), strides)
    return array.values, wrap(from_cuda_array_interface(array))


def test_the_last_blocks_of_a_map_past_four_billion_elements(cupy):
    values, x = huge(cupy, (2**32 + 4099,))
    cupy.select_blocks = lambda count: [range(1), range(count - 2, count)]
    for end in (values[:4096], values[-8192:]):
        machine().allow(end)
    x += 7
    assert (values[-2051:] == 7).all() and (values[:2048] == 7).all() and not values[2048:4096].any()


def test_a_few_elements_that_lie_far_apart(cupy):
    values, x = huge(cupy, (3, 20), (2**31, 1))
    machine().allow(values)
    values[...] = np.arange(60).reshape(3, 20)
    with variants_used() as used:
        assert_same(x[::-1] + 1, values[::-1] + 1)
        assert_same(lt.sum(x, axis=1), values.sum(axis=1))
    assert [variant.long_index for variant in used] == [True, True]


def test_a_position_past_two_billion(cupy):
    values, x = huge(cupy, (2**31 + 2**21 + 3,))
    machine().allow(values[-(2**21) :])
    values[-2] = 9
    # The parts that are skipped leave rubbish, whose value is below 9.
    cupy.select_blocks = lambda count: [range(count - 1, count)]
    assert lt.argmax(x.astype("i4")).item() == values.size - 2
