"""lazyt's time and peak memory as the arrays grow tenfold. The peak is read from Linux's /proc."""

import ctypes
import gc
import re
from pathlib import Path

from benchmarks import engines
from benchmarks.speed import WrongAnswer, numpy_answers
from benchmarks.timing import Rival, alternate
from benchmarks.workloads import agree, several

FACTORS = (1, 3, 10)
# Between them: a map, a tiled map, a stencil, and reductions of everything, of rows and of columns.
USUAL_WORKLOADS = ("sqrt_abs_mul", "add_transposed", "jacobi", "squared_error", "softmax", "column_norms")


def _peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def with_peak(call):
    """The result, and the most that the process's resident memory grew by on the way."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # or a temporary could hide in freed memory that is still resident
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present
    before = _peak_bytes()
    result = call()
    return result, _peak_bytes() - before


def measure(workload, elements, rounds):
    engine, rows, rivals = engines.lazyt(), [], {}
    for factor in FACTORS:
        arrays = workload.inputs(factor * elements)
        call = engine.bind(workload.function, [engine.upload(array) for array in arrays])
        with engines.pool_off():  # or a temporary could hide in memory that the pool already holds
            if not agree(engine.arrays(call()), numpy_answers(workload, arrays), same_dtypes=True):
                raise WrongAnswer(workload.name)
            results, peak = with_peak(call)
            output_bytes = sum(result.nbytes for result in several(results))
            del results
        rivals[factor] = Rival(call, warms_up=True)
        rows.append(
            {"factor": factor, "outputs": output_bytes, "peak": peak, "samples": rivals[factor].samples}
        )
    alternate(rivals, rounds)
    return rows
