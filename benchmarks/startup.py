"""What a fresh process waits for: the import, and first calls with an empty disk cache and a full one."""

import compileall
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import lazyt as lt
from benchmarks import engines
from benchmarks.timing import timed
from benchmarks.workloads import WORKLOADS

SIZE = 10  # so few elements that running takes no time beside getting ready
_ROOT = Path(__file__).parent.parent
_IMPORT = "import numpy, time; t = time.perf_counter(); import lazyt; print(time.perf_counter() - t)"


def _in_new_process(cache, *arguments):
    environment = os.environ | {"LAZYT_CACHE_DIR": cache, "JAX_ENABLE_COMPILATION_CACHE": "false"}
    command = [sys.executable, *arguments]
    return json.loads(subprocess.check_output(command, env=environment, cwd=_ROOT))


def measure(workloads, with_jax, rounds):
    """Each entry but `import` has a list of seconds, by workload, for each process."""
    compileall.compile_dir(lt.__path__[0], quiet=2)  # as installing does, and importing may not
    names = [workload.name for workload in workloads]
    with tempfile.TemporaryDirectory() as cache:

        def processes(task, count):
            return [_in_new_process(cache, "-m", __name__, task, *names) for _ in range(count)]

        return {
            "size": SIZE,
            "lazyt": processes("lazyt", 1),  # which fills the cache
            "jax": processes("jax", int(with_jax)),
            "cached": processes("cached", rounds),
            "loading": processes("loading", rounds),
            "import": [_in_new_process(cache, "-c", _IMPORT) for _ in range(rounds)],
        }


def _first_calls(task, names):
    engine = engines.jax("cpu") if task == "jax" else engines.lazyt()
    for workload in map(WORKLOADS.get, names):
        call = engine.bind(workload.function, [engine.upload(array) for array in workload.inputs(2**SIZE)])
        if task == "loading":
            with lt.profile() as profile:
                call()
            yield sum(row.compile_seconds for row in profile.rows)
        else:
            yield timed(call)[1]
    if task in ("cached", "loading") and lt.stats().compiles:
        raise RuntimeError("a kernel that should have come from the disk cache was compiled")


if __name__ == "__main__":
    print(json.dumps(list(_first_calls(sys.argv[1], sys.argv[2:]))))
