"""Jumps that can be turned on and off in code that is running.

A switch is a JUMP_FORWARD before a few instructions of ours. It goes no distance when it is on, and over them
when it is off. That costs a fifth of a truth test, which loops of plain Python would feel. Either distance
makes valid code, so a thread or a JIT that goes on with the old one does no harm.
"""

import ctypes
from types import CodeType

LONGEST = 2 * 255  # bytes that a switch can skip


def set_switch(code: CodeType, start: int, end: int) -> None:
    """Make the switch at offset `start` jump to `end`. The instructions follow the object's fixed part."""
    ctypes.c_ubyte.from_address(id(code) + CodeType.__basicsize__ + start + 1).value = (end - start) // 2 - 1
