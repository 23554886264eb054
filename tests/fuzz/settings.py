"""The ways to run a program, and how lazyt is put into each."""

import sys
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import NamedTuple
from unittest import mock

import lazyt as lt
from lazyt.devices.cpu import batches, launchers
from lazyt.functions import fused_products
from lazyt.fuse import thresholds as fusion
from lazyt.ir import scatters
from lazyt.lower_cpu import geometry, target
from lazyt.runtime import planning, shortcuts
from lazyt.runtime.buffers import allocate
from tests import harness
from tests.fuzz.guards import Guarded
from tests.fuzz.tiles import patches

_X86 = ["sse4", "avx2", "avx512"] if target.host().x86 else []
LEVELS = ["host", *(name for name in _X86 if target.level(name).vector_bytes != target.host().vector_bytes)]

_CPU = sys.modules[type(lt.cpu).__module__]

# Shortcuts from a program's second run on, and all scratch memory from the allocator.
_EAGER = [(shortcuts, {"AFTER_RUNS": 1}), (launchers, {"_THREAD_SCRATCH": 0})]
# None of these may shape a kernel's code without being in its key.
_SMALL = [
    (geometry, {"TASK_COST": 1 << 8, "STREAMING_BYTES": 1 << 9, "MIN_PART": 1 << 7}),
    (scatters, {"MIN_PART": 1 << 6, "GRAIN": 1 << 5}),
    (fusion, {"LONG_ROW": 63, "LONG_COLUMN": 63, "FEW_COLUMNS": 24, "WORTH_SPLITTING": 1 << 11}),
    (fusion, {"ROW_LIMIT": 128, "WORTH_SPECIALISING": 32, "WORTH_UNROLLING": 64}),
    (fused_products, {"FEW_PRODUCTS": 1}),
    (batches, {"WORTH_SPLITTING": 64}),
]
_CRAMPED = [(fusion, {"MAX_COST": 48, "MAX_ARRAYS": 6, "MAX_REDUCTIONS": 2, "STORE_COST": 2, "CUT_COST": 1})]
THRESHOLDS = {
    "real": [],
    "small": _SMALL + _EAGER + patches(bands=3, steps=4, strips=2),
    "cramped": _CRAMPED + _EAGER + patches(bands=2, steps=7, strips=1),
}
# The call that is compared is a function's second; its third; or its third, after two with other integers.
JIT_MODES = ["jit", "hot jit", "rival jit"]
GUARDS = ["back", "back", "front", "front", "pool"]


class Setting(NamedTuple):
    mode: str = "fused"  # or "unfused"; "warm": fused, after a run on other values; or one of JIT_MODES
    level: str = "host"  # one of LEVELS, or "cuda" for the harness
    threads: int = 1
    thresholds: str = "real"
    guard: str = "back"  # or "front": where arrays meet their guard page; or "pool", for lazyt's own buffers

    def __repr__(self):
        changed = (f"{k}={v!r}" for k, v in self._asdict().items() if v != self._field_defaults[k])
        return f"Setting({', '.join(changed)})"


_guard = ContextVar("guard", default="pool")


def _allocate(nbytes):
    """For results, temporaries and scratch memory. A cached plan may hold on to this function."""
    guard = _guard.get()
    return allocate(nbytes) if guard == "pool" else Guarded(nbytes, at_back=guard == "back")


@contextmanager
def compiling_for(level, thresholds):
    """What plans and code depend on. Changing it is slow, so many programs run inside one of these."""
    with ExitStack() as stack:
        if level == "cuda":
            stack.enter_context(harness.installed())
        elif level != "host":
            # Where the host lacks a level, that level's lanes and masks run as the host's instructions.
            design = target.level(level)
            runs_here = design.vector_bytes <= target.host().vector_bytes
            stack.enter_context(mock.patch.object(lt.cpu, "design", design))
            stack.enter_context(mock.patch.object(lt.cpu, "target", design if runs_here else None))
        stack.enter_context(lt.default_device(lt.gpu if level == "cuda" else lt.cpu))
        for module, values in THRESHOLDS[thresholds]:
            stack.enter_context(mock.patch.multiple(module, **values))
        stack.enter_context(mock.patch.object(lt.cpu, "allocate", _allocate))
        for module in (_CPU, launchers):
            stack.enter_context(mock.patch.object(module, "allocate", _allocate))
        planning.program_for.cache_clear()
        stack.callback(planning.program_for.cache_clear)
        yield


@contextmanager
def running_as(setting):
    """The rest of a setting."""
    with ExitStack() as stack:
        stack.callback(_guard.reset, _guard.set(setting.guard))
        if setting.mode == "unfused":
            stack.enter_context(lt.unfused())
        stack.callback(lt.set_num_threads, lt.get_num_threads())
        lt.set_num_threads(setting.threads)
        yield
