"""`%load_ext lazyt`, which captures IPython's later cells, and `%%lazyt_profile`."""

import ast
from types import CodeType
from typing import Any

from lazyt.transforms.inspecting import profile
from lazyt.transforms.scripts.gatekeeping import ALLOWANCE
from lazyt.transforms.scripts.loading import Imports, Settings


class _Extension:
    def __init__(self, shell: Any) -> None:
        self.shell, self.imports = shell, Imports.current or Imports(Settings())
        self._owns_imports, self._compiler = Imports.current is None, type(shell.compile)

    def load(self) -> None:
        keeper, compiler = self.imports.keeper, self._compiler

        class Gating(compiler):  # type: ignore[misc, valid-type]
            """Cells come through here, and so does the code of `%time` and `%timeit`."""

            def __call__(self, *args: Any, **keywords: Any) -> Any:
                try:
                    code = super().__call__(*args, **keywords)
                except BaseException as error:
                    error.__traceback__ = error.__traceback__.tb_next  # type: ignore[union-attr]
                    raise
                return (
                    keeper.gated(code, is_main=True, has_libraries=True) if type(code) is CodeType else code
                )

        self.shell.compile.__class__ = Gating
        if self._owns_imports:
            self.imports.install()
        self.shell.events.register("pre_run_cell", self._renew_allowance)
        self.shell.register_magic_function(self.lazyt_profile, "cell")

    def unload(self) -> None:
        self.shell.compile.__class__ = self._compiler
        if self._owns_imports:
            self.imports.uninstall()
        self.shell.events.unregister("pre_run_cell", self._renew_allowance)
        del self.shell.magics_manager.magics["cell"]["lazyt_profile"]

    def _renew_allowance(self, cell: Any) -> None:
        self.imports.keeper.allowance = ALLOWANCE

    def lazyt_profile(self, line: str, cell: str) -> Any:
        """Run the cell, and show where its time went, line by line. `--html FILE` also writes the page."""
        from IPython.core.error import UsageError
        from IPython.utils.process import arg_split

        match arg_split(line, posix=True):
            case []:
                page = None
            case ["--html", page]:
                pass
            case _:
                raise UsageError("%%lazyt_profile takes nothing but --html FILE")
        shell, report = self.shell, profile()
        source = "# %%lazyt_profile\n" + shell.transform_cell(cell)  # so lines have the cell's numbers
        file = shell.compile.cache(source, shell.execution_count)
        tree = shell.transform_ast(shell.compile.ast_parse(source, filename=file))
        shown = tree.body.pop().value if tree.body and type(tree.body[-1]) is ast.Expr else None
        statements = shell.compile(tree, file, "exec")
        result = shown and shell.compile(ast.Expression(shown), file, "eval")
        try:
            with report:
                exec(statements, shell.user_global_ns, shell.user_ns)
                return result and eval(result, shell.user_global_ns, shell.user_ns)
        finally:
            print(report)
            if page:
                report.export_html(page)


_loaded: dict[int, _Extension] = {}  # by the shell's id


def load(shell: Any) -> None:
    (extension := _Extension(shell)).load()
    _loaded[id(shell)] = extension


def unload(shell: Any) -> None:
    _loaded.pop(id(shell)).unload()
