"""Machine code for the CPU, from the caches in memory and on disk or else from LLVM."""

import hashlib
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import llvmlite.binding as llvm

from lazyt import ir, lower_cpu
from lazyt.ir.kernel import Kernel
from lazyt.lower_cpu import lowering, machine
from lazyt.lower_cpu.target import Target
from lazyt.runtime import disk_cache
from lazyt.runtime.counters import counters
from lazyt.runtime.timing import Work, observers, timed

MAX_KERNELS = 1024


@cache
def _generator_version() -> str:
    """A digest of the code that generates code, so that no edit of it can meet a stale entry."""
    digest = hashlib.sha256(repr(llvm.llvm_version_info).encode())
    for package in (ir, lower_cpu):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def load(
    name: str, source: Callable[[], str], target: Target, symbols: Sequence[str], kernel: Kernel | None = None
) -> Any:
    """Link the code that `name` fully describes. It stays loaded while the result is alive."""
    work = Work("compile", f"{kernel.schedule.value} kernel" if kernel else name, None, kernel=kernel)
    return (timed(_load, work) if observers else _load)(name, source, target, symbols)


def _load(name: str, source: Callable[[], str], target: Target, symbols: Sequence[str]) -> Any:
    key = f"{_generator_version()} {target} {name}"
    code = disk_cache.read(key)
    if code is None:
        code = machine.object_code(source(), target)
        disk_cache.write(key, code)
    return machine.link(code, *symbols)


@lru_cache(maxsize=MAX_KERNELS)
def load_kernel(kernel: Kernel, design: Target, target: Target) -> Any:
    """`design` chooses the vector width and the masks, and `target` the instructions."""

    def source() -> str:
        counters.compiles += 1
        return lowering.lower(kernel, design)

    return load(f"{design} {kernel!r}", source, target, lowering.SYMBOLS, kernel)
