"""Remembers what building nodes works out, for operations so frequent that it would show in a profile.

A template holds the nodes that a function builds over its operand. The function runs on a stand-in. So it
may depend on forms and on its options, but not on values or addresses, and it must not evaluate anything.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar

from lazyt.ir.graph import Key, flatten, graph_of
from lazyt.ir.node import DATA, Form, Node

MAX_RECIPES = 1024
_MAX_SOURCES = 64  # nodes in a graph that is looked into

Build = Callable[..., Node]  # from a node and options

# Plain tuples, which unpack three times as fast as named ones.
# A node's form, what picks its arguments, its value, and for a view of data the slot of that data,
# from whose address the value counts.
_Part = tuple[Form, Callable[[list[Node]], tuple[Node, ...]] | None, Any, int | None]
# The parts, which follow their arguments and take the slots after the sources'; the result's slot and
# depth; and the sources that get views.
_Recipe = tuple[list[_Part], int, int, list[int]]


def is_plain(option: Any) -> bool:
    """Whether an option equals only options that mean the same, as 1 does not with 1.0 and True."""
    kind = type(option)
    return kind is int or option is None or kind is str or (kind is tuple and all(map(is_plain, option)))


def by_form(build: Build, node: Node, *options: Hashable) -> Node:
    """`build(node, *options)`, for a function that looks only at the node's form."""
    return _followed(_recipe(build, node.form, options), [node])


def by_graph(build: Build, node: Node, *options: Hashable) -> Node:
    """The same for a function that also looks at the nodes below."""
    nodes, key, _ = flatten((node,))
    if len(nodes) > _MAX_SOURCES:
        return build(node, *options)
    return _followed(_recipe(build, key, options), nodes)


def _followed(recipe: _Recipe, nodes: list[Node]) -> Node:
    parts, result, depth, viewed = recipe
    depth += nodes[0].depth
    for slot in viewed:
        nodes[slot].viewed = True
    for form, args, value, memory in parts:
        if args:
            nodes.append(Node(form, args(nodes), depth))
        elif memory is None:
            nodes.append(Node(form, (), 0, value))
        else:
            nodes.append(Node(form, (), 0, nodes[memory].value + value, nodes[memory].buffer))
    return nodes[result]


@lru_cache(maxsize=MAX_RECIPES)
def _recipe(build: Build, source: Form | Key, options: tuple[Hashable, ...]) -> _Recipe:
    graph = graph_of((1, source) if isinstance(source, Form) else source)
    stand_ins = [Node(form, buffer=slot) for slot, form in enumerate(graph.forms)]
    for node, args in zip(stand_ins, graph.args, strict=True):
        node.args = tuple(stand_ins[arg] for arg in args)
    result = build(stand_ins[0], *options)

    slots = {node: slot for slot, node in enumerate(stand_ins)}
    nodes, key, _ = flatten((result,))
    parts = []
    for node in map(nodes.__getitem__, graph_of(key).arguments_first()):
        if node not in slots:
            picker = _picker([slots[arg] for arg in node.args]) if node.args else None
            parts.append((node.form, picker, node.value, node.buffer if node.form.kind is DATA else None))
            slots[node] = len(slots)
    viewed = [slot for slot, node in enumerate(stand_ins) if node.viewed]
    return parts, slots[result], result.depth, viewed


def _picker(slots: list[int]) -> Callable[[list[Node]], tuple[Node, ...]]:
    (first, *others) = slots
    return itemgetter(*slots) if others else lambda nodes: (nodes[first],)


Value = TypeVar("Value")

MAX_ENTRIES = 512


def remember(memo: dict[Any, Value], key: Any, value: Value, limit: int = MAX_ENTRIES) -> Value:
    """Use it as `memo.get(key) or remember(memo, key, ...)`."""
    if len(memo) >= limit:
        memo.clear()
    memo[key] = value
    return value
