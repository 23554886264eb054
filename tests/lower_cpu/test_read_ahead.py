"""Prefetches change no result, so their addresses are checked."""

import ctypes
from types import SimpleNamespace

import numpy as np
import pytest

from lazyt.devices.cpu import compiler
from lazyt.ir.kernel import KernelOperand, StrideClass
from lazyt.lower_cpu.builder import I64, PTR, Builder
from lazyt.lower_cpu.geometry import READ_AHEAD
from lazyt.lower_cpu.read_ahead import ReadAhead

pytestmark = pytest.mark.cpu_only

PAGE = 4096


def prefetched(bits, lanes, steps):
    """The address that each step asks for, along float32 that begin at address 0."""

    def source():
        builder = Builder(compiler.host())
        with builder.function("run", [PTR]) as (output,):
            zero, operand = builder.constant(I64, 0), KernelOperand(np.dtype("float32"), (StrideClass.UNIT,))
            kernel = SimpleNamespace(operands=[operand], rank=1)
            frame = SimpleNamespace(
                builder=builder, lanes=lanes, zero=zero, kernel=kernel, setting=lambda _: zero + bits
            )
            ahead = ReadAhead(frame, 0)
            with builder.loop(0, steps) as step:
                cursor = SimpleNamespace(
                    at=lambda index: (index * 4).cast("inttoptr", "ptr"),
                    prefetch=lambda index, lanes, distance, is_due: builder.store(
                        index * 4 + distance, builder.offset(output, step.index * 8)
                    ),
                )
                ahead.prefetch(cursor, step.index * lanes)
        return builder.source()

    library = compiler.load(source(), source, compiler.host(), ["run"])
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(library["run"])((found := np.empty(steps, np.int64)).ctypes.data)
    return found


@pytest.mark.parametrize(("bits", "lanes"), [(1, 16), (2, 32), (2, 64)])
def test_each_step_of_the_next_block_is_fetched_once_with_its_pages_in_turn(bits, lanes):
    block, step = PAGE << bits, 4 * lanes
    found = prefetched(bits, lanes, 3 * block // step)
    assert sorted(found) == list(range(block, 4 * block, step))
    assert (found[: 2 << bits] - block).tolist() == [
        page * PAGE + turn * step for turn in (0, 1) for page in range(1 << bits)
    ]


def test_otherwise_they_follow_the_loads():
    assert prefetched(0, 32, 100).tolist() == [READ_AHEAD + 128 * step for step in range(100)]
