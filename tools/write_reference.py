"""Writes docs/reference.md from the op table and the public functions. A test checks that it is current."""

import inspect
from pathlib import Path

import lazyt as lt
from lazyt.ir.ops import UFUNC_OPS
from lazyt.tensor.registry import RUNS_AS

PAGE = Path(__file__).parent.parent / "docs" / "reference.md"
SYMBOLS = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "neg": "-", "pos": "+", "abs": "abs()", "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">",
    "ge": ">=", "and": "&", "or": "\\|", "xor": "^", "invert": "~", "lshift": "<<", "rshift": ">>",
}  # fmt: skip

INTRODUCTION = """\
# Reference

Written by `tools/write_reference.py`. Each operation runs in one of four ways:

- **fuses**: it builds an expression, which becomes part of a kernel.
- **fuses, at its line**: the same, but the kernel runs at once, since the result's shape depends on values.
- **view**: it shows the same memory, or the same expression, through other strides.
- **library call**: its operands are evaluated, and NumPy or CuPy does the work at once.

`lt.stats().fallbacks` counts library calls.

## Pointwise operations

Each has three forms: `lt.exp(x)` or `x.exp()` gives a new tensor, `lt.exp(x, out=y)` writes to `y`, and
`x.exp_()` works in place. They take `dtype=`, and `where=` together with `out=`. `add` and `subtract` take
`alpha=`, which multiplies the second operand.

| Name | Also | Operands | Operator | Runs as |
|---|---|---|---|---|"""


def code(names: list[str] | tuple[str, ...]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def rows(prefix: str, namespace: object, names: list[str]) -> list[str]:
    spellings: dict[object, list[str]] = {}
    pointwise = {name for op in UFUNC_OPS for name in op.names} if namespace is lt else set()
    for name in sorted(set(names) - pointwise):
        if inspect.isroutine(function := getattr(namespace, name)):
            spellings.setdefault(function, []).append(prefix + name)
    lines = ["| Name | Runs as | What it gives |", "|---|---|---|"]
    for function, each in spellings.items():
        summary = " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()).replace("|", "\\|")
        lines.append(f"| {code(each)} | {RUNS_AS.get(function, '')} | {summary} |")
    return lines


def page() -> str:
    lines = [INTRODUCTION]
    for op in sorted(UFUNC_OPS, key=lambda op: op.name):
        symbol = code([SYMBOLS[op.operator]] if op.operator else [])
        lines.append(f"| `{op.name}` | {code(op.aliases)} | {op.arity} | {symbol} | fuses |")
    lines += ["", "## Other functions", "", "Those with no way of running compute nothing themselves.", ""]
    lines += rows("", lt, lt.__all__)
    for name in ("linalg", "fft"):
        module = getattr(lt, name)
        lines += ["", f"## `lt.{name}`", "", *rows(f"{name}.", module, module.__all__)]
    return "\n".join([*lines, ""])


if __name__ == "__main__":
    PAGE.write_text(page())
