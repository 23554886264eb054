"""Operations on Series and DataArrays, and reads from their tables, as the tracer meets them."""

import inspect
import operator
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from itertools import combinations, product
from typing import Any

import numpy as np

from lazyt.transforms.fused.arrays import IN_PLACE, OPERATORS, Arrays, is_numpys_ufunc
from lazyt.transforms.fused.labelled.kinds import library_of
from lazyt.transforms.fused.labelled.labels import Unlabelled, labels_of, result_labels
from lazyt.transforms.fused.labelled.library import Library
from lazyt.transforms.fused.objects import Objects
from lazyt.transforms.fused.values import Bound, Boundary, Built, Labelled, Pending, Real, Traced

_PER_LABEL = 0.5  # nanoseconds


class Labelling:
    def __init__(self, arrays: Arrays, objects: Objects) -> None:
        self.arrays, self.objects, self.prologue = arrays, objects, arrays.prologue
        self._members: dict[tuple[Any, ...], Real] = {}  # the first that was read in each way
        self._first_reads: dict[Real, Real] = {}  # by the later ones, which have the same values and labels
        self._owners: dict[Real, Real] = {}  # of the members
        self._operands: set[Real] = set()

    def library_of(self, value: Traced) -> Library | None:
        if isinstance(value, Real) and (library := library_of(type(value.value))):
            self.prologue.type_of(value)
            return library
        return value.library if isinstance(value, Labelled) else None

    def call(self, function: Any, args: list[Traced], keywords: dict[str, Traced]) -> Traced | None:
        """None if no argument has labels, or if they do not matter."""
        library = next(filter(None, map(self.library_of, args)), None)
        if library is None:
            return None
        if _is_pointwise(function):
            if keywords or len(args) != OPERATORS.get(function, function).nin:
                raise Boundary(f"a ufunc with `out` or other options is left to {library.name}")
            return self._applied(library, function, args)
        if keywords:
            return None
        if function is np.where and len(args) == 3:  # which drops the labels
            plain = [self._array(each) if self.library_of(each) else each for each in args]
            return self.arrays.call(function, plain, {})
        if function is getattr and len(args) == 2 and self.library_of(args[0]):
            return self._attribute(library, args[0], self.objects.key(args[1]))
        if function is len and isinstance(args[0], Real):
            return self.prologue.call(len, *args)  # type: ignore[arg-type]
        if function is operator.getitem and self.library_of(args[0]):
            if member := self._member(library, function, *args):
                return member
            raise Boundary(f"{library.name} selects the elements")
        if function is operator.setitem and self.library_of(args[0]):
            raise Boundary(f"{library.name} does the assignment")
        if any(function is each for each in IN_PLACE):
            raise Boundary(f"{library.name} does the update in place")
        return None

    def guard_refusal(self, function: Traced, args: Traced) -> None:
        """With other labels or dtypes, the call at which a region ends might have been understood."""
        if not (isinstance(function, Real) and _is_pointwise(function.value) and isinstance(args, Built)):
            return
        if library := next(filter(None, map(self.library_of, args.items)), None):
            with suppress(Exception):  # whatever ended the region
                operands = self._agreeing(library, args.items)
                plain = [each.array if isinstance(each, Labelled) else each for each in operands]
                list(map(self.arrays.kind_of, plain))  # which guards their dtypes
                library.on_arrays(self.arrays, function.value, plain)

    # Reading

    def _member(self, library: Library, read: Any, owner: Traced, key: Traced) -> Real | None:
        """A column, a variable or a coordinate. Each read gives another object, as a write to one shows."""
        prologue = self.prologue
        if not (isinstance(owner, Real) and isinstance(key, Real) and prologue.type_of(key) in (str, int)):
            return None
        if not library.has_member(owner.value, key.value):
            return None
        self._refuse_stale_labels(library, owner)
        prologue.guard(f"{prologue.constant(library).name}.has_member({owner.name}, {key.name})")
        member = prologue.call(read, owner, key, is_new=True)
        self._owners[member] = owner
        self._first_reads[member] = self._members.setdefault((read, owner, key), member)
        return member

    def _attribute(self, library: Library, owner: Traced, name: str) -> Traced:
        constant = self.prologue.constant
        is_array = _type_of(owner).__name__ == library.array_type
        if is_array and name in library.value_attributes:
            return self._values(owner, _getter(name))
        kind = _type_of(owner)
        if inspect.isfunction(inspect.getattr_static(kind, name, None)):
            return Bound(name, owner)  # so that its arguments are a part of this region
        is_free = not (name.startswith("_") or hasattr(kind, name))
        if is_free and (member := self._member(library, getattr, owner, constant(name))):
            return member
        raise Boundary(f"`{name}` is left to {library.name}")

    def call_method(self, library: Library, owner: Traced, name: str, has_arguments: bool) -> Traced:
        if name != "to_numpy" or has_arguments:
            raise Boundary(f"`{name}` is left to {library.name}")
        return self._values(owner, _TO_NUMPY)

    def _values(self, owner: Traced, read: Callable[[Any], Any]) -> Traced:
        array = self._array(owner)
        if isinstance(owner, Real):
            return self.prologue.call(read, owner, is_new=True)
        view = self.arrays.add(operator.getitem, self.arrays.source_of(array), ...)
        assert isinstance(view, Pending) and isinstance(owner, Labelled)
        self.arrays.lent[view.step] = read, owner
        return view

    def _array(self, value: Traced) -> Traced:
        if isinstance(value, Labelled):
            return value.array
        library, prologue = self.library_of(value), self.prologue
        assert library and isinstance(value, Real)
        self._refuse_tables(library, value)
        value = self._first_reads.get(value, value)
        array = prologue.call_method(library, "array_of", value)
        if prologue.type_of(array) is not np.ndarray:
            raise Boundary(f"its values are not an ndarray of numbers, so {library.name} computes them")
        return array

    def _refuse_tables(self, library: Library, value: Real) -> None:
        if _type_of(value).__name__ != library.array_type:
            raise Boundary(f"{library.name} computes with a whole {library.table_type}; its members fuse")

    def _refuse_stale_labels(self, library: Library, value: Real) -> None:
        """The prologue reads them before the region has changed anything."""
        if self.arrays.recipe.written_arrays:
            raise Boundary("an array has just been written to, which the labels might show")
        changed = [store.owner for store in self.objects.stores if store.how != "attribute"]
        if changed and self.prologue.holds(_are_in_attrs, self.prologue.constant(library), value, *changed):
            raise Boundary("the attrs have just been changed")

    def _agreeing(self, library: Library, args: list[Traced]) -> list[Traced]:
        """The operands, with those that have labels taken apart."""
        prologue, parts = self.prologue, dict[Traced, tuple[Real, list[Real]]]()
        for arg in args:
            if self.library_of(arg) not in (None, library):
                raise Boundary("one operand is pandas' and another xarray's")
            if isinstance(arg, Labelled):
                parts[arg] = arg.labels, arg.axes
            elif isinstance(arg, Real) and self.library_of(arg):
                self._refuse_tables(library, arg)
                self._refuse_stale_labels(library, first := self._first_reads.get(arg, arg))
                labels = prologue.call(labels_of, prologue.constant(library), first)
                if prologue.type_of(labels) is str:
                    raise Boundary(labels.value)
                prologue.guard(
                    f"{labels.name}.sample.dims == {prologue.constant(labels.value.sample.dims).name}"
                )
                parts[arg] = labels, [prologue.call_method(library, "axes_of", arg)]
        for one, other in combinations([axes for _, axes in parts.values()], 2):
            for pair in product(one, other):
                is_settled = pair[0] in other or pair[1] in one
                if not (is_settled or prologue.same_object(prologue.call_method(library, "agree", *pair))):
                    raise Boundary(library.disagreement)
        # Only now, since values may come from a file, of which the library would read only a part.
        return [Labelled(library, self._array(arg), *parts[arg]) if arg in parts else arg for arg in args]

    # Computing

    def _applied(self, library: Library, function: Any, args: list[Traced]) -> Traced:
        for each in args:
            if isinstance(each, Real) and self.library_of(each):
                self._guard_size(library, each)
        arrays, operands = self.arrays, self._agreeing(library, args)
        labels = self._result_labels(library, function, operands)
        sample = labels.value.sample
        if not sample.dims:
            raise Boundary(f"it gives a single value, which is left to {library.name}")
        function, plain = library.on_arrays(
            arrays, function, self._positional(library, operands, sample.dims)
        )
        is_operator = function in OPERATORS
        result = arrays.operate(function, plain) if is_operator else arrays.call(function, plain, {})
        if not isinstance(result, Pending) or result.sketch.dtype != sample.value.dtype:
            raise Boundary(f"{library.name} gives another dtype than NumPy here")
        step = arrays.recipe.steps[result.step]
        step.function = _quiet(step.function) if is_operator else step.function
        step.spared, step.wrapping = self._spared(library, is_operator, args, result), library.times.wrapping
        axes = [axis for each in operands if isinstance(each, Labelled) for axis in each.axes]
        return Labelled(library, result, labels, library.result_axes(self.prologue, axes, sample))

    def _guard_size(self, library: Library, operand: Real) -> None:
        """Each rough size has its own region, and the others should fail before they have read much."""
        whole = self._owners.get(operand, operand)
        size = f"{self.prologue.constant(library).name}.size_of({whole.name})"
        is_alike = f"{size}.bit_length() == {library.size_of(whole.value).bit_length()}"
        self.prologue.guard(is_alike, before=None if whole is operand else operand)

    def _result_labels(self, library: Library, function: Any, operands: list[Traced]) -> Real:
        constant = self.prologue.constant
        given = [
            each.labels if isinstance(each, Labelled) else self._unlabelled(library, each)
            for each in operands
        ]
        try:
            return self.prologue.call(result_labels, constant(library), constant(function), *given)
        except (TypeError, ValueError, NotImplementedError) as error:
            raise Boundary(f"{library.name} refuses these operands") from error

    def _positional(
        self, library: Library, operands: list[Traced], dims: tuple[Hashable, ...]
    ) -> list[Traced]:
        """Without labels, and so that they broadcast by position as they would by name."""
        arrays = self.arrays
        plain: dict[Traced, Traced] = {
            each: self._arranged(each, dims) for each in operands if isinstance(each, Labelled)
        }
        whole = arrays.source_of(next(iter(plain.values())))
        for each in filter(arrays.is_array, operands):
            plain[each] = arrays.add(_fitting, arrays.source_of(each), whole, library.takes_smaller_arrays)
        return [plain.get(each, each) for each in operands]

    def _spared(self, library: Library, is_operator: bool, args: list[Traced], result: Pending) -> float:
        times, labelled = library.times, [each for each in args if self.library_of(each)]
        read = {self._first_reads.get(each, each) for each in labelled if isinstance(each, Real)}
        ours = times.reading * len(read - self._operands)
        self._operands |= read
        theirs = times.unary if is_operator and len(args) == 1 else times.operation
        # The prologue has compared the labels, and the library would do so again.
        matching = times.matching + _PER_LABEL * max(result.sketch.shape)
        return theirs + matching * (len(labelled) - 1) - ours

    def _unlabelled(self, library: Library, operand: Traced) -> Real:
        try:
            kind = self.arrays.kind_of(operand)
        except Boundary:
            raise Boundary(
                f"an operand is neither a number nor an array, so {library.name} takes it"
            ) from None
        if not self.arrays.is_array(operand):
            return self.prologue.constant(Unlabelled(type(operand.value), None))  # type: ignore[union-attr]
        form = self.arrays.sketch_of(operand)._node.form
        return self.prologue.constant(Unlabelled(kind.type, None if form.is_scalar else len(form.shape)))

    def _arranged(self, operand: Labelled, dims: tuple[Hashable, ...]) -> Traced:
        own = operand.labels.value.sample.dims
        if own == dims:
            return operand.array
        order = tuple(own.index(dim) for dim in dims if dim in own)
        key = tuple(slice(None) if dim in own else None for dim in dims)
        return self.arrays.add(_rearranged, self.arrays.source_of(operand.array), order, key)


_TO_NUMPY = operator.methodcaller("to_numpy")
_getter = cache(operator.attrgetter)


def _type_of(value: Any) -> type:
    return type(value.labels.value.sample.value if isinstance(value, Labelled) else value.value)


def _is_pointwise(function: Any) -> bool:
    if is_numpys_ufunc(function):
        return function.nout == 1 and not function.signature
    return any(function is each for each in OPERATORS)


def _are_in_attrs(library: Library, labelled: Any, *containers: Any) -> bool:
    found: list[Any] = library.attrs_of(labelled)
    seen = set()
    for each in found:
        if type(each) in (dict, list, tuple) and id(each) not in seen:
            seen.add(id(each))
            found += each.values() if type(each) is dict else each
    return not seen.isdisjoint(map(id, containers))


def _rearranged(array: Any, order: tuple[int, ...], key: tuple[Any, ...]) -> Any:
    return (array.transpose(order) if order else array)[key]


def _fitting(array: Any, whole: Any, may_broadcast: bool) -> Any:
    """It is a step so that it is checked for every shape."""
    if array.shape not in (whole.shape, ()) and not (
        may_broadcast and np.broadcast_shapes(array.shape, whole.shape) == whole.shape
    ):
        raise Boundary("the ndarray has another shape than the labels")
    return array[...]


@cache
def _quiet(function: Any) -> Any:
    """The libraries' operators give no floating-point warnings."""
    return np.errstate(all="ignore")(function)
