"""Programs: lists of steps, and the one emitter, which turns them into straight-line Python.

Steps work on numbered slots. A slot holds a number, or else some memory: its buffer and its address.
A program may hold any number of kernels, writes and library calls, and runs them in order.
"""

from collections.abc import Callable, Iterable, Sequence
from types import FunctionType
from typing import Any, NamedTuple, TypeAlias

from lazyt.ir.node import SCALAR, Form, Node
from lazyt.runtime.counters import counters
from lazyt.runtime.device import Device, Surroundings
from lazyt.runtime.timing import ChainedLaunches, PlannedLaunch, open_observers, timed


class Place(NamedTuple):
    """A slot's number, or its address plus some bytes."""

    slot: int
    offset: int = 0


class Constant(NamedTuple):
    value: Any


Argument: TypeAlias = Place | Constant


class Allocate(NamedTuple):
    slot: int
    device: Device
    nbytes: int


class Run(NamedTuple):
    """A kernel or a planned library call. It takes addresses and numbers, and writes to some of the first."""

    function: Callable[..., None]
    arguments: tuple[Argument, ...]
    launch: PlannedLaunch | None = None  # if it is a kernel
    chain: ChainedLaunches | None = None  # if it is several, which take turns tile by tile
    fills_first: bool = False  # if it is a library call that does nothing but fill its first argument


class Call(NamedTuple):
    """A function from DATA and SCALAR nodes to DATA nodes, whose memory it chooses itself."""

    function: Callable[..., Sequence[Node]]
    arguments: tuple[Argument, ...]
    forms: tuple[Form, ...]  # of the arguments
    results: tuple[int, ...]


class Calculate(NamedTuple):
    """A number from numbers, in Python."""

    function: Callable[..., Any]
    arguments: tuple[Argument, ...]
    slot: int


Step: TypeAlias = Allocate | Run | Call | Calculate


def slots_read(steps: Iterable[Step]) -> dict[int, int]:
    """Each slot that is an argument, with the number of the last step that takes it."""
    return {
        argument.slot: number
        for number, step in enumerate(steps)
        if not isinstance(step, Allocate)
        for argument in step.arguments
        if isinstance(argument, Place)
    }


class Emitter:
    """Writes one function. In it, slot 3 has its number or address in `at3`, and its buffer in `memory3`.

    No value is ever spelled out in the source but sizes and offsets, so users' text cannot become code.
    """

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.scope: dict[str, Any] = {"Node": Node, "counters": counters}
        # By the name of the function that starts each.
        self._launches: dict[str, PlannedLaunch | ChainedLaunches] = {}

    def name(self, value: Any) -> str:
        """A global that holds the value."""
        name = f"constant{len(self.scope)}"
        self.scope[name] = value
        return name

    def spelled(self, argument: Argument) -> str:
        if isinstance(argument, Constant):
            return self.name(argument.value)
        return f"at{argument.slot} + {argument.offset}" if argument.offset else f"at{argument.slot}"

    def add_steps(self, steps: Sequence[Step], kept: Iterable[int], **known: Any) -> Sequence[Step]:
        """The memory that they make is freed after its last use, but for the slots in `kept`.

        Gives the steps as they will run. `known` has the rest of their `Surroundings`.
        """
        kept, launches = set(kept), [step.launch for step in steps if isinstance(step, Run) and step.launch]
        if len(launches) > 1:
            steps = launches[0].device.blocked(steps, Surroundings(kept, **known))
        last_uses = slots_read(steps)
        releases: dict[int, list[str]] = {}
        for number, step in enumerate(steps):
            self.lines += self._lines(step)
            made = (step.slot,) if isinstance(step, Allocate) else getattr(step, "results", ())
            for slot in set(made) - kept:
                releases.setdefault(last_uses.get(slot, number), []).append(f"memory{slot}")
            if number in releases:
                self.lines.append(f"del {', '.join(releases[number])}")
        if launches:
            self.lines.append(f"counters.launches += {len(launches)}")
        if nbytes := sum(step.nbytes for step in steps if isinstance(step, Allocate)):
            self.lines.append(f"counters.bytes_allocated += {nbytes}")
        return steps

    def _lines(self, step: Step) -> list[str]:
        if isinstance(step, Allocate):
            buffer = f"memory{step.slot}"
            allocation = f"{buffer} = {self.name(step.device)}.allocate({step.nbytes})"
            return [allocation, f"at{step.slot} = {buffer}.address"]
        function = self.name(step.function)
        if isinstance(step, Call):
            nodes = ", ".join(map(self._node, step.forms, step.arguments))
            taken = [
                f"memory{slot}, at{slot} = results[{number}].buffer, results[{number}].value"
                for number, slot in enumerate(step.results)
            ]
            return [f"results = {function}({nodes})", *taken, "del results"]
        call = f"{function}({', '.join(map(self.spelled, step.arguments))})"
        if isinstance(step, Calculate):
            return [f"at{step.slot} = {call}"]
        if launch := step.launch or step.chain:
            self._launches[function] = launch
        return [call]

    def _node(self, form: Form, argument: Argument) -> str:
        buffer = f"memory{argument.slot}" if isinstance(argument, Place) and form.kind is not SCALAR else None
        return f"Node({self.name(form)}, (), 0, {self.spelled(argument)}, {buffer})"

    def function(self, name: str, parameters: Sequence[str], can_profile: bool = True) -> Callable[..., Any]:
        listed, lines = ", ".join(parameters), self.lines
        if can_profile and self._launches:
            lines = [f"if open_observers: return (timed_twin or with_timing(globals()))({listed})", *lines]
        source = "\n    ".join([f"def {name}({listed}):", *lines])
        exec(compile(source, f"<lazyt.{name}>", "exec"), self.scope)
        function = self.scope.pop(name)  # which would otherwise be in a cycle
        self.scope.update(
            open_observers=open_observers,
            timed_twin=None,
            with_timing=_with_timing,
            code=function.__code__,
            launches=self._launches,
        )
        return function


def _with_timing(scope: dict[str, Any]) -> Callable[..., Any]:
    """The same function, in a scope whose launches are timed."""
    launches = {name: timed(scope[name], launch) for name, launch in scope["launches"].items()}
    # With a copy of the code, as Python specialises that for one scope.
    twin = FunctionType(scope["code"].replace(), {**scope, **launches, "open_observers": ()})
    if open_observers:  # or another thread has just closed the profile, and nothing was wrapped
        scope["timed_twin"] = twin
    return twin
