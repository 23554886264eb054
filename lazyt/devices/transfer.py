"""Moving values and expressions between devices. Only a user's request comes here."""

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.devices.remote import RemoteDevice
from lazyt.ir.graph import flatten, graph_of
from lazyt.ir.node import DATA, SCAN, VIEW, Node, derived, moved_form, scalar_snapshot_form
from lazyt.runtime.context import active
from lazyt.runtime.device import Device
from lazyt.runtime.evaluate import evaluate_pending, materialized
from lazyt.runtime.recording import outside_kernels
from lazyt.runtime.tape import note_call, tapes_over


def transferred(node: Node, device: Device) -> Node:
    """The values of `node`, computed where it is, as data on another device."""

    def move(source: Node) -> list[Node]:
        array = source.form.device.to_host(source)
        result = device.adopt(array) if isinstance(device, RemoteDevice) else device.from_host(array)
        if source.form.is_scalar:
            result.form = scalar_snapshot_form(result.form)
        return [result]

    node = materialized(node)
    (result,) = outside_kernels(move, node, for_batch=lambda batch: [transferred(batch, device)])
    note_call("to_device", [node], [result], {})
    return result


def from_host(device: Device, array: np.ndarray, copy: bool = False) -> Node:
    """`device.from_host`, in a way that a replay can repeat. To a trace the array is a constant."""
    recording = active.get().recording
    if recording is None or device.is_symbolic:
        return device.from_host(array, copy)
    if copy or device is not cpu:
        node = cpu.from_host(array, copy=True)
    else:
        recording.borrowed.append((array, array.copy()))
        node = cpu.from_host(array)
    return node if device is cpu else transferred(node, device)


def relocated(root: Node, device: Device) -> Node:
    """The same expression on `device`, with its data copied there."""
    if root.form.device in (device, None):
        return root
    if tapes_over(root):  # rebuilding the expression would hide its arguments from them
        return transferred(root, device)
    # Only the CPU has kernels for these.
    evaluate_pending([node for node in flatten((root,))[0] if node.form.scatters or node.form.kind is SCAN])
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
