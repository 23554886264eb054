"""Remembers what building nodes works out, for operations so frequent that it would show in a profile.

A template holds the nodes that a function builds over its operand. The function runs on a stand-in. So it
may depend on forms and on its options, but not on values or addresses, and it must not evaluate anything.
"""

from collections.abc import Callable, Hashable
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar

from lazyt.ir.graph import flatten, graph_of
from lazyt.ir.node import DATA, INDEX, Form, Node

MAX_RECIPES = 1024

Build = Callable[..., Node]  # from a node and options

# Plain tuples, which unpack three times as fast as named ones.
# A node's form, what picks its arguments, its value, and whether it is a view of the operand's data, from
# whose address the value then counts.
_Part = tuple[Form, Callable[[list[Node]], tuple[Node, ...]] | None, Any, bool]
# The positions, which all results share, and which take the slots after the operand's; the parts, which
# follow their arguments; the result's slot and depth; and whether the operand gets a view.
_Recipe = tuple[list[Node], list[_Part], int, int, bool]


def is_plain(option: Any) -> bool:
    """Whether an option equals only options that mean the same, as 1 does not with 1.0 and True."""
    kind = type(option)
    return kind is int or option is None or kind is str or (kind is tuple and all(map(is_plain, option)))


def by_form(build: Build, node: Node, *options: Hashable) -> Node:
    """`build(node, *options)`, for a function that looks only at the node's form."""
    shared, parts, result, depth, is_viewed = _recipe(build, node.form, options)
    nodes = [node, *shared]
    depth += node.depth
    if is_viewed:
        node.viewed = True
    for form, args, value, is_data in parts:
        if args:
            nodes.append(Node(form, args(nodes), depth))
        elif is_data:
            nodes.append(Node(form, (), 0, node.value + value, node.buffer))
        else:
            nodes.append(Node(form, (), 0, value))
    return nodes[result]


@lru_cache(maxsize=MAX_RECIPES)
def _recipe(build: Build, source: Form, options: tuple[Hashable, ...]) -> _Recipe:
    stand_in = Node(source)
    result = build(stand_in, *options)
    nodes, key, _ = flatten((result,))
    shared = [node for node in nodes if node.form.kind is INDEX]
    slots = {node: slot for slot, node in enumerate([stand_in, *shared])}
    parts = []
    for node in map(nodes.__getitem__, graph_of(key).arguments_first()):
        if node not in slots:
            picker = _picker([slots[arg] for arg in node.args]) if node.args else None
            parts.append((node.form, picker, node.value, node.form.kind is DATA))
            slots[node] = len(slots)
    return shared, parts, slots[result], result.depth, stand_in.viewed


def _picker(slots: list[int]) -> Callable[[list[Node]], tuple[Node, ...]]:
    (first, *others) = slots
    return itemgetter(*slots) if others else lambda nodes: (nodes[first],)


Entry = TypeVar("Entry")

MAX_ENTRIES = 512


def remember(memo: dict[Any, Entry], key: Any, value: Entry, limit: int = MAX_ENTRIES) -> Entry:
    """Use it as `memo.get(key) or remember(memo, key, ...)`."""
    if len(memo) >= limit:
        memo.clear()
    memo[key] = value
    return value
