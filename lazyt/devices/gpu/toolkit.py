"""The parts of CUDA's toolkit that CuPy needs for library calls. Our own kernels need only NVRTC."""

import importlib
import importlib.util

_LIBRARIES = ("NVRTC", "cuBLAS", "cuFFT", "cuSOLVER", "cuSPARSE", "cuRAND")


def missing_parts() -> list[str]:
    """Those that an installed CuPy would not find, asked in the way that it asks. This needs no GPU."""
    if importlib.util.find_spec("cupy") is None:
        return []
    try:
        finder = importlib.import_module("cuda.pathfinder")
    except ImportError:
        return ["cuda-pathfinder"]
    missing = [] if finder.find_nvidia_header_directory("cudart") else ["CUDA's headers"]
    for name in _LIBRARIES:
        try:
            finder.load_nvidia_dynamic_lib(name.lower())
        except (OSError, RuntimeError):
            missing.append(name)
    return missing
