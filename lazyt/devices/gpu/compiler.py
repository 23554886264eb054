"""Code for a GPU, from the caches in memory and on disk or else from NVRTC.

Given source, CuPy would append `-ftz=true` to our options. So we call NVRTC, and give CuPy the result.
"""

from functools import lru_cache
from typing import Any

from lazyt.devices.gpu.driver import Driver
from lazyt.devices.gpu.modules import Library
from lazyt.ir.kernel import Kernel
from lazyt.lower_cuda.lowering import OPTIONS, lower
from lazyt.lower_cuda.variants import Variant
from lazyt.runtime.counters import counters
from lazyt.runtime.timing import Work, timed
from lazyt.system import disk_cache

MAX_KERNELS = 1024


def compile_source(nvrtc: Any, source: str, architecture: str) -> bytes:
    """A cubin for "sm_90" and the like, or PTX for "compute_90"."""
    program = nvrtc.createProgram(source, "lazyt.cu", [], [])
    try:
        try:
            nvrtc.compileProgram(program, [*OPTIONS, f"-arch={architecture}"])
        except nvrtc.NVRTCError as error:
            raise RuntimeError(
                f"NVRTC could not compile a kernel:\n{nvrtc.getProgramLog(program)}"
            ) from error
        # CuPy drops the last byte of either, which is a zero.
        return (nvrtc.getCUBIN if architecture.startswith("sm_") else nvrtc.getPTX)(program) + b"\0"
    finally:
        nvrtc.destroyProgram(program)


@lru_cache(maxsize=MAX_KERNELS)
def load_kernel(driver: Driver, kernel: Kernel, variant: Variant, entries: tuple[str, ...]) -> Library:
    work = Work("compile", f"{kernel.schedule.value} kernel", None, kernel=kernel)
    return timed(_load, work)(driver, kernel, variant, entries)


def _load(driver: Driver, kernel: Kernel, variant: Variant, entries: tuple[str, ...]) -> Library:
    source, architecture = lower(kernel, variant), driver.architecture
    key = f"nvrtc {driver.compiler_version} {architecture} {OPTIONS}\n{source}"
    code = disk_cache.read(key)
    if code is None:
        code = compile_source(driver.cuda.nvrtc, source, architecture)
        counters.compiles += 1
        disk_cache.write(key, code)
    return Library(driver, code, entries)
