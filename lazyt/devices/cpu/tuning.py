"""Fits a launch's settings to this machine's caches and threads. None of them changes a result."""

from math import prod

from lazyt.devices.cpu.threads import get_num_threads
from lazyt.ir.kernel import Launch
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.geometry import Settings, ceil_div
from lazyt.lower_cpu.target import Target
from lazyt.system.caches import data_caches

_MOST_PER_THREAD = 16 << 20  # of the last cache; a guest is told of all of it, and has neighbours
_LEAST_STREAMED = 8 << 20  # bytes; streaming what would have stayed in the cache loses more than it can gain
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


def tuned(settings: Settings, launch: Launch, target: Target) -> Settings:
    tasks, per_task = ceil_div(settings.units, settings.units_per_task), settings.units_per_task
    if geometry.is_brief(launch):
        return settings._replace(prefetching=False)
    threads = get_num_threads()
    if threads < tasks < _MANY_TASKS * threads:  # with 17 tasks, 16 threads would take as long as for 32
        per_task = geometry.units_per_task(launch, target, settings.units, ceil_div(tasks, threads) * threads)
    reach = _reach(min(tasks, threads))
    return settings._replace(
        units_per_task=per_task,
        # Its inputs are at least as large, as a rule, so the first results would be gone by the end.
        streaming=settings.streaming or geometry.streamable_bytes(launch) >= max(reach // 2, _LEAST_STREAMED),
        # From any cache the processor's own prefetcher keeps up, and ours takes the loads' slots and buffers.
        prefetching=_bytes_used(launch) > reach // 2,
    )
