"""Runs the CUDA back end on the host, for tests only.

Everything of lazyt's is real: the generated source, the launch geometry, the argument packing and the
GPU device. Beneath them a stand-in for CuPy builds the source with g++ and runs it on fibers.
"""

import sys
from contextlib import contextmanager, nullcontext
from types import SimpleNamespace

from lazyt.devices.gpu import compiler
from lazyt.runtime import planning
from lazyt.runtime.device import DEVICES
from tests import needs
from tests.harness.fake_cupy import Cupy
from tests.harness.refusals import real_cupy


def forget_gpus():
    """Drop all that lazyt has learnt from CuPy, or loaded through it."""
    planning.program_for.cache_clear()
    compiler.load_kernel.cache_clear()
    for device in list(DEVICES.values()):
        vars(device).pop("_driver", None)


@contextmanager
def installed(gpus=1):
    """Inside, `lazyt.gpu` runs on the host. Gives the stand-in for CuPy."""
    needs.host_compiler()
    real_cupy()
    previous = {name: module for name, module in sys.modules.items() if name in ("cupy", "cupyx")}
    forget_gpus()
    cupy = sys.modules["cupy"] = Cupy(gpus)
    sys.modules["cupyx"] = SimpleNamespace(errstate=lambda *, linalg: nullcontext())
    try:
        yield cupy
    finally:
        forget_gpus()
        del sys.modules["cupy"], sys.modules["cupyx"]
        sys.modules.update(previous)
