"""Runs cases in a child process, so that a crash or a hang is one more way for a case to fail."""

import faulthandler
import multiprocessing
import signal
import sys
import traceback
from collections import Counter
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from lazyt.devices.cpu import compiler
from lazyt.system import disk_cache
from tests.fuzz.reference import Mismatch
from tests.fuzz.running import expected, quietly, run
from tests.fuzz.settings import compiling_for
from tests.fuzz.tally import counting_plans, counting_shortcuts, tally

PATIENCE = 300  # seconds for one case
_MOST_KEPT = 20_000  # compiled kernels

# A forked child has the faults that a test has planted.
forking = multiprocessing.get_context("spawn" if sys.platform == "win32" else "fork")


class Verdict(NamedTuple):
    kind: str = ""  # of failure
    detail: str = ""
    counts: Counter | None = None


def _isolate():
    """Code stays in memory: a faulty kernel must not outlive the run, nor a sound one hide a fault."""
    kept = {}

    def write(key, code):
        if len(kept) >= _MOST_KEPT:
            del kept[next(iter(kept))]
        kept[key] = code

    disk_cache.read, disk_cache.write = kept.get, write
    compiler.load_kernel.cache_clear()
    faulthandler.disable()
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def _checking_arrays():
    entered = known = wanted = None

    def check(case):
        nonlocal entered, known, wanted
        lines, setting = case
        if entered != (entered := (setting.level, setting.thresholds)):
            stack.close()
            stack.enter_context(compiling_for(*entered))
            known = None
        if lines != known:
            wanted, known = expected(lines), lines
        run(lines, setting, wanted)

    with quietly(), counting_plans(), counting_shortcuts(), ExitStack() as stack:
        yield check


def _serve(connection, parents_end, checking):
    parents_end.close()
    _isolate()
    with checking() as check:
        while case := connection.recv():
            kind = detail = ""
            tally.clear()
            try:
                check(case)
            except Mismatch as mismatch:
                kind, detail = mismatch.kind, str(mismatch)
            except Exception as error:
                kind, detail = type(error).__name__, "".join(traceback.format_exception(error, limit=-3))
            connection.send(Verdict(kind, detail, tally))


class Child:
    """Starts when it is first needed, and again after each crash."""

    def __init__(self, checking=_checking_arrays):
        """`checking()` is entered in the child, and gives a function that raises if a case fails."""
        self.checking, self.process = checking, None

    def judge(self, case):
        if self.process is None:
            self.connection, theirs = forking.Pipe()
            arguments = theirs, self.connection, self.checking
            self.process = forking.Process(target=_serve, args=arguments, daemon=True)
            self.process.start()
            theirs.close()
        self.connection.send(case)
        if not self.connection.poll(PATIENCE):
            self.stop()
            return Verdict("hang", f"hang: no answer in {PATIENCE} seconds")
        try:
            return self.connection.recv()
        except (EOFError, ConnectionError):
            self.process.join()
            code = self.stop()
            return Verdict("crash", f"crash: {signal.Signals(-code).name if code < 0 else f'exit {code}'}")

    def judge_afresh(self, case):
        """With nothing of earlier cases in lazyt's caches."""
        self.stop()
        return self.judge(case)

    def stop(self):
        process, self.process = self.process, None
        if process:
            process.kill()
            process.join()
            self.connection.close()
            return process.exitcode
