"""Jumps that can be turned on and off in code that is running.

A switch is a JUMP_FORWARD before a few instructions of ours. It goes no distance when it is on, and over them
when it is off. That costs a fifth of a truth test, which loops of plain Python would feel. Either distance
makes valid code, so a thread or a JIT that goes on with the old one does no harm.
"""

import ctypes
import itertools
import sys
from types import CodeType

LONGEST = 2 * 255  # bytes that a switch can skip
_THREADS_HAVE_COPIES = sys.version_info[:2] == (3, 14) and "free-threading" in sys.version


def set_switch(code: CodeType, start: int, end: int) -> None:
    """Make the switch at offset `start` jump to `end`. The instructions follow the object's fixed part."""
    instructions, distance = id(code) + CodeType.__basicsize__, (end - start) // 2 - 1
    ctypes.c_ubyte.from_address(instructions + start + 1).value = distance
    if _THREADS_HAVE_COPIES:
        _set_in_copies(instructions, start + 1, distance)


def _set_in_copies(instructions: int, offset: int, distance: int) -> None:
    """The word before the instructions points to a table: its length, and then each thread's copy or null.

    Python frees a table or a copy only after every thread has passed a call or a loop's end. So there is no
    call between finding one and writing to it.
    """
    memory = memoryview((ctypes.c_char * (sys.maxsize - 15)).from_address(8)).cast("B")
    words = memory.cast("Q")
    for thread in itertools.count(1):
        table = words[instructions // 8 - 2] // 8 - 1
        if thread >= words[table]:
            return
        if copy := words[table + 1 + thread]:
            memory[copy + offset - 8] = distance
