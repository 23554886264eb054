"""Machine code for the CPU, from the caches in memory and on disk or else from LLVM.

A process that finds all its kernels on disk imports neither LLVM nor the code generator.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from lazyt import ir, lower_cpu
from lazyt.ir.kernel import Kernel
from lazyt.lower_cpu import shared_math, target
from lazyt.lower_cpu.shared_math import MathFunction
from lazyt.lower_cpu.target import Target
from lazyt.runtime.counters import counters
from lazyt.runtime.timing import Work, timed
from lazyt.system import disk_cache, linker, resources
from lazyt.system.interrupts import uninterrupted
from lazyt.system.locks import compiling

MAX_KERNELS = 1024
SYMBOLS = ("units", "finish", "whole")  # of every kernel
_MOST_THREADS = 8  # one thread writes the IR for all, which takes a sixth of the time
_MODULES_PER_THREAD = 6  # in one batch, which Ctrl-C waits for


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


class _Module(NamedTuple):
    name: str  # which fully describes its code
    source: Callable[[], str]
    target: Target

    @property
    def key(self) -> str:
        return f"{_GENERATOR} {_toolchain()[0]} {self.target} {self.name}"


class _Expected(threading.local):
    """The modules that this thread is about to load. One that must be compiled takes others along."""

    def __init__(self) -> None:
        self.modules: Iterator[_Module] = iter(())
        self.threads: Callable[[], int] = lambda: 1
        self.codes: dict[str, bytes] = {}  # of those that were taken along, by key


_expected = _Expected()
_loaded: set[int] = set()  # the hashes of recent keys, whose code is probably still in memory


@contextmanager
def expecting(
    kernels: Sequence[Kernel], design: Target, target: Target, threads: Callable[[], int]
) -> Iterator[None]:
    """These will be loaded in this order, so those that no cache has can be compiled side by side."""

    def modules() -> Iterator[_Module]:
        for kernel in dict.fromkeys(kernels):
            yield from (_math_module(each, design, target) for each in _math_of(kernel, design))
            yield _kernel_module(kernel, design, target)

    _expected.modules, _expected.threads = modules(), threads
    try:
        yield
    finally:
        _expected.modules, _expected.codes = iter(()), {}


def load(
    name: str,
    source: Callable[[], str],
    target: Target,
    symbols: Sequence[str],
    imports: dict[str, int] | None = None,
) -> Any:
    """Link the code that `name` fully describes. It stays loaded while the result is alive.

    It is not optimised, which for the thread pool's atomics would only delay the first launch.
    """
    return timed(_load, Work("compile", name, None))(
        _Module(name, source, target), symbols, imports or {}, False
    )


def _load(module: _Module, symbols: Sequence[str], imports: dict[str, int], is_optimised: bool = True) -> Any:
    key = module.key
    with compiling:
        code = _expected.codes.pop(key, None) or _from_disk(key) or _compiled(module, is_optimised)
        if len(_loaded) >= MAX_KERNELS:
            _loaded.clear()
        _loaded.add(hash(key))
        try:
            return linker.link(code, *symbols, imports=imports)
        except linker.UnsupportedObjectError:
            return uninterrupted(_link_with_llvm, code, symbols, imports)


def _from_disk(key: str) -> bytes | None:
    return disk_cache.read(key) if _GENERATOR else None


def _compiled(module: _Module, is_optimised: bool) -> bytes:
    threads = min(_expected.threads(), _MOST_THREADS) if is_optimised else 1
    batch = {module.key: module}
    for other in _expected.modules if threads > 1 else ():
        if hash(key := other.key) in _loaded or key in batch or key in _expected.codes:
            continue
        if code := _from_disk(key):
            _expected.codes[key] = code
        else:
            batch[key] = other
        if len(batch) >= threads * _MODULES_PER_THREAD:
            break
    # A Ctrl-C could leave llvmlite's lock held, an object of LLVM's freed twice or a module half loaded.
    codes = dict(zip(batch, uninterrupted(_compile, [*batch.values()], is_optimised, threads), strict=True))
    if _generator_is_unchanged(len(sys.modules)):
        for key, code in codes.items():
            disk_cache.write(key, code)
    code = codes.pop(module.key)
    _expected.codes.update(codes)
    return code


@lru_cache(maxsize=1)
def _generator_is_unchanged(modules_loaded: int) -> bool:
    """After an upgrade under a running process, what it imports is not the generator in its keys."""
    return _GENERATOR is not None and _generator_version() == _GENERATOR


def _compile(modules: list[_Module], is_optimised: bool, threads: int) -> list[bytes]:
    from lazyt.lower_cpu import llvm

    return llvm.object_codes([each.source for each in modules], modules[0].target, is_optimised, threads)


def _link_with_llvm(code: bytes, symbols: Sequence[str], imports: dict[str, int]) -> Any:
    from lazyt.lower_cpu import llvm

    return llvm.link(code, *symbols, imports=imports)


def _math_of(kernel: Kernel, design: Target) -> list[MathFunction]:
    return list(dict.fromkeys(shared_math.calls(kernel, design).values()))


def _math_module(function: MathFunction, design: Target, target: Target) -> _Module:
    return _Module(f"{design} {function.symbol}", partial(function.source, design), target)


def _kernel_module(kernel: Kernel, design: Target, target: Target) -> _Module:
    def source() -> str:
        from lazyt.lower_cpu import lowering

        counters.compiles += 1
        return lowering.lower(kernel, design)

    return _Module(f"{design} {kernel!r}", source, target)


@cache
def _load_math(function: MathFunction, design: Target, target: Target) -> Any:
    return _load(_math_module(function, design, target), [function.symbol], {})


@lru_cache(maxsize=MAX_KERNELS)
def load_kernel(kernel: Kernel, design: Target, target: Target) -> Any:
    """`design` chooses the vector width and the masks, and `target` the instructions."""

    def with_its_math() -> Any:
        math = {each.symbol: _load_math(each, design, target) for each in _math_of(kernel, design)}
        imports = {symbol: library[symbol] for symbol, library in math.items()}
        library = _load(_kernel_module(kernel, design, target), SYMBOLS, imports)
        library.math = math  # which stays loaded for as long
        return library

    return timed(with_its_math, Work("compile", f"{kernel.schedule.value} kernel", None, kernel=kernel))()
