"""How a node is written in a report."""

from collections.abc import Sequence
from typing import NamedTuple

# Python's precedences, loosest first.
_COMPARISON, _OR, _XOR, _AND, _SHIFT, _SUM, _PRODUCT, UNARY, _POWER, ATOM = range(10)
_INFIX = {
    "equal": ("==", _COMPARISON), "not_equal": ("!=", _COMPARISON),
    "less": ("<", _COMPARISON), "less_equal": ("<=", _COMPARISON),
    "greater": (">", _COMPARISON), "greater_equal": (">=", _COMPARISON),
    "bitwise_or": ("|", _OR), "bitwise_xor": ("^", _XOR), "bitwise_and": ("&", _AND),
    "bitwise_left_shift": ("<<", _SHIFT), "bitwise_right_shift": (">>", _SHIFT),
    "add": ("+", _SUM), "subtract": ("-", _SUM),
    "multiply": ("*", _PRODUCT), "divide": ("/", _PRODUCT),
    "floor_divide": ("//", _PRODUCT), "remainder": ("%", _PRODUCT), "pow": ("**", _POWER),
    "power_by_number": ("**", _POWER),
}  # fmt: skip
_PREFIX = {"negative": "-", "bitwise_invert": "~"}
_EXPONENTS = {"square": 2, "cube": 3, "fourth_power": 4}


class Phrase(NamedTuple):
    template: str  # with "{}" for each argument
    args: tuple[int, ...] = ()  # their numbers among the node's; in a report, their slots
    precedence: int = ATOM
    needs: tuple[int, ...] = ()  # the loosest precedence that each argument may have; none inside a call

    def spelled(self, terms: list[tuple[str, int]]) -> str:
        needs = self.needs or (0,) * len(terms)
        enclosed = (
            text if own >= need else f"({text})" for (text, own), need in zip(terms, needs, strict=True)
        )
        return self.template.format(*enclosed)


def call(name: str, args: Sequence[int], *options: str) -> Phrase:
    return Phrase(f"{name}({', '.join([*['{}'] * len(args), *options])})", tuple(args))


def operation(op: str, arity: int) -> Phrase:
    """With Python's operator, if the op has one."""
    if op in _INFIX:
        symbol, own = _INFIX[op]
        # Floats do not associate, comparisons would chain, and few remember where the bitwise ops rank.
        left = own + (own in (_COMPARISON, _POWER))
        needs = (UNARY, UNARY) if _OR <= own <= _SHIFT else (left, own + 1)
        return Phrase(f"{{}} {symbol} {{}}", (0, 1), own, needs)
    if op in _PREFIX:
        return Phrase(_PREFIX[op] + "{}", (0,), UNARY, (_POWER,))
    if op in _EXPONENTS:
        return Phrase(f"{{}} ** {_EXPONENTS[op]}", (0,), _POWER, (ATOM,))
    return call(op, range(arity))
