"""Who holds pending expressions: users, through handles."""

import threading
from weakref import ref

from lazyt.ir.atomic import node_lock
from lazyt.ir.node import VIEW, Node
from lazyt.system import native

_SWEEP_EVERY = 48  # new handles


class Handle:
    """What a user holds. The node changes when the user writes to a pending expression."""

    __slots__ = ("__weakref__", "_node")
    _node: Node


class _Registry:
    """Adding is one append, as it happens for every operation; the dead are swept out now and then."""

    def __init__(self) -> None:
        self.references: list[ref[Handle]] = []
        self.limit = _SWEEP_EVERY
        self.new_lock()

    def new_lock(self) -> None:
        self._lock = threading.RLock()

    def sweep(self) -> list[Node]:
        """The pending nodes that users can still reach, without repeats."""
        with self._lock:
            count = len(self.references)  # other threads may append meanwhile
            kept: dict[int, ref[Handle]] = {}
            nodes: dict[Node, None] = {}
            for reference in self.references[:count]:
                if (handle := reference()) is not None:
                    node = handle._node
                    if (node := node.args[0] if node.form.kind is VIEW else node).args:
                        kept[id(handle)], nodes[node] = reference, None
            self.references[:count] = kept.values()
            self.limit = _SWEEP_EVERY + len(kept) * 5 // 4
        return list(nodes)


registry = _Registry()
native.register_at_fork(after_in_child=registry.new_lock)
native.register_at_fork(after_in_child=lambda: node_lock._at_fork_reinit())  # type: ignore[attr-defined]
references = registry.references
