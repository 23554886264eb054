"""Whole programs over random shapes, strides and dtypes, run by NumPy and by lazyt side by side."""

import contextlib
import os

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st

import lazyt as lt
from tests.support import DTYPES, assert_same, random_array

EXAMPLES = int(os.environ.get("LAZYT_TEST_EXAMPLES", "150"))

UNARY = [
    "-{a}",
    "abs({a})",
    "{a} * 3",
    "2 - {a}",
    "{a} / 7",
    "{a} > 0",
    "{a} // 3",
    "xp.sqrt(abs({a}))",
    "{a} ** 2",
]
BINARY = ["{a} + {b}", "{a} * {b}", "{a} - {b}", "{a} < {b}", "{a} % {b}", "xp.where({a} > {b}, {a}, {b})"]


class Program:
    """Writes one line at a time, choosing by what NumPy has made so far."""

    def __init__(self, random):
        self.random = random
        self.scopes = {"xp": np}, {"xp": lt}
        self.names = []
        extents = [1, 2, 3, 5, 8, 12, 17, 33, 70]
        self.shape = tuple(random.choice(extents) for _ in range(random.randint(1, 3)))

    def add_input(self):
        random = self.random
        shape = [
            extent if random.random() < 0.8 else 1 for extent in self.shape[random.choice([0, 0, 0, 1]) :]
        ]
        order = (
            random.sample(range(len(shape)), len(shape)) if random.random() < 0.4 else list(range(len(shape)))
        )
        steps = [random.choice([1, 1, 1, 1, -1, 2]) for _ in shape]
        dtype = random.choice([*DTYPES, "float32", "int32", ">i4", ">f8"])
        memory = random_array([shape[axis] * abs(steps[axis]) for axis in order], dtype, len(self.names))
        key = (*(slice(None, None, step) for step in steps), ...)
        name = self.new_name()
        for scope in self.scopes:
            scope[name] = scope["xp"].asarray(memory.copy()).transpose(np.argsort(order).astype(int))[key]
        note(f"{name}: {dtype}, shape {shape}, order {order}, steps {steps}")

    def new_name(self):
        self.names.append(f"v{len(self.names)}")
        return self.names[-1]

    def pick(self):
        name = self.random.choice(self.names[-3:] if self.random.random() < 0.6 else self.names)
        return name, self.scopes[0][name]

    def index(self, array):
        def item(extent):
            start, step = self.random.randint(0, max(extent - 1, 0)), self.random.choice([1, 1, 2, -1])
            return self.random.choice(
                [":", ":", "::-1", "1:", ":-1", f"{start}::{step}", f"{start}", "None, :"]
            )

        return ", ".join(map(item, array.shape)) or "..."

    def expression(self):
        random, (a, array), (b, _) = self.random, self.pick(), self.pick()
        kind = random.choice(
            ["unary", "binary", "binary", "view", "reshape", "reduce", "normalise", "cast", "move"]
        )
        axes = tuple(axis for axis in range(array.ndim) if random.random() < 0.5)
        # These are exact in any order, and do not choose between 0.0 and -0.0.
        reduction = random.choice(["({a} > 0).sum", "({a} + 0).max", "({a} + 0).min", "{a}.any"]).format(a=a)
        if kind == "move":
            axis, mode = (
                random.randrange(array.ndim or 1),
                random.choice(["constant", "edge", "wrap", "reflect"]),
            )
            return random.choice(
                [
                    f"xp.roll({a}, {random.randint(-9, 9)}, {axis})",
                    f"xp.concat([{a}, {b}], axis={axis})",
                    f"xp.stack([{a}, {a} * 2], axis={axis})",
                    f"xp.pad({a}, (1, 2), '{mode}')" if array.ndim else f"-{a}",
                    f"xp.take({a}, [0, -1, 0], axis={axis})",
                ]
            )
        if kind == "view":
            return random.choice([f"{a}[{self.index(array)}]", f"{a}.T"])
        if kind == "reshape":
            first = random.choice([n for n in range(1, 71) if array.size % n == 0])
            return random.choice(
                [f"{a}.reshape(-1)", f"{a}.reshape({first}, -1)", f"{a}.reshape({array.shape[::-1]})"]
            )
        if kind == "reduce":
            return random.choice(
                [f"{reduction}(axis={axes})", f"{a}.argmax(axis={axes[0] if axes else None})"]
            )
        if kind == "normalise":
            return f"{b} - {reduction}(axis={axes}, keepdims={random.random() < 0.8})"
        if kind == "cast":
            return f"{a}.astype('{random.choice(DTYPES[-3:] if array.dtype.kind == 'f' else DTYPES)}')"
        return random.choice(UNARY if kind == "unary" else BINARY).format(a=a, b=b)

    def step(self):
        random, (target, array), (source, value) = self.random, self.pick(), self.pick()
        chance = random.random()
        if chance < 0.1:
            note(f"{target}.eval()")
            self.scopes[1][target].eval()
        elif chance < 0.3 and (array.dtype.kind == "f" or value.dtype.kind != "f"):
            place = f"{target}[{random.choice(['...', self.index(array)])}]"
            right = random.choice(
                [source, f"{source} * 2", f"{source}[{self.index(value)}]", f"{place}[::-1]", "1"]
            )
            self.run(f"{place} {random.choice(['=', '+=', '*='])} {right}")
        elif self.run(f"v{len(self.names)} = {self.expression()}"):
            self.new_name()

    def run(self, line):
        try:
            exec(line, self.scopes[0])
        except (ValueError, TypeError, IndexError, OverflowError):
            return False
        note(line)
        exec(line, self.scopes[1])
        return True


@settings(max_examples=EXAMPLES)
@given(st.randoms(use_true_random=True), st.integers(2, 14), st.booleans())
def test_programs_give_numpys_answers(random, length, fused):
    program = Program(random)
    with contextlib.nullcontext() if fused or length > 5 else lt.unfused():
        for _ in range(random.randint(1, 3)):
            program.add_input()
        for _ in range(length):
            program.step()
        wanted, got = program.scopes
        kept = [name for name in program.names if random.random() < 0.4] + program.names[-1:]
        got = {name: got[name] for name in kept}
        program.scopes[1].clear()
        if random.random() < 0.5:
            lt.eval(*got.values())
        for name in reversed(kept):
            native = wanted[name].dtype.newbyteorder("=")
            assert got[name].dtype.newbyteorder("=") == native
            assert_same(got[name].numpy().astype(native), wanted[name].astype(native), what=name)
