"""Finds the periods of a graph that a Python loop has built, so that its rounds can share a kernel.

Nodes that look alike for a few levels down have the same *role*. Where a role reads itself, through others,
the graph repeats. A *state* is a node at which such a cycle is cut. Any choice of them gives the same values.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable

from lazyt.fuse import thresholds
from lazyt.ir.graph import Graph
from lazyt.ir.node import GATHER, INDEX_MAP, POINTWISE, VIEW

_LEVELS = 3
_FUSED_THROUGH = (POINTWISE, VIEW, INDEX_MAP, GATHER)  # a cycle through any other kind has its cut already


def recurring_states(graph: Graph) -> dict[int, int]:
    """The role of each slot that one round hands to the next. None unless the rounds together are long."""
    forms = graph.forms
    if sum(form.cost for form in forms) < thresholds.WORTH_A_PERIOD:
        return {}
    roles = _roles(graph)
    counts = Counter(roles)
    repeated = [slot for slot, role in enumerate(roles) if counts[role] >= thresholds.FEW_ROUNDS]
    is_large = any(forms[slot].size >= thresholds.WORTH_LONG_KERNELS for slot in repeated)
    if sum(forms[slot].cost for slot in repeated) <= (
        thresholds.MAX_COST if is_large else thresholds.WORTH_A_PERIOD
    ):
        return {}

    reads: dict[int, set[int]] = defaultdict(set)
    uses: Counter[int] = Counter()
    for slot in repeated:
        uses.update(roles[arg] for arg in graph.args[slot])
        if forms[slot].kind in _FUSED_THROUGH:
            reads[roles[slot]].update(roles[arg] for arg in graph.args[slot])
    # A round's state is read most often. Among equals, take the one that is nearest to the results.
    storable = dict.fromkeys(roles[slot] for slot in repeated if forms[slot].kind is POINTWISE)
    chosen = _cuts_of_cycles(reads, sorted(storable, key=lambda role: -round(uses[role] / counts[role])))
    return {slot: roles[slot] for slot in repeated if roles[slot] in chosen}


def is_repetitive(graph: Graph) -> bool:
    """Whether its operations have few roles among them."""
    counts = Counter(role for role, args in zip(_roles(graph), graph.args, strict=True) if args)
    return counts.total() >= thresholds.FEW_ROUNDS // 2 * len(counts)


def _numbered(things: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(thing, len(numbers)) for thing in things]


def _roles(graph: Graph) -> list[int]:
    """A view's offset does not count, as each round may read another row."""
    roles = _numbered((form.kind, form.op, form.dtype, form.shape) for form in graph.forms)
    for _ in range(_LEVELS):
        pairs = zip(roles, graph.args, strict=True)
        roles = _numbered([(role, *[roles[arg] for arg in args]) for role, args in pairs])
    return roles


def _cuts_of_cycles(reads: dict[int, set[int]], best_first: list[int]) -> set[int]:
    chosen: set[int] = set()
    for role in best_first:
        seen, stack = set(chosen), [role]
        while stack and role not in seen:
            stack += (found := reads.get(stack.pop(), set()) - seen)
            seen |= found
        if role in seen:
            chosen.add(role)
    return chosen
