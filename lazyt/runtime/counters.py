"""What has happened in this process so far."""

from dataclasses import dataclass, replace


@dataclass(slots=True)
class Stats:
    launches: int = 0  # kernels run
    compiles: int = 0  # kernels compiled, as opposed to found in a cache
    fallbacks: int = 0  # operations handed to NumPy
    bytes_allocated: int = 0  # for results, temporaries and copies, whether or not the pool had them


counters = Stats()


def stats() -> Stats:
    """A snapshot of the counters, which only grow: subtract an earlier one's fields to measure some work."""
    return replace(counters)
