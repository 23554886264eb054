"""Runs a function on the first example, and then does the same work for all of them at once."""

import operator
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from lazyt.functions.views import moveaxis
from lazyt.ir import layout, views
from lazyt.ir.node import Form, Node, scalar
from lazyt.runtime.context import active, tracing
from lazyt.runtime.evaluate import owner
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.calling import filled, outline, refill, seen
from lazyt.transforms.journal.replay import laid_out, leading
from lazyt.transforms.vmap.example import ExampleJournal
from lazyt.transforms.vmap.replay import BatchReplay


def _spread(name: str, axes: Any, value: Any) -> Iterator[int | None]:
    """An axis for each leaf. One axis stands for all that is in the container at its place."""
    if axes is None or hasattr(axes, "__index__"):
        yield from (None if axes is None or each is None else operator.index(axes) for each in leaves(value))
    elif isinstance(axes, dict) and isinstance(value, dict) and axes.keys() == value.keys():
        for key, item in value.items():
            yield from _spread(name, axes[key], item)
    elif isinstance(axes, tuple | list) and isinstance(value, tuple | list) and len(axes) == len(value):
        for axis, item in zip(axes, value, strict=True):
            yield from _spread(name, axis, item)
    else:
        described = mapped(lambda leaf: ..., value)
        raise ValueError(f"vmap: {name} has {axes!r} where the containers are {described!r}")


def _with_batch_first(node: Node, axis: int) -> Node:
    rank = len(node.form.shape)
    if not -rank <= axis < rank:
        raise ValueError(f"vmap: cannot map over axis {axis} of {node.form}")
    return moveaxis(wrap(node), axis, 0)._node if axis else node


def _common_size(batches: list[Tensor], axis_size: int | None) -> int:
    sizes = {len(each) for each in batches} | (set() if axis_size is None else {axis_size})
    if not sizes:
        raise ValueError("vmap: map over at least one array, or give axis_size")
    if len(sizes) > 1:
        raise ValueError(
            f"vmap: the mapped axes must have one size, not {' and '.join(map(str, sorted(sizes)))}"
        )
    return sizes.pop()


def _first_example(batch: Node) -> Node:
    """A copy, as a loop would get it. Without examples, any values will show the results' shapes."""
    form, shape = batch.form, batch.form.shape[1:]
    first = views.view(batch, shape, form.strides[1:]) if form.size else scalar(1, form.dtype)
    order = layout.copy_order(shape, form.strides[1:], form.dtype.itemsize)
    return views.converted(first, form.dtype, shape, order, not shape, form.device)


def _own(node: Node, taken: set[Any]) -> Node:
    """A replay spares copies, but a result must share memory with no argument and no other result."""
    base = owner(node)
    memory = base if base.args else id(base.buffer)
    if memory in taken:
        return views.copied(node)
    taken.add(memory)
    return node


def _result(node: Node, form: Form, axis: int | None, size: int, taken: set[Any]) -> Tensor:
    """From its value for the batch, which has no first axis if the examples all give the same."""
    varies = bool(leading(node, form))
    if axis is None:
        if varies:
            raise ValueError(f"vmap: out_axes is None for a result that depends on the example ({form})")
        return wrap(views.copied(node))
    if not -len(form.shape) - 1 <= axis <= len(form.shape):
        raise ValueError(f"vmap: cannot put the mapped axis at {axis} in a result of {form}")
    result = wrap(_own(node, taken) if varies else laid_out(node, form, (size,)))
    return moveaxis(result, 0, axis) if axis else result


def mapped_call(function: Callable[..., Any], arguments: Any, in_axes: Any, out_axes: Any, size: Any) -> Any:
    """`arguments` has the positional ones and the keywords."""
    given = list(leaves(arguments := seen(arguments)))
    axes = [*_spread("in_axes", in_axes, arguments[0]), *_spread("in_axes", 0, arguments[1])]
    device, journal = device_among(given), ExampleJournal()
    nodes = {n: array_node(given[n], device) for n, axis in enumerate(axes) if axis is not None}
    batches = {n: wrap(views.copied(_with_batch_first(node, axes[n] or 0))) for n, node in nodes.items()}
    size, inputs = _common_size(list(batches.values()), size), {}
    for number, batch in batches.items():
        example = _first_example(batch._node)
        inputs[journal.stand_in(example)], given[number] = batch, wrap(example)

    with closing(journal), tracing(journal, tapes=(*active.get().tapes, journal)):
        args, keywords = refill(arguments, given)
        result = function(*args, **keywords)
        outputs = [array_node(each, device) for each in leaves(result) if each is not None]
        blocks, varies = journal.blocks_for(outputs), [journal.depends_on_example([each]) for each in outputs]
        result = outline(result)
        del args, keywords, given

    if size:
        replay = BatchReplay(size)
        replay.values = {block: wrap(laid_out(x._node, block.form, (size,))) for block, x in inputs.items()}
        replay.run(journal.entries, blocks)
        values = [replay.values[block] for block in blocks]
    else:
        pairs = zip(outputs, varies, strict=True)
        values = [wrap(laid_out(scalar(0, n.form.dtype), n.form, (0,)) if v else n) for n, v in pairs]
    sources = [*nodes.values(), *(copy.args[0] if copy.args else copy for copy in journal.held)]
    taken = {id(owner(node).buffer) for node in sources}
    placed = zip(_spread("out_axes", out_axes, result), leaves(result), strict=True)
    axes = [axis for axis, leaf in placed if leaf is not None]
    made = zip(values, blocks, axes, strict=True)
    return filled(
        result, [_result(value._node, block.form, axis, size, taken) for value, block, axis in made]
    )
