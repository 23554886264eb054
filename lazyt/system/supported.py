"""Which systems lazyt runs on."""

import os
import sys

_PROCESSORS = {"linux": ("x86_64", "aarch64"), "darwin": ("x86_64", "arm64"), "win32": ("x86_64",)}


def processor() -> str:
    """As this Python was built. On Windows, `platform.machine()` is slow and sees through emulators."""
    if sys.platform == "win32":
        return "x86_64" if "(AMD64)" in sys.version else "arm64" if "(ARM64)" in sys.version else "x86"
    return os.uname().machine if hasattr(os, "uname") else "an unknown processor"


def check() -> None:
    python, bits = sys.implementation.name, sys.maxsize.bit_length() + 1
    if (python, bits) != ("cpython", 64) or processor() not in _PROCESSORS.get(sys.platform, ()):
        raise ImportError(
            "lazyt needs 64-bit CPython on Linux or macOS (x86-64 or ARM) or on Windows (x86-64), "
            f"and this is {bits}-bit {python} on {sys.platform} ({processor()})."
        )
