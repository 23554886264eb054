"""Which values cannot change, and which functions depend on nothing but their arguments."""

import builtins
import sys
from collections import OrderedDict, defaultdict, deque
from enum import Enum
from functools import lru_cache
from types import BuiltinFunctionType, CodeType, FunctionType, MethodDescriptorType, ModuleType
from typing import Any

import numpy as np

from lazyt.ir import dtypes
from lazyt.runtime.device import Device
from lazyt.transforms.capture.lookup import PURE_FUNCTIONS, special_method

ATOMS = frozenset([type(None), type(...), type(NotImplemented), bool, int, float, complex, str, bytes, range])
VIEWS = tuple(
    type(getattr(kind(), name)()) for kind in (dict, OrderedDict) for name in ("keys", "values", "items")
)
CONTAINERS: tuple[type, ...] = (tuple, list, dict, set, frozenset, deque, *VIEWS)

_PURE_MODULES = (
    "numpy.", "lazyt.", "math.", "cmath.", "_operator.", "itertools.", "einops.", "opt_einsum.",
    "array_api_compat.", "array_api_extra.", "scipy.special.", "scipy.linalg.", "scipy.fft.",
    "scipy.ndimage.", "scipy.signal.",
)  # fmt: skip
_IMPURE_MODULES = ("numpy.random.", "numpy.ma.", "numpy.testing.", "numpy.lib._npyio_impl.", "lazyt.reports.")
# Of those modules' functions and methods, these use files or settings, or reach memory without asking.
_IMPURE_NAMES = frozenset(
    """
    load save savez savez_compressed savetxt loadtxt genfromtxt fromfile fromregex tofile dump open_memmap
    seterr geterr seterrcall geterrcall setbufsize printoptions set_printoptions get_printoptions frombuffer
    nditer nested_iters bmat from_dlpack stats profile explain cluster synchronize set_num_threads
    get_num_threads set_workers set_backend set_global_backend info show_config
    """.split()  # noqa: SIM905
)
_PURE_BUILTINS = PURE_FUNCTIONS | {
    *(getattr(builtins, name) for name in ("sorted", "str", "repr", "format", "filter", "dict", "set")),
    *(frozenset, bytes, ord, chr, bin, hex, issubclass, object, OrderedDict, defaultdict),
}
_FIXED = (
    np.dtype,
    np.number,
    np.bool_,
    np.str_,
    np.finfo,
    np.iinfo,
    type,
    ModuleType,
    Enum,
    Device,
    CodeType,
)
_INDEX_TRICKS = frozenset(map(id, (np.r_, np.c_, np.s_, np.index_exp, np.mgrid, np.ogrid, np._NoValue)))
_ARRAY_DTYPES = frozenset(dtypes.ALL + dtypes.COMPLEX)


def is_plain_array(value: Any) -> bool:
    """Whether a tensor behaves as this does."""
    return type(value) in (np.ndarray, np.memmap) and value.dtype.newbyteorder("=") in _ARRAY_DTYPES


@lru_cache(maxsize=1024)
def _is_container_type(kind: type) -> bool:
    hooks = ("__getitem__", "__setitem__", "__iter__", "__len__", "__contains__", "__missing__", "__eq__")
    return issubclass(kind, CONTAINERS) and not any(special_method(kind, name) for name in hooks)


def is_container(value: Any) -> bool:
    """One of Python's own, or a subclass that is read in the same way."""
    return _is_container_type(type(value))  # type: ignore[arg-type]


def module_of(function: Any) -> str:
    """With a final dot. A wrapper has taken its `__module__` from another function."""
    if type(function) is FunctionType:
        return f"{function.__globals__.get('__name__')}."
    return f"{getattr(getattr(function, '__objclass__', function), '__module__', None)}."


def is_pure(function: Any) -> bool:
    """Whether it only computes on its arguments, if those run no code of their own."""
    kind = type(function)
    if kind is np.ufunc:
        return not function.__name__.endswith("(vectorized)")  # made by `frompyfunc`
    if isinstance(function, type) and issubclass(function, np.ndarray | BaseException):
        return function.__module__ == "builtins"
    if kind in (BuiltinFunctionType, type) and function in _PURE_BUILTINS:
        return True
    if getattr(function, "__objclass__", None) in (str, bytes, int, float, complex, slice, range):
        return True
    name = getattr(function, "__name__", None)
    if name is None or name in _IMPURE_NAMES:
        return False
    module = module_of(function)
    if module == "collections." and name in ("_replace", "_asdict"):  # of named tuples
        return True
    return module.startswith(_PURE_MODULES) and not module.startswith(_IMPURE_MODULES)


def is_constant(value: Any) -> bool:
    """Whether `exactly(value)` says all that can be read from it, a class's or module's attributes aside."""
    kind = type(value)
    if kind in ATOMS or issubclass(kind, _FIXED) or id(value) in _INDEX_TRICKS:
        return True
    if kind in (tuple, frozenset):
        return all(map(is_constant, value))
    if kind is slice:
        return is_constant((value.start, value.stop, value.step))
    if kind is BuiltinFunctionType:
        return is_constant(value.__self__)
    if kind in (np.ufunc, MethodDescriptorType, type(object.__init__)):
        return True
    if not (kind is FunctionType or kind.__module__.startswith("numpy")) or not is_pure(value):
        return False
    if kind is FunctionType and not value.__closure__:
        return True
    # A closure that a library has made for the user holds the user's state.
    is_exported = getattr(sys.modules.get(value.__module__), value.__name__, None) is value
    return is_exported and f"{value.__module__}.".startswith(_PURE_MODULES)


def exactly(value: Any) -> tuple[Any, ...]:
    """A key that tells apart the equal values that compute differently: 1, 1.0 and True; 0.0 and -0.0."""
    kind = type(value)
    if issubclass(kind, float | complex | np.inexact):
        return kind, np.asarray(value).tobytes()
    if kind is slice or kind is range:
        return kind, *map(exactly, (value.start, value.stop, value.step))
    if kind is tuple or kind is frozenset:  # a set's order shows when it is iterated
        return kind, *map(exactly, value)
    return (kind, value) if is_constant(value) else (kind,)
