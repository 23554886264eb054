"""The `lazyt` command: runs and profiles scripts; a demo, facts about this machine, and the cache."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Sequence

import numpy as np

import lazyt as lt
from lazyt.devices.gpu import toolkit
from lazyt.devices.gpu.driver import GpuUnavailableError
from lazyt.devices.lookup import find_device
from lazyt.interop.after_import import after_import
from lazyt.lower_cpu.target import host
from lazyt.runtime.device import Device
from lazyt.system import disk_cache
from lazyt.transforms.fused.entry import fuse_mode
from lazyt.transforms.scripts.launching import launch

_SCRIPT_COMMANDS = {
    "run": "Run a script as `python` does, with its NumPy code fused.",
    "profile": "Run a script with its NumPy code fused, and report where its time went, line by line.",
}


def _milliseconds(call: Callable[[], object], device: Device) -> float:
    """The median of seven calls, after one that compiles."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        call()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return sorted(times[1:])[3] * 1e3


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


def _toolkit() -> str:
    if missing := toolkit.missing_parts():
        return f"; CuPy's library calls lack {', '.join(missing)}, which its extra `ctk` installs"
    return ""


def info() -> int:
    target = host()
    print(f"lazyt    {lt.__version__}")
    print(f"CPU      {target.cpu} ({target.triple})")
    print(f"vectors  {8 * target.vector_bytes} bits ({target.level})")
    print(f"threads  {lt.get_num_threads()}")
    print(f"GPU      {_gpus()}{_toolkit()}")
    print(f"cache    {disk_cache.folder()}")
    return 0


def cache(action: str | None) -> int:
    if action == "clear":
        count, nbytes = disk_cache.clear()
        print(f"Deleted {count:,} entries ({nbytes / 2**20:.1f} MiB) from {disk_cache.folder()}")
    else:
        print(disk_cache.folder())
    return 0


def _module_name(text: str) -> str:
    if not all(part.isidentifier() for part in text.split(".")):
        raise argparse.ArgumentTypeError(f"{text!r} is not a name that `import` takes")
    return text


def _script_options(command: str, arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        f"lazyt {command}",
        usage="%(prog)s [options] (script | -m module | -) [arguments]",
        description=_SCRIPT_COMMANDS[command],
        allow_abbrev=False,
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument(
        "--include", action="append", default=[], type=_module_name, metavar="NAME",
        help="capture this installed package too; may be repeated",
    )  # fmt: skip
    parser.add_argument("--device", default="cpu", help="where the array work runs: cpu, gpu or gpu:N")
    if command == "profile":
        parser.add_argument("--html", type=os.path.abspath, metavar="FILE", help="write the annotated source")
    parser.add_argument("target", metavar="script", help="a file, folder or zip file; - is standard input")

    # Ours end at the script. All that follows is its own, `--` and `--help` too.
    place = 0
    while place < len(arguments) and arguments[place].startswith("-") and arguments[place] != "-":
        place += 2 if arguments[place] in ("--include", "--device", "--html") else 1
    options = parser.parse_args(arguments[: place + 1])
    options.arguments = arguments[place + 1 :]
    try:
        fuse_mode()
        find_device(options.device).check()
        if page := getattr(options, "html", None):
            _check_page(page, options.target)
    except (GpuUnavailableError, OSError, ValueError) as error:
        parser.exit(1, f"lazyt: {error}\n")
    return options


def _check_page(page: str, script: str) -> None:
    """Before the script runs, which may take hours."""
    if page.endswith(".py") or (os.path.exists(page) and os.path.realpath(page) == os.path.realpath(script)):
        raise ValueError(f"--html would write over {page}")
    if os.path.isdir(page) or not os.access(page if os.path.exists(page) else os.path.dirname(page), os.W_OK):
        raise ValueError(f"--html cannot write to {page}")


def run(options: argparse.Namespace) -> None:
    after_import("multiprocessing.spawn", "lazyt.interop.workers")
    launch(options.target, options.arguments, options.is_module, options.include, options.device)


def profile(options: argparse.Namespace) -> None:
    process, report = os.getpid(), lt.profile()
    try:
        with report:
            run(options)
    finally:
        if os.getpid() == process:  # and not a fork of the script's
            print(report, file=sys.__stderr__)
            if options.html:
                report.export_html(options.html)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if arguments and (command := arguments[0]) in _SCRIPT_COMMANDS:
        (run if command == "run" else profile)(_script_options(command, arguments[1:]))
        return 0
    parser = argparse.ArgumentParser(
        "lazyt",
        description="Show lazyt at work, or what it runs on.",
        epilog=" ".join(f"`lazyt {name} script.py`: {text}" for name, text in _SCRIPT_COMMANDS.items()),
    )
    parser.add_argument(
        "command", nargs="?", choices=[*_SCRIPT_COMMANDS, "demo", "info", "cache"], default="demo"
    )
    parser.add_argument(
        "action", nargs="?", choices=["clear"], help="`cache` prints its folder, and `cache clear` empties it"
    )
    parser.add_argument("--device", default="cpu", help="where the demo runs: cpu, gpu or gpu:N")
    parser.add_argument("--size", type=int, default=24, metavar="N", help="the demo has 2**N elements")
    options = parser.parse_args(arguments)
    if options.command in _SCRIPT_COMMANDS:
        parser.error(f"{options.command} comes first, and its options after it")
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
