"""Python 3.14 keeps each value that is replaced through `f_locals` until the frame ends.

That protects borrowed references on the stack, where a debugger assigns at any moment. A region assigns only
what the code itself would have, so none is borrowed, and a loop must not keep every array that it has made.
"""

import ctypes
import sys


class _Frame(ctypes.Structure):
    """As in `pycore_frame.h`."""

    _fields_ = (
        ("head", ctypes.c_char * object.__basicsize__),
        *((name, ctypes.c_void_p) for name in ("back", "frame", "trace")),
        ("line", ctypes.c_int),
        ("flags", ctypes.c_char * 2),
        *((name, ctypes.c_void_p) for name in ("extra_locals", "locals_cache", "overwritten")),
    )


_release = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("Py_DecRef", ctypes.pythonapi))


def release_overwritten() -> None:
    """Those of the caller's frame."""
    frame = _Frame.from_address(id(sys._getframe(1)))
    if values := frame.overwritten:
        frame.overwritten = None
        _release(values)
