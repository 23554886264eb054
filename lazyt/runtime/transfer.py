"""Moving values and expressions between devices. Only a user's request comes here."""

from lazyt.ir.graph import flatten, graph_of
from lazyt.ir.node import DATA, VIEW, Node, derived, moved_form, scalar_snapshot_form
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import materialized


def transferred(node: Node, device: Device) -> Node:
    """The values of `node`, computed where it is, as data on another device."""
    result = device.from_host(node.form.device.to_host(materialized(node)))
    if node.form.is_scalar:
        result.form = scalar_snapshot_form(result.form)
    return result


def relocated(root: Node, device: Device) -> Node:
    """The same expression on `device`, with its data copied there."""
    if root.form.device in (device, None):
        return root
    nodes, key, _ = flatten((root,))
    graph = graph_of(key)
    moved: dict[int, Node] = {}

    def on_device(slot: int) -> Node:
        if slot not in moved:  # data moves when something first needs it, and a view takes only its part
            node = nodes[slot]
            moved[slot] = node if node.form.device is None else transferred(node, device)
        return moved[slot]

    for slot in graph.arguments_first():
        form, args = graph.forms[slot], graph.args[slot]
        if args and not (form.kind is VIEW and graph.forms[args[0]].kind is DATA):
            moved[slot] = derived(moved_form(form, device), *map(on_device, args))
    return on_device(0)
