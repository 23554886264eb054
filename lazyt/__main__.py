"""The `lazyt` command: a demo, facts about this machine, and the cache of compiled code."""

import argparse
import statistics
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np

import lazyt as lt
from lazyt.devices.gpu.driver import GpuUnavailableError
from lazyt.devices.lookup import find_device
from lazyt.lower_cpu.target import host
from lazyt.runtime.device import Device
from lazyt.system import disk_cache


def _milliseconds(call: Callable[[], object], device: Device) -> float:
    """The median of seven calls, after one that compiles."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        call()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1e3


def demo(device: Device, size: int) -> int:
    a, b = np.random.default_rng(0).standard_normal((2, 2**size), np.float32)
    x, y = lt.asarray(a, device=device), lt.asarray(b, device=device)

    def expression() -> lt.Tensor:
        return lt.sqrt(abs(x)) * y

    print(f"sqrt(abs(x)) * y on {a.size:,} float32 elements, on {device}\n\n{lt.explain(expression())}\n")
    times = {"NumPy": _milliseconds(lambda: np.sqrt(abs(a)) * b, lt.cpu)}
    with lt.unfused():
        times["lazyt, unfused"] = _milliseconds(lambda: expression().eval(), device)
    times["lazyt, fused"] = _milliseconds(lambda: expression().eval(), device)
    for name, taken in times.items():
        print(f"{name:16}{taken:9.3f} ms{times['NumPy'] / taken:8.1f}x")
    same = np.array_equal(expression().numpy(), np.sqrt(abs(a)) * b)
    print("\nThe result has NumPy's bits." if same else "\nThe result DIFFERS from NumPy's.")
    return 0 if same else 1


def _gpus() -> str:
    try:
        lt.gpu.check()
    except GpuUnavailableError as error:
        return f"none ({error})"
    runtime = lt.gpu.array_module().cuda.runtime
    names = (runtime.getDeviceProperties(n)["name"].decode() for n in range(runtime.getDeviceCount()))
    return ", ".join(f"gpu:{number} {name}" for number, name in enumerate(names))


def info() -> int:
    target = host()
    print(f"lazyt    {lt.__version__}")
    print(f"CPU      {target.cpu} ({target.triple})")
    print(f"vectors  {8 * target.vector_bytes} bits ({target.level})")
    print(f"threads  {lt.get_num_threads()}")
    print(f"GPU      {_gpus()}")
    print(f"cache    {disk_cache.folder()}")
    return 0


def cache(action: str | None) -> int:
    if action == "clear":
        count, nbytes = disk_cache.clear()
        print(f"Deleted {count:,} entries ({nbytes / 2**20:.1f} MiB) from {disk_cache.folder()}")
    else:
        print(disk_cache.folder())
    return 0


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("lazyt", description="Show lazyt at work, or what it runs on.")
    parser.add_argument("command", nargs="?", choices=["demo", "info", "cache"], default="demo")
    parser.add_argument(
        "action", nargs="?", choices=["clear"], help="`cache` prints its folder, and `cache clear` empties it"
    )
    parser.add_argument("--device", default="cpu", help="where the demo runs: cpu, gpu or gpu:N")
    parser.add_argument("--size", type=int, default=24, metavar="N", help="the demo has 2**N elements")
    options = parser.parse_args(arguments)
    if not 0 <= options.size <= 40:
        parser.error("--size must be from 0 to 40")
    if options.action and options.command != "cache":
        parser.error(f"{options.action} goes with cache, not with {options.command}")
    try:
        if options.command == "cache":
            return cache(options.action)
        return info() if options.command == "info" else demo(find_device(options.device), options.size)
    except (GpuUnavailableError, MemoryError, OSError, ValueError) as error:
        parser.exit(1, f"lazyt: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
