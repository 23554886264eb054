"""Host memory for results. Reusing it avoids the page faults that cost more than most kernels."""

import contextlib
import itertools
import os
from functools import lru_cache

import numpy as np

ALIGNMENT = 64
POOL_BYTES = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 8
_BLOCK_OVERHEAD = 256  # of its Python objects, so that the cap bounds many tiny blocks too
_PAGE = 4096
_shifts = itertools.cycle(range(0, _PAGE, _PAGE // 4))

Block = tuple[np.ndarray, int]  # the memory, and its first aligned address


class _Pool:
    """Free blocks by size. A buffer can die in any thread at any time, so there is no lock to hold:
    each step is one atomic operation on a list or a dict.
    """

    def __init__(self) -> None:
        self.free: dict[int, list[Block]] = {}
        self.held = 0
        self.limit = POOL_BYTES

    def shrink(self, limit: int) -> None:
        """Free blocks, from the oldest size on, until at most `limit` bytes are held."""
        for size in list(self.free):
            blocks = self.free.pop(size, [])
            with contextlib.suppress(IndexError):
                while self.held > limit:
                    blocks.pop()
                    self.held -= size + _BLOCK_OVERHEAD
            if blocks:
                self.free.setdefault(size, []).extend(blocks)
            if self.held <= limit:
                return


pool = _Pool()


@lru_cache(maxsize=1024)
def _size_class(nbytes: int) -> int:
    """Rounded up by at most an eighth, so that similar sizes share blocks."""
    grain = max(ALIGNMENT, 1 << max(0, nbytes.bit_length() - 4))
    return -(-nbytes // grain) * grain


def _new_block(size: int) -> Block:
    # A load waits for any recent store to the same offset in another page. NumPy's large arrays
    # start just past a page boundary, so ours start at one, or a whole quarter of a page from it.
    boundary, shift = (_PAGE, next(_shifts)) if size >= 16 * _PAGE else (ALIGNMENT, 0)
    # Through NumPy, which asks the system for huge pages.
    try:
        memory = np.empty(size + boundary, np.uint8)
    except MemoryError:
        pool.shrink(0)
        memory = np.empty(size + boundary, np.uint8)
    address = memory.ctypes.data
    return memory, address + (shift - address) % boundary


class Buffer:
    """Returns to the pool when the last tensor or NumPy array over it dies."""

    __slots__ = ("__weakref__", "_block", "address", "nbytes")

    def __init__(self, nbytes: int) -> None:
        self.nbytes = 0  # for __del__, should the allocation fail
        size = _size_class(nbytes)
        try:
            block = pool.free[size].pop()
            pool.held -= size + _BLOCK_OVERHEAD
        except LookupError:
            block = _new_block(size)
        self._block, self.address, self.nbytes = block, block[1], size

    def __del__(self, pool: _Pool = pool, overhead: int = _BLOCK_OVERHEAD) -> None:
        # The defaults outlive this module's globals at exit.
        size = self.nbytes
        if 0 < size <= pool.limit:
            pool.free.setdefault(size, []).append(self._block)
            pool.held += size + overhead
            if pool.held > pool.limit:
                pool.shrink(pool.limit)
