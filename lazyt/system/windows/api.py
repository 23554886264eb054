"""The system's libraries. ctypes passes a Python int as 32 bits, so pointers and sizes are wrapped."""

import ctypes

# Objects of our own, whose declared types no other package shares.
kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
kernel32.VirtualAlloc.restype = kernel32.CreateFileW.restype = ctypes.c_void_p

THIS_PROCESS = ctypes.c_void_p(-1)


def last_error() -> OSError:
    return ctypes.WinError(ctypes.get_last_error())


def checked(result: int | None) -> int:
    """For the functions that fail with zero."""
    if not result:
        raise last_error()
    return result
