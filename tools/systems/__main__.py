"""Runs the tests on another system or Python, which is installed under build/systems on first use.

Any further arguments go to pytest, in place of the usual tests and the fuzzer.
"""

import argparse
import os
import shutil
import subprocess
import sys
from functools import partial

from tools.systems import arm, pythons, windows
from tools.systems.installing import PACKAGES, ROOT

INSTALLERS = {"windows": windows.install, "arm": arm.install}
INSTALLERS |= {version: partial(pythons.install, version) for version in pythons.VERSIONS}

# Operations, writes, threads, the cache and the decorator, which every system runs.
_BASIC = """
    system/test_processor.py ir/test_float16.py tensor/test_ops.py tensor/test_complex.py
    tensor/test_assignment.py devices/test_threads.py devices/test_caches.py transforms/test_fused.py
"""
# The decorator reads and writes bytecode, and NumPy's functions change between its versions.
_FOR_PYTHONS = """
    system/test_without_the_gil.py runtime/test_context.py numpy_hooks transforms/test_fused_*.py
    transforms/scripts transforms/test_jit_state.py transforms/test_on_tensors.py reports/test_lines.py
"""
_FOR_SYSTEMS = {
    "windows": """
        system lower_cpu/test_vecmath.py devices/test_batches.py devices/test_compiling.py
        transforms/test_fused_draws.py transforms/scripts
    """,
    "arm": "lower_cpu/test_vecmath.py functions/test_scans.py transforms/test_fused_draws.py",
}
_FUZZ = ("tests.fuzz", "--programs", "300", "--family", "10", "--kind", "usual")


def usual_tests(name):
    patterns = f"{_BASIC} {_FOR_SYSTEMS.get(name, _FOR_PYTHONS)}".split()
    paths = [sorted((ROOT / "tests").glob(pattern)) for pattern in patterns]
    assert all(paths), "a test has been moved"
    paths = [path for each in paths for path in each]
    return [str(path.relative_to(ROOT)) for path in paths if path.parent not in paths]


def installed(name):
    """The program that stands for `python`. An environment is made anew if it is incomplete or outdated."""
    folder = (ROOT / "build" / "systems" / name).resolve()
    receipt, wanted = folder / "installed", " ".join([str(folder), *PACKAGES])
    if not (receipt.exists() and receipt.read_text().splitlines()[0] == wanted):
        if folder.exists():
            shutil.rmtree(folder)
        folder.mkdir(parents=True)
        receipt.write_text(f"{wanted}\n{INSTALLERS[name](folder)}\n")
    return receipt.read_text().splitlines()[1]


def passes(python, *arguments):
    """Through pipes, as Python under Wine cannot start with its output going to a file."""
    environment = os.environ | {
        "PYTHONPATH": str(ROOT),
        "PYTHONUNBUFFERED": "1",
        "HOST_PYTHON": sys.executable,
    }
    for name in ("LAZYT_TESTS_NEED_ALL", "PYTHONDONTWRITEBYTECODE"):
        environment.pop(name, None)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([python, *arguments], cwd=ROOT, env=environment, bufsize=0, **pipes) as process:
        process.stdin.close()
        while output := process.stdout.read(1 << 16):
            os.write(sys.stdout.fileno(), output)
    return process.returncode == 0


def main():
    parser = argparse.ArgumentParser("python -m tools.systems", description=__doc__, allow_abbrev=False)
    parser.add_argument("system", choices=[*INSTALLERS, "pythons"], help="`pythons` is every version in turn")
    options, for_pytest = parser.parse_known_args()
    failed = []
    for name in pythons.VERSIONS if options.system == "pythons" else [options.system]:
        python, module = installed(name), ("-m", "tools.systems.host_llvm") if name == "arm" else ("-m",)
        commands = [
            ("-c", "import sys, numpy; print(sys.platform, sys.version, 'NumPy', numpy.__version__)"),
            (*module, "pytest", "-q", "-p", "no:cacheprovider", *(for_pytest or usual_tests(name))),
            *([(*module, *_FUZZ)] if name in _FOR_SYSTEMS and not for_pytest else []),
        ]
        if [command for command in commands if not passes(python, *command)]:
            failed.append(name)
    return f"Failed on {', '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main())
