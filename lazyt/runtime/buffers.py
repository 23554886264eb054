"""Host memory for results. Reusing it avoids the page faults that cost more than most kernels.

A buffer can die in any thread at any time, so there is no lock to hold: each step is one atomic
operation on a deque or a dict. Its release runs no Python code, in which a Ctrl-C would be lost.
"""

import contextlib
import itertools
import time
from collections import deque
from weakref import ref

import numpy as np

from lazyt.runtime.device import DEVICES
from lazyt.system import resources
from lazyt.system.cpython import blank_maker

ALIGNMENT = 64
SHARE_OF_MEMORY = 8  # the pool's cap is one part in so many, and it gives way when less than that is spare
CHECK_EVERY = 32 << 20  # bytes of new blocks, between looks at the spare memory
CHECK_SECONDS = 1.0  # or so long, while large blocks are being reused
_LARGE = 8 << 20  # bytes, beside whose kernel the slow path costs nothing
_BLOCK_OVERHEAD = 384  # of its Python objects, so that the cap bounds many tiny blocks too
_GROWTH = 1 << 18  # bytes of room that a shelf of small blocks gains at a time
_MAX_REQUESTS = 4096
_PAGE = 4096
_shifts = itertools.count(0, _PAGE // 4)  # which, unlike `cycle`, threads may share without the GIL
_clock = itertools.count()

Block = tuple[int, int, np.ndarray]  # the first aligned address, the size, and the memory


class _Lease(ref):
    """Watches a buffer, and carries its block to a shelf when it dies.

    A buffer in a garbage cycle takes its lease with it, so the block is freed instead: another
    object's finalizer may still read it.
    """

    __slots__ = ("block",)
    block: Block


class _Shelf:
    """The free blocks of one size. The deque drops those that there is no room for."""

    def __init__(self, size: int) -> None:
        self.cost = size + _BLOCK_OVERHEAD
        self.leases: deque[_Lease] = deque(maxlen=0)
        self.credit = 0  # blocks that can be made before it asks for more room
        self.grown = 0  # when it last got more room

    @property
    def room(self) -> int:
        return self.leases.maxlen or 0

    def resize(self, room: int) -> None:
        """In place, as live buffers return to this very deque."""
        kept: list[_Lease] = []
        with contextlib.suppress(IndexError):
            while len(kept) < room:
                kept.append(self.leases.pop())  # not copied: another thread may take one meanwhile
        deque.__init__(self.leases, reversed(kept), room)
        self.credit = 0


class _Pool:
    """Shelves get room as blocks are made, and all their room together stays within `limit` bytes."""

    def __init__(self) -> None:
        self._shelves: dict[int, _Shelf] = {}
        self._limit: int | None = None
        self._unchecked = 0
        self._checked_at = time.monotonic()
        self._pressed = False

    @property
    def limit(self) -> int:
        if self._limit is None:
            self._limit = resources.total_memory() // SHARE_OF_MEMORY
        return self._limit

    @limit.setter
    def limit(self, nbytes: int) -> None:
        self._limit = nbytes
        self.shrink(nbytes)

    @property
    def held(self) -> int:
        return sum(shelf.cost * len(shelf.leases) for shelf in self._shelves.copy().values())

    def shrink(self, limit: int) -> None:
        """Take room from the shelves that grew longest ago, until at most `limit` bytes of it are left."""
        shelves = sorted(self._shelves.copy().values(), key=lambda shelf: shelf.grown)
        excess = sum(shelf.cost * shelf.room for shelf in shelves) - limit
        for shelf in shelves:
            if excess > 0 and (cut := min(shelf.room, -(-excess // shelf.cost))):
                shelf.resize(max(0, shelf.room - cut))
                excess -= cut * shelf.cost

    def provide(self, nbytes: int) -> tuple[deque[_Lease], Block]:
        """The slow path: a block, and where it returns to."""
        size = _size_class(nbytes)
        shelf = self._shelves.get(size) or self._shelves.setdefault(size, _Shelf(size))
        leases = shelf.leases
        if size < _LARGE:
            if len(_leases_for) >= _MAX_REQUESTS:
                _leases_for.clear()
            _leases_for[nbytes] = leases
        elif time.monotonic() - self._checked_at >= CHECK_SECONDS:
            self._check_memory(nbytes)
        if leases:
            with contextlib.suppress(IndexError):
                return leases, leases.pop().block
        self._unchecked += size
        if self._unchecked >= CHECK_EVERY:
            self._check_memory(nbytes)
        try:
            block = _new_block(size)
        except MemoryError:
            self.shrink(0)
            block = _new_block(size)
        if shelf.credit > 0:
            shelf.credit -= 1
        elif shelf.cost <= self.limit and not self._pressed:
            shelf.grown, extra = next(_clock), min(_GROWTH, self.limit // 64) // shelf.cost
            shelf.resize(shelf.room + 1 + extra)
            self.shrink(self.limit)
            shelf.credit = extra
        return leases, block

    def _check_memory(self, nbytes: int) -> None:
        self._unchecked, self._checked_at = 0, time.monotonic()
        total = resources.total_memory()
        if nbytes > total and nbytes > (most := resources.largest_allocation()):
            raise MemoryError(
                f"cannot allocate {nbytes / 2**30:,.1f} GiB: this process may use {most / 2**30:,.1f} GiB"
            )
        self._pressed = resources.spare_memory() - nbytes < total // SHARE_OF_MEMORY
        if self._pressed:
            self.shrink(0)


pool = _Pool()
_leases_for: dict[int, deque[_Lease]] = {}  # by the exact size asked for


def _size_class(nbytes: int) -> int:
    """Rounded up by at most an eighth, so that similar sizes share blocks."""
    grain = max(ALIGNMENT, 1 << max(0, nbytes.bit_length() - 4))
    return -(-nbytes // grain) * grain


def _new_block(size: int) -> Block:
    # A load waits for any recent store to the same offset in another page. NumPy's large arrays
    # start just past a page boundary, so ours start at one, or a whole quarter of a page from it.
    boundary, shift = (_PAGE, next(_shifts)) if size >= 16 * _PAGE else (ALIGNMENT, 0)
    try:
        memory = np.empty(size + boundary, np.uint8)  # through NumPy, which asks the system for huge pages
    except ValueError as error:  # too large even to ask for
        raise MemoryError(f"cannot allocate {size:,} bytes") from error
    address = memory.ctypes.data
    return address + (shift - address) % boundary, size, memory


class Buffer:
    """Returns to the pool when the last tensor or NumPy array over it dies."""

    __slots__ = ("__weakref__", "_lease", "address", "nbytes")
    _lease: _Lease
    address: int
    nbytes: int


_blank_buffer = blank_maker(Buffer)


def allocate(nbytes: int) -> Buffer:
    try:
        leases = _leases_for[nbytes]
        block = leases.pop().block
    except LookupError:
        block = None
    if block is None:  # outside the handler, so that a MemoryError stands alone
        leases, block = pool.provide(nbytes)
    buffer = _blank_buffer()
    lease = buffer._lease = _Lease(buffer, leases.append)
    buffer.address, buffer.nbytes, _ = lease.block = block
    return buffer


def empty_cache() -> None:
    """Give the memory that lazyt keeps for reuse back to the system, and CuPy's too if a GPU is in use."""
    pool.shrink(0)
    for device in list(DEVICES.values()):
        if driver := vars(device).get("_driver"):  # a GPU that was never used stays untouched
            with driver.current():
                driver.cupy.get_default_memory_pool().free_all_blocks()
