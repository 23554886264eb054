"""The few functions of CPython's own C interface that lazyt calls."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

_TAKES_NO_ARGUMENTS = 4  # METH_NOARGS


def address(name: str) -> int:
    return ctypes.cast(getattr(ctypes.pythonapi, name), ctypes.c_void_p).value or 0


def function(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


def immortal(thing: T) -> T:
    """For what C code still reads while the interpreter takes everything else apart."""
    function("Py_IncRef", None, ctypes.py_object)(thing)
    return thing


class _MethodDefinition(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("code", ctypes.c_void_p),
        ("flags", ctypes.c_int),
        ("documentation", ctypes.c_char_p),
    )


_BLANK = immortal(_MethodDefinition(b"blank", address("PyType_GenericAlloc"), _TAKES_NO_ARGUMENTS))


def blank_maker(kind: type[T]) -> Callable[[], T]:
    """`object.__new__(kind)` for a class with only slots, in half the time: its bare allocator."""
    assert not kind.__dictoffset__
    bound = function(
        "PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
    )
    return bound(ctypes.addressof(_BLANK), kind, None)
