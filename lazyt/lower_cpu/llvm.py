"""LLVM IR text to object code, and object code to callable addresses."""

import ctypes
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from queue import PriorityQueue
from typing import Any

import llvmlite.binding as llvm
from llvmlite.binding import ffi

from lazyt.lower_cpu.target import Target, host

_lock = threading.RLock()  # a target machine and the JIT serve one thread at a time
_library_numbers = itertools.count()
_STACK_BYTES = 8 << 20  # LLVM recurses, whatever size the program chose for its own threads

# Each with our value. The usual one is the opposite.
_OPTIONS = {
    # The scheduler would run the parts of a wide vector one after another, and expose their latency.
    "enable-misched": False,
    # These take a third of the time, and gain nothing on loops that have one index for all their arrays.
    "disable-lsr": True,
    "disable-cgp": True,
    "disable-post-ra": True,
}


@cache
def _target_machine(target: Target, level: int, thread: int) -> Any:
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
    return llvm.create_lljit_compiler(_target_machine(host(), 2, 0), use_jit_link=True, suppress_errors=True)


@contextmanager
def _parsed(source: str, target: Target) -> Iterator[Any]:
    """In a context of its own, which one thread can work in and which takes its constants with it."""
    with llvm.create_context() as context, llvm.parse_assembly(source, context) as module:
        module.triple = target.triple
        module.data_layout = str(_target_machine(target, 2, 0).target_data)
        module.verify()
        yield module


@contextmanager
def _with_our_options() -> Iterator[None]:
    """Options belong to the process, which may also use LLVM for Numba, so they are put back."""
    with _lock:
        for name, value in _OPTIONS.items():
            llvm.set_option("", f"-{name}={value:d}")
        try:
            yield
        finally:
            for name, value in _OPTIONS.items():
                llvm.set_option("", f"-{name}={not value:d}")


def _emitted(machine: Any, module: Any) -> bytes:
    """`machine.emit_object(module)` without llvmlite's one lock, as these share nothing with others."""
    emit = ffi.lib.LLVMPY_TargetMachineEmitToMemory
    with ffi.OutputString() as error:
        if not (buffer := getattr(emit, "_cfn", emit)(machine, module, 1, error)):
            raise RuntimeError(str(error))
    try:
        return ctypes.string_at(ffi.lib.LLVMPY_GetBufferStart(buffer), ffi.lib.LLVMPY_GetBufferSize(buffer))
    finally:
        ffi.lib.LLVMPY_DisposeMemoryBuffer(buffer)


def _started(work: Callable[[Any], None], arguments: Sequence[Any]) -> list[threading.Thread]:
    """A thread for each argument, as far as the system gives any."""
    started = []
    for argument in arguments:
        thread = threading.Thread(target=work, args=(argument,), name="lazyt compiler")
        chosen = threading.stack_size(_STACK_BYTES)
        with suppress(RuntimeError):
            thread.start()
            started.append(thread)
        threading.stack_size(chosen)
    return started


def object_codes(
    sources: Sequence[Callable[[], str]], target: Target, is_optimised: bool = True, threads: int = 1
) -> list[bytes]:
    """Compile with no IR passes: the IR is already vector code, and passes double the time.

    Other threads compile each source while this one writes the next.
    """
    codes: dict[int, bytes] = {}
    modules: list[Any] = []
    errors: list[Exception] = []
    longest_first: PriorityQueue[tuple[int, int]] = PriorityQueue()

    def work(machine: Any) -> None:
        while (number := longest_first.get()[1]) < len(sources):
            try:
                codes[number] = _emitted(machine, modules[number])
            except Exception as error:
                errors.append(error)

    with _with_our_options(), ExitStack() as stack:
        own, *machines = (
            _target_machine(target, 2 * is_optimised, thread) for thread in range(min(threads, len(sources)))
        )
        others = _started(work, machines)
        try:
            for number, source in enumerate(sources):
                modules.append(stack.enter_context(_parsed(text := source(), target)))
                longest_first.put((-len(text), number))
        finally:
            for _ in range(len(others) + 1):
                longest_first.put((0, len(sources)))  # which ends a thread's work
            work(own)
            for thread in others:
                thread.join()
    if errors:
        raise errors[0]
    return [codes[number] for number in range(len(sources))]


def object_code(source: str, target: Target, is_optimised: bool = True) -> bytes:
    return object_codes([lambda: source], target, is_optimised)[0]


def assembly(source: str, target: Target) -> str:
    with _with_our_options(), _parsed(source, target) as module:
        return _target_machine(target, 2, 0).emit_assembly(module)


def link(code: bytes, *symbols: str, imports: Mapping[str, int] | None = None) -> Any:
    """Load object code. The result maps each symbol to its address, and frees the code when it dies."""
    with _lock:
        library = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
        for symbol, address in (imports or {}).items():
            library.import_symbol(symbol, address)
        for symbol in symbols:
            library.export_symbol(symbol)
        return library.link(_jit(), f"lazyt{next(_library_numbers)}")
