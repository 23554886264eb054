"""Rewrites a function's code once, so that regions can take its statements' place.

Each statement stays as it was written, behind a switch and a truth test of its *site*. A true site is called.
It gives None to have the statement run as written, or else a number and a payload. The number chooses one
of the stubs after the function's own code. A stub unpacks the payload onto the stack, and then either jumps
into the code, or makes a call and hands the result back for the next number. So whatever we do not
understand is run by the user's own frame, on its own line and inside its own `try`.

A site may also be entered in the middle of a statement. Its stub then packs the stack for it.
"""

from collections.abc import Callable, Container, Iterable, Sequence
from types import CodeType
from typing import Any, Literal, NamedTuple, TypeAlias

from lazyt.system.collector import collector_paused
from lazyt.transforms.capture.assembly import NOWHERE, VERSION, Label, assembled
from lazyt.transforms.capture.bytecode import CALLABLE, VALUE, Assembler, as_written
from lazyt.transforms.capture.overwritten import release_overwritten
from lazyt.transforms.fused.flow import Flow, Group, Pattern

NULL: Any = type("Null", (), {})()  # stands for the interpreter's, in a list of a stack's values
_CALL: Pattern = VALUE + CALLABLE + VALUE + VALUE  # what takes the result, a callable, arguments, keywords
_STORES = ("set_local", "set_cell", "set_global")
_MORE_STACK = len(_CALL) + 3


class Entrance(NamedTuple):
    """A place in the middle of a site's statement."""

    site: int
    position: int
    depth: int  # of the stack that the site takes over there


# What an alarm looks at: a variable, an attribute after a dot, or the result of the call before an entrance.
Alarmed: TypeAlias = str | Entrance


class Switch(NamedTuple):
    """Before the test of the site at a position, or before an alarm's look at what is assigned there."""

    alarmed: str | None
    position: int
    start: Label
    end: Label


class Placeholder:
    """A constant of the rewritten code."""

    def __init__(self, role: Literal["site", "scout", "alarm", "entrance"], key: Any) -> None:
        self.role, self.key = role, key
        self.switches: list[Switch] = []


def packed(stack: Sequence[Any]) -> tuple[Any, ...]:
    """The payload for a stack. A NULL cannot travel in a tuple, so each starts a nested one."""
    payload: list[Any] = []
    for value in reversed(stack):
        if value is NULL:
            payload = [tuple(payload)]
        else:
            payload.append(value)
    return tuple(payload)


def packed_call(resume: Any, function: Any, args: Any, keywords: dict[str, Any]) -> tuple[Any, ...]:
    if CALLABLE[0]:
        return (keywords, args), function, resume
    return (keywords, args, function), resume


def _with_null(above: tuple[Any, ...], function: Any) -> tuple[Any, ...]:
    return (*[function if is_value else NULL for is_value in CALLABLE], *_joined(above))


def _joined(values: tuple[Any, ...]) -> tuple[Any, ...]:
    return (*values[:-1], *values[-1])


def _pack(out: Assembler, pattern: Pattern) -> None:
    """Replace the stack by a tuple of it. Only a call can take a NULL off."""
    out.add("BUILD_TUPLE", 0)
    while not all(pattern):
        callable_at = max(place for place, is_value in enumerate(pattern) if not is_value) - CALLABLE[0]
        out.add("BUILD_TUPLE", len(pattern) - callable_at - 1)
        out.add("LOAD_CONST", _with_null)
        out.add("SWAP", 3 + CALLABLE[0])
        out.call(2)
        pattern = pattern[:callable_at]
    out.add("BUILD_TUPLE", len(pattern) + 1)
    out.call_on_top(_joined)


def _unpack(out: Assembler, pattern: Pattern) -> None:
    count = 0
    for is_value in pattern:
        count += 1
        if not is_value:
            out.add("UNPACK_SEQUENCE", count)
            out.add("PUSH_NULL")
            out.add("SWAP", 2)
            count = 0
    out.add("UNPACK_SEQUENCE", count)


class _Rewriter:
    def __init__(
        self, flow: Flow, dropped: Container[int], alarmed: Iterable[Alarmed], has_scouts: bool
    ) -> None:
        self.flow, self.operations, self.has_scouts = flow, flow.operations, has_scouts
        self.alarms = {key: Placeholder("alarm", key) for key in alarmed}
        self.labels = [Label() for _ in self.operations]
        positions = [
            each for each, group in flow.group_at.items() if each in group.sites and each not in dropped
        ]
        self.groups = list(dict.fromkeys(flow.group_at[each] for each in positions))
        # For each site: its constant, the stub that calls it, and the statement itself.
        self.sites = {position: (Placeholder("site", position), Label(), Label()) for position in positions}
        self.entrances = {key: Label() for key in self.alarms if isinstance(key, Entrance)}
        self._after_calls = {key.position - 1: key for key in self.entrances}
        for position in filter(flow.operands_at.__contains__, positions):
            self.entrances[Entrance(position, position, flow.operands_at[position])] = self.sites[position][1]
        # Running code cannot be rewritten, so the loops around a site get every alarm that it may need.
        loops = (loop for loop in flow.outer_loops if any(map(loop.__contains__, positions)))
        self._may_need_alarms = {position for loop in loops for position in loop}
        self._armed = set(self.alarms)
        self._packed_nulls = {each for key in self.entrances for each in flow.null_makers(*key[1:])}

    def code(self) -> CodeType:
        pieces = [(each.handler, self._operation(position)) for position, each in enumerate(self.operations)]
        pieces += [(group.handler, self._stubs(group)) for group in self.groups]
        return assembled(self.flow.listing.code, pieces, self.labels, _MORE_STACK)

    def _operation(self, position: int) -> Assembler:
        out = Assembler(operation := self.operations[position])
        out.append(self.labels[position])
        if position in self.sites:
            site, stub, statement = self.sites[position]
            site.switches.append(switch := Switch(None, position, Label(), statement))
            out.append(switch.start)
            out.add("JUMP_FORWARD")
            out.add("LOAD_CONST", site)
            out.jump_forward_if(True, stub)
            out.append(statement)
        if operation.name == "set_attribute":
            self._sound(out, f".{operation.argument}", position, "COPY", 4)
        if position in self._packed_nulls and operation.name.endswith("attribute"):
            out.bound_method(operation)
        else:
            out += as_written(operation, self.labels)
        if operation.name in _STORES and operation.argument in self.flow.assigned:
            store = operation.instructions[-1]
            number = (store.number or 0) << (store.name == "STORE_GLOBAL")
            self._sound(out, operation.argument, position, store.name.replace("STORE", "LOAD"), number)
        if entrance := self._after_calls.get(position):
            out.push_callable(self.alarms[entrance])
            out.add("COPY", 3)
            out.call(1)
            out.jump_forward_if(True, self.entrances[entrance], is_bool=True)
        return out

    def _sound(self, out: Assembler, key: str, position: int, *load: Any) -> None:
        """Show the alarm, if there may be one, the value that the instruction `load` gives."""
        if key not in self._armed and position not in self._may_need_alarms:
            return
        alarm = self.alarms.setdefault(key, Placeholder("alarm", key))
        alarm.switches.append(switch := Switch(key, position, Label(), Label()))
        out.append(switch.start)
        out.add("JUMP_FORWARD")
        out.push_callable(alarm)
        out.add(*load)
        out.call(1)
        out.add("POP_TOP")
        out.append(switch.end)

    def _stubs(self, group: Group) -> Assembler:
        out, dispatch = Assembler(self.operations[group.sites[0]]), Label()
        for position in filter(self.sites.__contains__, group.sites):
            if position in self.flow.operands_at:
                continue
            site, stub, statement = self.sites[position]
            out.append(stub)
            out.location = self.operations[position].location
            if self.has_scouts:
                out.add("LOAD_CONST", scout := Placeholder("scout", position))
                out.jump_forward_if(False, visit := Label())
                out.push_callable(scout)
                out.call(0)
                out.jump_forward_if(False, visit, is_bool=True)
                out.add("JUMP_BACKWARD_NO_INTERRUPT", statement)
                out.append(visit)
            out.push_callable(site)
            if is_in_loop := self.flow.loop_over(position) is not None:
                out.add("COPY", 3)
            out.call(int(is_in_loop))
            out.add("COPY", 1)
            out.jump_forward_if(True, dispatch)
            out.add("POP_TOP")
            out.add("JUMP_BACKWARD_NO_INTERRUPT", statement)
        for entrance, stub in self.entrances.items():
            if self.flow.group_at[entrance.site] is group:
                out.append(stub)
                out.location = self.operations[entrance.position].location
                _pack(out, tuple(each is None for each in self.flow.null_makers(*entrance[1:])))
                out.call_on_top(Placeholder("entrance", entrance))
                out.add("JUMP_FORWARD", dispatch)

        def leave(position: int, pattern: Pattern) -> None:
            _unpack(out, pattern)
            is_inside = position in self.sites and len(pattern) >= self.flow.operands_at.get(position, 1)
            out.add(
                "JUMP_BACKWARD_NO_INTERRUPT", self.sites[position][2] if is_inside else self.labels[position]
            )

        def call(position: int) -> None:
            out.location = self.operations[position].location
            _unpack(out, _CALL)
            out.call_unpacking()
            out.call(0)  # with the result as the first argument
            out.add("JUMP_BACKWARD_NO_INTERRUPT", dispatch)
            out.location = NOWHERE

        ways: list[tuple[Callable[..., None], tuple[Any, ...]]] = [(leave, each) for each in group.exits]
        ways += [(call, (each,)) for each in group.calls]

        def search(low: int, high: int) -> None:
            if high - low == 1:
                out.add("POP_TOP")
                ways[low][0](*ways[low][1])
                return
            middle, upper = (low + high) // 2, Label()
            out.add("COPY", 1)
            out.add("LOAD_CONST", middle)
            out.compare_less()
            out.jump_forward_if(False, upper, is_bool=True)
            search(low, middle)
            out.append(upper)
            search(middle, high)

        out.location = NOWHERE
        out.append(dispatch)
        if VERSION == (3, 14) and not self.flow.listing.is_module:
            out.push_callable(release_overwritten)
            out.call(0)
            out.add("POP_TOP")
        out.add("UNPACK_SEQUENCE", 2)
        search(0, len(ways))
        return out


@collector_paused
def rewritten(
    flow: Flow, dropped: Container[int] = (), alarmed: Iterable[Alarmed] = (), has_scouts: bool = False
) -> CodeType:
    """Without the sites at the `dropped` positions, and with a call where the `alarmed` get their values."""
    rewriter = _Rewriter(flow, dropped, alarmed, has_scouts)
    return rewriter.code() if rewriter.sites else flow.listing.code
