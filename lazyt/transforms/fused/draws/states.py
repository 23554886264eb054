"""The states of NumPy's default generator, and how a region's draws move them."""

import sys
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from lazyt.ir import pcg64

_jump = lru_cache(maxsize=256)(pcg64.jump)


class State(NamedTuple):
    position: int
    increment: int
    has_half: int  # whether a draw of 32 bits has left the other 32 for the next one
    half: int  # those, which stay there once they are used

    @property
    def stride(self) -> int:
        return pcg64.stride_of(self.position, self.increment)

    def after_words(self, count: int) -> "State":
        return State((self.position + _jump(count).strides * self.stride) % pcg64.MODULUS, *self[1:])

    def after_halves(self, count: int) -> "State":
        """For a positive count."""
        if not (fresh := count - self.has_half):
            return self._replace(has_half=0)
        position = self.after_words((fresh + 1) // 2).position
        return State(position, self.increment, fresh % 2, pcg64.output(position) >> 32)


def state_of(bits: Any) -> State:
    state = bits.state
    return State(state["state"]["state"], state["state"]["inc"], state["has_uint32"], state["uinteger"])


def set_state(bits: Any, state: State) -> None:
    bits.state = {
        "bit_generator": "PCG64",
        "state": {"state": state.position, "inc": state.increment},
        "has_uint32": state.has_half,
        "uinteger": state.half,
    }


def generator_at(state: State) -> Any:
    generator = np.random.Generator(np.random.PCG64(0))
    set_state(generator.bit_generator, state)
    return generator


def is_generator_type(kind: type) -> bool:
    return kind is getattr(sys.modules.get("numpy.random"), "Generator", None)


@cache
def scales_as_we_do() -> bool:
    """Whether NumPy's compiler left `low + width * draw` as two roundings. On some processors it does not."""
    first, second = (np.random.default_rng(0) for _ in range(2))
    is_uniform = (first.uniform(0.3, 1.9, 64) == 0.3 + (1.9 - 0.3) * second.random(64)).all()
    return bool(is_uniform and (first.normal(0.3, 1.9, 64) == 0.3 + 1.9 * second.standard_normal(64)).all())


class Advance(NamedTuple):
    """What a region does to one generator, as places among its prologue's values."""

    bits: int
    before: int
    after: int


def while_unchanged(advances: Sequence[Advance], values: tuple[Any, ...], run: Callable[[], Any]) -> Any:
    """Call `run` with the generators' locks held. None if another thread has drawn since the prologue."""
    if not advances:
        return run()
    first, *others = sorted(advances, key=lambda each: id(values[each.bits]))  # so no two threads deadlock
    with (bits := values[first.bits]).lock:
        return while_unchanged(others, values, run) if state_of(bits) == values[first.before] else None


def commit(advances: Sequence[Advance], values: tuple[Any, ...]) -> None:
    """Once the region's arrays are computed. Until then, abandoning it leaves the generators untouched."""
    for each in advances:
        set_state(values[each.bits], values[each.after])
