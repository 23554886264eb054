"""Users' own pointwise functions, with Python's branches turned into selects.

The function is called on stand-ins for single elements. Whenever it asks one for its truth value,
the tracer gives an answer, and later calls the function again with the other answer.
"""

import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NoReturn, TypeAlias

from lazyt.ir import layout, views
from lazyt.ir.dtypes import BOOL
from lazyt.ir.graph import flatten, graph_of
from lazyt.ir.node import POINTWISE, SCALAR, Node, data_form, derived
from lazyt.ir.ops import OPS
from lazyt.ir.promotion import result_form
from lazyt.runtime.device import Device
from lazyt.runtime.recording import TracingError, Variable
from lazyt.tensor.operands import Operand, array_node, device_among, operand
from lazyt.tensor.pointwise import checked_power, common_dtype, converted_operand, select
from lazyt.tensor.registry import fuses
from lazyt.tensor.tensor import Tensor, method, wrap

MAX_PATHS = 64
MAX_DECISIONS = 32  # on one path

# A path's result, or a condition with what it chooses between.
Choice: TypeAlias = "Operand | tuple[Node, Choice, Choice]"


class _Tracer(Device):
    """The device of the stand-ins. It has no values, so asking for one ends up here."""

    is_symbolic = True

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.name = f"tracer {id(self):#x}"
        self.paths, self.gives_tuple = 0, False
        self._planned: list[bool] = []
        self._decided: dict[Node, bool] = {}
        self._shared: dict[Hashable, Node] = {}
        self._canonical: dict[Node, Node] = {}

    def fail(self, reason: str) -> NoReturn:
        raise TracingError(f"cannot trace {getattr(self.function, '__name__', 'the function')}: {reason}")

    def _needs_value(self, *args: Any, **keywords: Any) -> NoReturn:
        self.fail(
            "it needs an element's value as a Python number or an array, as math.sin(v) and int(v) do; "
            "use lazyt's or NumPy's functions and operators"
        )

    allocate = prepare = source = synchronize = call_library = _needs_value
    from_host = to_host = from_array = to_array = array_at = _needs_value

    def canonical(self, root: Node) -> Node:
        """One node for equal work, so that the paths share what comes before they part."""
        nodes, key, _ = flatten((root,))
        graph = graph_of(key)
        for slot in graph.arguments_first():
            node, form = nodes[slot], graph.forms[slot]
            if node in self._canonical:
                continue
            if form.kind is SCALAR:
                value = node.value.slot if isinstance(node.value, Variable) else repr(node.value)
                shared = self._shared.setdefault((form, value), node)
            elif form.device is self and node.args:
                if form.kind is not POINTWISE or form.shape:
                    self.fail("it treats an element as an array")
                args = tuple(self._canonical[arg] for arg in node.args)
                shared = self._shared.setdefault((form, args), derived(form, *args))
            else:
                shared = node
            self._canonical[node] = self._canonical[shared] = shared
        return self._canonical[root]

    def truth(self, node: Node) -> bool:
        condition = self.canonical(node)
        if condition not in self._decided:
            depth = len(self._decided)
            if depth == MAX_DECISIONS:
                self.fail(
                    f"it takes more than {MAX_DECISIONS} decisions in a row, as a loop on the data does"
                )
            self._decided[condition] = self._planned[depth] if depth < len(self._planned) else True
        return self._decided[condition]

    def explore(self, elements: list[Node], planned: list[bool]) -> list[Choice]:
        """The results over all the paths that begin with the planned answers."""
        self.paths += 1
        if self.paths > MAX_PATHS:
            self.fail(f"it has more than {MAX_PATHS} paths, from many branches or a loop on the data")
        self._planned, self._decided = planned, {}
        returned = self.function(*map(wrap, elements))
        self.gives_tuple = isinstance(returned, tuple)
        results: list[Choice] = [
            self._result(each) for each in (returned if self.gives_tuple else (returned,))
        ]
        conditions = list(self._decided)
        for depth in reversed(range(len(planned), len(conditions))):
            others = self.explore(elements, [*planned, *[True] * (depth - len(planned)), False])
            if len(others) != len(results):
                self.fail("its paths return different numbers of values")
            results = [(conditions[depth], *pair) for pair in zip(results, others, strict=True)]
        return results

    def _result(self, value: Any) -> Operand:
        if not isinstance(value, int | float | complex | Variable) and getattr(value, "shape", None) != ():
            self.fail(f"a path returns {type(value).__name__}, not a number")
        result = operand(value, self)
        return self.canonical(result) if isinstance(result, Node) else result

    def selected(self, choice: Choice) -> Operand:
        """All the paths promote together, so that the order of the branches does not matter."""
        if not isinstance(choice, tuple):
            return choice
        dtype = common_dtype(list(_ends(choice)))

        def resolved(choice: Choice) -> Node:
            if isinstance(choice, tuple):
                condition, a, b = choice[0], resolved(choice[1]), resolved(choice[2])
                return a if a is b else self.canonical(select(condition, a, b))
            if isinstance(choice, Node) and choice.form.dtype is dtype:
                return choice
            return self.canonical(converted_operand(choice, dtype, self))

        return resolved(choice)


def _ends(choice: Choice) -> Iterator[Operand]:
    if isinstance(choice, tuple):
        yield from _ends(choice[1])
        yield from _ends(choice[2])
    else:
        yield choice


def _substituted(root: Node, arrays: dict[Node, Node], tracer: _Tracer, device: Device) -> Node:
    """The traced expression over whole arrays. `arrays` grows, so that several results share their work."""
    nodes, key, _ = flatten((root,))
    for node in (nodes[slot] for slot in graph_of(key).arguments_first()):
        form = node.form
        if node not in arrays and form.device is tracer:
            args = [arrays.get(arg, arg) for arg in node.args]
            signature = [*form.operand_dtypes, form.dtype]
            result = derived(result_form(OPS[form.op], [arg.form for arg in args], signature, device), *args)
            arrays[node] = checked_power(result) if form.op == "pow" else result
    return arrays.get(root, root)


def _is_array(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or (
        hasattr(value, "__array__") and not isinstance(value, Variable)
    )


@fuses
def vectorize(function: Callable[..., Any], /) -> Callable[..., Any]:
    """Make a function of single numbers into one of arrays. Its `if`, `and` and `or` become selects."""
    if not callable(function):
        raise TypeError(f"vectorize takes a function, not {type(function).__name__}")

    @functools.wraps(function)
    def vectorized(*args: Any, **keywords: Any) -> Any:
        values = [*args, *keywords.values()]
        device = device_among(values)
        if device.is_symbolic:  # called by a function that is being traced
            return function(*args, **keywords)
        # Python's own numbers, and whatever else is no array, reach the function as they are.
        nodes = {n: array_node(v, device) for n, v in enumerate(values) if _is_array(v)}

        @functools.wraps(function)
        def on_elements(*elements: Tensor) -> Any:
            given = list((dict(enumerate(values)) | dict(zip(nodes, elements, strict=True))).values())
            return function(*given[: len(args)], **dict(zip(keywords, given[len(args) :], strict=True)))

        forms = [node.form for node in nodes.values()]
        whole = result_form(OPS["cast"], forms, [BOOL], device)  # for its shape and layout
        tracer = _Tracer(on_elements)
        arrays = {
            Node(data_form(node.form.dtype, (), (), tracer, is_scalar=True)): node for node in nodes.values()
        }
        results = []
        for result in map(tracer.selected, tracer.explore(list(arrays), [])):
            node = (
                _substituted(result, arrays, tracer, device)
                if isinstance(result, Node)
                else array_node(result, device)
            )
            order = layout.memory_order(whole.strides)
            results.append(
                wrap(views.converted(node, node.form.dtype, whole.shape, order, not whole.shape, device))
            )
        return tuple(results) if tracer.gives_tuple else results[0]

    return vectorized


@method()
def unary_expr(self: Tensor, function: Callable[[Any], Any]) -> Tensor:
    """A function of one number, applied to every element, as by `vectorize`."""
    return vectorize(function)(self)
