"""Finds CuPy, the driver and a GPU, or says which is missing. CuPy is imported here and nowhere else."""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_INSUFFICIENT_DRIVER, _NO_DEVICE = 35, 100  # cudaError_t
_COMPUTE_CAPABILITY = 75, 76  # cudaDeviceAttr, for its major and minor numbers
LEGACY_STREAM = 1  # how the interchange protocols spell CUDA's stream 0


class GpuUnavailableError(RuntimeError):
    """A GPU was asked for and cannot be used."""


def _version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def _import_cupy(name: str) -> Any:
    try:
        return importlib.import_module("cupy")
    except ImportError as error:
        problem = "is not installed" if error.name == "cupy" else f"could not be imported ({error})"
        raise GpuUnavailableError(
            f'{name} needs CuPy, which {problem}. Run `pip install "cupy-cuda13x[ctk]"`, '
            'or `pip install "cupy-cuda12x[ctk]"` if `nvidia-smi` reports CUDA 12.'
        ) from error


def _count_gpus(name: str, runtime: Any) -> int:
    try:
        return runtime.getDeviceCount()
    except runtime.CUDARuntimeError as error:
        if error.status == _NO_DEVICE:
            return 0
        if error.status != _INSUFFICIENT_DRIVER:
            problem = f"the NVIDIA driver failed to start ({error}). Check that `nvidia-smi` runs."
        elif installed := runtime.driverGetVersion():
            problem = (
                f"the NVIDIA driver supports CUDA {_version(installed)}, which is too old for this CuPy. "
                f"Update the driver, or install cupy-cuda{installed // 1000}x instead."
            )
        else:
            problem = (
                "no NVIDIA driver was found. Install one and check that `nvidia-smi` runs; "
                "a container must be started with access to the GPU."
            )
        raise GpuUnavailableError(f"{name} cannot be used: {problem}") from error


class Driver:
    """CuPy, checked to reach one GPU."""

    def __init__(self, index: int) -> None:
        name = f"gpu:{index}"
        self.index, self.cupy = index, _import_cupy(name)
        self.cuda = self.cupy.cuda
        self.runtime = self.cuda.runtime
        self.gpu_count = _count_gpus(name, self.runtime)
        if not self.gpu_count:
            raise GpuUnavailableError(
                f"{name} cannot be used: the NVIDIA driver sees no GPU. "
                "Check `nvidia-smi -L`, and that CUDA_VISIBLE_DEVICES does not hide it."
            )
        if index >= self.gpu_count:
            present = ", ".join(f"gpu:{number}" for number in range(self.gpu_count))
            raise GpuUnavailableError(
                f"there is no {name}, only {present}. Check `nvidia-smi -L` and CUDA_VISIBLE_DEVICES."
            )
        try:
            self.compiler_version = self.cuda.nvrtc.getVersion()
        except (RuntimeError, OSError) as error:
            raise GpuUnavailableError(
                f"{name} needs NVRTC, CUDA's compiler library, which CuPy could not load ({error}). "
                "Run `pip install nvidia-cuda-nvrtc`, or `pip install nvidia-cuda-nvrtc-cu12` for CUDA 12."
            ) from error
        self.architecture = self._architecture(name)

    def _architecture(self, name: str) -> str:
        """The GPU's own; or if NVRTC does not know it, the nearest older one for the driver to translate."""
        major, minor = (self.runtime.deviceGetAttribute(each, self.index) for each in _COMPUTE_CAPABILITY)
        own = 10 * major + minor
        older = [each for each in self.cuda.nvrtc.getSupportedArchs() if each <= own]
        if not older:
            raise GpuUnavailableError(
                f"{name} has compute capability {major}.{minor}, which is too old for CUDA "
                f"{self.compiler_version[0]}. Install cupy-cuda12x instead."
            )
        # A driver loads the machine code of any NVRTC of its major version, but no PTX newer than itself.
        installed = self.runtime.driverGetVersion()
        release, update = self.compiler_version
        if 1000 * release + (0 if own in older else 10 * update) > installed:
            package = "nvidia-cuda-nvrtc" + "-cu12" * (installed < 13000)
            raise GpuUnavailableError(
                f"{name} cannot be used: NVRTC {release}.{update} makes code "
                f"that a driver for CUDA {_version(installed)} cannot load. Update the driver, "
                f"or install cupy-cuda{installed // 1000}x and {package}=={_version(installed)}.*"
            )
        return f"sm_{own}" if own in older else f"compute_{max(older)}"

    @contextmanager
    def current(self) -> Iterator[int]:
        """Make this GPU the thread's current one for a while. Gives CuPy's current stream on it.

        A thread that has used no GPU yet keeps this one. Going back to GPU 0 would make a context there.
        """
        previous = self.runtime.getDevice() if self.cuda.driver.ctxGetCurrent() else self.index
        self.runtime.setDevice(self.index)
        try:
            yield self.cuda.get_current_stream().ptr
        finally:
            self.runtime.setDevice(previous)

    def copy(self, target: int, source: int, nbytes: int, kind: int) -> None:
        """To or from the host, after the stream's earlier work. The host's memory is free on return."""
        if nbytes:
            with self.current() as stream:
                self.runtime.memcpyAsync(target, source, nbytes, kind, stream)
                self.runtime.streamSynchronize(stream)

    def order(self, first: int, then: int) -> None:
        """Make stream `then` wait for the work now on stream `first`. This GPU must be current."""
        if (first or LEGACY_STREAM) != (then or LEGACY_STREAM):
            event = self.runtime.eventCreateWithFlags(self.runtime.eventDisableTiming)
            try:
                self.runtime.eventRecord(event, first)
                self.runtime.streamWaitEvent(then, event)
            finally:
                self.runtime.eventDestroy(event)  # CUDA keeps it until the wait is over
