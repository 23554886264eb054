"""Machine code for the CPU, from the caches in memory and on disk or else from LLVM.

A process that finds all its kernels on disk imports neither LLVM nor the code generator.
"""

import os
import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from lazyt import ir, lower_cpu
from lazyt.ir.kernel import Kernel
from lazyt.lower_cpu import target
from lazyt.lower_cpu.target import Target
from lazyt.runtime.counters import counters
from lazyt.runtime.timing import Work, timed
from lazyt.system import disk_cache, linker, resources
from lazyt.system.interrupts import uninterrupted
from lazyt.system.locks import compiling

MAX_KERNELS = 1024
SYMBOLS = ("units", "finish", "whole")  # of every kernel


def _sources(folder: str) -> bytes:
    parts = []
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.endswith(".py"):
            with open(entry, "rb", buffering=0) as file:
                parts.append(file.read())
        elif entry.name != "__pycache__" and entry.is_dir():
            parts.append(_sources(entry.path))
    return b"\0".join(parts)


def _generator_version() -> str | None:
    """A digest of the code that generates code, so that no edit of it can meet a stale entry."""
    try:
        sources = [_sources(package.__path__[0]) for package in (ir, lower_cpu)]
    except OSError:
        return None
    return disk_cache.digest(b"\0".join(sources)).hex() if all(sources) else None


_GENERATOR = _generator_version()  # None if the source cannot be read, and then the disk is not used


def _llvm_build() -> str:
    """Which LLVM would be loaded: llvmlite's version, and the identity of its library."""
    import llvmlite

    with os.scandir(os.path.join(llvmlite.__path__[0], "binding")) as entries:
        libraries = [entry.stat() for entry in entries if "llvmlite." in entry.name]
    return f"{llvmlite.__version__} {[(each.st_size, each.st_mtime_ns) for each in libraries]}"


def _processor() -> str | None:
    """As the system describes it, and as NumPy found it, which differs under an emulator."""
    model = resources.processor_model()
    found = getattr(np._core._multiarray_umath, "__cpu_features__", None)  # type: ignore[attr-defined]
    return f"{model} {found}" if model and found else None


def _ask_llvm() -> list[str]:
    from llvmlite.binding import llvm_version_info

    found = target.host()
    return [repr(llvm_version_info), found.triple, found.cpu, found.features]


@cache
def _toolchain() -> tuple[str, Target]:
    """LLVM's version and its view of this processor, which are kept on disk too."""
    with compiling:
        build, processor = _llvm_build(), _processor()
        key = f"host {_GENERATOR} {sys.platform} {build} {processor}"
        if processor and (kept := disk_cache.read(key)):
            version, *fields = kept.decode().split("\n")
        else:
            version, *fields = uninterrupted(_ask_llvm)
            if processor:
                disk_cache.write(key, "\n".join([version, *fields]).encode())
    return f"{build} {version}", Target(*fields)


def host() -> Target:
    """Equal to `target.host()`, which loads LLVM."""
    return _toolchain()[1]


def load(
    name: str, source: Callable[[], str], target: Target, symbols: Sequence[str], kernel: Kernel | None = None
) -> Any:
    """Link the code that `name` fully describes. It stays loaded while the result is alive."""
    work = Work("compile", f"{kernel.schedule.value} kernel" if kernel else name, None, kernel=kernel)
    return timed(_load, work)(name, source, target, symbols)


def _load(name: str, source: Callable[[], str], target: Target, symbols: Sequence[str]) -> Any:
    key = f"{_GENERATOR} {_toolchain()[0]} {target} {name}"
    with compiling:
        code = disk_cache.read(key) if _GENERATOR else None
        # A Ctrl-C could leave llvmlite's lock held, an object of LLVM's freed twice or a module half loaded.
        if code is None:
            code = uninterrupted(_compile, source, target, symbols == SYMBOLS)
            if _generator_is_unchanged(len(sys.modules)):
                disk_cache.write(key, code)
        try:
            return linker.link(code, *symbols)
        except linker.UnsupportedObjectError:
            return uninterrupted(_link_with_llvm, code, symbols)


@lru_cache(maxsize=1)
def _generator_is_unchanged(modules_loaded: int) -> bool:
    """After an upgrade under a running process, what it imports is not the generator in its keys."""
    return _GENERATOR is not None and _generator_version() == _GENERATOR


def _compile(source: Callable[[], str], target: Target, is_kernel: bool) -> bytes:
    """The thread pool's time is all in its atomics, so optimising it would only delay the first launch."""
    from lazyt.lower_cpu import llvm

    return llvm.object_code(source(), target, is_optimised=is_kernel)


def _link_with_llvm(code: bytes, symbols: Sequence[str]) -> Any:
    from lazyt.lower_cpu import llvm

    return llvm.link(code, *symbols)


@lru_cache(maxsize=MAX_KERNELS)
def load_kernel(kernel: Kernel, design: Target, target: Target) -> Any:
    """`design` chooses the vector width and the masks, and `target` the instructions."""

    def source() -> str:
        from lazyt.lower_cpu import lowering

        counters.compiles += 1
        return lowering.lower(kernel, design)

    return load(f"{design} {kernel!r}", source, target, SYMBOLS, kernel)
