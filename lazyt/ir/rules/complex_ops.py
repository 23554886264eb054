"""The rules of the pointwise ops, where an operand is complex."""

from typing import Any

from lazyt.ir.derivatives import Derivative, from_parts, where
from lazyt.ir.ops import OPS

_AS_FOR_REALS = """
    add subtract multiply multiply_without_fma divide pow negative positive square sqrt reciprocal exp exp2
    expm1 log log2 log10 log1p sin cos tan sinh cosh acosh minimum maximum fmin fmax rint where cast real imag
    changing_as linear
    """


def _sign(g: Any, y: Any, z: Any) -> Any:
    """Only a change of the angle moves it."""
    turn = (g * y).imag / where(z == 0, 1, abs(z))
    return from_parts(turn * y.imag, turn * y.real)


_OWN: dict[str, Derivative] = {
    "abs": lambda g, y, z: g * z.sign().conj(),
    "sign": _sign,
    "conj": lambda g, y, z: g.conj(),
    "tanh": lambda g, y, z: g * (1 - y) * (1 + y),
    "asin": lambda g, y, z: g / y.cos(),  # through the result, which knows its side of a branch cut
    "acos": lambda g, y, z: -g / y.sin(),
    "asinh": lambda g, y, z: g / y.cosh(),
    "atan": lambda g, y, z: g / (1 + z * z),
    "atanh": lambda g, y, z: g / ((1 - z) * (1 + z)),
}
RULES: dict[str, tuple[Derivative, ...] | None] = {
    **{name: OPS[name].derivatives for name in _AS_FOR_REALS.split()},
    **{name: (rule,) for name, rule in _OWN.items()},
}
