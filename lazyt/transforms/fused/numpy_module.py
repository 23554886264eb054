"""What a fused or traced function sees in place of NumPy: the same, but new arrays are tensors."""

import operator
import sys
from collections.abc import Callable
from functools import partial, update_wrapper
from types import BuiltinFunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.functions import creation, ranges
from lazyt.functions.joining import stack
from lazyt.runtime.context import active
from lazyt.tensor.containers import leaves
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.fused.lazy_or_numpy import SMALL, Operation, is_understood, largest, perform
from lazyt.transforms.fused.proxy import LocalArray, can_hold, exported, fresh, is_traced, over

_NEVER_SHARED = (list, tuple, range, int, float, complex, np.generic)
_PLAIN_VALUES = {int, float, tuple, type, np.float64, np.int64}
_COMPILED_TYPES = ("CPUDispatcher", "cython_function_or_method", "fused_cython_function", "fortran")
_CONVERSIONS: dict[str, Callable[..., Tensor]] = {
    "array": lambda obj, dtype=None, subok=False, **options: creation.array(obj, dtype, **options),
    "asarray": creation.asarray,
    "asanyarray": creation.asarray,
    "ascontiguousarray": creation.ascontiguousarray,
    "asfortranarray": partial(creation.array, copy=None, order="F", ndmin=1),
}


def _wants_ordinary_tensors() -> bool:
    return is_traced() or (active.get().stays_lazy and not active.get().fused_call)


def _is_large(name: str, args: tuple[Any, ...]) -> bool:
    """Whether a constant array is worth leaving as an expression. A range is stored, as NumPy makes it."""
    if not args or name in ("arange", "linspace", "logspace"):
        return False
    shape = getattr(args[0], "shape", ()) if name.endswith("_like") else args[0]
    size = 1
    for extent in shape if type(shape) in (tuple, list) else [shape]:
        size *= operator.index(extent) if isinstance(extent, int | np.integer) else 1
    return size > SMALL


def _creator(name: str, make_tensor: Callable[..., Any] | None) -> Callable[..., Any]:
    make_array = getattr(np, name)

    def create(*args: Any, **keywords: Any) -> Any:
        call, is_ordinary = active.get().fused_call, _wants_ordinary_tensors()
        is_lazy = is_ordinary or (call and (call.device is not cpu or _is_large(name, args)))
        if make_tensor and is_lazy and all(map(is_understood, leaves((args, keywords)))):
            try:
                made = make_tensor(*args, **keywords)
            except TypeError:
                pass  # a dtype or an argument that only NumPy knows
            else:
                if is_ordinary:
                    return made
                if type(made) is Tensor:
                    return over(made._node)
        made = make_array(*args, **keywords)
        if is_ordinary:
            return _ordinary(made)
        return fresh(made, call.device) if call else made

    return update_wrapper(create, make_array)


def _ordinary(made: Any) -> Any:
    return creation.asarray(made) if can_hold(made) else made


def _stacked(value: Any) -> Any:
    return stack([_stacked(each) for each in value]) if isinstance(value, list | tuple) else value


def _converter(name: str) -> Callable[..., Any]:
    make_array, make_tensor = getattr(np, name), _CONVERSIONS[name]
    operation = Operation(make_array, largest, None, make_tensor)
    stacking = Operation(
        make_array, None, None, lambda rows, *rest, **options: make_tensor(stack(rows), *rest, **options)
    )

    def convert(*args: Any, **keywords: Any) -> Any:
        source = args[0] if args else None
        if type(source) is LocalArray:
            return perform(operation, args, keywords)
        if type(source) in (list, tuple) and source and all(type(each) is LocalArray for each in source):
            return perform(stacking, args, keywords)
        call, is_ordinary = active.get().fused_call, _wants_ordinary_tensors()
        if isinstance(source, Tensor) and (call or is_ordinary):
            return make_tensor(*args, **keywords)
        if is_ordinary and any(isinstance(each, Tensor) for each in leaves(source)):
            return make_tensor(_stacked(source), *args[1:], **keywords)
        made = make_array(*args, **keywords)
        # Memory that NumPy code can still write to must not be read lazily.
        is_new = isinstance(source, _NEVER_SHARED) or (
            isinstance(source, np.ndarray) and made is not source and not np.may_share_memory(made, source)
        )
        if is_new and is_ordinary:
            return _ordinary(made)
        return fresh(made, call.device) if is_new and call else made

    return update_wrapper(convert, make_array)


def _numpy_type(value: Any) -> type:
    if type(value) is LocalArray:
        return np.ndarray if value._array is None else type(value._array)
    if isinstance(value, Tensor):
        return value.dtype.type if value._node.form.is_scalar else np.ndarray
    return type(value)


def _isinstance(value: Any, classes: Any, /) -> bool:
    return isinstance(value, classes) or (
        isinstance(value, Tensor) and issubclass(_numpy_type(value), classes)
    )


def _type(*args: Any, **keywords: Any) -> type:
    return _numpy_type(args[0]) if len(args) == 1 and type(args[0]) is LocalArray else type(*args, **keywords)


def _isscalar(element: Any) -> bool:
    return element._node.form.is_scalar if isinstance(element, Tensor) else np.isscalar(element)


def _drawn(draw: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Random generators take an array for a list unless it is an ndarray, and then shuffle it wrongly."""
    given = (*args, *keywords.values()) if keywords else args
    if not _PLAIN_VALUES.issuperset(map(type, given)):
        if is_traced():
            return draw(*args, **keywords)
        args, keywords = (
            tuple(map(_as_local, args)),
            {name: _as_local(value) for name, value in keywords.items()},
        )
        return perform(Operation(draw, None, slice(None), _needs_ndarrays), args, keywords)
    made = draw(*args, **keywords)
    call = type(made) is np.ndarray and not is_traced() and active.get().fused_call
    return fresh(made, call.device) if call else made


class _GivenNdarrays:
    """A function that neither calls a hook nor converts its arguments."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __call__(self, /, *args: Any, **keywords: Any) -> Any:
        return self.__wrapped__(*map(_real, args), **{name: _real(each) for name, each in keywords.items()})


def _real(value: Any) -> Any:
    return exported(value) if type(value) is LocalArray else value


def _is_compiled(value: Any) -> bool:
    """Whether this is a function of Numba's, or of an extension module other than NumPy's and Python's."""
    kind = type(value)
    if kind is not BuiltinFunctionType and kind.__name__ not in _COMPILED_TYPES:
        return False
    package = (getattr(value, "__module__", "extension") or "builtins").partition(".")[0]
    return package != "numpy" and package not in sys.stdlib_module_names


def _as_local(value: Any) -> Any:
    return over(value.eval()._node) if type(value) is Tensor else value


def _needs_ndarrays(*args: Any, **keywords: Any) -> None:
    raise NotImplementedError


class _StandIn(ModuleType):
    def __getattr__(self, name: str) -> Any:
        value = vars(self)[name] = getattr(np, name)
        return value


_REPLACED: dict[str, Callable[..., Any]] = {
    **{
        name: _creator(name, getattr(creation, name))
        for stem in ("zeros", "ones", "empty", "full")
        for name in (stem, f"{stem}_like")
    },
    **{name: _creator(name, getattr(ranges, name)) for name in ("arange", "linspace", "logspace")},
    **{name: _creator(name, None) for name in ("eye", "identity", "tri", "indices", "geomspace", "fromiter")},
    **{name: _converter(name) for name in _CONVERSIONS},
    **{name: _GivenNdarrays(getattr(np, name)) for name in ("bmat", "frombuffer", "nditer")},
    "isscalar": _isscalar,
}
_stand_in = _StandIn("numpy")
vars(_stand_in).update(_REPLACED)
_BY_IDENTITY: dict[int, Any] = {
    id(np): _stand_in,
    id(isinstance): _isinstance,
    id(type): _type,
    **{id(getattr(np, name)): value for name, value in _REPLACED.items()},
}
_RANDOM_MODULES = ("numpy.random._generator", "numpy.random.mtrand")


def numpy_translation(value: Any, read: Callable[[], Any]) -> Any:
    """A `Translate` for numpy, the names imported from it, `isinstance`, `type` and compiled code."""
    found = _BY_IDENTITY.get(id(value))
    if found is not None:
        return found
    if (
        type(value) in (BuiltinFunctionType, MethodType)
        and type(value.__self__).__module__ in _RANDOM_MODULES
    ):
        return partial(_drawn, value)
    return _GivenNdarrays(value) if _is_compiled(value) else value
