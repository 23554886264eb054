"""One call of a jitted function that runs its body, and the replay that it may leave."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lazyt.ir.node import Node
from lazyt.runtime.context import active, changed, open_traces, tracing
from lazyt.runtime.program import Calculate, Call
from lazyt.runtime.readers import addresses, protect
from lazyt.runtime.recording import ShapeChangedError, Variable, current
from lazyt.runtime.tape import tapes_over
from lazyt.runtime.unused_steps import without_unused
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.evaluation import eval
from lazyt.tensor.operands import chosen_device
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.capture.purity import is_constant, is_plain_array
from lazyt.transforms.jit.body import Body, is_array, node_of
from lazyt.transforms.jit.results import as_numpy, finished, source
from lazyt.transforms.jit.tracer import Tracer

# Takes the arguments, the keywords, and what to turn to: its `missed` if a guard fails, its `ran_body` if
# this call must run the body, and its `abandoned` if the replay has met a shape that depends on the data.
Replay = Callable[[tuple[Any, ...], dict[str, Any], Any], Any]


class Invocation:
    def __init__(self, function: Callable[..., Any], args: tuple[Any, ...], keywords: dict[str, Any]) -> None:
        self.function, self.args, self.keywords = function, args, keywords
        self.arrays = [
            each for each in leaves((args, keywords)) if is_array(each) or isinstance(each, np.ndarray)
        ]
        self.tensors = [each for each in self.arrays if isinstance(each, Tensor)]
        # NumPy's arrays follow the tensors, and NumPy's arrays in give NumPy's arrays out.
        self.device = self.tensors[0]._node.form.device if self.tensors else chosen_device()
        self.gives_numpy = not self.tensors and any(isinstance(each, np.ndarray) for each in self.arrays)
        self._has_tensors = not all(isinstance(each, np.ndarray) for each in self.arrays)

    def run_body(self) -> Any:
        body = Body(self.function, self.device, self._has_tensors)
        with changed(follower=body, device=self.device):
            try:
                keywords = {name: body.reached(each) for name, each in self.keywords.items()}
                result = body.run(body.reached(self.function), *map(body.reached, self.args), **keywords)
                return self._handed_over(result, body)
            finally:
                body.settle()

    def _handed_over(self, result: Any, body: Body) -> Any:
        if not body.is_outside(result):
            eval(*(each for each in leaves(result) if isinstance(each, Tensor)))
        body.has_tensors = not self.gives_numpy and (body.has_tensors or not self.arrays)
        return body.escaped(result)

    def trace(self, floats: dict[Any, Any], is_first: bool) -> tuple[Replay | None, Any]:
        """Run the body and record it. Gives the replay, if there can be one, and this call's result."""
        for each in self.arrays:  # or a write would compute other expressions as part of the trace
            if is_array(each) and not node_of(each).form.device.is_remote:
                protect(node_of(each))
        tracer = Tracer(self.function, self.device, self._has_tensors, floats, is_first)
        recording = tracer.recording
        self._guard_call(tracer)
        with tracing(recording, recording=recording, follower=tracer, device=self.device):
            try:
                args = [tracer.argument(each, f"arg{number}") for number, each in enumerate(self.args)]
                keywords = {
                    name: tracer.argument(each, f"keywords[{tracer.guards.name_of(name)}]")
                    for name, each in self.keywords.items()
                }
                result = tracer.run(self.function, *args, **keywords)
                results = tracer.contents(result) if recording.is_replayable else None
                if _can_replay(tracer, results):
                    results = finished(results, recording)
                    replay = self._replay(tracer, results)
                    tracer.give_up()
                    results = mapped(lambda value: _own_object(value, tracer), results)
                    return replay, as_numpy(results) if self.gives_numpy else results
                tracer.give_up()
                return None, self._handed_over(result, tracer)
            finally:
                tracer.give_up()
                tracer.settle()
                recording.on_read = lambda *_: (
                    None
                )  # it would keep the tracer, and so the arguments, in a cycle

    def _guard_call(self, tracer: Tracer) -> None:
        guards, context = tracer.guards, active.get()
        guards.add(f"[{', '.join(f'arg{number}' for number in range(len(self.args)))}] = args")
        guards.require(f"len(keywords) == {len(self.keywords)}" if self.keywords else "not keywords")
        if len(self.keywords) > 1:
            guards.require(f"tuple(keywords) == {guards.name_of(tuple(self.keywords))}")
        guards.require(f"(context := {guards.name_of(active.get)}()).fusing is {context.fusing}")
        guards.require(f"context.device is {guards.name_of(context.device)}")
        guards.require(f"not {guards.name_of(open_traces)} or not (context.recording or context.tapes)")

    def _replay(self, tracer: Tracer, results: Any) -> Replay:
        recording, emitter, kept = tracer.recording, tracer.recording.emitter, set[int]()
        name = emitter.name
        arrays = {slot: each for slot, each in tracer.inputs.items() if each.memory}
        written = [each for each in arrays.values() if each.memory and each.memory.is_written]
        given = {id(each.given): each.variable for each in written}
        tensors = [each for each in leaves(results) if isinstance(each, Tensor)]
        names = {
            id(each): given[id(tracer.given_for(each))]
            for each in tensors
            if id(tracer.given_for(each)) in given
        }
        returned = source(results, recording, names, kept)
        emitter.add_steps(without_unused(recording.steps, kept), kept)
        steps = emitter.lines

        nodes, targets = (
            f"({''.join(each.node + ', ' for each in some)})" for some in (arrays.values(), written)
        )
        run_body = "return otherwise.ran_body(args, keywords)"
        lines = [f"if {name(open_traces)} and {name(tapes_over)}(*{nodes}): {run_body}"] if arrays else []
        if written:
            lines.append(f"if not {name(_prepare_writes)}({targets}, {nodes}): {run_body}")
        lines += [
            f"memory{slot}, at{slot} = {each.node}.buffer, {each.node}.value" for slot, each in arrays.items()
        ]
        if any(_may_fail(step, tracer) for step in recording.steps):
            later = recording.steps[recording.steps_before_write :] if written else ()
            must_undo = any(_may_fail(step, tracer) for step in later)
            lines += [f"saved = {name(_saved)}({targets if must_undo else ()})", "try:", *_indented(steps)]
            lines.append(f"except {name(Exception if tracer.may_catch else ShapeChangedError)}:")
            lines += [f"    {name(_restore)}(saved)", "    saved = None"]
            lines.append("if saved is None: return otherwise.abandoned(args, keywords)")
        else:
            lines += steps
        lines.append(f"return {name(as_numpy)}({returned})" if self.gives_numpy else f"return {returned}")
        emitter.lines = ["try:", *_indented(list(tracer.guards.lines)), "except Exception: pass", "else:"]
        emitter.lines += [*_indented(lines), "return otherwise.missed(args, keywords)"]
        return emitter.function("replay", ["args", "keywords", "otherwise"])


def _indented(lines: list[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _may_fail(step: Any, tracer: Tracer) -> bool:
    """In a way that the body would not: by another shape, or by an error that the body could catch."""
    return isinstance(step, Call | Calculate) if tracer.may_catch else bool(getattr(step, "results", ()))


def _can_replay(tracer: Tracer, results: Any) -> bool:
    for value in leaves(results):
        if isinstance(value, np.ndarray | np.generic):
            if not (is_plain_array(value) or is_constant(value)):
                tracer.give_up()
        elif not (isinstance(value, Tensor | Variable) or is_constant(value)):
            tracer.refuse(f"returns a {type(value).__name__}, not arrays, numbers and containers of them")
    is_changed = any(array.tobytes() != snapshot.tobytes() for array, snapshot in tracer.recording.borrowed)
    return tracer.recording.is_replayable and not (
        is_changed or tracer.has_moved_writes() or _has_outside_keys(results)
    )


def _has_outside_keys(value: Any) -> bool:
    if isinstance(value, dict):
        return not is_constant(tuple(value)) or any(map(_has_outside_keys, value.values()))
    return isinstance(value, tuple | list) and any(map(_has_outside_keys, value))


def _own_object(value: Any, tracer: Tracer) -> Any:
    """An input that was changed and returned comes back as the caller's own object."""
    given = tracer.given_for(value) if isinstance(value, Tensor) else None
    return current(value) if given is None else given


def _prepare_writes(targets: Sequence[Node], inputs: Sequence[Node]) -> bool:
    """False if a target overlaps another input, which a replay assumes that it does not."""
    spans = list(map(addresses, inputs))
    for target in map(addresses, targets):
        if sum(span.start < target.stop and target.start < span.stop for span in spans) > 1:
            return False
    for node in targets:
        protect(node)
    return True


def _saved(targets: Sequence[Node]) -> list[tuple[Tensor, Tensor]]:
    return [(wrap(node), wrap(node).copy("K").eval()) for node in targets]


def _restore(saved: list[tuple[Tensor, Tensor]]) -> None:
    for target, values in saved:
        target[...] = values
