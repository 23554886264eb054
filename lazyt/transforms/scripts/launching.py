"""Runs a script, a module, a folder or standard input as `python` would, with its code captured."""

import builtins
import marshal
import os
import pkgutil
import runpy
import sys
from collections.abc import Sequence
from importlib.machinery import BuiltinImporter, PathFinder, SourceFileLoader, SourcelessFileLoader
from importlib.util import MAGIC_NUMBER, find_spec
from types import CodeType, ModuleType, TracebackType
from typing import Any

from lazyt.system import native
from lazyt.transforms.fused.renting import first_call, purse_for_script
from lazyt.transforms.scripts.loading import Imports, Settings

_PYC_HEADER = 16  # bytes
_TRANSFORMS = os.path.dirname(os.path.dirname(__file__)) + os.sep


def launch(
    target: str, arguments: Sequence[str], is_module: bool, included: Sequence[str], device: str
) -> None:
    """This process becomes the script's. Whatever that raises is for the interpreter to end with."""
    path, own_folder = native.places_of_script(target)
    is_folder = not is_module and target != "-" and pkgutil.get_importer(path) is not None  # or a zip file
    folder = os.getcwd() if is_module else path if is_folder else own_folder
    sys.argv = ["-m" if is_module else target, *arguments]
    if is_folder or not sys.flags.safe_path:
        sys.path[: 0 if sys.flags.safe_path else 1] = [folder]
        _forget_modules_hidden_by(folder)
    for name in included:
        if (package := name.partition(".")[0]) not in sys.modules and not find_spec(package):
            print(f"lazyt: --include {name}: there is no such module so far", file=sys.stderr)

    main = target if is_module else "__main__"
    imports = Imports(Settings(tuple(included), device, folder, main))
    imports.install()
    scope = _new_main()
    first_call.set(purse_for_script())
    try:
        if is_module or is_folder:  # as the interpreter does
            runpy._run_module_as_main(main, is_module)  # type: ignore[attr-defined]
        else:
            exec(imports.keeper.gated(_code_of(target, path, scope), is_main=True), scope)
    except BaseException as error:
        if not isinstance(error, SystemExit):
            _report_without_our_frames(error, device != "cpu")
        raise


def _forget_modules_hidden_by(folder: str) -> None:
    """We have imported many modules. The script is to get its own, if it has any with the same names."""
    try:
        names = {entry.partition(".")[0] for entry in os.listdir(folder or ".")}
    except OSError:
        return
    for name in (names & sys.modules.keys()) - {"__main__", "encodings", "lazyt", "numpy"}:
        loaded, own = sys.modules[name].__spec__, PathFinder.find_spec(name, [folder])
        if loaded and loaded.has_location and own and own.has_location and own.origin != loaded.origin:
            for each in [each for each in sys.modules if each.partition(".")[0] == name]:
                del sys.modules[each]


def _new_main() -> dict[str, Any]:
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__loader__=BuiltinImporter)
    vars(main).update({"__annotations__": {}} if sys.version_info < (3, 14) else {}, __builtins__=builtins)
    if "__mp_main__" in sys.modules:
        sys.modules["__mp_main__"] = main
    return vars(main)


def _code_of(target: str, path: str, scope: dict[str, Any]) -> CodeType:
    if target == "-":
        scope.update(__file__="<stdin>", __cached__=None)
        return compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True)
    try:
        with open(path, "rb") as file:
            content = file.read()
    except OSError as error:
        print(f"lazyt: can't open file {path!r}: [Errno {error.errno}] {error.strerror}", file=sys.stderr)
        sys.exit(2)
    is_compiled = content.startswith(MAGIC_NUMBER)
    loader = (SourcelessFileLoader if is_compiled else SourceFileLoader)("__main__", path)
    scope.update(__file__=path, __cached__=None, __loader__=loader)
    if is_compiled:
        return marshal.loads(content[_PYC_HEADER:])
    return compile(content, path, "exec", dont_inherit=True)


def _report_without_our_frames(error: BaseException, is_on_device: bool) -> None:
    """The interpreter calls the hook, and then ends with the right status or signal."""
    assert error.__traceback__
    theirs, hook = error.__traceback__.tb_next, sys.excepthook
    while theirs and theirs.tb_frame.f_code.co_filename == __file__:
        theirs = theirs.tb_next
    theirs = _without_followers(theirs) if is_on_device else theirs

    def report(kind: type[BaseException], value: BaseException, traceback: Any) -> None:
        sys.excepthook = hook
        if value is error:
            traceback = sys.last_traceback = value.__traceback__ = theirs
        hook(kind, value, traceback)

    sys.excepthook = report


def _without_followers(traceback: TracebackType | None) -> TracebackType | None:
    """On a device, frames of ours stand between the user's."""
    entries = []
    while traceback:
        entries += [] if traceback.tb_frame.f_code.co_filename.startswith(_TRANSFORMS) else [traceback]
        traceback = traceback.tb_next
    for entry in reversed(entries):
        entry.tb_next, traceback = traceback, entry
    return traceback
