"""Keeps pickles loadable when modules move. A pickle names the module of each function and class in it."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any

# The modules that release 438db46 wrote into pickles, and where their names are now.
_MOVED = {
    "lazyt.api.standard.decompositions": "lazyt.linalg",
    "lazyt.api.standard.matrices": "lazyt.linalg",
    "lazyt.api.standard.solvers": "lazyt.linalg",
    "lazyt.api.standard.transforms": "lazyt.fft",
    "lazyt.interop.numpy_names": "lazyt",
    "lazyt.runtime.cpu": "lazyt",
    "lazyt.runtime.describe": "lazyt.reports.explain",
    "lazyt.runtime.gpu": "lazyt.devices.gpu.device",
    "lazyt.runtime.gpu_driver": "lazyt",
    "lazyt.runtime.lookup": "lazyt.devices.lookup",
    "lazyt.runtime.notation": "lazyt.reports.notation",
    "lazyt.runtime.profiling": "lazyt.reports.released_profiles",
    "lazyt.runtime.reports": "lazyt.reports.records",
    "lazyt.runtime.threads": "lazyt",
}


class _FormerModules:
    """An import finder and loader, for stand-ins that look each name up in its present place."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        home = _MOVED.get(name, "lazyt" if f"{name}.".startswith("lazyt.api.") else None)
        return ModuleSpec(name, self, loader_state=home, is_package=True) if home else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        module.__getattr__ = import_module(module.__spec__.loader_state).__getattribute__


def give_public_names(*namespaces: ModuleType) -> None:
    """New pickles then name a function as users do, whichever file it is in."""
    for namespace in reversed(namespaces):
        for value in map(namespace.__getattribute__, namespace.__all__):
            if type(value) is FunctionType and value.__module__.startswith("lazyt"):
                value.__module__ = namespace.__name__


sys.meta_path.append(_FormerModules())
