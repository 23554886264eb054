"""Settles what NumPy leaves open in another way. If that changes a program, NumPy's answer is no guide."""

import ast

import numpy as np


def _snapshot(value):
    return value.copy("K") if isinstance(value, np.ndarray) else value


class _Target:
    """Reads the whole right side first, and has its own integer for a float that does not fit."""

    def __init__(self, target):
        self.target = target

    def __getitem__(self, key):
        return self.target[key]

    def __setitem__(self, key, value):
        if isinstance(self.target, np.ndarray) and isinstance(value, np.ndarray):
            value = _snapshot(value)
            if self.target.dtype.kind == "i" and value.dtype.kind == "f":
                value[~(abs(value) < np.iinfo(self.target.dtype).max)] = 77
        self.target[key] = value


def _call(name, argument):
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [argument], []), argument)


def settled(text):
    tree = ast.parse(text)
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            node.value = _call("__target__", node.value)
        elif isinstance(node, ast.Call) and any(keyword.arg == "out" for keyword in node.keywords):
            node.args = [_call("__snapshot__", argument) for argument in node.args]
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "copyto":
            node.args[1] = _call("__snapshot__", node.args[1])
    return ast.fix_missing_locations(tree)


NAMES = {"__target__": _Target, "__snapshot__": _snapshot}
