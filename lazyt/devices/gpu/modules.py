"""Loads compiled code as CuPy's own `RawKernel`s, and unloads it again."""

import gc
import os
import tempfile
import weakref
from collections.abc import Sequence
from typing import Any

from lazyt.devices.gpu.driver import Driver
from lazyt.system import disk_cache

_memos: list[dict[Any, Any]] = []  # CuPy's, once found


class Library:
    """A loaded module, which stays so while this object or one of its `kernels` is alive."""

    def __init__(self, driver: Driver, code: bytes, entries: Sequence[str]) -> None:
        # CuPy loads only from a file, and takes a path that it has seen before for the same code.
        with tempfile.TemporaryDirectory(prefix="lazyt-") as folder, driver.current():
            path = os.path.join(folder, f"{disk_cache.digest(code).hex()}.cubin")
            with open(path, "wb") as file:
                file.write(code)
            loaded = driver.cupy.RawModule(path=path)
            weakref.finalize(self, _unload, driver, [loaded.module]).atexit = False
            self.kernels = {entry: loaded.get_function(entry) for entry in entries}
            self.pointers = {entry: kernel.kernel.ptr for entry, kernel in self.kernels.items()}


def _unload(driver: Driver, modules: list[Any]) -> None:
    with driver.current():
        driver.runtime.deviceSynchronize()  # launches may still be running its code
        _forget(modules.pop())


def _forget(module: Any) -> None:
    """CuPy memoises every module for ever, in a dict that has no name.

    Its `clear_memo` would unload the user's modules too, with whatever is in their constant memory.
    """

    def keys_in(memo: dict[Any, Any]) -> list[Any]:
        return [key for key, value in memo.copy().items() if value is module and isinstance(key, tuple)]

    if not any(map(keys_in, _memos)):
        _memos[:] = [each for each in gc.get_referrers(module) if type(each) is dict and keys_in(each)]
    for memo in _memos:
        for key in keys_in(memo):
            memo.pop(key, None)
