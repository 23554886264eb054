"""Fits a launch's settings to this machine's caches and threads. None of them changes a result."""

from math import prod

from lazyt.devices.cpu.threads import get_num_threads
from lazyt.ir.kernel import Launch, Schedule
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.geometry import Settings, ceil_div
from lazyt.lower_cpu.target import Target
from lazyt.system.caches import data_caches

_MOST_PER_THREAD = 16 << 20  # of the last cache; a guest is told of all of it, and has neighbours
_LEAST_STREAMED = 8 << 20  # bytes; streaming what would have stayed in the cache loses more than it can gain
_FEW_STREAMS = 3  # more are mostly shifted views of one array, whose prefetches repeat each other
_LONG_STRETCH = 1 << 18  # bytes, beside which the pages fetched past its end do not matter
_MANY_TASKS = 16  # for each thread; from here on, an odd one out does not show


def _reach(threads: int) -> int:
    """The bytes that so many threads can keep out of memory. Each is taken to have a core of its own."""
    second, last = data_caches()[1], data_caches()[-1]
    shared = min(last.nbytes * ceil_div(threads, last.sharers), _MOST_PER_THREAD * max(threads, 2))
    return max(shared, second.nbytes * ceil_div(threads, second.sharers))


def _bytes_used(launch: Launch) -> int:
    """At most: views of one array count in full, and an element brings its neighbours in the line."""
    total = 0
    for reference in launch.operands:
        moving = [(abs(s), n) for s, n in zip(reference.strides, launch.extents, strict=True) if s]
        total += min(64, min(moving, default=(0,))[0]) * prod(extent for _, extent in moving)
    return total


def _is_read_in_order(launch: Launch, number: int) -> bool:
    """Whether the loop goes through an operand's memory from end to end, with few gaps."""
    stretch = launch.kernel.operands[number].dtype.itemsize
    for extent, stride in zip(launch.extents[::-1], launch.operands[number].strides[::-1], strict=True):
        if stretch >= _LONG_STRETCH:
            break
        if extent == 1:
            continue
        if not stretch <= stride <= stretch + stretch // 8:
            return False
        stretch = extent * stride
    return True


def _turn_bits(launch: Launch, target: Target, reach: int) -> int:
    """Taking pages in turn pays on Intel's processors, for inputs that come from memory."""
    kernel = launch.kernel
    streams = geometry.read_ahead(kernel, target) or geometry.read_rows_ahead(kernel)
    has_tiles = geometry.by_columns(kernel) or (kernel.schedule is Schedule.TILED and not kernel.folded)
    if not target.is_intel or has_tiles:
        return 0
    if _bytes_used(launch) <= reach or not all(_is_read_in_order(launch, number) for number in streams):
        return 0
    return 2 if len(streams) <= _FEW_STREAMS else 1  # so that they all stay in the first cache


def tuned(settings: Settings, launch: Launch, target: Target) -> Settings:
    tasks, per_task = ceil_div(settings.units, settings.units_per_task), settings.units_per_task
    if geometry.is_brief(launch):
        return settings._replace(prefetching=False)
    threads = get_num_threads()
    if threads < tasks < _MANY_TASKS * threads:  # with 17 tasks, 16 threads would take as long as for 32
        per_task = geometry.units_per_task(launch, target, settings.units, ceil_div(tasks, threads) * threads)
    reach = _reach(min(tasks, threads))
    # Its inputs are at least as large, as a rule, so the first results would be gone by the end.
    # Only Zen's last cache is so much quicker than memory that it is worth filling to the brim.
    least_streamed = max(reach // (2 if target.is_zen else 4), _LEAST_STREAMED)
    has_few_streams = len(geometry.read_ahead(launch.kernel, target)) <= _FEW_STREAMS
    return settings._replace(
        units_per_task=per_task,
        streaming=settings.streaming or geometry.streamable_bytes(launch) >= least_streamed,
        prefetching=has_few_streams or _bytes_used(launch) > reach // 2,
        turn_bits=_turn_bits(launch, target, reach),
    )
