"""Code for a GPU, from the caches in memory and on disk or else from NVRTC.

CuPy's `RawKernel` would append `-ftz=true` to our options and never unload anything, so this uses
the two layers beneath it: NVRTC, and `Module`.
"""

import weakref
from functools import lru_cache
from typing import Any

from lazyt.devices.gpu.driver import Driver, GpuUnavailableError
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


def _architecture(driver: Driver) -> str:
    """The GPU's own; or if NVRTC does not know it, the nearest older one for the driver to translate."""
    own = int(driver.cuda.Device(driver.index).compute_capability)
    older = [each for each in driver.cuda.nvrtc.getSupportedArchs() if each <= own]
    if not older:
        raise GpuUnavailableError(
            f"gpu:{driver.index} has compute capability {own / 10}, which is too old for CUDA "
            f"{driver.compiler_version[0]}. Install cupy-cuda12x instead."
        )
    return f"sm_{own}" if own in older else f"compute_{max(older)}"


def _unload(driver: Driver, modules: list[Any]) -> None:
    with driver.current():
        driver.runtime.deviceSynchronize()  # launches may still be running its code
        modules.clear()


class Library:
    """A loaded module. Its functions stay valid while this object is alive."""

    def __init__(self, driver: Driver, code: bytes) -> None:
        self._driver, self._modules = driver, [driver.cuda.Module()]
        with driver.current():
            self._modules[0].load(code)
        weakref.finalize(self, _unload, driver, self._modules).atexit = False

    def function(self, name: str) -> int:
        with self._driver.current():
            return self._modules[0].get_function(name).ptr


@lru_cache(maxsize=MAX_KERNELS)
def load_kernel(driver: Driver, kernel: Kernel, variant: Variant) -> Library:
    work = Work("compile", f"{kernel.schedule.value} kernel", None, kernel=kernel)
    return timed(_load, work)(driver, kernel, variant)


def _load(driver: Driver, kernel: Kernel, variant: Variant) -> Library:
    source, architecture = lower(kernel, variant), _architecture(driver)
    key = f"nvrtc {driver.compiler_version} {architecture} {OPTIONS}\n{source}"
    code = disk_cache.read(key)
    if code is None:
        code = compile_source(driver.cuda.nvrtc, source, architecture)
        counters.compiles += 1
        disk_cache.write(key, code)
    return Library(driver, code)
