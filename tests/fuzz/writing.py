"""Writes programs.

Compiling is slow, and a kernel does not depend on sizes, offsets or scalars. So a structure (the
statements, dtypes and layouts) is drawn once, and gives a family of programs that share most kernels.
"""

import re
from math import prod
from random import Random
from typing import NamedTuple

import numpy as np

from lazyt.ir.complex_numbers.arithmetic import numpy_uses_fma
from tests.fuzz import complex_statements, index_statements, statements
from tests.fuzz.inputs import VALUES
from tests.fuzz.running import NAME, execute, numpy_scope, quietly
from tests.fuzz.settings import GUARDS, JIT_MODES, LEVELS, Setting
from tests.support import DTYPES

FAMILY = 30  # programs of one structure
KINDS = {"usual": 96, "large": 3, "cuda": 1}  # with their shares of the structures

# The extents of one class mostly get the same kernels. They lie around vector widths and tile sizes.
SHORT = [[1], [2], [3], [4], [5], [7]]
NARROW = [8, 9, 11, 12, 15]
MIDDLE = [16, 17, 23, 24, 31, 32, 33, 47, 48, 63]
LONG = [64, 65, 71, 96, 127, 128, 129]
LONGER = [191, 255, 256, 257, 300, 511, 513]
LONGEST = [1023, 1024, 1025, 2049, 4095, 4097, 5000]
CLASSES = [*SHORT, *[NARROW] * 3, *[MIDDLE] * 5, *[LONG] * 4, LONGER, LONGER, LONGEST]
MOST_ELEMENTS = 40_000
# For threads, split reductions and streaming stores at the real thresholds.
LARGE = [
    [[2**21 + 1, 2**22 + 77]],
    [[2, 3], [2**18 + 5, 70_001]],
    [[2**17 - 1, 100_003], [3, 5]],
    [[600, 1025], [520, 1023]],
    [[17, 33], [8193, 9000]],
    [[4097, 9001], [33, 64]],
]
# For the theme "schedules": tiles, short rows and pixels, and then the same with results of 16 MiB.
SCHEDULED = [
    [LONGEST], [LONG, LONG], [LONG, LONGER], [LONGER, MIDDLE], [MIDDLE, NARROW, LONG], [[3], MIDDLE, LONGER],
    [LONGEST, NARROW], *([LONGEST, each] for each in SHORT[1:]),
    *([MIDDLE, LONG, each] for each in SHORT[1:4]),
]  # fmt: skip
STREAMED = [
    [[2**22 + 77, 2**22 + 4096]],
    [[2049, 2176], [2048, 2101]],
    [[2**20 + 9, 1_100_000], [4]],
    [[1200, 1217], [1216, 1201], [3]],
]
FLOATS = [0.5, -1.5, 2.0, 0.1, 3.0, 1.0, -1.0, 0.0, -0.0, 1e-3, 7.25, 1e30, 1e-42, 65520.0]
INTEGERS = [*range(-3, 10), *range(1, 10), 31, 64, 127]

_BRIEF = ("schedules", "repeats")  # the first needs plain kernels, and the second doubles its statements
_WRITES = {*statements.WRITES, *index_statements.WRITES, complex_statements.write}
_PARAMETER = re.compile(r"\b[ks][01]\b|axis=-?\d")
_NEIGHBOURS = {"k": ["k0", "k1"], "s": ["s0", "s1"], "a": ["axis=0", "axis=1", "axis=-1"]}


class Aim(NamedTuple):
    """What a run is confined to. None leaves it to chance."""

    kind: str | None = None
    theme: str | None = None
    level: str | None = None


class Case(NamedTuple):
    lines: tuple[str, ...]
    setting: Setting

    @property
    def structure(self):
        """What a family's programs have in common."""
        own = ("n", "k", "s", "del ", "evaluate(")
        return tuple(line.partition(", seed=")[0] for line in self.lines if not line.startswith(own))

    def __str__(self):
        body = "".join(f"    {line}\n" for line in self.lines)
        call = f'check(\n    """\n{body}    """,\n    {self.setting!r},\n)'
        return f"from tests.fuzz.running import Setting, check\n\n{call}"


class Writer:
    """Draws a structure. It keeps a statement that NumPy accepts at two sample sizes, and a few others."""

    def __init__(self, random, kind, theme):
        self.random, self.for_cuda = random, kind == "cuda"
        self.theme = theme or random.choice([*statements.THEMES, *["schedules"] * 8 * (kind == "large")])
        self.classes = classes = _classes(random, kind, self.theme)
        self.choice = random.choice
        self.largest_extent = max(map(max, classes))
        self.most_elements = max(3 * prod(map(max, classes)), 2000)
        self.names, self.results, self.body, self.favourite_axes = [], [], [], {}
        self.dtypes = random.choices([*DTYPES, "float32", "float32", "float64", "int32"], k=2)
        if self.theme == "complex":
            self.dtypes = complex_statements.DTYPES
        elif classes in STREAMED:  # narrower results are too small
            self.dtypes = [self.choice(["float32", "float32", "int32", "float64"])]
        count = random.choice([1, 2] if kind == "large" else [1, 2, 2, 3, 3, 4])
        self.inputs = [self.draft_input(number) for number in range(count)]
        if self.theme == "repeats":  # so that `a + a` meets an `a + b` of the same forms
            self.inputs[-1] = self.inputs[0]
        self.swaps = "swapped" in "".join(self.inputs)
        self.aliases = []
        if not self.for_cuda and self.chance(0.4 if self.theme == "writes" else 0.05):
            self.names.append(name := f"x{len(self.inputs)}")
            self.aliases.append(
                f"{name} = borrowed(x0, np.s_[{self.choice(['...', '::-1', '..., ::-1', 'k0:'])}])"
            )
        self.samples = [numpy_scope(np), numpy_scope(np)]
        for scope, extents in zip(self.samples, (map(max, classes), self.extents()), strict=True):
            execute(self.opening(extents, plain=True), scope)

    def chance(self, probability):
        return self.random.random() < probability

    def draft_input(self, number):
        random, axes = self.random, [f"n{axis}" for axis in range(len(self.classes))]
        if number:
            axes = [axis if self.chance(0.85) else "1" for axis in axes[self.choice([0] * 6 + [1, 1, 9]) :]]
        elif len(axes) == 2 and max(self.classes[0]) < 150 and self.chance(0.15):
            axes = ["n0", "n0"]
        options = {
            "order": self.chance(0.7 if self.theme == "layouts" else 0.35)
            and len(axes) > 1
            and tuple(random.sample(range(len(axes)), len(axes))),
            "steps": self.chance(0.3)
            and tuple(self.choice([1, 1, 1, -1, -1, 2, 2, -2, 3, -3, 4]) for _ in axes),
            "padding": self.chance(0.15) and self.choice([1, 3]),
        }
        if not self.for_cuda:
            options |= {"swapped": self.chance(0.1), "shift": self.chance(0.1) and self.choice([1, 3])}
            options |= {"packed": self.chance(0.04), "readonly": self.chance(0.03)}
        self.names.append(f"x{number}")
        dtype = self.choice(self.dtypes if self.chance(0.8) else DTYPES)
        shape = f"({', '.join(axes)}{',' * (len(axes) == 1)})"
        return f"{shape}, '{dtype}'" + "".join(f", {key}={value}" for key, value in options.items() if value)

    def extents(self):
        return [self.choice(each) for each in self.classes]

    def opening(self, extents, plain=False):
        random = self.random
        lines = [f"n{axis} = {extent}" for axis, extent in enumerate(extents)]
        lines += [f"k{number} = {random.randint(1, 3)}" for number in (0, 1)]
        lines += [
            f"k2 = {self.choice(INTEGERS if plain or self.chance(0.95) else [128, 300, -129, 2**40 + 1])}"
        ]
        lines += [f"s{number} = {self.choice(FLOATS)}" for number in (0, 1)]
        for number, drafted in enumerate(self.inputs):
            values = "plain" if plain or self.chance(0.3) else self.choice(VALUES)
            lines.append(f"x{number} = given({drafted}, seed={random.randrange(1000)}, values='{values}')")
        return lines + self.aliases

    # What statements ask

    def rank(self, name):
        return self.samples[0][name].ndim

    def size(self, name):
        return self.samples[0][name].size

    def dtype(self, name):
        return self.samples[0][name].dtype.name

    def kind(self, name):
        return self.samples[0][name].dtype.kind

    def axis(self, name):
        return self.random.randrange(self.rank(name) or 1)

    def scalar(self):
        return self.choice(["k0", "k2", "s0", "s1"])

    def pick(self, suits=None):
        """Mostly a recent array, so that expressions grow deep, and a large one, so that they stay large."""
        names = [*filter(suits, self.names)]
        weights = [(self.size(name) + 1) ** 0.3 * (4 if name in names[-2:] else 1) for name in names]
        return self.random.choices(names, weights)[0] if names else None

    def partner(self, a, within=False):
        """An array that broadcasts with `a`, or `within` its shape."""

        def fits(b, scope):
            try:
                shape = np.broadcast_shapes(scope[a].shape, scope[b].shape)
            except ValueError:
                return False
            return shape == scope[a].shape if within else prod(shape) <= self.most_elements

        return self.pick(lambda b: b != a and all(fits(b, scope) for scope in self.samples)) or a

    # Writing

    def add_statement(self):
        kinds = statements.EXPRESSIONS | statements.WRITES
        favoured = statements.THEMES[self.theme]
        others = 0 if self.classes in STREAMED else 1  # some take seconds at that size
        weights = [
            weight * (statements.FAVOUR.get(kind, 8) if kind in favoured else others)
            for kind, weight in kinds.items()
        ]
        if self.theme == "complex":
            kinds = complex_statements.KINDS
            is_large = self.largest_extent > max(LONGEST)  # then a gather's result could fill the memory
            weights = [
                weight * (not is_large or kind is not statements.gather) for kind, weight in kinds.items()
            ]
        if self.theme == "indices":
            kinds, weights = index_statements.KINDS, index_statements.KINDS.values()
        (draft,) = self.random.choices(list(kinds), weights)
        for _ in range(4):
            a, state = self.pick(), self.random.getstate()
            text = draft(self, a)
            if draft is statements.lookalikes:
                for each in text:
                    self.attempt(draft, each, tolerance=1)
                return
            if self.attempt(draft, text, tolerance=0.03):
                if self.chance(0.6 if self.theme == "repeats" else 0.03):
                    self.attempt(draft, self.echo(draft, text, a, state), tolerance=0.3)
                return

    def echo(self, draft, text, a, state):
        """Nearly the same statement again, which a cache with too short a key would take for the first."""
        nearly = _PARAMETER.sub(lambda found: self.choice(_NEIGHBOURS[found[0][0]]), text)
        if nearly != text and self.chance(0.5):
            return nearly
        forms = {name: [(s[name].dtype, s[name].shape) for s in self.samples] for name in self.names}
        if (twin := self.pick(lambda name: name != a and forms[name] == forms[a])) and self.chance(0.5):
            return text if draft in _WRITES else re.sub(rf"\b{a}\b", twin, text)
        other, now = self.pick(lambda name: name != a) or a, self.random.getstate()
        self.random.setstate(state)
        text = draft(self, other)
        self.random.setstate(now)
        return text

    def attempt(self, draft, text, tolerance):
        """Whether the statement was kept. `tolerance` is the chance of that if NumPy refuses it."""
        name = f"v{len(self.body)}"
        line = text if draft in _WRITES else f"{name} = {text}"
        try:
            is_refused = any(execute([line], scope) for scope in self.samples)
        except MemoryError:  # two long axes have broadcast
            return False
        if is_refused:
            if not self.chance(tolerance):
                return False
        elif draft not in _WRITES:
            if self.size(name) > self.most_elements or self.rank(name) > 5:
                return False
            self.results.append(name)
            if draft is not statements.rounded_reduction:
                self.names.append(name)
        self.body.append(line)
        return True

    def with_evaluations(self):
        """The body with evaluations at random points, and with most intermediate values dropped."""
        random, lines, live = self.random, [], []
        eagerness = self.choice([0, 0, 0.1, 0.3])
        for number, line in enumerate(self.body):
            lines.append(line)
            live += [name for name in self.results if line.startswith(f"{name} = ")]
            if live and self.chance(eagerness):
                lines.append(
                    f"evaluate({', '.join(random.sample(live, min(len(live), self.choice([1, 2]))))})"
                )
            needed = set(NAME.findall(" ".join(self.body[number + 1 :])))
            target, *operands = NAME.findall(line.rpartition("out=")[2]) + NAME.findall(line)
            spent = [name for name in live if name in operands and name not in needed | {target}]
            if dropped := [name for name in spent if self.chance(0.8)]:
                lines.append(f"del {', '.join(dropped)}")
                live = [name for name in live if name not in dropped]
        if len(live) > 1 and self.chance(0.7):
            lines.append(f"evaluate({', '.join(live)})")
        return lines


def _classes(random, kind, theme):
    if kind == "large":
        return random.choice(STREAMED + LARGE[1:4] if theme == "schedules" else LARGE)
    if theme == "schedules":
        return random.choice(SCHEDULED)
    rank, fills_lanes = random.choice([1, 2, 2, 2, 2, 3, 3, 3, 4]), random.random() < 0.4
    while True:
        classes = random.choices(CLASSES, k=rank)
        if fills_lanes:  # on two axes, as tiles and columns need
            for axis in random.sample(range(rank), min(rank, 2)):
                classes[axis] = random.choice([MIDDLE, MIDDLE, LONG, LONGER])
        if prod(map(max, classes)) <= MOST_ELEMENTS:
            return classes


def kind_of(seed, number, aim):
    return aim.kind or Random(f"kind {seed} {number}").choices([*KINDS], KINDS.values())[0]


def family_size(seed, number, most, aim):
    return min(most, {"large": 1, "cuda": 10}.get(kind_of(seed, number, aim), most))


def family(seed, number, size, aim):
    """The programs of one structure, each as the cases in which it is run."""
    random, kind = Random(f"{seed} {number}"), kind_of(seed, number, aim)
    level = "cuda" if kind == "cuda" else aim.level or random.choice(["host", *LEVELS])
    thresholds = random.choice(["real", "small", "small", "cramped"]) if kind == "usual" else "real"
    modes = [["fused", random.choice([*JIT_MODES, "unfused", "unfused"])], ["warm"], ["fused"]]
    threads, guards = ([1], ["pool"]) if kind == "cuda" else ([1, 2, 3], GUARDS)
    with quietly():
        writer = Writer(random, kind, aim.theme)
        for _ in range(random.randint(2, 12 if kind == "usual" and writer.theme not in _BRIEF else 5)):
            writer.add_statement()
    if writer.theme == "complex" and level == "sse4" and numpy_uses_fma():
        level = "host"  # SSE4 cannot have this NumPy's bits, and no real pair of the two exists
    bodies = [writer.with_evaluations() for _ in range(2 if kind == "usual" else 1)]
    for member in range(size):
        if not member or writer.chance(0.6):  # the others meet warm plans, with new scalars and values
            usual = writer.extents()
        extents = [*usual]
        if kind == "usual" and member and writer.chance(0.06):
            axis = random.randrange(len(extents))
            extents[axis] = random.choice([0, 0, 1, random.randint(0, extents[axis])])
        opening, body = writer.opening(extents), random.choice(bodies)
        used = set(NAME.findall(" ".join(body + writer.inputs + writer.aliases)))
        lines = (*(line for line in opening if line.split()[0] in used), *body)
        yield [
            Case(lines, Setting(mode, level, random.choice(threads), thresholds, random.choice(guards)))
            for mode in modes[member % 3]
        ]
