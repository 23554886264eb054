"""`Generator.random` and `Generator.uniform` as steps of a recipe.

The prologue reads the generator's state and works out where each draw starts. A draw is then a pure function
of those numbers and of each element's position, so it fuses like arithmetic.
"""

import math
from types import BuiltinMethodType, MethodType
from typing import Any

import numpy as np

from lazyt.ir import pcg64, views
from lazyt.ir.dtypes import FLOAT32, FLOAT64, UINT64
from lazyt.ir.layout import c_order, dense_strides
from lazyt.ir.node import Node, index_form
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.fused.arrays import SCALAR_TYPES, Arrays
from lazyt.transforms.fused.draws.states import (
    Advance,
    State,
    generator_at,
    is_generator_type,
    scales_as_we_do,
    state_of,
)
from lazyt.transforms.fused.objects import Objects
from lazyt.transforms.fused.values import Boundary, Real, Traced

DRAWS = {"random": ("size", "dtype"), "uniform": ("low", "high", "size")}  # with the parameters that we take


def _numbers(state: State) -> tuple[np.uint64, ...]:
    """The state as a kernel takes it."""
    position, stride = state.position, state.stride
    halves = position >> 64, position & pcg64.WORD, stride >> 64, stride & pcg64.WORD
    return tuple(map(np.uint64, (*halves, state.has_half, state.half)))


def _state(numbers: tuple[Any, ...]) -> State:
    high, low, stride_high, stride_low, has_half, half = map(int, (*numbers, 0, 0)[:6])
    position, stride = high << 64 | low, stride_high << 64 | stride_low
    return State(position, (stride - pcg64.stride_of(position, 0)) % pcg64.MODULUS, has_half, half)


def _positions(size: Any, like: Tensor) -> Tensor:
    shape = tuple(map(int, size)) if type(size) is tuple else (int(size),)
    order = c_order(len(shape))
    leaf = Node(index_form(shape, dense_strides(shape, order, 1)))
    return wrap(views.converted(leaf, UINT64, shape, order, device=like._node.form.device))


# The steps. Like any others, they run on NumPy's scalars too.


def random_doubles(size: Any, *numbers: Any) -> Any:
    if not isinstance(numbers[0], Tensor):
        return generator_at(_state(numbers)).random(size)
    words = (_positions(size, numbers[0]) + 1)._applied("pcg64", *numbers)
    return (words >> 11).astype(FLOAT64) * 2.0**-53


def random_singles(size: Any, *numbers: Any) -> Any:
    """Each word makes two, from its low half first. A half that an earlier draw left comes before them."""
    if not isinstance(numbers[0], Tensor):
        return generator_at(_state(numbers)).random(size, FLOAT32)
    *state, has_half, half = numbers
    halves = _positions(size, half) + 2 - has_half
    words = (halves >> 1)._applied("pcg64", *state)
    bits = np.where(halves == 1, half, words >> ((halves & 1) << 5)).astype(np.uint32)
    return (bits >> 8).astype(np.int32).astype(FLOAT32) * 2.0**-24


def uniform_doubles(size: Any, low: Any, width: Any, *numbers: Any) -> Any:
    return low + width * random_doubles(size, *numbers)


# For the prologue


def _count(size: Any) -> int:
    """0 unless it is a size for which NumPy gives an array with elements."""
    extents = size if type(size) is tuple else (size,)
    is_valid = extents and all(
        (type(each) is int or isinstance(each, np.integer)) and each > 0 for each in extents
    )
    return math.prod(map(int, extents)) if is_valid else 0


def _width(low: Any, high: Any) -> np.float64:
    return np.float64(float(high) - float(low))


def _is_allowed(width: float) -> bool:
    return math.isfinite(width) and math.copysign(1, width) > 0


class Draws:
    def __init__(self, arrays: Arrays, objects: Objects) -> None:
        self.arrays, self.objects, self.prologue = arrays, objects, arrays.prologue
        self._states: dict[Real, tuple[Real, Real]] = {}  # by bit generator: the first, and the latest

    def is_generator(self, value: Traced) -> bool:
        return isinstance(value, Real) and is_generator_type(self.prologue.type_of(value))

    def method_name(self, function: Real) -> str | None:
        """Of a draw that was bound to its generator before the region, as by `draw = rng.random`."""
        prologue, method = self.prologue, function.value
        if type(method) not in (MethodType, BuiltinMethodType) or not is_generator_type(
            type(method.__self__)
        ):
            return None
        name = next((name for name in DRAWS if method == getattr(method.__self__, name)), None)
        if name:
            generator = prologue.read(f"{function.name}.__self__", method.__self__)
            prologue.type_of(generator)
            prologue.guard(f"{function.name} == {generator.name}.{name}")
        return name

    def call(self, generator: Any, name: str, args: list[Traced], keywords: dict[str, Traced]) -> Traced:
        prologue, names = self.prologue, DRAWS[name]
        given = dict(zip(names, args, strict=False)) | keywords
        if len(given) < len(args) + len(keywords) or not {"size"} <= given.keys() <= {*names}:
            raise Boundary("NumPy makes this draw")
        count = prologue.call(_count, self.objects.plain(given["size"]))
        if not prologue.holds(bool, count):
            raise Boundary("the draw gives no array with elements")
        is_single = "dtype" in given and self._is_single(given["dtype"])
        state = self._advance(generator, State.after_halves if is_single else State.after_words, count)
        numbers = prologue.call(_numbers, state)
        reals = [
            prologue.read(f"{numbers.name}[{n}]", numbers.value[n]) for n in range(6 if is_single else 4)
        ]
        step: Any = random_singles if is_single else random_doubles
        if name == "uniform":
            step, reals = uniform_doubles, [*self._range(given), *reals]
        return self.arrays.add(step, self.arrays._argument(given["size"]), *map(self.arrays._operand, reals))

    def _is_single(self, given: Traced) -> bool:
        dtype = np.dtype(self.arrays._argument(given))
        if dtype not in (FLOAT32, FLOAT64):
            raise Boundary("it would raise")
        return dtype == FLOAT32

    def _range(self, given: dict[str, Traced]) -> list[Real]:
        prologue = self.prologue
        ends: list[Any] = [
            given.get(name, prologue.constant(end)) for name, end in (("low", 0.0), ("high", 1.0))
        ]
        if not all(
            isinstance(end, Real) and prologue.type_of(end) in (int, float, *SCALAR_TYPES) for end in ends
        ):
            raise Boundary("NumPy checks the values of these bounds")
        width = prologue.call(_width, *ends)
        if not (prologue.holds(_is_allowed, width) and scales_as_we_do()):
            raise Boundary("NumPy makes this draw")
        return [prologue.call(np.float64, ends[0]), width]

    def _advance(self, generator: Real, move: Any, count: Real) -> Real:
        """The state at which this draw starts. Two generators may share one stream."""
        prologue = self.prologue
        bits = prologue.read(f"{generator.name}.bit_generator", generator.value.bit_generator)
        if prologue.type_of(bits) is not np.random.PCG64:
            raise Boundary("we cannot jump ahead in this generator")
        bits = next((known for known in self._states if self.objects._is_same(known, bits)), bits)
        first, latest = self._states.get(bits) or [prologue.call(state_of, bits)] * 2
        self._states[bits] = first, prologue.call(move, latest, count)
        self.arrays.recipe.advances = [
            Advance(*map(prologue.export, (each, *states))) for each, states in self._states.items()
        ]
        return latest
