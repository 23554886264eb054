"""Straight-line Python for a program that runs often: it recognises its graph and launches its kernels.

It does what `evaluate` does for that one graph, without the walk, the key and the interpreter, which
on small arrays cost several times as much as the kernel.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any
from weakref import ref

from lazyt.ir.graph import Graph
from lazyt.ir.node import SCALAR, Form, Node
from lazyt.runtime.counters import counters

if TYPE_CHECKING:
    from lazyt.runtime.evaluate import Program

Shortcut = Callable[[Sequence[Node]], bool]  # false, with nothing done, for any other roots

AFTER_RUNS = 16  # writing one costs as much as a hundred runs
MAX_NODES = 512
_RIVALS = 4  # graphs that are tried for one kind of root
_MAX_KINDS = 4096

# By the first root's form and depth. The references are weak, so that a shortcut goes with its program.
candidates: dict[tuple[Form, int], tuple[ref[Shortcut], ...]] = {}


class Usage:
    """How often a program has run, and the shortcut that it has earned."""

    __slots__ = ("runs", "shortcut")

    def __init__(self) -> None:
        self.runs = 0
        self.shortcut: Shortcut | None = None


def note_run(program: Program, kind: tuple[Form, int]) -> None:
    """Call this after running a program the long way."""
    usage = program.usage
    usage.runs += 1
    if usage.runs < AFTER_RUNS or len(program.graph.forms) > MAX_NODES:
        return
    if usage.shortcut is None:
        usage.shortcut = _written(program)
    reference, rivals = ref(usage.shortcut), candidates.get(kind, ())
    if reference not in rivals:
        if len(candidates) >= _MAX_KINDS:
            candidates.clear()
        candidates[kind] = (reference, *rivals[: _RIVALS - 1])


def _written(program: Program) -> Shortcut:
    """In the source, slot 3 has the node `n3`, the form `f3` and, if it is stored, the buffer `b3`."""
    scope: dict[str, Any] = {"device": program.device, "counters": counters}
    scope.update({f"f{slot}": form for slot, form in enumerate(program.graph.forms)})
    scope.update({f"stored{slot}": form for slot, form in program.results})
    scope.update({f"launch{number}": step.run for number, step in enumerate(program.steps)})
    lines = ["def shortcut(roots):", *_matching(program.graph), *_launching(program), "return True"]
    exec(compile("\n    ".join(lines), "<lazyt.shortcut>", "exec"), scope)
    return scope.pop("shortcut")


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


def _launching(program: Program) -> Iterator[str]:
    values = [f"n{slot}.value" for slot in range(len(program.graph.forms))]
    stored, allocated = set(), program.bytes_allocated
    for number, step in enumerate(program.steps):
        for slot, nbytes in step.allocations:
            yield f"b{slot} = device.allocate({nbytes})"
            values[slot] = f"b{slot}.address"
            stored.add(slot)
        yield f"launch{number}({', '.join(step.arguments(values))})"
        yield from (f"del b{slot}" for slot in step.releases)
    for slot, form in program.results:
        if slot not in stored:  # empty, in one sense or the other
            yield f"b{slot} = device.allocate({form.nbytes})"
            allocated += form.nbytes
    yield f"counters.launches += {len(program.steps)}"
    yield f"counters.bytes_allocated += {allocated}"
    yield from (f"n{slot}.runs += 1" for slot in program.computed)
    for slot, _ in program.results:
        fields = ", ".join(f"n{slot}.{name}" for name in ("value", "buffer", "depth", "form", "args"))
        yield f"if n{slot}.args: {fields} = b{slot}.address, b{slot}, 0, stored{slot}, ()"
