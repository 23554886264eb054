"""The statements that programs are made of. Each function drafts one for a `Writer`, which tries it.

They are written in terms of `.shape` and of the program's parameters, so that they hold at any size.
Where NumPy leaves a result open, as for the sign of a NaN or a float too large for an integer, a
statement hides it.
"""

from tests.fuzz.reference import UNARY_MATH
from tests.support import DTYPES

UNARY = [
    "negative", "positive", "abs", "fabs", "square", "sqrt", "sign", "floor", "ceil", "trunc", "rint",
    "isnan", "isinf", "isfinite", "logical_not", "invert", "deg2rad", "rad2deg", "conj",
]  # fmt: skip
BINARY = [
    "add", "subtract", "multiply", "divide", "minimum", "maximum", "fmod", "nextafter", "logical_and",
    "logical_or", "logical_xor", "less", "floor_divide",
]  # fmt: skip
ARITHMETIC = ["+", "-", "*"] * 4 + ["/", "/", "//", "%"]
COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
BITWISE = ["&", "|", "^", "<<", ">>"]
SLICES = [":"] * 4 + ["::-1", "::-1", "k0:", ":-k0", "k0:-k1", "::2", "k1::3", "-k0::-2", ":1", "1::4"]
PADDINGS = ["constant", "edge", "wrap", "reflect", "symmetric"]
# Equal as keys of a dict, or alike in type, and yet different to NumPy.
EQUALS = [
    ["1", "1.0", "True", "np.int64(1)", "np.float32(1)", "np.float64(1)"],
    ["0", "0.0", "-0.0", "False"],
    ["2", "2.0", "np.int8(2)"],
]
EDGES = ["-1", "-2", "127", "128", "256", "2**31", "2**63", "2**64"]


def _operator(w, a):
    return w.choice(ARITHMETIC + w.random.sample(COMPARISONS, 2) + (BITWISE if w.kind(a) != "f" else []))


def _along(axis, item):
    return ":, " * axis + item


def _key(w, a):
    items = [w.choice([*SLICES, "0", "-1", "k0", "None, :"]) for _ in range(w.rank(a))]
    if items and w.chance(0.2):
        return f"..., {items[-1]}"
    return ", ".join(items[: w.random.randint(1, 4)]) or w.choice(["...", "None", "()"])


def _axes(w, a):
    if not w.rank(a) or w.chance(0.15):
        return None
    if w.chance(0.65):
        return w.axis(a) - w.choice([0, w.rank(a)])
    return tuple(axis for axis in range(w.rank(a)) if w.chance(0.6))


def _mask(w, a):
    b = w.partner(a, within=True)
    return b if w.kind(b) == "b" else f"({b} {w.choice(COMPARISONS)} {w.scalar()})"


def _castable(w, a, dtype):
    """`a`, without the values whose conversion C leaves undefined."""
    if w.kind(a) not in "fc" or dtype[0] in "fbc":
        return a
    a = f"{a}.real" if w.kind(a) == "c" else a
    if dtype[0] == "u":
        return f"xp.where(({a} > -1) & ({a} < 2.0 ** {dtype[4:]}), {a}, 1)"
    return f"xp.where(abs({a}) < 2.0 ** {int(dtype[3:]) - 1}, {a}, 1)"


def _positions(w, length):
    """Integers from `-length` up to `length`."""
    b = w.pick(lambda name: w.size(name) <= w.largest_extent * 8 and w.rank(name) in (1, 2))
    if b is None or w.chance(0.4):
        return w.choice([f"xp.arange({length})[::-1]", "[0, -1, 0]", f"(xp.arange(k0 + 16) * 7 % {length})"])
    return f"({_castable(w, b, 'int32')}.astype('int64') % (2 * {length}) - {length})"


def unary(w, a):
    if w.chance(0.2):
        halved = " // 2" * (w.kind(a) in "iu")
        rare = [
            f"xp.signbit({a}) & ({a} == {a})",
            f"{a} ** 2" if w.kind(a) != "b" else f"~{a}",
            # An integer that rounds to beyond its dtype's range is a float too large for it.
            w.choice([f"xp.round({a}, {n})" for n in range(3)] + [f"xp.round({a}{halved}, -1)"]),
        ]
        floats = [f"xp.reciprocal({a})", f"{a} ** 0.5", f"{a} ** -1"] if w.dtype(a) in DTYPES[-2:] else []
        return w.choice(rare + floats)
    return f"xp.{w.choice(UNARY)}({a})"


def binary(w, a):
    a, b = w.random.sample([a, w.partner(a)], 2)
    if w.chance(0.75):
        return f"{a} {_operator(w, a)} {b}"
    if w.chance(0.25):
        return w.choice(
            [
                f"xp.copysign({a}, xp.where({b} == {b}, {b}, 1))",
                f"xp.{w.choice(['fmin', 'fmax'])}({a}, {b}) + 0",
            ]
        )
    return f"xp.{w.choice(BINARY)}({a}, {b})"


def with_scalar(w, a):
    scalar = w.choice([w.scalar()] * 6 + ["True", f"np.{w.choice(DTYPES)}(k0)"])
    if w.chance(0.1):  # a bare array
        scalar = f"np.arange({a}.shape[-1], dtype='{w.choice(DTYPES[5:9])}')[::-1]"
    return f" {_operator(w, a)} ".join(w.random.sample([a, scalar], 2))


def math(w, a):
    if w.chance(0.75):
        return f"xp.{w.choice(UNARY_MATH)}({a})"
    b = w.partner(a)
    if w.kind(a) != "f" and w.kind(b) != "f":
        return w.choice([f"xp.pow({a}, {b} & 7)", f"xp.pow({a}, k0)", f"xp.pow({a}, {b})"])
    # Whether (-0.0) ** 0.5 is a square root depends, in NumPy, on the strides of its inner loop.
    powers = [
        f"xp.pow(abs({a}), {b})",
        f"xp.pow({a}, xp.rint({b}))",
        f"xp.pow({a}, {w.choice([3, 4, -2, 1.5])})",
    ]
    return w.choice([f"xp.atan2({a}, {b})", f"xp.hypot({a}, {b})", *powers])


def select(w, a):
    b, c = (w.choice([w.partner(a, within=True), w.scalar()]) for _ in range(2))
    if w.chance(0.3):  # which zero NumPy's clip keeps depends on its inner loop too
        return f"xp.clip({a}, {b}, {w.choice([c, c, None])})" + w.choice([" + 0", " + False"])
    return f"xp.where({_mask(w, a)}, {a}, {b})"


def cast(w, a):
    dtype = w.choice(DTYPES)
    return w.choice([f"{_castable(w, a, dtype)}.astype('{dtype}')"] * 3 + [f"{a}.copy('{w.choice('CFK')}')"])


def view(w, a):
    order, axis = tuple(w.random.sample(range(w.rank(a)), w.rank(a))), w.axis(a)
    return w.choice(
        [
            *[f"{a}[{_key(w, a)}]"] * 5,
            f"{a}.T",
            f"{a}.transpose({order})",
            f"xp.flip({a}, {_axes(w, a)})",
            f"xp.broadcast_to({a}, ({w.choice([1, 2, 9])}, *{a}.shape))",
            f"xp.lib.stride_tricks.sliding_window_view({a}, {w.choice([2, 3, 9])}, {axis})",
        ]
    )


def reshape(w, a):
    axis = w.axis(a)
    return w.choice(
        [
            f"{a}.reshape(-1)",
            f"{a}.ravel('{w.choice('CCFK')}')",
            f"{a}.reshape({a}.shape[::-1], order='F')",
            f"{a}.reshape({a}.shape[::-1])",
            f"{a}.reshape({w.pick()}.shape)",
            f"{a}.reshape(*{a}.shape[:{axis}], -1)",
            f"{a}.reshape(-1, *{a}.shape[{axis}:])",
            f"{a}.reshape(-1)[: {a}.size // {(n := w.choice([2, 3, 8, 20]))} * {n}].reshape(-1, {n})",
        ]
    )


def stencil(w, a):
    axis = w.axis(a)
    shifted = f"{a}[{_along(axis, 'k0:')}] {_operator(w, a)} {a}[{_along(axis, ':-k0')}]"
    outer = f"{a}[..., None] {_operator(w, a)} {w.pick()}.reshape(-1)[:{w.choice([2, 3, 9, 17])}]"
    return w.choice([shifted, shifted, outer, f"xp.diff({a}, axis={axis})", f"{a} + {a}.T"])


def _exact_reduction(w, a, axes, keepdims):
    name = w.choice(["sum", "sum", "sum", "mean", "max", "min", "any", "all", "prod", "argmax", "argmin"])
    given, options = a, f"axis={axes}" + ", keepdims=True" * keepdims
    if w.kind(a) in "biu" and w.chance(0.12):
        return f"np.bitwise_{w.choice(['and', 'or', 'xor'])}.reduce({a}, {options})"
    if name in ("sum", "any", "all", "max") and w.chance(0.15):
        options += f", where={_mask(w, a)}" + ", initial=1" * (name == "max")
    elif name in ("sum", "prod") and w.kind(a) != "f" and w.chance(0.2):
        options += f", dtype='{w.choice(DTYPES[1:-3])}'"
    if name == "mean" or (name == "sum" and w.kind(a) == "f"):
        a = f"xp.rint(xp.clip({a}, -4, 4))" if w.kind(a) == "f" else f"{a} % 4"
    elif name == "prod" and w.kind(a) == "f":
        a = f"{a}.astype('float32')" if w.dtype(a) == "float16" else a
    elif name in ("max", "min") and w.kind(a) == "f":  # either zero may be the extreme
        return "(" + w.choice([f"xp.{name}({a}, ", f"{a}.{name}("]) + f"{options}) + 0)"
    if w.chance(0.4) and (name not in ("sum", "mean", "prod") or w.kind(given) != "f"):
        return f"({a}).{name}({options.removeprefix(w.choice(['', 'axis=']))})"
    return f"xp.{name}({a}, {options})"


def reduction(w, a):
    return _exact_reduction(w, a, _axes(w, a), w.chance(0.3))


def normalisation(w, a):
    axes = w.favourite_axes.setdefault(w.rank(a), _axes(w, a))  # so that several passes share a kernel
    return f"{w.partner(a)} {w.choice('-*/<')} {_exact_reduction(w, a, axes, True)}"


def several_reductions(w, a):
    axes = _axes(w, a)
    return f" {w.choice('+*')} ".join(_exact_reduction(w, a, axes, False) for _ in range(w.choice([2, 3])))


def rounded_reduction(w, a):
    name = w.choice(["sum", "sum", "mean", "var", "std"])
    options = ", keepdims=True" * w.chance(0.3) + ", ddof=1" * (name in ("var", "std") and w.chance(0.3))
    return f"xp.{name}({a}, axis={_axes(w, a)}{options})"


def scan(w, a):
    axis = w.favourite_axes.setdefault(("scan", w.rank(a)), w.axis(a))  # so that several share a kernel
    ufuncs = ["add", "multiply", "maximum", "minimum", "logical_or", "logical_and"]
    ufunc = w.choice(ufuncs + ["bitwise_xor", "bitwise_and"] * (w.kind(a) in "biu"))
    totals = w.choice(
        [
            f"xp.cumsum({a}, {w.choice([axis, axis, w.axis(a), None])})",
            f"xp.cumulative_sum({a}, axis={axis}, include_initial=True)",
            f"np.{ufunc}.accumulate({a}, {axis})",
            f"np.{ufunc}.accumulate({a}, {axis}, '{w.dtype(a)}')",
        ]
    )
    if "initial" in totals or "None" in totals or w.chance(0.6):
        return totals
    extreme = f"({totals}.max({axis}, keepdims=True) + 0)"
    return w.choice([extreme, f"({totals} < {extreme})", f"{totals} {_operator(w, a)} {w.partner(a)}"])


def product(w, a):
    """Of small whole numbers, whose sums are exact in any order."""
    dtype, width = w.choice(["float32", "float64", "float64", "int8", "int32"]), w.choice([1, 2, 3, 4, 7])
    x, y = (
        f"({_castable(w, each, 'int8')}.astype('int8') % 4).astype('{dtype}')" for each in (a, w.partner(a))
    )
    matrix = f"(xp.arange({a}.shape[-1] * {width}) % 5).reshape(-1, {width}).astype('{dtype}')"
    return w.choice(
        [
            f"{x} @ {matrix}",
            f"{x} @ {matrix}[:, 0]",
            f"{x}[..., :4, :3] @ {y}[..., :2, :3].mT",
            f"{x}[..., :3, None] @ {y}[..., None, :2]",
            f"xp.dot({x}, {matrix})",
            f"xp.tensordot({matrix}, {x}, (0, -1))",
            f"xp.einsum('...i,...i->{w.choice(['...', '...', 'i...'])}', {x}, {y})",
            f"xp.einsum('i...j,jk->{w.choice(['k...i', '...k'])}', {x}, {matrix})",
        ]
    )


def gather(w, a):
    axis = w.axis(a)
    positions = _positions(w, f"{a}.shape[{axis}]")
    extreme, mode = f"xp.argmax({a}, axis={axis}, keepdims=True)", w.choice(["wrap", "clip"])
    return w.choice(
        [
            f"{a}[{_along(axis, positions)}]",
            f"xp.take({a}, {positions}, axis={axis})",
            f"xp.take_along_axis({w.partner(a, within=True)}, {extreme}, axis={axis})",
            f"{a}[{_positions(w, f'{a}.shape[0]')}, ..., {w.choice(['0', '[-1]'])}]",
            f"{a}[{_mask(w, a)}]",
            f"{a}[{_along(axis, positions)}, {_positions(w, f'{a}.shape[-1]')}]",
            f"{a}[{_along(axis, 'k0:')}][{_along(axis, '[[0], [-1]]')}, ::-1]",
            f"xp.take({a}, xp.arange(-9, k0 + 9) * 5, axis={w.choice([axis, None])}, mode='{mode}')",
        ]
    )


def rearrangement(w, a):
    axis, b = w.axis(a), w.partner(a)
    widths = w.choice(["k0", "(k1, k0)", str([(w.choice([0, 2]), w.choice([0, 1]))] * w.rank(a))])
    return w.choice(
        [
            f"xp.roll({a}, k2, {axis})",
            f"xp.roll({a}, k2, {_axes(w, a)})",
            f"xp.concat([{a}, {b}], axis={w.choice([axis, axis, None])})",
            f"xp.concat([{a}[{_along(axis, 'k0:')}], {b}, {a}], axis={axis})",
            f"xp.stack([{a}, {b}], axis={w.choice([axis, -1])})",
            f"xp.pad({a}, {widths}, '{w.choice(PADDINGS)}')",
            f"xp.pad({a}, {widths}, constant_values=k0)",
            w.choice([f"xp.tile({a}, 2)", f"xp.repeat({a}, k0, {axis})", f"xp.tril({a}, k2)"]),
        ]
    )


def creation(w, a):
    dtype = w.choice(DTYPES[1:])
    counted = f"xp.arange({a}.size).astype('{dtype}').reshape({a}.shape)"
    return w.choice([counted, f"xp.zeros_like({a})", f"xp.full({a}.shape, k0, '{dtype}')"])


def library(w, a):
    """Calls that end a kernel, and NumPy's own functions, which reach lazyt through its hooks."""
    axis, b = w.axis(a), w.partner(a, within=True)
    whole = f"{_castable(w, a, 'int16')}.astype('int16')"
    return w.choice(
        [
            f"xp.cumulative_sum({whole}, axis={axis})",
            f"xp.sort({whole}, axis={axis})",
            f"xp.median({whole}, axis={axis})",
            f"{whole} @ xp.ones({a}.shape[-1], 'int8')",
            f"np.nan_to_num({a})",
            f"xp.conj({a}.astype('complex{w.choice([64, 128])}') + 2j).{w.choice(['real', 'imag'])}",
            f"np.select([{_mask(w, a)}, {_mask(w, a)}], [{a}, {b}], k0)",
            f"np.append({a}, {b}, axis={w.choice([axis, None])})",
            f"np.diagonal({a}, k0 - 2)",
            f"np.moveaxis({a}, {axis}, -1)",
            f"xp.nanmax({a}, axis={_axes(w, a)}) + 0",
            f"{a}.view('u{{}}'.format({a}.itemsize))"
            if w.kind(a) in "iu" and not w.swaps
            else f"{a}.flatten('F')",
        ]
    )


def fitting(w, a):
    """Look-ups in tables, some of them not sorted, and short convolutions."""
    table = w.choice(
        [f"(xp.arange(k0 + {w.choice([2, 9, 70])}) // {w.choice([1, 2])} - 4)"] * 4 + ["-xp.arange(9)"]
    )
    whole = f"{_castable(w, a, 'int16')}.astype('{w.choice(['int16', 'int64'])}').reshape(-1)"
    pair = ", ".join(w.random.sample([whole, f"(xp.arange(k1 + {w.choice([1, 4])}) * 3 - 2)"], 2))
    return w.choice(
        [
            f"xp.searchsorted({table}, {a}, '{w.choice(['left', 'right'])}')",
            f"xp.interp({a}, {table} / 3, {table} % 5 / 7{w.choice(['', ', k0', ', right=-1.5'])})",
            f"xp.{w.choice(['convolve', 'correlate'])}({pair}, '{w.choice(['full', 'same', 'valid'])}')",
            f"special.gammaln({a}.astype('float{w.choice([32, 64])}'))",
            f"special.xlogy({a}.astype('float64'), {w.partner(a)}.astype('float64'))",
        ]
    )


def long_chain(w, a):
    """Enough operations or operands to overfill a kernel."""
    b, axis, steps = w.partner(a), w.axis(a), w.choice([12, 120])
    return w.choice(
        [
            f"fold(lambda a, b: a {w.choice('+-*')} b {w.choice('+-')} k0, [{a}, *[{b}] * {steps}])",
            f"fold(lambda a, b: a + b, [xp.roll({a}, n, {axis}) for n in range({w.choice([3, 6])})])",
            f"fold(lambda a, b: a - b, [{a}[{_along(axis, 'n : n - 41')}] for n in range(40)])",
            f"xp.concat([{a}[{_along(axis, 'n::9')}] for n in range(9)], axis={axis})",
        ]
    )


def scheduled(w, a):
    """The plain kernels that have schedules of their own."""
    axis, operator, step = w.axis(a), w.choice("+-*"), w.choice([2, 2, 3, 4])
    order = tuple(w.random.sample(range(w.rank(a)), w.rank(a)))
    end = f"{a}.shape[{axis}] // {step} * {step}"
    phases = [f"{a}[{_along(axis, f'{w.random.randrange(step)} : {end} : {step}')}]" for _ in range(2)]
    rolls = [f"xp.roll({a}, {shift}, {w.axis(a)})" for shift in ("k0", "-k1", "k2")]
    padded = f"xp.pad({a}, k0, '{w.choice(PADDINGS)}')"
    window = f"p[{_along(axis, '2 * k0 :')}] {operator} p[{_along(axis, ': -2 * k0')}]"
    return w.choice(
        [
            f"{a}.transpose({order}).copy()",
            f"{a}.T.copy() {operator} {a}.T",
            f"xp.ascontiguousarray({a}.T {operator} {w.scalar()})",
            f" {operator} ".join(phases),
            f"{a}[{', '.join([f'::{w.choice([step, step, -1, -step])}'] * w.rank(a)) or '...'}].copy()",
            f"{a}[..., 0] * {w.scalar()} + {a}[..., -1]",
            f"{a} {operator} {a}[{w.choice(['..., :1', '..., ::-1', '0, ' * (w.rank(a) - 1) + '...'])}]",
            f"{a} {operator} {w.partner(a)}",
            _exact_reduction(w, a, w.choice([-1, -1, 0]) if w.rank(a) else None, w.chance(0.3)),
            f"xp.stack([{a}] + [{a} {operator} k0] * {step - 1}, axis=-1)",
            f" {operator} ".join([a, *rolls[: w.choice([1, 3])]]),
            rolls[-1],
            padded,
            f"(lambda p: {window})({padded})",
        ]
    )


def lookalikes(w, a):
    """Several expressions, which differ only in a number."""
    operator, equals = _operator(w, a), w.choice(EQUALS)
    with_numbers = [f"{a} {operator} ?", f"? {operator} {a}", f"xp.{w.choice(BINARY[:6])}({a}, ?)"]
    others = [
        f"{a} ** ?" if w.kind(a) != "b" else f"{a} & ?",
        f"xp.where({_mask(w, a)}, {a}, ?)",
        *(f"{a}[{key}]" for key in ("?", "..., ?", "?:", "::?") if w.rank(a)),
        w.choice([f"{a}.any(?)", f"xp.argmax({a}, axis=?)", f"{a}.all(axis=(?,))"]),
    ]
    template = w.choice(with_numbers + others)
    numbers = EDGES if template in with_numbers and w.chance(0.3) else equals
    return [template.replace("?", f"({number})") for number in w.random.sample(numbers, 3)]


def update(w, a):
    """What a loop does to its state."""
    axis, operator, b = w.axis(a), w.choice("+-*"), w.partner(a, within=True)
    middle, before, after, spaced = (
        _along(axis, each) for each in ("1:-1", ":-2", "2:", f"::{w.choice('234')}")
    )
    return w.choice(
        [
            f"{a} {operator}= {b} * k0",
            f"{a} {operator}= {w.scalar()}",
            f"{a}[...] = {a} * {a} + {a}",
            f"{a}[...] = {_castable(w, b, w.dtype(a))}",
            f"{a}[{middle}] = {a}[{before}] {operator} {a}[{after}]",
            f"{a}[{spaced}] {operator}= {b}[{spaced}]",
            f"{a}[..., 0] {operator}= {a}[..., -1]",
        ]
    )


def write(w, a):
    key = w.choice(["...", _key(w, a), _key(w, a)])
    b = w.partner(a, within=True)
    in_place = w.chance(0.5)
    b = b if in_place else _castable(w, b, w.dtype(a))
    value = w.choice([f"{b}[{key}]", b, w.choice(["k0", "k1"]), f"{a}[{key}][::-1]"])
    if in_place:
        operator = w.choice(ARITHMETIC + (BITWISE if w.kind(a) != "f" else []))
        return f"{w.choice([a, f'{a}[{key}]'])} {operator}= {value}"
    return f"{a}[{key}] = {value}"


def overlapping_write(w, a):
    axis = w.axis(a)
    pairs = [
        ("k0:", ":-k0"),
        (":", "::-1"),
        ("1::2", ":-1:2"),
        (":", ":1"),
        ("::2", f":({a}.shape[{axis}] + 1) // 2"),
    ]
    target, source = (f"{a}[{_along(axis, item)}]" for item in w.random.sample(w.choice(pairs), 2))
    if w.chance(0.25):
        target, source = f"{a}[...]", w.choice([f"{a}.T", f"xp.roll({a}, k2, {axis})", f"xp.flip({a})"])
    return f"{target} {w.choice(['=', '=', '+=', '*='])} {source}{w.choice(['', '', ' * 2'])}"


def masked_write(w, a):
    axis, b = w.axis(a), w.partner(a, within=True)
    mask, rows = _mask(w, a), _along(axis, f"xp.arange({a}.shape[{axis}])[::-2]")
    return w.choice(
        [
            f"{a}[{mask}] {w.choice(['=', '=', '+='])} k0",
            f"{a}[{mask}] = {_castable(w, b, w.dtype(a))}[{mask}]",
            f"{a}[{rows}] {w.choice(['=', '+='])} {a}[{_along(axis, ':1')}]",
            f"xp.{w.choice(BINARY)}({b}, {w.partner(a, within=True)}, out={a}, where={mask})",
            f"xp.{w.choice(BINARY)}({b}, {w.partner(a, within=True)}, out={a})",
            f"{a}[{_along(axis, _positions(w, f'{a}.shape[{axis}]'))}] {w.choice(['=', '+='])} k0",
            f"xp.{w.choice(['any', 'argmax'])}({b}, axis={axis}, out={a}[{_along(axis, '0, ...')}])"
            if b != a
            else f"{a}.fill(k0)"
            if w.rank(a)  # NumPy ignores the filling of a scalar, and lazyt refuses it
            else f"{a}[...] = k0",
        ]
    )


# With their weights.
EXPRESSIONS = {
    unary: 6, binary: 16, with_scalar: 6, math: 5, select: 4, cast: 4, view: 10, reshape: 5, stencil: 4,
    reduction: 7, normalisation: 6, several_reductions: 2, rounded_reduction: 4, gather: 4, rearrangement: 6,
    creation: 1, library: 2, fitting: 2, long_chain: 1, scheduled: 2, lookalikes: 1, scan: 4, product: 2,
}  # fmt: skip
WRITES = {write: 6, overlapping_write: 4, masked_write: 3, update: 2}

# A structure has one theme, whose statements are much likelier, so that they meet each other.
THEMES = {
    "anything": [],
    "arithmetic": [unary, binary, with_scalar, math, select, cast],
    "layouts": [binary, view, reshape, stencil],
    "reductions": [reduction, several_reductions, rounded_reduction],
    "passes": [normalisation, math],
    "scans": [scan, normalisation],
    "products": [product, update],
    "positions": [gather, rearrangement, view, fitting],
    "writes": [*WRITES, view],
    "complex": [],  # which has only the statements of `complex_statements.py`
    "indices": [],  # which has only the statements of `index_statements.py`
    "schedules": [scheduled, update],
    "repeats": [lookalikes, binary, view, reduction, with_scalar, update],
}
FAVOUR = {scheduled: 150, update: 40, lookalikes: 60}  # how much likelier, where that is not eight times
