"""Gives local arrays the operators, methods and attributes of an ndarray.

Loops over elements and rows spend their time here, so each common case has a path without the dispatcher.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import lru_cache, partial
from math import inf
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import dtypes, views
from lazyt.ir.node import VIEW
from lazyt.numpy_hooks.record import NumpyFunction
from lazyt.numpy_hooks.table import METHODS, record_of
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.handles import registry
from lazyt.tensor.containers import mapped
from lazyt.tensor.registry import RunsAs
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused.lazy_or_numpy import FIRST, SMALL, Operation, broadcast, joined, largest, perform
from lazyt.transforms.fused.proxy import (
    LocalArray,
    before_write,
    can_hold,
    exported,
    held,
    host,
    is_pending,
    is_traced,
    over,
)

_NUMBERS = {bool, int, float, complex, *(dtype.type for dtype in dtypes.ALL + dtypes.COMPLEX)}
_INTEGERS = {int, *(dtype.type for dtype in dtypes.INTEGERS)}
_BASIC = {slice, type(None), type(...), *_INTEGERS}
_ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and",
    "or",
    "xor",
    "lshift",
    "rshift",
)
_SHAPING = {"axis", "keepdims"}
_tracked, _ndarray = registry.references, np.ndarray


def _attach(name: str, value: Any) -> None:
    setattr(LocalArray, name, value)


def _result(value: Any) -> Any:
    return held(value) if can_hold(value) else value


def _small_operands(args: Sequence[Any], limit: float = SMALL) -> list[Any] | None:
    """Their ndarrays, if these are numbers and arrays in memory that cannot make a large result."""
    if not active.get().fused_call or is_traced():
        return None
    arrays, size, shape = [], 1, None
    for each in args:
        if type(each) is LocalArray:
            each = each._array
            if each is None:
                return None
            if each.shape != shape:
                size, shape = size * (each.size or 1), each.shape
        elif type(each) not in _NUMBERS:
            return None
        arrays.append(each)
    return arrays if size <= limit else None


def _binary(function: Callable[[Any, Any], Any], extent: Any, reflected: bool = False) -> Callable[..., Any]:
    operation, limit = Operation(function, extent, None), SMALL if extent else inf

    def method(self: LocalArray, other: Any) -> Any:
        args = (other, self) if reflected else (self, other)
        arrays = _small_operands(args, limit)
        return _result(function(*arrays)) if arrays else perform(operation, args, {})

    return method


def _in_place(function: Callable[[Any, Any], Any], extent: Any) -> Callable[..., Any]:
    operation = Operation(function, extent, FIRST)

    def method(self: LocalArray, other: Any) -> Any:
        arrays = _small_operands((self, other))
        if not arrays:
            return perform(operation, (self, other), {})
        if _tracked:
            before_write(arrays[0])
        function(*arrays)
        return self

    return method


def _unary(function: Callable[[Any], Any], extent: Any = largest) -> Callable[..., Any]:
    operation = Operation(function, extent, None)

    def method(self: LocalArray, *ignored: Any) -> Any:
        arrays = _small_operands((self,))
        return _result(function(*arrays)) if arrays else perform(operation, (self,), {})

    return method


for _name in (*_ARITHMETIC, "matmul"):
    _extent = None if _name == "matmul" else broadcast
    _attach(f"__{_name}__", _binary(getattr(operator, f"__{_name}__"), _extent))
    _attach(f"__r{_name}__", _binary(getattr(operator, f"__{_name}__"), _extent, reflected=True))
    _attach(f"__i{_name}__", _in_place(getattr(operator, f"__i{_name}__"), _extent))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    _attach(f"__{_name}__", _binary(getattr(operator, _name), broadcast))
for _name in ("neg", "pos", "abs", "invert"):
    _attach(f"__{_name}__", _unary(getattr(operator, _name)))
_attach("__divmod__", _binary(divmod, broadcast))
_attach("__rdivmod__", _binary(divmod, broadcast, reflected=True))
_attach("__copy__", _unary(copy))
_attach("__deepcopy__", _unary(copy))


def _is_basic(key: Any) -> bool:
    return _BASIC.issuperset(map(type, key)) if type(key) is tuple else type(key) in _BASIC


def _is_on_host(local: LocalArray) -> bool:
    return (local._array is not None or local._built.form.device is cpu) and not is_traced()


def _selected_size(local: LocalArray, key: Any) -> int:
    shape = local.shape
    return np.ndarray(shape, bool, b"\0", strides=(0,) * len(shape))[key].size


_VIEW = Operation(operator.getitem, largest, None)
_GATHER = Operation(operator.getitem, lambda shapes: broadcast(shapes[1:]), None)
_STORE = Operation(operator.setitem, largest, FIRST)
_SCATTER = Operation(operator.setitem, lambda shapes: largest(shapes[1:]), FIRST)


def _get(self: LocalArray, key: Any) -> Any:
    array = self._array
    if array is not None and not (open_traces and is_traced()):
        # Looking through a key takes longer than using it. Whatever follows an integer is left to NumPy.
        if type(key) is int or type(key[0] if type(key) is tuple and key else key) in _INTEGERS:
            value = array[key]
            if type(value) in _NUMBERS:
                return value
        elif _is_basic(key):
            value = array[key]
        else:
            return perform(_GATHER, (self, key), {})
        if not isinstance(value, _ndarray):
            return value
        return held(value) if active.get().fused_call else exported(held(value))
    if not _is_basic(key):
        return perform(_GATHER, (self, key), {})
    if not _is_on_host(self) or (is_pending(self) and _selected_size(self, key) >= min(self.size, SMALL)):
        return perform(_VIEW, (self, key), {})
    host(self)  # a small part is wanted, and probably the next one after it
    return _get(self, key)


def _set(self: LocalArray, key: Any, value: Any) -> None:
    array = self._array
    if array is not None and not (open_traces and is_traced()):
        source = value if type(value) in _NUMBERS else value._array if type(value) is LocalArray else None
        if source is not None and (
            type(key) is int
            or type(key[0] if type(key) is tuple and key else key) in _INTEGERS
            or _is_basic(key)
        ):
            if _tracked and _tracked[-1] is not self._unread:
                self._unread = before_write(array)
            array[key] = source
            return
    if not _is_basic(key):
        perform(_SCATTER, (self, key, value), {})
    elif not _is_on_host(self) or (array is None and self.size > SMALL and _selects_all(self, key)):
        perform(_STORE, (self, key, value), {})
    elif array is None:
        host(self)
        _set(self, key, value)
    elif isinstance(part := array[key], _ndarray) and part.size > SMALL:
        perform(_STORE, (held(part), ..., value), {})
    else:
        perform(_STORE._replace(extent=None), (self, key, value), {})


def _selects_all(local: LocalArray, key: Any) -> bool:
    return views.selects_everything(local._node.form, key if type(key) is tuple else (key,))


def _iterate(self: LocalArray) -> Iterator[Any]:
    if not _is_on_host(self):
        return Tensor.__iter__(self)
    array = host(self)
    return iter(array) if array.ndim < 2 else map(self.__getitem__, range(len(array)))


def _length(self: LocalArray) -> int:
    return Tensor.__len__(self) if self._array is None else len(self._array)


_attach("__getitem__", _get)
_attach("__setitem__", _set)
_attach("__iter__", _iterate)
_attach("__len__", _length)


def _extent_of(record: NumpyFunction) -> Any:
    if record.runs_as not in (RunsAs.FUSED, RunsAs.VIEW) or record.may_return_operand:
        # A look at the shape must not evaluate an array, so that is left to the engine.
        return largest if record.runs_as is RunsAs.METADATA and not record.writes else None
    return {"broadcast": broadcast, "outer": joined, None: largest}[record.combines]


@lru_cache(maxsize=1024)
def _operation(function: Callable[..., Any], method: str | None, count: int) -> Operation:
    """For a call with `count` positional arguments."""
    record = METHODS.get(method) if method else record_of(function)
    if record is None:
        return Operation(function)
    may_write = record.writes or record.written([...] * count, {})
    return Operation(function, _extent_of(record), slice(None) if may_write else None)


def _call(
    function: Callable[..., Any], method: str | None, args: Sequence[Any], keywords: dict[str, Any]
) -> Any:
    operation = _operation(function, method, len(args))
    is_simple = not operation.writes and operation.extent is not joined
    if is_simple and (not keywords or keywords.keys() <= _SHAPING):
        arrays = _small_operands(args, SMALL if operation.extent else inf)
        if arrays:
            result = function(*arrays, **keywords)
            if isinstance(result, tuple | list) and method != "tolist":
                given = dict(zip(map(id, arrays), args, strict=True))
                return mapped(lambda each: given[id(each)] if id(each) in given else _result(each), result)
            return args[0] if result is arrays[0] else _result(result)
    return perform(operation, args, keywords)


def _array_function(self: LocalArray, function: Any, types: Any, args: Any, keywords: Any) -> Any:
    def is_hidden(value: Any) -> bool:  # in a container that the dispatcher does not look into
        return not isinstance(value, list | tuple | str | Tensor | np.ndarray) and isinstance(value, Sequence)

    if args and type(args[0]) is not LocalArray and (is_hidden(args[0]) or _holds_objects(args[0])):
        args = (list(args[0]), *args[1:])
    return _call(function, None, args, keywords)


def _holds_objects(value: Any) -> bool:
    return type(value) is _ndarray and value.dtype == object and LocalArray in map(type, value.flat)


def _array_ufunc(self: LocalArray, ufunc: np.ufunc, how: str, *args: Any, **keywords: Any) -> Any:
    if how == "__call__" and not keywords and ufunc.nout == 1 and (arrays := _small_operands(args)):
        return _result(ufunc(*arrays))
    extent = None if ufunc.signature else {"__call__": broadcast, "outer": joined}.get(how, largest)
    function = ufunc if how == "__call__" else getattr(ufunc, how)
    return perform(Operation(function, extent, FIRST if how == "at" else None), args, keywords)


def _method(name: str) -> Callable[..., Any]:
    def function(array: Any, *args: Any, **keywords: Any) -> Any:
        return getattr(array, name)(*args, **keywords)

    def method(*args: Any, **keywords: Any) -> Any:
        result = _call(function, name, args, keywords)
        if name in ("resize", "setflags"):
            _changed_form(args[0])
        return None if name == "fill" else result

    method.__name__ = name
    return method


def _changed_form(local: LocalArray) -> None:
    if local._array is None:
        raise TypeError(
            f"the shape, dtype and flags of an array on {local.device} cannot be changed in place"
        )
    local._built = None


def _set_attribute(name: str, local: LocalArray, value: Any) -> None:
    perform(Operation(setattr, None, FIRST), (local, name, value), {})
    if name not in ("real", "imag", "flat"):
        _changed_form(local)


def _description(name: str) -> Callable[[LocalArray], Any]:
    of_node = getattr(Tensor, name).fget
    return lambda self: of_node(self) if self._array is None else getattr(self._array, name)


def _view(name: str) -> Callable[[LocalArray], Any]:
    operation = Operation(operator.attrgetter(name), largest, None)
    return lambda self: perform(operation, (self,), {})


def _from_host(name: str) -> Callable[..., Any]:
    def method(self: LocalArray, *args: Any, **keywords: Any) -> Any:
        if is_traced():
            return getattr(Tensor, name)(self, *args, **keywords)
        return getattr(host(self), name)(*args, **keywords)

    return method


def _as_array(self: LocalArray, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
    if is_traced():
        return np.asarray(Tensor.numpy(self), dtype, copy=copy)
    return np.asarray(host(self) if copy else exported(self), dtype, copy=copy)


def _base(self: LocalArray) -> Any:
    if self._array is None:
        return over(self._node.args[0]) if self._node.form.kind is VIEW else None
    return _result(self._array.base) if isinstance(self._array.base, _ndarray) else None


def _dlpack(self: LocalArray, **options: Any) -> Any:
    return (
        exported(self).__dlpack__(**options)
        if _is_on_host(self)
        else vars(Tensor)["__dlpack__"](self, **options)
    )


_attach("__array_function__", _array_function)
_attach("__array_ufunc__", _array_ufunc)
_attach("__array__", _as_array)
_attach("numpy", _as_array)
_attach("__buffer__", lambda self, flags: exported(self).data)
_attach("__bytes__", lambda self: bytes(host(self)))
_attach("__dlpack__", _dlpack)
for _name in ("bool", "int", "float", "complex", "index", "repr", "str", "format", "reduce"):
    _attach(f"__{_name}__", _from_host(f"__{_name}__"))
for _name in dir(np.ndarray):
    if not _name.startswith("_") and callable(getattr(np.ndarray, _name)):
        _attach(_name, _method(_name))
_attach("flush", _from_host("flush"))  # of a memmap
for _name in ("shape", "dtype", "strides", "ndim", "size", "itemsize", "nbytes"):
    _attach(_name, property(_description(_name), partial(_set_attribute, _name)))
for _name in ("T", "mT", "real", "imag"):
    _attach(_name, property(_view(_name), partial(_set_attribute, _name)))
for _name in ("flat", "data", "ctypes"):
    _getter = partial(lambda name, self: getattr(exported(self), name), _name)
    _attach(_name, property(_getter, partial(_set_attribute, _name)))
_attach("base", property(_base))
_attach("flags", property(lambda self: host(self).flags))
