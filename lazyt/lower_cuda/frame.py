"""What every style needs while it writes a function: text, coordinates, loads, stores and the body.

In the generated code `a` is the arguments, `p3` is operand 3, `i1` is the coordinate on axis 1 and
`v7` is value 7 of the body.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from lazyt.ir.body import needed
from lazyt.ir.dtypes import BOOL
from lazyt.ir.kernel import Kernel, StrideClass
from lazyt.lower_cuda import arguments, variants
from lazyt.lower_cuda.primitives import c_type, literal, memory_type, primitive
from lazyt.lower_cuda.variants import Variant

Expressions = dict[int, str]  # a postfix expression for each value that is at hand, by instruction number


class CudaFrame:
    def __init__(self, kernel: Kernel, variant: Variant) -> None:
        self.kernel, self.variant = kernel, variant
        self.groups = variants.groups(kernel, variant)
        self.lines: list[str] = []
        self._packed = variants.packed(kernel, variant.style)
        self._depth = 0

    # Text

    def emit(self, *lines: str) -> None:
        self.lines += ("  " * self._depth + line for line in lines)

    @contextmanager
    def block(self, heading: str) -> Iterator[None]:
        self.emit(f"{heading} {{".lstrip())
        self._depth += 1
        yield
        self._depth -= 1
        self.emit("}")

    @contextmanager
    def unrolled(self, name: str, count: int) -> Iterator[None]:
        self.emit("#pragma unroll")
        with self.block(f"for (int {name} = 0; {name} < {count}; ++{name})"):
            yield

    @contextmanager
    def function(self, name: str, threads: int) -> Iterator[None]:
        by_value = arguments.by_value(self.kernel, self.variant)
        parameter = "const Arguments a" if by_value else "const Arguments* uploaded"
        self.emit("")
        with self.block(f'extern "C" __global__ void __launch_bounds__({threads}) {name}({parameter})'):
            if not by_value:
                self.emit("const Arguments& a = *uploaded;")
            # No pointer is restricted, as an output may be one of the inputs.
            for number, operand in enumerate(self.kernel.operands):
                if operand.is_index:
                    self.emit(f"const i64 p{number} = (i64)a.address[{number}] >> 3;")
                else:
                    type = "const " * (number < self.kernel.input_count) + memory_type(operand.dtype)
                    self.emit(f"{type}* const p{number} = ({type}*)a.address[{number}];")
            yield

    # Coordinates

    def locate(self, axes: Sequence[int], position: str) -> None:
        """Declare the coordinates of a flattened position on `axes`."""
        for axis in reversed(axes[1:]):
            self.emit(
                f"const Index above{axis} = divide({position}, a.extent[{axis}]);",
                f"const Index i{axis} = {position} - above{axis} * a.extent[{axis}].value;",
            )
            position = f"above{axis}"
        if axes:
            self.emit(f"const Index i{axes[0]} = {position};")

    def _offset(self, number: int, moved: dict[int, str]) -> str:
        """In elements, at the current coordinates but for those in `moved`."""
        terms = []
        for axis, step in enumerate(self.kernel.operands[number].steps):
            factor = {
                StrideClass.UNIT: "",
                StrideClass.BACK: " * -1",
                StrideClass.ANY: f" * a.stride{number}_{axis}",
            }.get(step)
            if factor is not None:
                terms.append(moved.get(axis, f"i{axis}") + factor)
        return " + ".join(terms) or "0"

    # Memory

    def element(self, number: int, moved: dict[int, str]) -> str:
        """One element of an operand, to read or to assign to."""
        offset = self._offset(number, moved)
        return (
            f"(p{number} + ({offset}))" if self.kernel.operands[number].is_index else f"p{number}[{offset}]"
        )

    def load(self, number: int, array: str, lanes: int, axis: int) -> None:
        """Fill `array` with the lanes that start at the current coordinates, and at `position` if folded."""
        if self.kernel.folded and self.kernel.operands[number].staged:
            with self.unrolled("lane", lanes):
                self.locate(range(self.kernel.rank), "(position + lane)")
                self.emit(f"{array}[lane] = {self.element(number, {})};")
        elif not self._move_pack("load_pack", number, array, lanes):
            with self.unrolled("lane", lanes):
                self.emit(f"{array}[lane] = {self.element(number, {axis: f'(i{axis} + lane)'})};")

    def store(self, number: int, array: str, lanes: int) -> None:
        axis = self.kernel.fast_axis
        if not self._move_pack("store_pack", number, array, lanes):
            with self.unrolled("lane", lanes):
                self.emit(f"{self.element(number, {axis: f'(i{axis} + lane)'})} = {array}[lane];")

    def _move_pack(self, helper: str, number: int, array: str, lanes: int) -> bool:
        if lanes == 1 or number not in self._packed or number in self.variant.unaligned:
            return False
        step = 1 if self.kernel.operands[number].steps[self._packed[number]] is StrideClass.UNIT else -1
        self.emit(f"{helper}<{step}>({array}, &{self.element(number, {})});")
        return True

    def _gathered(self, number: int, moved: dict[int, str], distance: str) -> str:
        own = f"(u64)(i64)({self._offset(number, moved)}) * {self.kernel.operands[number].dtype.itemsize}"
        return f"gather(p{number}, a.offset{number} + {own} + (u64){distance}, a.limit{number})"

    def loaded(self, value: int, element: str) -> str:
        """A load's value, given its element as it is in memory."""
        return f"({element} != 0)" if self.kernel.body[value].dtype is BOOL else element

    # The body

    def loads(self, known: Iterable[int], targets: Iterable[int]) -> list[int]:
        """The loads that `targets` still need, but for gathers, which wait for their argument."""
        body = self.kernel.body
        return [n for n in needed(body, targets, known) if body[n].op == "load" and not body[n].args]

    def _expression(self, number: int, values: Expressions, moved: dict[int, str]) -> str:
        body = self.kernel.body
        op, dtype, args, detail = body[number]
        if op == "load":
            return self.loaded(number, self._gathered(detail, moved, values[args[0]]))
        if op == "scalar":
            return f"({c_type(dtype)})a.scalar{detail}"
        if op == "literal":
            return literal(float(detail) if dtype.kind == "f" else int(detail), dtype)
        return primitive(op, [values[arg] for arg in args], body[args[-1]].dtype, dtype)

    def compute(self, known: Expressions, targets: Iterable[int], moved: dict[int, str]) -> Expressions:
        """`known`, which must have the `loads`, extended to `targets` for the lane that is at `moved`."""
        values, body = dict(known), self.kernel.body
        for number in needed(body, targets, known):
            self.emit(
                f"const {c_type(body[number].dtype)} v{number} = {self._expression(number, values, moved)};"
            )
            values[number] = f"v{number}"
        return values

    def compute_in_step(
        self, known: Expressions, targets: Iterable[int], moved: dict[int, str], lanes: int
    ) -> Expressions:
        """The same outside a loop over the lanes, with each instruction done for all before the next."""
        values, body = dict(known), self.kernel.body
        for number in needed(body, targets, known):
            self.emit(f"{c_type(body[number].dtype)} v{number}[{lanes}];")
            with self.unrolled("lane", lanes):
                self.emit(f"v{number}[lane] = {self._expression(number, values, moved)};")
            values[number] = f"v{number}[lane]"
        return values
