"""The cores and memory that this process may use, in a container too."""

import itertools
import math
import os
import re
import sys
from collections.abc import Iterator
from functools import cache

from lazyt.system import native

PROC = "/proc" if sys.platform == "linux" else os.devnull  # beneath which there is no file


def _text(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _number(text: str, missing: float = math.inf) -> float:
    """No limit is spelt "max" or -1, or has no file."""
    return int(text) if text.strip().isdecimal() else missing


def _field(text: str, name: str, missing: float) -> float:
    found = re.search(rf"^{name}:? +(\d+)( kB)?$", text, re.MULTILINE)
    return int(found[1]) * (1024 if found[2] else 1) if found else missing


def _mounts() -> Iterator[tuple[list[str], str, str]]:
    """Each cgroup mount's controllers (one, unnamed, in version 2), the group that it shows, and where."""
    for line in _text(PROC, "self/mountinfo").splitlines():
        if " - cgroup" in line:
            fields = line.split(" ")
            root, place = (re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), f) for f in fields[3:5])
            yield [""] if fields[-3] == "cgroup2" else fields[-1].split(","), root, place


@cache
def _groups(controller: str) -> list[str]:
    """The folders of this process's control group and of those above it, whose limits bind it too."""
    memberships = [line.split(":", 2) for line in _text(PROC, "self/cgroup").splitlines()]
    paths = {name: path for _, names, path in memberships for name in names.split(",")}
    hierarchy = controller if controller in paths else ""
    folders = []
    for controllers, root, place in _mounts():
        if hierarchy in controllers and hierarchy in paths:
            steps = os.path.relpath(paths[hierarchy], root).split("/")
            if steps[0] in (".", ".."):
                steps = []
            folders += [os.path.join(place, *steps[:depth]) for depth in range(len(steps) + 1)]
    return folders


def _quota(group: str) -> float:
    both = _text(group, "cpu.max").split()
    quota, period = both if len(both) == 2 else (_text(group, f"cpu.cfs_{n}_us") for n in ("quota", "period"))
    return _number(quota) / (_number(period, 0) or 100_000)


def cores() -> int:
    """Those in the affinity mask, but no more than the CPU quota pays for, rounded up."""
    return max(1, math.ceil(min([native.allowed_cores(), *map(_quota, _groups("cpu"))])))


def processor_model() -> str | None:
    """What tells this processor from any other, or None if the system does not say."""
    try:
        with open(os.path.join(PROC, "cpuinfo")) as file:
            first = list(itertools.takewhile(str.strip, file))
    except OSError:
        return native.processor_model()
    lines = [line for line in first if line.startswith(("vendor_id", "cpu family", "model", "flags"))]
    return str(lines) if any(line.startswith("flags") for line in lines) else None


def _memory_limit(group: str) -> float:
    return _number(_text(group, "memory.max") or _text(group, "memory.limit_in_bytes"))


def total_memory() -> int:
    return int(min([native.physical_memory(), *map(_memory_limit, _groups("memory"))]))


def largest_allocation() -> float:
    """Linux may grant more than this, and then kill the process that fills it."""
    return total_memory() + _field(_text(PROC, "meminfo"), "SwapTotal", math.inf)


def _spare_in(group: str) -> float:
    if (limit := _memory_limit(group)) >= 1 << 62:
        return math.inf
    used = _number(_text(group, "memory.current") or _text(group, "memory.usage_in_bytes"), 0)
    usage = _text(group, "memory.stat")
    return limit - used + _field(usage, "total_inactive_file", _field(usage, "inactive_file", 0))


def spare_memory() -> float:
    """The bytes to be had now without swapping; infinite where the system does not say."""
    available = _field(_text(PROC, "meminfo"), "MemAvailable", native.available_memory() or math.inf)
    return min([available, *map(_spare_in, _groups("memory"))])
