"""Under `lazyt run`, has the workers of `multiprocessing` captured too. A forked one needs nothing."""

import gc
import sys
from types import FunctionType
from typing import Any

from lazyt.transforms.fused.renting import first_call, purse_for_script
from lazyt.transforms.scripts.loading import Imports, Settings

_spawn = sys.modules["multiprocessing.spawn"]  # whose import has not quite ended
_preparation_data = _spawn.get_preparation_data


class _Starter:
    """A worker unpickles this before it imports the script."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def __reduce__(self) -> Any:
        return _start, (self.settings,)


def _start(settings: Settings) -> None:
    (imports := Imports(settings)).install()
    first_call.set(purse_for_script())
    if "multiprocessing.forkserver" in sys.modules:  # which may have imported the user's modules already
        for function in [each for each in gc.get_objects() if type(each) is FunctionType]:
            file, module = function.__code__.co_filename, str(function.__globals__.get("__name__"))
            if not file.startswith("<") and settings.covers(module, file):
                function.__code__ = imports.keeper.gated_function(function.__code__)


def _with_starter(name: str) -> dict[str, Any]:
    data, imports = _preparation_data(name), Imports.current
    if imports and imports.keeper.uses_libraries:  # or else importing lazyt would only slow each worker
        data["lazyt"] = _Starter(imports.settings)
    return data


vars(_spawn)["get_preparation_data"] = _with_starter
