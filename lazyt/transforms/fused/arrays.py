"""Operations on arrays, as the tracer meets them: steps of the recipe, or views in the prologue."""

import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.ir import dtypes
from lazyt.ir.dtypes import DType
from lazyt.ir.numpy_version import NUMBERS_ARE_WEAK_IN_METHODS
from lazyt.numpy_hooks.table import METHODS, record_of
from lazyt.tensor.registry import RunsAs
from lazyt.transforms.fused.recipe import Given, Recipe, RecipeStep, Result, Source
from lazyt.transforms.fused.sketching import Sketch
from lazyt.transforms.fused.values import Boundary, Built, Labelled, Pending, Prologue, Real, Traced, Unsized

MAX_STEPS = 600

_DTYPES = {dtype.char: dtype for dtype in dtypes.ALL + dtypes.COMPLEX}
SCALAR_TYPES = frozenset(dtype.type for dtype in _DTYPES.values())
INTEGER_TYPES = frozenset([int, *(dtype.type for dtype in dtypes.INTEGERS)])
# The Python numbers that take a dtype of each kind.
_FITTING: dict[str, list[type]] = {"i": [int], "u": [int], "f": [int, float], "c": [int, float, complex]}
_WORDS = (str, bool, type(None), type(...))
_OTHER_BYTE_ORDER = ">!" if sys.byteorder == "little" else "<"
_LAZY = (RunsAs.FUSED, RunsAs.FUSED_IF_SMALL, RunsAs.VIEW)
_NEED_LIKE = {
    np.arange,
    np.array,
    np.asarray,
    np.ascontiguousarray,
    np.empty,
    np.eye,
    np.full,
    np.identity,
    np.ones,
}
# A memmap gives plain arrays from these, and from ufuncs. From most others it gives its own kind.
_PLAIN_FROM_MEMMAP = {"all", "any", "argmax", "argmin", "max", "min", "prod", "sum", "where"}
OPERATORS: dict[Any, np.ufunc] = {
    operator.add: np.add, operator.sub: np.subtract, operator.mul: np.multiply,
    operator.truediv: np.true_divide, operator.floordiv: np.floor_divide, operator.mod: np.remainder,
    operator.pow: np.power, operator.and_: np.bitwise_and, operator.or_: np.bitwise_or,
    operator.xor: np.bitwise_xor, operator.lshift: np.left_shift, operator.rshift: np.right_shift,
    operator.lt: np.less, operator.le: np.less_equal, operator.gt: np.greater, operator.ge: np.greater_equal,
    operator.eq: np.equal, operator.ne: np.not_equal, operator.neg: np.negative, operator.pos: np.positive,
    operator.invert: np.invert, abs: np.absolute,
}  # fmt: skip
IN_PLACE: dict[Any, Any] = {
    getattr(operator, f"i{each.__name__.rstrip('_')}"): each
    for each in OPERATORS
    if hasattr(operator, f"i{each.__name__.rstrip('_')}")
}


def _is_like(dtype: DType, canonical: DType) -> bool:
    """An unpickled array has a dtype object of its own."""
    return dtype == canonical and dtype.char == canonical.char and dtype.metadata is None


def _method(name: str) -> Callable[..., Any]:
    def call(array: Any, /, *args: Any, **keywords: Any) -> Any:
        return getattr(array, name)(*args, **keywords)

    call.__name__ = name
    return call


def is_numpys_ufunc(function: Any) -> bool:
    """And not one that calls Python for each element."""
    modules = np, sys.modules.get("scipy.special._ufuncs")
    return type(function) is np.ufunc and any(
        getattr(each, function.__name__, None) is function for each in modules
    )


class Arrays:
    def __init__(self, prologue: Prologue, opened: Callable[[Real], Built]) -> None:
        self.opened = opened  # gives the items of a tuple, list or slice that exists
        self.prologue, self.recipe, self.sketch = prologue, Recipe(), Sketch()
        self.traced: dict[Source, Traced] = {}
        # By their steps, the views that a function reads from a labelled result, such as its `.values`.
        self.lent: dict[int, tuple[Callable[[Any], Any], Labelled]] = {}
        self._settings: list[Real] = []
        # Views in the prologue, whose dtype and rank follow from the whole's.
        self._parts: dict[Real, Real] = {}

    def is_array(self, value: Traced) -> bool:
        if isinstance(value, Real):
            return self.prologue.type_of(value) in (np.ndarray, np.memmap)
        return isinstance(value, Pending)

    def is_among(self, values: Any) -> bool:
        """Whether there is an array among them, or in the containers that the region made."""
        return any(
            self.is_among(each.items if each.kind is not dict else each.items.values())
            if isinstance(each, Built)
            else self.is_array(each)
            for each in values
        )

    def sketch_of(self, array: Traced) -> Any:
        return self.sketch.values[self.source_of(array)]

    # Operands

    def source_of(self, array: Traced) -> Source:
        if isinstance(array, Pending):
            return Result(array.step)
        assert isinstance(array, Real)
        prologue, value = self.prologue, array.value
        source = Given(prologue.export(array))
        if source not in self.traced:
            dtype = _DTYPES.get(value.dtype.char)
            if dtype is None or not _is_like(value.dtype, dtype):
                prologue.guard(f"{array.name}.dtype == {prologue.constant(value.dtype).name}")
                raise Boundary("no kernel takes this dtype")
            wanted, is_like = prologue.constant(dtype).name, prologue.constant(_is_like).name
            whole = self._parts.get(array, array).name
            prologue.guard(f"{whole}.dtype is {wanted} or {is_like}({whole}.dtype, {wanted})")
            if array not in self._parts:
                prologue.guard(f"{array.name}.ndim == {value.ndim}")
            self.traced[source] = array
            self.recipe.arrays.append(source.place)
            self.sketch.add_array(source.place, value)
        return source

    def _number(self, number: Real, dtype: DType | None = None) -> Source:
        """As a parameter of kernels. A Python number takes `dtype` in the prologue, which may raise."""
        if dtype is not None:
            converted = f"{self.prologue.constant(dtype.type).name}({number.name})"
            number = self.prologue.read(converted, dtype.type(number.value), has_known_type=True)
        source = Given(self.prologue.export(number))
        if source.place in self.recipe.settings:
            source = Given(self.prologue.export(self.prologue.read(number.name, number.value)))
        if source not in self.traced:
            self.traced[source] = number
            self.recipe.numbers.append(source.place)
            self.sketch.add_number(source.place, number.value)
        return source

    def _is_varying(self, value: Traced, *kinds: type) -> bool:
        return isinstance(value, Real) and not value.is_fixed and self.prologue.type_of(value) in kinds

    def _operand(self, value: Traced, dtype: DType | None = None) -> Any:
        """An array or a number to compute with. `dtype` is what a Python number would become, if known."""
        if self._is_varying(value, *SCALAR_TYPES):
            return self._number(value)  # type: ignore[arg-type]
        if dtype is not None and self._is_varying(value, *_FITTING.get(dtype.kind, ())):
            return self._number(value, dtype)  # type: ignore[arg-type]
        return self._argument(value)

    def _argument(self, value: Traced) -> Any:
        """As a step has it. Numbers here may decide shapes or short cuts, so each value is compiled for."""
        prologue = self.prologue
        if self.is_array(value):
            return self.source_of(value)
        if isinstance(value, Built) and value.kind is not dict:
            items = list(map(self._argument, value.items))
            return slice(*items) if value.kind is slice else value.kind(items)
        if not isinstance(value, Real):
            raise Boundary("an argument is not understood")
        kind = prologue.type_of(value)
        if kind in (tuple, list, slice):
            return self._argument(self.opened(value))
        if kind in (int, float, complex) or kind in SCALAR_TYPES:
            return value.value if value.is_fixed else self._setting(value)
        if kind in _WORDS:
            if kind is str and (
                value.value[:1] in _OTHER_BYTE_ORDER or value.value in "qQ" or "longl" in value.value
            ):
                raise Boundary("no kernel takes this dtype")
            return prologue.same_value(value)
        if kind is type or isinstance(value.value, np.dtype):
            dtype = np.dtype(prologue.same_object(value))
            if dtype.char in _DTYPES and _is_like(dtype, _DTYPES[dtype.char]):
                return value.value
        raise Boundary("an argument is not understood")

    def _setting(self, number: Real) -> Source:
        source = Given(self.prologue.export(number))
        if source.place in self.recipe.numbers:
            source = Given(self.prologue.export(self.prologue.read(number.name, number.value)))
        if source.place not in self.recipe.settings:
            self.recipe.settings.append(source.place)
            self._settings.append(number)
            self.sketch.values[source] = number.value
        return source

    def _spelled_index(self, key: Traced) -> tuple[str, Any, bool] | None:
        """Source for a basic index, its value, and whether that is fixed. None for any other."""
        if isinstance(key, Real) and self.prologue.type_of(key) in (tuple, slice):
            key = self.opened(key)
        if isinstance(key, Real):
            is_basic = type(key.value) in INTEGER_TYPES or key.value is None or key.value is ...
            return (
                (key.name, key.value, key.is_fixed or type(key.value) not in INTEGER_TYPES)
                if is_basic
                else None
            )
        if not isinstance(key, Built) or key.kind not in (tuple, slice):
            return None
        parts = [part for part in map(self._spelled_index, key.items) if part]
        if len(parts) < len(key.items):
            return None
        names, items = "".join(f"{part[0]}, " for part in parts), tuple(part[1] for part in parts)
        is_fixed = all(part[2] for part in parts)
        return (
            (f"({names})", items, is_fixed)
            if key.kind is tuple
            else (f"slice({names})", slice(*items), is_fixed)
        )

    # Steps

    def add(self, function: Callable[..., Any], *args: Any, keywords: Any = None, **facts: Any) -> Traced:
        recipe, step = self.recipe, RecipeStep(function, args, keywords or {}, **facts)
        if len(recipe.steps) >= MAX_STEPS:
            raise Boundary("the region is long enough")
        step.outcome, written = self.sketch.run(step)
        step.written = written and recipe.memory_of(written)
        if self.sketch.work[-1].is_checked and recipe.written_arrays:
            raise Boundary("its values are checked, which must come before any write")
        if isinstance(step.written, Given) and recipe.is_unsized:
            raise Boundary("a length that depends on values must be known before any write")
        if step.written and any(step.written == recipe.memory_of(Result(each)) for each in self.lent):
            raise Boundary("the library decides whether its values may be written to")
        recipe.steps.append(step)
        if step.outcome is None:
            return self.prologue.constant(None)
        if step.outcome.same_as:
            return self.traced[step.outcome.same_as]
        source = Result(len(recipe.steps) - 1)
        self.traced[source] = Pending(source.step, self.sketch.values[source])
        return self.traced[source]

    def add_unsized(self, function: Callable[..., Any], *args: Any, keywords: Any = None) -> Unsized:
        if self.recipe.written_arrays:
            raise Boundary("a length that depends on values must be known before any write")
        self.add(function, *args, keywords=keywords, is_unsized=True)
        return Unsized(len(self.recipe.steps) - 1)

    def note_predicated(self) -> None:
        """Of the latest step."""
        self.recipe.steps[-1].is_predicated = True
        self.sketch.work[-1] = self.sketch.work[-1]._replace(is_predicated=True)

    def is_memmap(self, source: Source) -> bool:
        array = self.traced.get(self.recipe.memory_of(source))
        return isinstance(array, Real) and type(array.value) is np.memmap

    def _refuse_memmaps(self, name: str, arguments: Any) -> None:
        sources = RecipeStep(print, arguments, {}).sources
        if name not in _PLAIN_FROM_MEMMAP and any(map(self.is_memmap, sources)):
            raise Boundary("the result could be a memmap")

    def kind_of(self, value: Traced) -> Any:
        """As promotion sees it."""
        if self.is_array(value):
            return self.sketch_of(value).dtype
        kind = self.prologue.type_of(value) if isinstance(value, Real) else None
        if kind in (int, float, complex):
            return kind
        if kind is bool or kind in SCALAR_TYPES:
            return np.dtype(kind)
        raise Boundary("an operand is not understood")

    def _ufunc_operands(self, ufunc: np.ufunc, args: list[Traced], is_plain: bool) -> list[Any]:
        resolved = ufunc.resolve_dtypes((*map(self.kind_of, args), *[None] * ufunc.nout))
        if ufunc in (np.power, np.float_power):  # the exponent's value chooses the arithmetic
            return [self._operand(args[0]), self._argument(args[1])]
        return [
            self._operand(arg, dtype if is_plain else None)
            for arg, dtype in zip(args, resolved, strict=False)
        ]

    def operate(self, function: Callable[..., Any], args: list[Traced]) -> Traced:
        """One of Python's operators."""
        plain = IN_PLACE.get(function, function)
        if plain not in OPERATORS:
            raise Boundary("it is a library call, or reads values")
        operands = self._ufunc_operands(OPERATORS[plain], args, True)
        if not self.is_array(args[0]) or self.sketch_of(args[0])._node.form.is_scalar:
            function = plain
        if type(operands[0]) in SCALAR_TYPES:  # which would take the other operand for a sequence
            operands[0] = self._number(args[0])  # type: ignore[arg-type]
        return self.add(function, *operands)

    def call(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        """One of NumPy's functions."""
        options = {name: self._argument(value) for name, value in keywords.items()}
        if is_numpys_ufunc(function):
            operands = self._ufunc_operands(function, args[: function.nin], "dtype" not in options)
            return self.add(function, *operands, *map(self._argument, args[function.nin :]), keywords=options)
        if is_numpys_ufunc(getattr(function, "__self__", None)) and function.__name__ in (
            "accumulate",
            "outer",
            "reduce",
        ):
            return self.add(function, *map(self._argument, args), keywords=options)
        if (
            is_numpys_ufunc(getattr(function, "__self__", None))
            and function.__name__ == "at"
            and not keywords
        ):
            return self._update_at(function, *args)
        record = record_of(function)
        if (record and record.runs_as is RunsAs.FUSED_AT_ONCE) or (function is np.where and len(args) == 1):
            return self._call_unsized(function, args, options)
        if not record or record.runs_as not in _LAZY or record.may_return_operand or "like" in options:
            raise Boundary("it is a library call")
        if function is np.clip and len(args) - 1 + len(keywords.keys() & {"a_min", "a_max"}) == 1:
            raise Boundary("NumPy wants both bounds, though its method and tensors do not")
        if function is np.where and len(args) == 3:
            dtype = np.result_type(
                *(kind() if type(kind) is type else kind for kind in map(self.kind_of, args[1:]))
            )
            operands = [self._operand(each, dtype if dtype.kind in "fc" else None) for each in args]
        else:
            operands = list(map(self._argument, args))
        self._refuse_memmaps(record.name, (operands, [*options.values()]))
        needs_like = function in _NEED_LIKE
        if not (needs_like or self.is_among([*args, *keywords.values()]) or self._holds_arrays(operands)):
            raise Boundary("it is given no array")
        return self.add(function, *operands, keywords=options, needs_like=needs_like)

    def _update_at(self, function: Any, array: Traced, key: Traced, value: Traced) -> Traced:
        if not self.is_array(array):
            raise Boundary("it would raise")
        kind = self.kind_of(value)
        if NUMBERS_ARE_WEAK_IN_METHODS:
            kind = function.__self__.resolve_dtypes((self.kind_of(array), kind, None))[1]
        return self.add(
            function, self.source_of(array), self._argument(key), self._operand(value, np.dtype(kind))
        )

    def _call_unsized(self, function: Any, args: list[Traced], options: dict[str, Any]) -> Traced:
        if not (args and self.is_array(args[0])):
            raise Boundary("it is given no array")
        operands = list(map(self._argument, args))
        bins = options.get("bins", operands[1] if len(operands) > 1 else 10)
        if function is np.histogram and type(self.sketch.values.get(bins, bins)) not in INTEGER_TYPES:
            raise Boundary("it needs values")
        self._refuse_memmaps(function.__name__, (operands, [*options.values()]))
        return self.add_unsized(function, *operands, keywords=options)

    def _holds_arrays(self, operands: list[Any]) -> bool:
        return any(source in self.traced for source in RecipeStep(print, tuple(operands), {}).sources)

    def call_method(
        self, array: Traced, name: str, args: list[Traced], keywords: dict[str, Traced]
    ) -> Traced:
        record, is_scalar = METHODS.get(name), self.sketch_of(array)._node.form.is_scalar
        if name == "nonzero" and not (args or keywords):
            return self._call_unsized(np.nonzero, [array], {})
        if name in ("conj", "conjugate") and self.kind_of(array).kind == "c" and not (args or keywords):
            return self.call(np.conjugate, [array], {})
        if not record or record.runs_as not in _LAZY or record.may_return_operand or name == "to_device":
            raise Boundary("it is a library call")
        if name == "fill" and len(args) == 1 and not (keywords or is_scalar or self.is_array(args[0])):
            return self.assign(array, self.prologue.constant(...), args[0])
        if record.writes or (is_scalar and name != "astype"):
            raise Boundary("the method is not understood")
        operands = [self.source_of(array), *map(self._argument, args)]
        options = {key: self._argument(value) for key, value in keywords.items()}
        self._refuse_memmaps(name, operands)
        return self.add(_method(name), *operands, keywords=options)

    def attribute(self, array: Traced, name: str) -> Traced | None:
        """None for a method."""
        prologue = self.prologue
        if name in ("shape", "size", "ndim", "dtype", "itemsize", "nbytes"):
            if isinstance(array, Real):
                value = getattr(array.value, name)
                return prologue.read(
                    f"{array.name}.{name}", value, has_known_type=name != "dtype", is_plain=True
                )
            if name in ("shape", "size", "nbytes"):
                self._fix_shapes()
            return prologue.constant(getattr(self.sketch_of(array), name))
        if name in ("real", "imag") and self.kind_of(array).kind == "c":
            return self.add(operator.attrgetter(name), self.source_of(array))
        if name in ("T", "mT") and not self.sketch_of(array)._node.form.is_scalar:
            return self.add(operator.attrgetter(name), self.source_of(array))
        if name in METHODS and not name.startswith("_") and hasattr(np.ndarray, name):
            if isinstance(array, Real) and type(array.value) is np.memmap:
                prologue.guard(f"{prologue.constant(name).name} not in {array.name}.__dict__")
            return None
        raise Boundary("the attribute is not understood")

    def _fix_shapes(self) -> None:
        for place in self.recipe.arrays:
            array: Any = self.traced[Given(place)]
            self.prologue.guard(f"{array.name}.shape == {array.value.shape}")
        for number in self._settings:
            self.prologue.guard(f"{number.name} == {self.prologue.constant(number.value).name}")

    def _part(self, array: Real, index: tuple[str, Any, bool]) -> tuple[Real, bool]:
        """A view in the prologue, and whether the index selects one element, of which it is a 0-d view."""
        spelled, key, _ = index
        is_element = not isinstance(array.value[key], np.ndarray)
        self.prologue.guard(f"{array.name}.ndim == {array.value.ndim}")
        if is_element:
            spelled, key = (
                (f"(*{spelled}, ...)", (*key, ...)) if type(key) is tuple else (f"{spelled}, ...", (key, ...))
            )
        is_plain = type(array.value) is np.ndarray  # the part of a memmap may or may not be one
        part = self.prologue.read(f"{array.name}[{spelled}]", array.value[key], has_known_type=is_plain)
        self._parts[part] = self._parts.get(array, array)
        return part, is_element

    def item(self, array: Traced, key: Traced) -> Traced:
        index = self._spelled_index(key)
        if index and isinstance(array, Real):
            if array.value.dtype.kind not in "biufc":
                raise Boundary("no kernel takes this dtype")
            value = array.value[index[1]]
            is_element = not isinstance(value, np.ndarray)
            if is_element and not self.recipe.written_arrays:
                element = self.prologue.read(f"{array.name}[{index[0]}]", value)
                self.prologue.type_of(element)
                return element
            if is_element or not index[2]:  # an offset that varies is only an address
                part = self._part(array, index)[0]
                self.is_array(part)
                return self.add(operator.getitem, self.source_of(part), ()) if is_element else part
        elif self.sketch_of(array)._node.form.is_scalar:
            raise Boundary("a scalar is indexed")
        return self.add(operator.getitem, self.source_of(array), self._argument(key))

    def assign(self, array: Traced, key: Traced, value: Traced) -> Traced:
        index, subscript = self._spelled_index(key), None
        if index and isinstance(array, Real) and not index[2]:
            array, is_element = self._part(array, index)
            self.is_array(array)
            subscript = () if is_element else ...
            if value is array:  # `x[i] += 1` ends by assigning the view to itself
                return self.prologue.constant(None)
        target, kind = self.sketch_of(array), self.kind_of(value)
        is_scalar = not self.is_array(value) or not self.sketch_of(value).ndim
        if target._node.form.is_scalar:
            raise Boundary("the assignment is not understood")
        # NumPy checks a single value on its way into integers, and the value may change.
        may_not_fit = (
            target.dtype.kind not in "fc" and kind is not int and not np.can_cast(kind, target.dtype)
        )
        if is_scalar and may_not_fit and not (isinstance(value, Real) and value.is_fixed):
            raise Boundary("the value may not fit")
        subscript = self._argument(key) if subscript is None else subscript
        return self.add(
            operator.setitem, self.source_of(array), subscript, self._operand(value, target.dtype)
        )
