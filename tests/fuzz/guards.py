"""Memory that ends, or begins, at a page that cannot be touched."""

import ctypes
import mmap
import sys
from collections import defaultdict

import numpy as np

PAGE = mmap.PAGESIZE
RUBBISH = 0xCD
_WIDEST_ELEMENT = 16  # bytes
_KEPT_PAGES = 256  # larger regions go back to the system

_library = ctypes.CDLL("kernel32" if sys.platform == "win32" else None)
_free = defaultdict(list)

overruns = []  # the sizes of the buffers that were written to beyond their unguarded end


def forbid(address):
    """Make that page one that cannot be touched."""
    page = ctypes.c_void_p(address), ctypes.c_size_t(PAGE)
    if sys.platform == "win32":
        is_done = _library.VirtualProtect(*page, 1, ctypes.byref(ctypes.c_uint32()))
    else:
        is_done = not _library.mprotect(*page, 0)
    if not is_done:
        raise MemoryError("cannot protect a guard page")


def _region(pages):
    """Bytes between two forbidden pages, and their address."""
    if _free[pages]:
        return _free[pages].pop()
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * PAGE, access=mmap.ACCESS_COPY), np.uint8)
    for page in (0, pages + 1):
        forbid(memory.ctypes.data + page * PAGE)
    return memory[PAGE:-PAGE], memory.ctypes.data + PAGE


class Guarded:
    """Stands in for lazyt's `Buffer`. It starts as rubbish, and `np.asarray` gives its bytes."""

    def __init__(self, nbytes, at_back):
        pages = nbytes // PAGE + 1
        self._region = memory, address = _region(pages)
        # NumPy's own `copyto(where=)` can read one element of an empty array.
        self._start = len(memory) - (nbytes or _WIDEST_ELEMENT) if at_back else 0
        self.address, self.nbytes = address + self._start, nbytes
        memory.fill(RUBBISH)

    @property
    def __array_interface__(self):
        return {"version": 3, "data": (self.address, False), "typestr": "|u1", "shape": (self.nbytes,)}

    def __del__(self):
        memory = self._region[0]
        slack = memory[: self._start].tobytes() + memory[self._start + self.nbytes :].tobytes()
        if slack.count(RUBBISH) < len(slack):
            overruns.append(self.nbytes)
        if len(memory) <= _KEPT_PAGES * PAGE:
            _free[len(memory) // PAGE].append(self._region)
