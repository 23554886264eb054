"""Writes lazyt/stubs/*.pyi: what lazyt makes at run time, so that editors and type checkers can see it.

Everything else is read from the source. A test checks that the stubs are current.
"""

import inspect
import sys
import types
import typing
from collections import defaultdict
from inspect import Parameter, Signature
from pathlib import Path

import lazyt as lt
from lazyt.functions.pointwise import FUNCTIONS as POINTWISE
from lazyt.ir.ops import UFUNC_OPS
from lazyt.numpy_hooks.table import METHODS

FOLDER = Path(__file__).parent.parent / "lazyt" / "stubs"
HEADER = "# Written by `make generate`. Do not edit.\n"
ARITIES = {name: op.arity for op in UFUNC_OPS for name in op.names}
OPERATORS = {op.operator for op in UFUNC_OPS if op.operator} | {"matmul"}


def pointwise_signature(name):
    """The functions of the op table take `*args`, for speed."""
    operands = ["x"] if ARITIES[name] == 1 else [f"x{number + 1}" for number in range(ARITIES[name])]
    keywords = {"where": True, "dtype": None}
    if POINTWISE[name] in (lt.add, lt.subtract):
        keywords["alpha"] = 1
    parameters = [Parameter(each, Parameter.POSITIONAL_ONLY) for each in operands]
    parameters += [Parameter("out", Parameter.POSITIONAL_OR_KEYWORD, default=None)]
    parameters += [Parameter(each, Parameter.KEYWORD_ONLY, default=value) for each, value in keywords.items()]
    return Signature(parameters, return_annotation=lt.Tensor)


def function_signature(function):
    if POINTWISE.get(function.__name__) is function:
        return pointwise_signature(function.__name__)
    return inspect.signature(function, eval_str=True)


def method_signature(name, function):
    if name in METHODS and not METHODS[name].is_ours:
        return inspect.signature(METHODS[name].signature)
    if function.__code__.co_name == "in_place":
        signature = function_signature(getattr(lt.Tensor, name.removesuffix("_")))
        return signature.replace(
            parameters=[each for each in signature.parameters.values() if each.name != "out"]
        )
    signature = function_signature(function)
    if any(name == f"__{side}{operator}__" for operator in OPERATORS for side in ("", "r", "i")):
        return signature.replace(return_annotation=lt.Tensor)  # the source also allows for NotImplemented
    return signature


class Stub:
    """The text of one file. Annotations are spelled out here, as their `repr` depends on Python's version."""

    def __init__(self):
        self.imports, self.lines = defaultdict(set), []

    def annotation(self, hint):
        origin, args = typing.get_origin(hint), typing.get_args(hint)
        if hint is None or hint is types.NoneType:
            return "None"
        if hint is ...:
            return "..."
        if hint is Signature.empty:
            return self.annotation(typing.Any)
        if isinstance(hint, list):
            return f"[{', '.join(map(self.annotation, hint))}]"
        if origin in (types.UnionType, typing.Union):
            return " | ".join(map(self.annotation, args))
        if origin is typing.Literal:
            return f"{self.imported('typing', 'Literal')}{list(args)}"
        if origin:
            return self.annotation(origin) + self.annotation(list(args))
        if hint is lt.Tensor:
            return self.imported("lazyt.tensor.tensor", "Tensor")
        if hint is types.ModuleType:
            return self.imported("types", "ModuleType")
        return self.imported(hint.__module__, hint.__name__)

    def imported(self, module, name):
        if module != "builtins":
            self.imports[module].add(name)
        return name

    def parameter(self, parameter):
        stars = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")
        text = f"{stars}{parameter.name}: {self.annotation(parameter.annotation)}"
        if parameter.default is Parameter.empty:
            return text
        is_literal = isinstance(parameter.default, int | float | str | tuple | None)
        return f"{text} = {repr(parameter.default) if is_literal else '...'}"

    def define(self, name, signature, documentation, is_method=False):
        parameters = list(signature.parameters.values())[is_method:]
        kinds, texts = [each.kind for each in parameters], list(map(self.parameter, parameters))
        if Parameter.KEYWORD_ONLY in kinds and Parameter.VAR_POSITIONAL not in kinds:
            texts.insert(kinds.index(Parameter.KEYWORD_ONLY), "*")
        if Parameter.POSITIONAL_ONLY in kinds:
            texts.insert(kinds.count(Parameter.POSITIONAL_ONLY), "/")
        listed = ", ".join(["self", *texts] if is_method else texts)
        line = f"def {name}({listed}) -> {self.annotation(signature.return_annotation)}:"
        if documentation:
            body = f'"""{inspect.cleandoc(documentation)}"""'.splitlines()
            self.lines += [line, *(f"    {each}".rstrip() for each in body)]
        else:
            self.lines.append(f"{line} ...")

    def define_property(self, name, value):
        getter = value.fget
        returned = getter if isinstance(getter, type) else function_signature(getter).return_annotation
        this = Parameter("self", Parameter.POSITIONAL_ONLY)
        self.lines.append("@property")
        self.define(name, Signature([this], return_annotation=returned), getter.__doc__, is_method=True)
        if value.fset:
            self.lines.append(f"@{name}.setter")
            parameters = [this, Parameter("value", Parameter.POSITIONAL_ONLY)]
            self.define(name, Signature(parameters, return_annotation=None), None, is_method=True)

    def text(self):
        imports = [
            f"from {module} import {', '.join(sorted(names))}"
            for module, names in sorted(self.imports.items())
        ]
        return "\n".join([HEADER, *imports, "", *self.lines, ""])


def functions_stub(namespace):
    """The public functions that come from a factory."""
    stub, first_names = Stub(), {}
    for name in sorted(namespace.__all__):
        function = inspect.unwrap(value) if inspect.isfunction(value := getattr(namespace, name)) else None
        if function is None or "<locals>" not in function.__code__.co_qualname:
            continue
        if first_names.setdefault(function, name) == name:
            stub.define(name, function_signature(function), function.__doc__)
        else:
            stub.lines.append(f"{name} = {first_names[function]}")
    return stub.text()


def tensor_stub():
    """What the families attach to Tensor."""
    stub, first_names = Stub(), {}
    for name, value in sorted(vars(lt.Tensor).items()):
        function = value.fget if isinstance(value, property) else value
        if not callable(function) or function.__module__ == "lazyt.tensor.tensor":
            continue
        if isinstance(value, property):
            stub.define_property(name, value)
        elif first_names.setdefault(function, name) == name:
            documentation = None if name.startswith("__") else function.__doc__ or f"As `ndarray.{name}`."
            stub.define(name, method_signature(name, function), documentation, is_method=True)
            if name in ("__eq__", "__ne__"):
                stub.lines[-1] += "  # type: ignore[override]"
        else:
            stub.lines.append(f"{name} = {first_names[function]}")
    base = stub.imported("lazyt.runtime.handles", "Handle")
    stub.lines = [f"class AttachedMethods({base}):", *(f"    {each}".rstrip() for each in stub.lines)]
    return stub.text()


def stubs():
    return {
        "__init__.pyi": HEADER,
        "fft.pyi": functions_stub(lt.fft),
        "functions.pyi": functions_stub(lt),
        "tensor.pyi": tensor_stub(),
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else FOLDER
    for file, text in stubs().items():
        (folder / file).write_text(text)
