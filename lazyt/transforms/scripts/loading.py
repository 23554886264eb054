"""Has the user's modules gated as they are imported. What Python writes to `__pycache__` is its own code."""

import os
import runpy
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import CodeType
from typing import Any
from zipimport import zipimporter

from lazyt.devices.lookup import find_device
from lazyt.transforms.capture.lookup import Author, author_of
from lazyt.transforms.fused.entry import fuse_mode
from lazyt.transforms.scripts.gatekeeping import Gatekeeper


@dataclass(frozen=True)
class Settings:
    included: tuple[str, ...] = ()  # installed packages and modules that count as the user's
    device: str = "cpu"
    folder: str | None = None  # the script's
    main: str | None = None  # the module that runs as the script

    def covers(self, module: str, file: str) -> bool:
        if any(f"{module}.".startswith(f"{name}.") for name in self.included):
            return True
        author = author_of(file)
        if author is Author.LIBRARY and self.folder and file.startswith(self.folder + os.sep):
            return f"-packages{os.sep}" not in file[len(self.folder) :]
        return author is Author.USER


class Imports:
    """It wraps the loaders' classes while it is installed, so finders and `__loader__` stay Python's."""

    current: "Imports | None" = None

    def __init__(self, settings: Settings) -> None:
        self.settings, self.keeper = settings, Gatekeeper(fuse_mode(), find_device(settings.device))
        self._replaced: list[tuple[Any, Any]] = []

    def install(self) -> None:
        Imports.current = self
        for loader in (SourceFileLoader, SourcelessFileLoader, zipimporter):
            self._replaced.append((loader, loader.get_code))
            loader.get_code = self._gating(loader.get_code, lambda _, fullname: fullname)  # type: ignore[method-assign]
        # `run_path` uses no loader. It is how the workers of `multiprocessing` import a script.
        vars(runpy)["compile"] = self._gating(compile, lambda *_, **__: "")

    def uninstall(self) -> None:
        Imports.current = None
        for loader, get_code in self._replaced:
            loader.get_code = get_code
        del vars(runpy)["compile"]

    def _gating(self, make: Callable[..., Any], name_of: Callable[..., str]) -> Callable[..., Any]:
        @wraps(make)
        def make_gated(*args: Any, **keywords: Any) -> Any:
            try:
                code = make(*args, **keywords)
            except BaseException as error:  # a syntax error's traceback is to be Python's
                error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
                raise
            name, main = name_of(*args, **keywords) or "", self.settings.main
            if type(code) is not CodeType or not self.settings.covers(name, code.co_filename):
                return code
            return self.keeper.gated(code, is_main=name in (main, f"{main}.__main__"))

        return make_gated
