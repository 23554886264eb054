"""Finds the functions that a script calls just once, as it does `main`. Their statements run once, too."""

import ast
import linecache
from collections import Counter
from functools import lru_cache
from types import CodeType

_REPEATING = (
    ast.For, ast.AsyncFor, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp, ast.Lambda,
    ast.FunctionDef, ast.AsyncFunctionDef,
)  # fmt: skip


def _called_outside_loops(statements: list[ast.stmt]) -> list[str]:
    nodes: list[ast.AST] = [*statements]
    for node in nodes:
        nodes += [] if isinstance(node, _REPEATING) else ast.iter_child_nodes(node)
    return [each.func.id for each in nodes if type(each) is ast.Call and type(each.func) is ast.Name]


@lru_cache(maxsize=4)
def _called_once(file: str) -> set[tuple[str, int]]:
    """Each with its first line. They are named in one place, which runs once."""
    try:
        script = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError:  # it has been edited meanwhile
        return set()
    mentions = Counter(each.id for each in ast.walk(script) if type(each) is ast.Name)
    functions = {each.name: each for each in script.body if type(each) is ast.FunctionDef}
    found, names = set(), _called_outside_loops(script.body)
    for name in names:
        if mentions[name] == 1 and (function := functions.get(name)) and not function.decorator_list:
            found.add((name, function.lineno))
            names += _called_outside_loops(function.body)
    return found


def is_called_once(code: CodeType) -> bool:
    return (code.co_name, code.co_firstlineno) in _called_once(code.co_filename)
