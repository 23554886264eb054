"""Calls into CPython's own C interface, and built-in functions made from machine code."""

import ctypes
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

TAKES_NOTHING, TAKES_A_VECTOR = 0x04, 0x80  # METH_NOARGS and METH_FASTCALL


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


def binder(name: str, code: int, convention: int) -> Callable[[Any], Any]:
    """From an object to a built-in method of it, whose C function is at `code`."""
    definition = immortal(_MethodDefinition(name.encode(), code, convention))
    new = function("PyCFunction_NewEx", ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)
    return lambda owner: new(ctypes.addressof(definition), owner, None)


def blank_maker(kind: type[T]) -> Callable[[], T]:
    """`object.__new__(kind)` for a class with only slots, in half the time: its bare allocator."""
    assert not kind.__dictoffset__
    return binder("blank", address("PyType_GenericAlloc"), TAKES_NOTHING)(kind)
