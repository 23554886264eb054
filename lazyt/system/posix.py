"""Linux and macOS."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at ten times the cost
import ctypes
import mmap
import os
import stat
from functools import cache

RAISING_SIGNALS = (_signal.SIGINT, _signal.SIGTERM, _signal.SIGALRM)  # those whose handlers commonly raise

register_at_fork = os.register_at_fork


# Cores and memory


def allowed_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def physical_memory() -> int:
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def available_memory() -> int | None:
    """Linux says it in a file instead, and macOS has no such number."""
    return None


def processor_model() -> str | None:
    """Linux says it in a file instead."""
    return None


# Loading code


@cache
def _process() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def c_function(name: str) -> int | None:
    """The address of a function that generated code calls."""
    function = getattr(_process(), name, None)
    return function and ctypes.c_void_p.from_buffer(function).value


class Executable:
    """Code at a page's start, never writable once it can run, and unmapped when this object dies."""

    def __init__(self, code: bytes) -> None:
        self._memory = mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
        self._memory.write(code)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._memory))
        start, size = ctypes.c_void_p(self.address), ctypes.c_size_t(len(code))
        if _process().mprotect(start, size, mmap.PROT_READ | mmap.PROT_EXEC):
            number = ctypes.get_errno()
            raise OSError(number, f"cannot make a kernel's memory executable: {os.strerror(number)}")


# Scripts


def places_of_script(argument: str) -> tuple[str, str]:
    """What `python argument` makes its absolute path, and the first folder for imports."""
    path = os.path.join(os.getcwd(), argument)
    return path, "" if argument == "-" else os.path.dirname(os.path.realpath(path))


# Files that only this user can change


def user_id() -> str:
    return str(os.geteuid())


def _is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


def is_private_file(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    return stat.S_ISREG(status.st_mode) and _is_private(status)


def is_private_folder(path: str, *, follow_link: bool) -> bool:
    status = os.stat(path, follow_symlinks=follow_link)
    return stat.S_ISDIR(status.st_mode) and _is_private(status)


def make_private_folder(path: str) -> None:
    """One that exists is left as it is."""
    os.makedirs(path, 0o700, exist_ok=True)


def open_safely(path: str, flags: int) -> int:
    """An opener that follows no link, waits for no pipe, and makes files that only we can read."""
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o600)
