"""Calls, as the tracer meets them: of functions to inline, of NumPy's, and of Python's own."""

from __future__ import annotations

import inspect
import operator
import weakref
from collections.abc import Callable
from functools import partial
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

import numpy as np

from lazyt.functions.special import is_scipys_logsumexp
from lazyt.transforms.capture.lookup import PURE_FUNCTIONS, Author, author_of, special_method
from lazyt.transforms.fused.arrays import SCALAR_TYPES, is_numpys_ufunc
from lazyt.transforms.fused.draws.uniform import DRAWS, Draws
from lazyt.transforms.fused.fitting import Fitting
from lazyt.transforms.fused.instances import Instances
from lazyt.transforms.fused.labelled.operations import Labelling
from lazyt.transforms.fused.masks import Masks
from lazyt.transforms.fused.temporaries import Temporaries
from lazyt.transforms.fused.values import (
    Bound,
    Boundary,
    Built,
    Closure,
    Iteration,
    Labelled,
    Made,
    Pending,
    Real,
    Selected,
    Traced,
)

if TYPE_CHECKING:
    from lazyt.transforms.fused.tracer import Tracer


class Calls:
    def __init__(self, tracer: Tracer) -> None:
        self.tracer = weakref.proxy(tracer)  # a cycle would keep the function's arrays alive
        self.prologue, self.arrays, self.objects = tracer.prologue, tracer.arrays, tracer.objects
        self.masks, self.labelling = Masks(tracer.arrays), Labelling(tracer.arrays, tracer.objects)
        self.instances, self._temporaries = Instances(self), Temporaries(self.tracer)
        self.draws, self.fitting = (
            Draws(tracer.arrays, tracer.objects),
            Fitting(tracer.arrays, tracer.objects),
        )

    def call(self, function: Traced, args: list[Traced], keywords: dict[str, Traced] | None = None) -> Traced:
        is_product = isinstance(function, Real) and function.value is operator.mul and len(args) == 2
        may_exchange = is_product and self._temporaries.may_exchange(*args)
        result = self._call(function, args, keywords or {})
        if may_exchange:
            self.arrays.recipe.steps[-1].may_be_exchanged = True
            self.arrays.sketch.note_exchange()
        return self._temporaries.note(result)

    def _call(self, function: Traced, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        prologue = self.prologue
        if isinstance(function, Bound):
            if not isinstance(function.function, str):
                return self.call(function.function, [function.owner, *args], keywords)
            if library := self.labelling.library_of(function.owner):
                has_arguments = bool(args or keywords)
                return self.labelling.call_method(library, function.owner, function.function, has_arguments)
            if isinstance(function.owner, Selected):
                return self.masks.call_method(function.owner, function.function, args, keywords)
            if self.draws.is_generator(function.owner):
                return self.draws.call(function.owner, function.function, args, keywords)
            if function.function == "searchsorted" and self.arrays.is_array(function.owner):
                return self.call(prologue.constant(np.searchsorted), [function.owner, *args], keywords)
            if self.arrays.is_array(function.owner):
                return self.arrays.call_method(function.owner, function.function, args, keywords)
            if not keywords:
                return self.objects.call_method(
                    function.owner, function.function, args, self.tracer.depth > 0
                )
        if isinstance(function, Closure):
            return self.tracer.inlined(function, args, keywords)
        if isinstance(function, Made) and (method := special_method(type(function.blank), "__call__")):
            self.objects.guard_class(method, "__call__")
            return self.call(prologue.constant(method.value), [function, *args], keywords)
        if not isinstance(function, Real):
            raise Boundary("the call is not understood")
        value, kind = function.value, prologue.type_of(function)

        def part(name: str) -> Real:
            return prologue.read(f"{function.name}.{name}", getattr(value, name))

        if name := self.draws.method_name(function):
            return self.draws.call(part("__self__"), name, args, keywords)
        if is_scipys_logsumexp(value):
            return self._call_known(prologue.same_object(function), args, keywords)
        if kind is MethodType:
            return self.call(part("__func__"), [part("__self__"), *args], keywords)
        if kind is partial:
            first, more = self.tracer.items(part("args")), self.objects.opened(part("keywords")).items
            return self.call(part("func"), [*first, *args], more | keywords)
        is_decorated = kind is FunctionType and "__lazyt_fused__" in vars(value)
        if is_decorated and vars(prologue.same_object(function))["__lazyt_fused__"] is vars(value).get(
            "__wrapped__"
        ):
            return self.call(part("__wrapped__"), args, keywords)
        if kind is FunctionType and author_of(value.__code__.co_filename) is not Author.PLATFORM:
            return self.tracer.inlined(self._as_closure(function, part, len(args)), args, keywords)
        if kind is not type and (method := special_method(kind, "__call__")):
            self.objects.guard_class(method, "__call__")
            return self.call(prologue.constant(method.value), [function, *args], keywords)
        if (
            getattr(value, "__self__", None) is not None
            and not (function.is_fixed or value is tuple.__new__)
            and not inspect.ismodule(value.__self__)
        ):
            raise Boundary("it is a method of an object that we do not know")
        return self._call_known(prologue.same_object(function), args, keywords)

    def _as_closure(self, function: Real, part: Callable[[str], Real], count: int) -> Closure:
        """Guarded by its code and not its identity, since a closure may be made anew for each call."""
        prologue = self.prologue
        closure = Closure(prologue.same_object(part("__code__")), prologue.same_object(part("__globals__")))
        code = closure.code
        if count < code.co_argcount and self.objects.key(self.tracer.truth(defaults := part("__defaults__"))):
            closure.defaults = self.tracer.items(defaults)
        if code.co_kwonlyargcount and self.objects.key(self.tracer.truth(defaults := part("__kwdefaults__"))):
            closure.keyword_defaults = self.objects.opened(defaults).items
        for number, cell in enumerate(function.value.__closure__ or ()):
            closure.cells.append(
                prologue.read(f"{part('__closure__').name}[{number}]", cell, has_known_type=True)
            )
        return closure

    def _call_known(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        arrays, objects = self.arrays, self.objects
        if result := self.labelling.call(function, args, keywords) or self.instances.call(
            function, args, keywords
        ):
            return result
        if result := self.fitting.call(function, args, keywords):
            return result
        if function is np.zeros:  # in the prologue, where it costs nothing: its pages stay untouched
            shape, dtype = (
                dict(zip(("shape", "dtype"), args, strict=False)) | keywords,
                self.prologue.constant(float),
            )
            if len(args) > 2 or shape.keys() - {"shape", "dtype"} or len(shape) < len(args) + len(keywords):
                raise Boundary("the arguments are not understood")
            extents = shape["shape"]
            extents = (
                Built(tuple, extents.items)
                if isinstance(extents, Built) and extents.kind is list
                else extents
            )
            return objects.calculate(function, [extents, shape.get("dtype", dtype)], is_new=True)
        if not keywords and (special := self._builtin(function, args)):
            return special
        is_operator = (
            getattr(operator, getattr(function, "__name__", ""), None) is function or function is abs
        )
        if any(isinstance(each, Selected) for each in args):
            return self.masks.call(function, args, keywords)
        if function is operator.matmul and not keywords and all(map(arrays.is_array, args)):
            return arrays.add(function, *map(arrays.source_of, args))
        if is_operator and not keywords and arrays.is_among(args):
            return arrays.operate(function, args)
        is_pure = (
            is_operator or function in PURE_FUNCTIONS or function in SCALAR_TYPES or is_numpys_ufunc(function)
        )
        if is_pure and not keywords and not arrays.is_among(args) and function is not operator.call:
            return objects.calculate(function, args)
        return arrays.call(function, args, keywords)

    def _builtin(self, function: Any, args: list[Any]) -> Traced | None:
        """Those that look into objects, or only at types."""
        arrays, objects, constant = self.arrays, self.objects, self.prologue.constant
        if function is getattr and len(args) == 2:
            name = objects.key(args[1])
            if isinstance(args[0], Selected):
                return self.masks.method(args[0], name)
            if arrays.is_array(args[0]):
                return arrays.attribute(args[0], name) or Bound(name, args[0])
            if name in DRAWS and self.draws.is_generator(args[0]):
                return Bound(name, args[0])
            return objects.attribute(args[0], name, self.call)
        if function is setattr and len(args) == 3:
            objects.set_attribute(args[0], objects.key(args[1]), args[2])
            return constant(None)
        if (
            function in (operator.getitem, operator.setitem)
            and arrays.is_array(args[0])
            and self.masks.is_mask(args[1])
        ):
            return (self.masks.item if function is operator.getitem else self.masks.assign)(*args)
        if function is operator.getitem:
            return (arrays if arrays.is_array(args[0]) else objects).item(*args)
        if function is operator.setitem:
            arrays.assign(*args) if arrays.is_array(args[0]) else objects.set_item(*args)
            return constant(None)
        if function is isinstance:
            classes = args[1] if type(args[1]) is Built else Built(tuple, [args[1]])
            wanted = tuple(self.prologue.same_object(each) for each in classes.items)
            kind = self.type_of(args[0])
            if (
                any(type(each) is not type for each in wanted)
                or kind.__class__ is not type
                or "__class__" in vars(kind)
            ):
                raise Boundary("the test runs code")
            return constant(issubclass(kind, wanted))
        if (
            function in (zip, enumerate, reversed)
            and self.tracer.depth
            and (function is zip or len(args) == 1)
        ):
            if any(isinstance(each, Iteration) for each in args):
                raise Boundary("an iterator would be used up in part")
            columns = [self.tracer.items(each) for each in args]
            columns[:0] = [list(map(constant, range(len(columns[0]))))] * (function is enumerate)
            rows = [Built(tuple, list(row)) for row in zip(*columns, strict=False)]
            return Iteration(iter(columns[0][::-1] if function is reversed else rows), objects.change_count)
        if function is operator.add and all(
            isinstance(each, Built) and each.kind is args[0].kind for each in args
        ):
            return (
                Built(args[0].kind, args[0].items + args[1].items) if args[0].kind in (tuple, list) else None
            )
        if len(args) != 1:
            return None
        if function in (operator.truth, operator.not_):
            return self.tracer.negated_if(function is operator.not_, self.tracer.truth(args[0]))
        if function is sum and type(args[0]) is Built and arrays.is_among(args):
            total: Traced = constant(0)
            for item in self.tracer.items(args[0]):
                total = self.call(constant(operator.add), [total, item])
            return total
        if function in (np.shape, np.ndim, np.size) and arrays.is_array(args[0]):
            return arrays.attribute(args[0], function.__name__)
        if function is list or (function is tuple and type(args[0]) is not Real):
            return Built(function, self.tracer.items(args[0]))
        if function is len:
            return self.tracer.length(args[0])
        return constant(self.type_of(args[0])) if function is type else None

    def type_of(self, value: Traced) -> type:
        if isinstance(value, Real):
            return self.prologue.type_of(value)
        if isinstance(value, Built):
            return value.kind
        if isinstance(value, Made):
            return type(value.blank)
        if isinstance(value, Labelled):
            return type(value.labels.value.sample.value)
        if not isinstance(value, Pending) or self.arrays.is_memmap(self.arrays.source_of(value)):
            raise Boundary("the type is not known")
        return value.sketch.dtype.type if value.sketch._node.form.is_scalar else np.ndarray
