"""Prefetches change no result, so their addresses are checked."""

import ctypes

import numpy as np
import pytest

from lazyt.devices.cpu import compiler
from lazyt.lower_cpu.builder import PTR, Builder
from lazyt.lower_cpu.read_ahead import hop

pytestmark = pytest.mark.cpu_only

PAGE = 4096


def prefetched(bits, step, steps):
    """The address that each step asks for, from address 0 on."""

    def source():
        builder = Builder(compiler.host())
        with builder.function("run", [PTR]) as (output,), builder.loop(0, steps) as loop:
            address = loop.index * step
            wanted = address + hop(address.cast("inttoptr", "ptr"), step, address.like(bits))
            builder.store(wanted, builder.offset(output, loop.index * 8))
        return builder.source()

    library = compiler.load(source(), source, compiler.host(), ["run"])
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["run"])((found := np.empty(steps, np.int64)).ctypes.data)
    return found


@pytest.mark.parametrize(("bits", "step"), [(1, 64), (2, 128), (2, 256)])
def test_each_step_of_the_next_block_is_fetched_once_with_its_pages_in_turn(bits, step):
    block = PAGE << bits
    found = prefetched(bits, step, 3 * block // step)
    assert sorted(found) == list(range(block, 4 * block, step))
    assert (found[: 2 << bits] - block).tolist() == [
        page * PAGE + turn * step for turn in (0, 1) for page in range(1 << bits)
    ]
