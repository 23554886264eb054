"""`Generator.standard_normal` and `Generator.normal`, split among our threads with NumPy's very values.

A normal draw rejects some words, so nobody knows where the millionth starts, and no kernel can jump there.
But nearly every word starts a draw, so a generator that begins anywhere soon falls into step with the true
one. Each thread therefore lets NumPy draw from a little before where its piece is expected to start. The
pieces are then joined where a generator's state is exactly that at the end of the piece before.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from lazyt.devices.cpu.sharing import Round, share, thread_count
from lazyt.transforms.fused.draws.states import (
    State,
    generator_at,
    is_generator_type,
    scales_as_we_do,
    set_state,
    state_of,
)

PARAMETERS = {"standard_normal": ("size", "dtype", "out"), "normal": ("loc", "scale", "size")}
SMALLEST_PIECE = 1 << 16
# Of the words, or halves, in a draw: the measured mean, its doubt, and the variance. They decide only speed.
_TAKEN, _DOUBT, _VARIANCE = 1.022, 1e-4, 0.04


def _early(count: int) -> int:
    """How many draws before the expected place to start, to be almost sure of not starting after it."""
    return int(6 * math.sqrt(_VARIANCE * count) + _DOUBT * count) + 16


class _Piece:
    def __init__(self, origin: State, start: int, values: np.ndarray) -> None:
        self.values, self.reach, self.origin = values, 2 * _early(start), origin
        if start:
            words = int(start * _TAKEN - _early(start)) * values.itemsize // 8
            self.origin = origin.after_words(words)
        self.generator = generator_at(self.origin)
        self.extra = values[:0]  # the draws that make up for those before its true start

    def draw(self) -> None:
        self.generator.standard_normal(dtype=self.values.dtype, out=self.values)

    def join(self, before: "_Piece") -> None:
        """Afterwards its generator is where the true one would be at its end."""
        dtype, wanted = self.values.dtype, state_of(before.generator.bit_generator)
        last = (before.extra if before.extra.size else before.values)[-1]
        for place in np.flatnonzero(self.values[: self.reach] == last).tolist():
            witness = generator_at(self.origin)
            witness.standard_normal(place + 1, dtype)
            if state_of(witness.bit_generator) == wanted:
                self.extra = self.generator.standard_normal(place + 1, dtype)
                return
        self.generator = generator_at(wanted)
        self.draw()

    def finish(self, scaling: tuple[float, float] | None) -> None:
        values = self.values
        if shift := self.extra.size:
            values[:-shift] = values[shift:]
            values[-shift:] = self.extra
        if scaling is None:
            return
        with np.errstate(all="ignore"):
            for start in range(0, values.size, SMALLEST_PIECE):
                part = values[start : start + SMALLEST_PIECE]
                np.add(np.multiply(part, scaling[1], out=part), scaling[0], out=part)


def _fill(bits: Any, values: np.ndarray, scaling: tuple[float, float] | None) -> None:
    count = min(thread_count(), values.size // SMALLEST_PIECE)
    ends = [values.size * number // count for number in range(count + 1)]
    with bits.lock:
        origin = state_of(bits)
        pieces = [_Piece(origin, start, values[start:stop]) for start, stop in pairwise(ends)]
        share(Round(_Piece.draw, pieces))
        for before, piece in pairwise(pieces):
            piece.join(before)
        share(Round(lambda piece: piece.finish(scaling), pieces[::-1]))
        set_state(bits, state_of(pieces[-1].generator.bit_generator))


def _by_name(function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> dict[str, Any]:
    """Empty if they do not fit."""
    names = PARAMETERS[function.__name__]
    given = dict(zip(names, args[1:], strict=False)) | keywords
    return given if len(given) == len(args) - 1 + len(keywords) and given.keys() <= {*names} else {}


def split_size(function: Any, args: Sequence[Any], keywords: dict[str, Any]) -> int:
    """How many values a call of an unbound method draws, if it can be split; or else 0."""
    if not (args and is_generator_type(kind := type(args[0])) and thread_count() > 1):
        return 0
    if (
        function not in (kind.standard_normal, kind.normal)
        or type(args[0].bit_generator) is not np.random.PCG64
    ):
        return 0
    given = _by_name(function, args, keywords)
    size, loc, scale = given.get("size"), given.get("loc", 0), given.get("scale", 1)
    extents = size if type(size) is tuple else (size,)
    if not all(type(each) in (int, np.int64) and each > 0 for each in extents) or "out" in given:
        return 0
    count = math.prod(map(int, extents))
    is_plain = (
        count >= 2 * SMALLEST_PIECE
        and all(
            type(each) in (int, float, np.float64, np.float32) and abs(each) < 1e30 for each in (loc, scale)
        )
        and scale > 0
        and type(dtype := given.get("dtype", float))
        in (type, str, type(np.dtype("f4")), type(np.dtype("f8")))
        and dtype in (float, np.float32, np.float64, "float32", "float64", "f4", "f8")
    )
    return count if is_plain and (function is kind.standard_normal or scales_as_we_do()) else 0


def split(function: Any, /, *args: Any, **keywords: Any) -> np.ndarray:
    """Make a call that has a `split_size`."""
    given = _by_name(function, args, keywords)
    values = np.empty(given["size"], given.get("dtype", float))
    scaling = float(given.get("loc", 0)), float(given.get("scale", 1))
    _fill(args[0].bit_generator, values.reshape(-1), scaling if function.__name__ == "normal" else None)
    return values
