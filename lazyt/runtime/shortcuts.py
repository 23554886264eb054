"""Straight-line Python for a program that runs often: it recognises its graph and runs its steps.

It does what `evaluate` does for that one graph, without the walk and the key, which on small arrays
cost several times as much as the kernel.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from weakref import ref

from lazyt.ir.atomic import HAS_GIL, node_lock
from lazyt.ir.graph import Graph
from lazyt.ir.node import SCALAR, Form, Node
from lazyt.runtime.hazards import is_real
from lazyt.runtime.planning import Program
from lazyt.runtime.program import Emitter

Shortcut = Callable[[Sequence[Node]], bool]  # false, with nothing done, for any other roots

AFTER_RUNS = 16  # writing one costs as much as a hundred runs
MAX_NODES = 512
_RIVALS = 4  # graphs that are tried for one kind of root
_MAX_KINDS = 4096

# By the first root's form and depth. The references are weak, so that a shortcut goes with its program.
candidates: dict[tuple[Form, int], tuple[ref[Shortcut], ...]] = {}


def note_run(program: Program, first_root: Node) -> None:
    """Call this before running a program the long way."""
    program.runs += 1
    if program.runs < AFTER_RUNS or len(program.graph.forms) > MAX_NODES:
        return
    if program.shortcut is None:
        program.shortcut = _written(program)
    kind = first_root.form, first_root.depth
    reference, rivals = ref(program.shortcut), candidates.get(kind, ())
    if reference not in rivals:
        if len(candidates) >= _MAX_KINDS:
            candidates.clear()
        candidates[kind] = (reference, *rivals[: _RIVALS - 1])


def _written(program: Program) -> Shortcut:
    """In the source, slot 3 has the node `n3` and the form `f3`."""
    emitter = Emitter()
    emitter.scope.update({f"f{slot}": form for slot, form in enumerate(program.graph.forms)}, is_real=is_real)
    emitter.scope["node_lock"] = node_lock
    lines = emitter.lines
    lines += _atomic(_matching(program.graph))
    lines += [f"at{slot} = n{slot}.value" for slot in program.inputs]
    for hazard in program.hazards:
        gap = f"at{hazard.used.slot} - at{hazard.written.slot}"
        is_near = f"{hazard.gaps.start} <= (gap := {gap}) < {hazard.gaps.stop}"
        lines.append(f"if {is_near} and is_real({emitter.name(hazard)}, gap): return False")
    emitter.add_steps(program.steps, kept=program.results)
    lines += [f"n{slot}.runs += 1" for slot in program.computed]
    kept = []
    for slot, form in program.results.items():
        fields = ", ".join(f"n{slot}.{name}" for name in ("value", "buffer", "depth", "form", "args"))
        kept.append(f"if n{slot}.args: {fields} = at{slot}, memory{slot}, 0, {emitter.name(form)}, ()")
    lines += [*_atomic(kept), "return True"]
    return emitter.function("shortcut", ["roots"], can_profile=False)


def _atomic(lines: Iterable[str]) -> list[str]:
    inside = list(lines)
    return inside if HAS_GIL or not inside else ["with node_lock:", *(f"    {line}" for line in inside)]


def _matching(graph: Graph) -> Iterator[str]:
    """There is no call between reading a form and its arguments, so no other thread can evaluate it there."""
    yield f"if len(roots) != {graph.root_count}: return False"
    yield "".join(f"n{slot}, " for slot in range(graph.root_count)) + "= roots"
    named = set(range(graph.root_count))
    alike = defaultdict(list)
    for slot, (form, args) in enumerate(zip(graph.forms, graph.args, strict=True)):
        # What has been computed before may be worth keeping this time, which is for `evaluate` to judge.
        yield f"if n{slot}.form is not f{slot}{f' or n{slot}.runs' if form.cost else ''}: return False"
        if form.kind is not SCALAR:
            alike[form].append(f"n{slot}")
        names, checks = [], []
        for place, arg in enumerate(args):
            names.append(f"again{place}" if arg in named else f"n{arg}")
            if arg in named:
                checks.append(f"if again{place} is not n{arg}: return False")
            named.add(arg)
        if args:
            yield f"{', '.join(names)}, = n{slot}.args"
            yield from checks
    # A graph that shares more of its nodes has another plan.
    for names in alike.values():
        if len(names) == 2:
            yield f"if {names[0]} is {names[1]}: return False"
        elif len(names) > 2:
            yield f"if len({{{', '.join(names)}}}) != {len(names)}: return False"
