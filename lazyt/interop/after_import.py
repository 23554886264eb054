"""Imports a module of ours once the user has imported a library, whether before lazyt or after."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class _Watcher:
    """An import finder that finds nothing itself, and leaves when its library has been imported."""

    def __init__(self, library: str, follower: str) -> None:
        self.library, self.follower = library, follower

    def find_spec(self, name: str, path: Any = None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name != self.library:
            return None
        for finder in sys.meta_path:
            if isinstance(finder, _Watcher) or not hasattr(finder, "find_spec"):
                continue
            if spec := finder.find_spec(name, path, target):
                if spec.loader:
                    spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, loader: Any, watcher: _Watcher) -> None:
        self._loader, self._watcher = loader, watcher

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        if self._watcher in sys.meta_path:
            sys.meta_path.remove(self._watcher)
        _follow(self._watcher.library, self._watcher.follower)


def _follow(library: str, follower: str) -> None:
    """We use private names, whose loss must not break the user's import, as even a warning could."""
    try:
        import_module(follower)
    except (AttributeError, ImportError) as error:
        logger = import_module("logging").getLogger("lazyt")
        logger.warning("lazyt does not know this version of %s, and may not work with it: %s", library, error)


def after_import(library: str, follower: str) -> None:
    if sys.modules.get(library):
        _follow(library, follower)
    else:
        sys.meta_path.insert(0, _Watcher(library, follower))
