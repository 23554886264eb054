"""A graph of nodes, flattened into a hashable key and read back from it."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from lazyt.ir.atomic import atomic
from lazyt.ir.node import CALL, VIEW, Form, Node

Key: TypeAlias = tuple[Form | int, ...]


class Graph(NamedTuple):
    """The structure of an expression. Nodes are numbered by slot, the roots first."""

    forms: list[Form]
    args: list[list[int]]
    root_count: int

    @property
    def roots(self) -> range:
        return range(self.root_count)

    def owner(self, slot: int) -> int:
        """The slot whose memory this one shows."""
        return self.args[slot][0] if self.forms[slot].kind is VIEW else slot

    def by_library(self, slot: int) -> bool:
        return self.forms[slot].kind is CALL

    def arguments_first(self) -> list[int]:
        """Every slot, after all those that it reads."""
        order: list[int] = []
        seen: set[int] = set()
        stack = [(root, False) for root in reversed(range(self.root_count))]
        while stack:
            slot, finished = stack.pop()
            if finished:
                order.append(slot)
            elif slot not in seen:
                seen.add(slot)
                stack.append((slot, True))
                stack += [(arg, False) for arg in reversed(self.args[slot])]
        return order


@atomic
def flatten(roots: Sequence[Node]) -> tuple[list[Node], Key, int]:
    """The nodes by slot, the graph's key, and the cost already spent on computing those nodes.

    This is the one walk of the warm path. The roots must be distinct.
    """
    nodes = list(roots)
    slots = {nodes[0]: 0} if len(nodes) == 1 else {node: slot for slot, node in enumerate(nodes)}
    key: list[Form | int] = [len(nodes)]
    count, spent = len(nodes), 0
    for node in nodes:
        form, args = node.form, node.args  # together, as another thread may be evaluating this node
        key.append(form)
        if args:
            spent += node.runs * form.cost
            for arg in args:
                slot = slots.setdefault(arg, count)
                if slot == count:
                    nodes.append(arg)
                    count += 1
                key.append(slot)
    return nodes, tuple(key), spent


def graph_of(key: Key) -> Graph:
    root_count, *items = key
    assert isinstance(root_count, int)
    graph = Graph([], [], root_count)
    for item in items:
        if isinstance(item, Form):
            graph.forms.append(item)
            graph.args.append([])
        else:
            graph.args[-1].append(item)
    return graph
