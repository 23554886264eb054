"""Statements that select by masks and scatter by indices.

A float scatter may add in any order, so its terms are small whole numbers.
"""

from tests.fuzz import statements
from tests.fuzz.statements import _along, _castable, _mask, _positions


def _whole(w, a):
    return (
        f"xp.where(abs({a}) < 9, {a}, 1).astype('int8').astype('{w.choice(['float32', 'float64', 'int64'])}')"
    )


def _chosen(w, a, mask):
    """Arithmetic on what the mask chooses."""
    first, second = f"{a}[{mask}]", w.choice([f"{w.partner(a, within=True)}[{mask}]", w.scalar()])
    return w.choice(
        [
            first,
            f"({first} {w.choice(['+', '-', '*', '<'])} {second})",
            f"({second} - abs({first}))",
            f"xp.where({first} > k0, {first}, {second})",
            f"np.sqrt({first}.astype('float64'))",
        ]
    )


def _any_mask(w, a):
    return f"({a}[..., 0] > {w.scalar()})" if w.rank(a) > 1 and w.chance(0.3) else _mask(w, a)


def selection(w, a):
    mask = _any_mask(w, a)
    if w.chance(0.3):
        return w.choice(
            [f"xp.nonzero({mask})[{w.choice([0, -1])}]", f"xp.flatnonzero({a})", f"xp.argwhere({mask})"]
        )
    return _chosen(w, a, mask)


def reduced_selection(w, a):
    mask, axis = _any_mask(w, a), w.choice([None, None, 0])
    if w.chance(0.5):
        return f"{_whole(w, a)}[{mask}].{w.choice(['sum', 'mean'])}(axis={axis})"
    # Which zero is the extreme is open.
    return f"{_chosen(w, a, mask)}.{w.choice(['max', 'min', 'any', 'all'])}(axis={axis}) + 0"


def count(w, a):
    places = f"{_whole(w, a)}.astype('{w.choice(['int64', 'int16'])}').ravel()"
    weights = w.choice(["None", f"{_whole(w, a)}.ravel()[::-1]"])
    limits = w.choice(["None", "(-1.1, k0)", "(0, 8)"])
    return w.choice(
        [
            f"xp.bincount(abs({places}), {weights}, minlength={w.choice(['0', 'k0', '9', '300'])})",
            f"xp.bincount({places} + k0 + 6)",
            f"xp.histogram({a}.ravel() * 1, k0 * 5, {limits}, weights={weights})[{w.choice([0, 0, 1])}]",
        ]
    )


def deposit(w, a):
    """Into a new array, and mostly with many values for each place."""
    ufunc, length = w.choice(["add", "add", "subtract", "maximum"]), w.choice(["k0 + 8", "9", "999"])
    values = w.choice([_whole(w, w.partner(a, within=True)), "k0"])
    update = f"np.{ufunc}.at(t, {_whole(w, a)}.astype(int), {values})"
    return f"(lambda t: ({update}, t)[1])(xp.ones({length}, '{w.choice(['float32', 'float64', 'int64'])}'))"


def predicated_write(w, a):
    mask = _any_mask(w, a)
    value = _chosen(w, w.choice([a, w.partner(a, within=True)]), mask)
    if w.kind(a) in "fb":
        return f"{a}[{mask}] {w.choice(['=', '=', '+='])} {value}"
    return (
        f"{a}[{mask}] {w.choice(['=', '-='])} {_castable(w, w.partner(a, within=True), w.dtype(a))}[{mask}]"
    )


def scatter(w, a):
    axis = w.axis(a)
    positions = _positions(w, f"{a}.shape[{axis}]")
    # `ufunc.at` needs no memory, so nothing else would stop many rows times many positions.
    key = _along(axis, f"xp.asarray({positions}).ravel()[:20]" if w.rank(a) > 1 else positions)
    value = w.choice(["k0", f"{a}[{key}][::-1]", f"({a}[{key}] > k0)"])
    if w.kind(a) == "f" or w.chance(0.3):
        return f"{a}[{key}] = {value}"
    ufunc = w.choice(["add", "subtract", "multiply", "maximum", "minimum", "bitwise_xor", "logical_or"])
    return f"np.{ufunc}.at({a}, ({key.replace(':, ', 'slice(None), ', axis)},), {value})"


WRITES = {predicated_write: 6, scatter: 5}
# With their weights.
KINDS = {
    selection: 5, reduced_selection: 5, count: 4, deposit: 3, **WRITES,
    statements.view: 5, statements.binary: 4, statements.write: 2,
}  # fmt: skip
