"""Statements for complex arrays.

NumPy's own bits for a product or an `abs` change with the strides and for scalars, so these are spelled as
functions, which the reference runs on plain copies.
"""

from tests.fuzz import statements
from tests.fuzz.reference import UNARY_MATH

DTYPES = ["complex64", "complex128"]
UNARY = ["negative", "conj", "abs", "square", "rint", "isnan", "isinf", "isfinite", "logical_not"]
BINARY = ["add", "subtract", "divide", "minimum", "maximum", "fmax", "logical_and", *["multiply"] * 4]


def _complex(w, a):
    return a if w.kind(a) == "c" else f"{a}.astype('{w.choice(DTYPES)}')"


def _number(w):
    return w.choice([w.scalar(), "1j", "(s0 + s1 * 1j)", "complex(k0, -0.0)", "np.complex64(k0 - 2j)"])


def arithmetic(w, a):
    if w.chance(0.3):
        return f"xp.{w.choice([*UNARY, 'reciprocal'])}({_complex(w, a)})"
    a, b = w.random.sample([_complex(w, a), w.choice([w.partner(a), w.partner(a), _number(w)])], 2)
    if w.chance(0.2):
        return f"xp.{w.choice(['less', 'greater_equal', 'equal', 'not_equal'])}({a}, {b})"
    return f"xp.{w.choice(BINARY)}({a}, {b})"


def function(w, a):
    if w.chance(0.3):
        return f"xp.power({_complex(w, a)}, {w.choice(['k0', '-k0', '7', '2.0'])})"
    return f"xp.{w.choice([*UNARY_MATH, 'sqrt', 'sign', 'exp', 'exp'])}({_complex(w, a)})"


def parts(w, a):
    z = _complex(w, a)
    return w.choice(
        [
            f"{z}.real",
            f"{z}.imag",
            f"({z} + {_number(w)}).{w.choice(['real', 'imag'])}",
            f"{z}.imag + 1j * {z}.real",
            f"{a}.astype('{w.choice([*DTYPES, 'bool', 'float16', 'float64'])}')",
            f"xp.where({w.partner(a, within=True)}, {z}, {_number(w)})",
        ]
    )


def reduction(w, a):
    z, axis = _complex(w, a), w.choice([None, w.axis(a), w.axis(a)])
    options = f"axis={axis}" + ", keepdims=True" * w.chance(0.3)
    return w.choice(
        [
            f"xp.sum(xp.rint(xp.where(abs({z}.real) + abs({z}.imag) < 9, {z}, 1j)), {options})",
            f"xp.{w.choice(['argmax', 'argmin', 'any', 'all'])}({z}, {options})",
            # Which NaN or which zero is the extreme is open.
            f"xp.{w.choice(['max', 'min'])}(xp.where({z} == {z}, {z}, 1), {options}) + 0",
        ]
    )


def write(w, a):
    b, key = w.partner(a, within=True), w.choice(["...", "::-1", "k0:", "..., ::2"])
    if w.kind(a) != "c":
        return f"{a}[...] = {b} != 0"
    return w.choice(
        [
            f"{a}[{key}] {w.choice(['=', '+=', '-='])} {w.choice([f'{b}[{key}]', _number(w)])}",
            f"{a}[...] = xp.multiply({a}[::-1], {b})",
            f"{a}.{w.choice(['real', 'imag'])}[{key}] = {a}.{w.choice(['real', 'imag'])}[{key}][::-1]",
            f"{a}[{b} != {w.scalar()}] = {_number(w)}",
        ]
    )


# With their weights. The last ones only move elements, whatever their dtype.
KINDS = {
    arithmetic: 14, function: 3, parts: 5, reduction: 4, write: 5,
    statements.view: 5, statements.reshape: 2, statements.gather: 3, statements.rearrangement: 3,
}  # fmt: skip
