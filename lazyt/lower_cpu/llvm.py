"""LLVM IR text to object code, and object code to callable addresses."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm

from lazyt.lower_cpu.target import Target, host

_lock = threading.RLock()  # a target machine and the JIT serve one thread at a time
_library_numbers = itertools.count()


@cache
def _target_machine(target: Target, level: int = 2) -> Any:
    if target.triple == host().triple:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
    else:
        llvm.initialize_all_targets()
        llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(target.triple).create_target_machine(
        cpu=target.cpu, features=target.features, opt=level, reloc="pic", codemodel="small"
    )


@cache
def _jit() -> Any:
    # JITLink keeps code beside its constants. RuntimeDyld maps them apart, and aborts at 2 GiB apart.
    return llvm.create_lljit_compiler(_target_machine(host()), use_jit_link=True, suppress_errors=True)


def _parse(source: str, target: Target) -> Any:
    module = llvm.parse_assembly(source)
    module.triple = target.triple
    module.data_layout = str(_target_machine(target).target_data)
    module.verify()
    return module


@contextmanager
def _in_source_order() -> Iterator[None]:
    """LLVM's scheduler would run the parts of a wide vector one after another, and expose their latency.

    The option belongs to the process, which may also use LLVM for Numba, so it is put back.
    """
    with _lock:
        llvm.set_option("", "-enable-misched=false")
        try:
            yield
        finally:
            llvm.set_option("", "-enable-misched=true")


def object_code(source: str, target: Target, is_optimised: bool = True) -> bytes:
    """Compile with no IR passes: the IR is already vector code, and passes double the time."""
    with _in_source_order():
        machine = _target_machine(target) if is_optimised else _target_machine(target, 0)
        return machine.emit_object(_parse(source, target))


def assembly(source: str, target: Target) -> str:
    with _in_source_order():
        return _target_machine(target).emit_assembly(_parse(source, target))


def link(code: bytes, *symbols: str) -> Any:
    """Load object code. The result maps each symbol to its address, and frees the code when it dies."""
    with _lock:
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol in symbols:
            library.export_symbol(symbol)
        return library.link(_jit(), f"lazyt{next(_library_numbers)}")
