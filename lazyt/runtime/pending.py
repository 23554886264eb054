"""How large the expressions that users have not evaluated may grow."""

from functools import lru_cache
from weakref import ref

from lazyt.fuse import is_repetitive
from lazyt.fuse.thresholds import WORTH_LONG_KERNELS
from lazyt.ir.graph import Key, flatten, graph_of
from lazyt.ir.node import DATA, Node
from lazyt.runtime.evaluate import evaluate, evaluate_pending, owner, release_inputs
from lazyt.runtime.handles import Handle, references, registry
from lazyt.runtime.retention import FEW_INPUTS, retains_too_much

CHECK_EVERY = 16  # levels of depth
MAX_OPERATIONS = 192
MAX_FORMULA = 768  # operations on large arrays, that do not repeat
BATCH = 8  # unrelated expressions that are evaluated together
MOST_HELD = 4  # parts of an expression that has grown too long, which are stored with it


def track(handle: Handle) -> None:
    """Call this whenever a handle gets a pending node."""
    references.append(ref(handle))
    if len(references) > registry.limit or handle._node.depth >= CHECK_EVERY:
        keep_within_bounds(handle._node)


def keep_within_bounds(newest: Node) -> None:
    if len(references) > registry.limit:
        release_inputs()
    if newest.depth >= CHECK_EVERY:
        _bound(newest)


def evaluate_in_batches(nodes: list[Node]) -> None:
    """Nodes of one device."""
    for start in range(0, len(nodes), BATCH):
        evaluate_pending(nodes[start : start + BATCH])


def _bound(node: Node) -> None:
    """Evaluate an expression that has grown too long, or that keeps too many arrays alive."""
    nodes, seen, data, operations = [node], {node}, [], 0
    for each in nodes:
        each.depth = 0
        if args := each.args:
            operations += 1
            for arg in args:
                if arg not in seen:
                    seen.add(arg)
                    nodes.append(arg)
        elif each.form.kind is DATA:
            data.append(each)
    node = owner(node)
    is_small = operations < MAX_OPERATIONS and len(data) <= FEW_INPUTS
    if is_small or not node.args or node.form.device.is_symbolic:
        return
    # A table that is larger than its inputs is probably about to be reduced, so allow 8 times as many.
    is_table = node.form.size > max(1 << 20, *(4 * each.form.size for each in data), 0)
    is_too_long = operations >= MAX_OPERATIONS * (8 if is_table else 1)
    if (is_too_long and not _is_long_formula(node, operations)) or retains_too_much(data):
        evaluate((node, *_held_below(node, nodes)))


def _is_long_formula(node: Node, operations: int) -> bool:
    """A loop hands on a few arrays wherever it is cut. A formula may have dozens, so large ones wait."""
    is_large = node.form.size >= WORTH_LONG_KERNELS and not node.form.device.is_remote
    return is_large and operations < MAX_FORMULA and not _repeats(flatten([node])[1])


@lru_cache(maxsize=64)
def _repeats(key: Key) -> bool:
    return is_repetitive(graph_of(key))


def _held_below(top: Node, nodes: list[Node]) -> list[Node]:
    """The topmost that users hold, such as a loop's state. Left pending, it would repeat all the work."""
    held, size, device = set(registry.sweep()) - {top}, top.form.size, top.form.device
    found = (each for each in nodes if each in held and each.form.size <= size and each.form.device is device)
    return [each for each in found if any(arg.args for arg in each.args)][:MOST_HELD]
