"""The Python functions that start a loaded kernel, given its operands' addresses and then its scalars."""

import ctypes
import struct
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from lazyt.devices.cpu import compiler, threads
from lazyt.ir.kernel import Launch
from lazyt.lower_cpu import entries, geometry
from lazyt.runtime.buffers import allocate
from lazyt.system import cpython

# Each takes the packed arguments as bytes, which is quickest undeclared. The first releases the GIL.
_Entry, _BriefEntry = ctypes.CFUNCTYPE(None), ctypes.PYFUNCTYPE(None)
_THREAD_SCRATCH = 1 << 14  # bytes


class _Scratch(threading.local):
    """Memory for the partial results of the one launch that a thread can be in."""

    def __init__(self) -> None:
        self.scratch = np.empty(_THREAD_SCRATCH, np.uint8)
        self.scratch_address = self.scratch.ctypes.data


_this_thread = _Scratch()


@cache
def _spelled_out(count: int, has_scratch: bool, is_shared: bool) -> Callable[..., Callable[..., None]]:
    """With its parameters by name, since passing `*values` on takes as long as the foreign call."""
    values = ", ".join(f"v{number}" for number in range(count))
    entry, scratch = "pool.run" if is_shared else "alone", "thread.scratch_address" if has_scratch else "0"
    run = f"lambda {values}: {entry}(pack(address, {scratch}, {values}))"
    return eval(compile(f"lambda alone, pool, pack, address, thread: {run}", "<lazyt.launch>", "eval"), {})


class _Bound(bytes):
    owners: tuple[Any, ...]


@cache
def _built_in() -> Callable[[_Bound], Any]:
    host, imports = compiler.host(), {name: cpython.address(name) for name in entries.IMPORTS}
    library = compiler.load("entries", partial(entries.source, host), host, [entries.SYMBOL], imports)
    return cpython.binder("kernel", cpython.immortal(library)[entries.SYMBOL], cpython.TAKES_A_VECTOR)


def launcher(
    launch: Launch, whole: int | None, address: int, scratch_bytes: int, owners: tuple[Any, ...]
) -> Callable[..., None]:
    """`whole` is the kernel's, if one thread runs it all, and `address` that of its settings.

    The result keeps `owners` alive.
    """
    letters, is_brief = geometry.argument_letters(launch.kernel), geometry.is_brief(launch)
    is_small = scratch_bytes <= min(entries.SCRATCH_BYTES, _THREAD_SCRATCH)
    if whole and is_brief and is_small and len(letters) <= entries.MAX_ARGUMENTS:
        bound = _Bound(struct.pack("2n", whole, address) + letters.encode())
        bound.owners = owners
        return _built_in()(bound)
    alone = (_BriefEntry if is_brief else _Entry)(whole) if whole else None
    pack = struct.Struct(geometry.argument_format(launch.kernel)).pack

    def run_with_new_scratch(*values: Any) -> None:
        scratch = allocate(scratch_bytes)
        (alone or threads.pool.run)(pack(address, scratch.address, *values))

    run: Any = run_with_new_scratch
    if scratch_bytes <= _THREAD_SCRATCH:
        make = _spelled_out(len(letters), bool(scratch_bytes), not alone)
        run = make(alone, threads.pool, pack, address, _this_thread)
    run.owners = owners
    return run
