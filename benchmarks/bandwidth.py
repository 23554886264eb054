"""lazyt's memory-bound kernels beside the best of the hand-written loops, on the same inputs and threads."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

import lazyt as lt
from benchmarks import streaming
from benchmarks.speed import WrongAnswer
from benchmarks.timing import Rival, alternate, timed
from benchmarks.workloads import agree

# The expression, and how many arrays it reads and writes.
KERNELS = {
    "copy": (lambda x, y: x.copy(), 2),
    "one input": (lambda x, y: x * 2, 2),
    "two inputs": (lambda x, y: x + y, 3),
    "sum": (lambda x, y: x.sum(), 1),
}
_TRIALS = 5


def measure(kernel, elements, rounds):
    expression, arrays_moved = KERNELS[kernel]
    elements = max(elements // streaming.CHUNK, 1) * streaming.CHUNK
    x, y, out = (streaming.aligned(elements) for _ in range(3))
    for seed, array in enumerate((x, y)):
        np.random.default_rng(seed).random(dtype=np.float32, out=array)
    expected, tensors, threads = expression(x, y), (lt.asarray(x), lt.asarray(y)), lt.get_num_threads()

    def checked(call):
        out.fill(np.nan)
        if not agree([np.asarray(call())], [expected], same_dtypes=True):
            raise WrongAnswer(kernel)
        return call

    with ThreadPoolExecutor(threads) as executor:
        loops = {
            shape: streaming.Loop(kernel, shape, x, y, out, executor, threads - 1)
            for shape in streaming.shapes(kernel)
        }
        # Chosen before the timed rounds, so that luck in the choice does not enter the figure.
        trials = np.median([[timed(loop)[1] for loop in loops.values()] for _ in range(_TRIALS)], axis=0)
        best = list(loops)[trials.argmin()]
        calls = {"loop": loops[best], "lazyt": lambda: expression(*tensors).eval()}
        rivals = {name: Rival(checked(call), warms_up=True) for name, call in calls.items()}
        alternate(rivals, 3 * rounds)
    samples = {name: rival.samples for name, rival in rivals.items()}
    return {"bytes": arrays_moved * x.nbytes, "shape": best._asdict(), "samples": samples}
