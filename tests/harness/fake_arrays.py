"""Stand-ins for CuPy's arrays and library functions. NumPy does the work, in the harness's memory."""

from functools import partial
from types import ModuleType

import numpy as np

from tests.harness import refusals
from tests.harness.machine import machine


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem, self.ptr = mem, mem.ptr + offset


class UnownedMemory:
    def __init__(self, ptr, size, owner, device_id):
        self.ptr, self.size, self.owner, self.device_id = ptr, size, owner, device_id


class Array:
    """The base of each stand-in's `ndarray`, which adds `_cupy`. `values` shows its memory to tests."""

    def __init__(self, shape, dtype, memptr, strides=None):
        self.data = memptr
        is_null = not machine().holds(memptr.ptr)
        assert not is_null or 0 in shape
        self.values = np.empty(shape, dtype) if is_null else machine().view(memptr.ptr, shape, dtype, strides)

    def get(self):
        return self.values.copy("K")

    @property
    def __cuda_array_interface__(self):
        return self.values.__array_interface__ | {"stream": self._cupy.cuda.get_current_stream().ptr or 1}

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed")

    def __array_ufunc__(self, ufunc, method, *args, **keywords):
        """It takes anything with the CUDA array interface, and always gives one of its own kind."""
        args = [self._borrowed(each) if hasattr(each, "__cuda_array_interface__") else each for each in args]
        return getattr(getattr(self._cupy, ufunc.__name__), method)(*args, **keywords)

    def __array_function__(self, function, types, args, keywords):
        if not all(issubclass(each, Array) for each in types):
            return NotImplemented
        return getattr(self._cupy, function.__name__)(*args, **keywords)

    def _borrowed(self, owner):
        described = owner.__cuda_array_interface__
        memory = MemoryPointer(UnownedMemory(described["data"][0], 0, owner, self.data.mem.device_id), 0)
        return type(self)(described["shape"], described["typestr"], memory, described["strides"])

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return _member(self, name)


def _member(array, name):
    refusals.check_name(f"ndarray.{name}")
    if callable(getattr(array.values, name)):
        return partial(_Library(array._cupy, f"ndarray.{name}", getattr(np.ndarray, name)), array)
    return _call(array._cupy, getattr, (array, name), {})


def _special_method(name):
    return lambda self, *args: _member(self, name)(*args)


_BINARY = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "matmul", "and", "or", "xor"]
_OTHERS = [
    "getitem",
    "setitem",
    "len",
    "bool",
    "int",
    "float",
    "neg",
    "invert",
    "eq",
    "ne",
    "lt",
    "le",
    "gt",
    "ge",
]
for _name in [*_BINARY, *(f"r{name}" for name in _BINARY), *_OTHERS]:
    setattr(Array, f"__{_name}__", _special_method(f"__{_name}__"))
Array.view = _special_method("view")  # lazyt looks for it on the class


def uploaded(cupy, values):
    strides = np.empty_like(values).strides
    array = cupy.ndarray(values.shape, values.dtype, cupy.cuda.alloc(values.nbytes), strides)
    array.values[...] = values
    return array


def _call(cupy, function, args, keywords):
    given = []

    def unwrapped(value):
        if isinstance(value, np.ndarray):
            raise TypeError("Unsupported type <class 'numpy.ndarray'>")  # as in CuPy
        if type(value) in (tuple, list):
            return type(value)(map(unwrapped, value))
        if isinstance(value, Array):
            given.append(value)
            return value.values
        return value

    def wrapped(value):
        if isinstance(value, tuple | list):
            return getattr(value, "_make", type(value))(map(wrapped, value))
        if not isinstance(value, np.ndarray | np.generic):
            return value
        value = np.asarray(value)
        if not machine().holds(value.ctypes.data):
            return uploaded(cupy, value)
        memory = UnownedMemory(value.ctypes.data, 0, given, cupy.runtime.getDevice())
        return cupy.ndarray(value.shape, value.dtype, MemoryPointer(memory, 0), value.strides)

    return wrapped(function(*unwrapped(args), **{name: unwrapped(each) for name, each in keywords.items()}))


class _Library:
    """One of NumPy's functions or modules, on the stand-in's arrays, as far as CuPy has it."""

    def __init__(self, cupy, path, original):
        self._cupy, self._path, self._original = cupy, path, original

    def __call__(self, *args, **keywords):
        refusals.check_call(self._path, self._original, args, keywords, lambda each: isinstance(each, Array))
        return _call(self._cupy, self._original, args, keywords)

    def __getattr__(self, name):
        return library_member(self._cupy, f"{self._path}.{name}", getattr(self._original, name))


def library_member(cupy, path, original):
    refusals.check_name(path)
    is_function = callable(original) and not isinstance(original, type)
    return _Library(cupy, path, original) if is_function or isinstance(original, ModuleType) else original
