"""Has an emulated Python's kernels compiled by the host's LLVM, as an emulated LLVM is slow.

`python -m tools.systems.host_llvm MODULE ...` runs a module in that way. HOST_PYTHON names the host's Python.
Writing the IR, linking the code and running it are still emulated. So is all of a process that a test starts.
"""

import os
import pickle
import runpy
import subprocess
import sys
import threading
from functools import cache, partial

from lazyt.lower_cpu import llvm
from lazyt.lower_cpu.target import Target, host

_lock = threading.Lock()
_own_object_codes = llvm.object_codes


def serve():
    while sys.stdin.buffer.peek(1):
        sources, target, is_optimised = pickle.load(sys.stdin.buffer)
        try:
            answer = [llvm.object_code(source, Target(*target), is_optimised) for source in sources]
        except RuntimeError as error:
            answer = error
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.flush()


@cache
def _server(process):
    """A forked child needs its own."""
    command = [os.environ["HOST_PYTHON"], "-c", "from tools.systems.host_llvm import serve; serve()"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def object_codes(writers, target, is_optimised=True, threads=1):
    sources = [write() for write in writers]
    with _lock:
        server = _server(os.getpid())
        pickle.dump((sources, (target.triple, target.cpu, target.features), is_optimised), server.stdin)
        server.stdin.flush()
        answer = pickle.load(server.stdout)
    if isinstance(answer, Exception):
        raise answer
    return answer


def main():
    from lazyt.lower_cpu import workers

    sample = [partial(workers.source, host())]
    if object_codes(sample, host()) != _own_object_codes(sample, host()):
        sys.exit("The two systems' LLVMs make different code. Give both the same version of llvmlite.")
    llvm.object_codes = object_codes
    sys.argv.pop(0)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
