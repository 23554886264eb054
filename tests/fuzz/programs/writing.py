"""Writes programs. Those of a family share their functions, and differ in data and in what changes."""

from functools import cache
from random import Random

from tests.fuzz.programs import world
from tests.fuzz.programs.grammar import CODE, LEAVES
from tests.fuzz.programs.trees import Node, Program, block, holes, words

FAMILY = 16

_FORMS = {"plain": set(), "method": {"self"}, "closure": {"c", "k"}}  # and the names that each adds
_HELPERS = "f0", "f1"
_JUMPS = frozenset({"break", "continue"})
_OPTIONAL = frozenset({*world.DEFINITIONS, "lib", "self", "c", "k", "$helper", *_JUMPS})
_ASSIGNED_GLOBALS = "G", "H", "K", "N", "pair"
_SHAPES = [(4,), (5,), (3,), (9,), (19,)], [(4, 3), (3, 3), (4, 4), (5, 2), (3, 9)]


@cache
def _needs(template):
    return _OPTIONAL & (words(template) | ({"$helper"} if "helper" in holes(template)[0] else set()))


def _pick(random, choices, known=_OPTIONAL):
    templates, weights, weight = [], [], 1
    for choice in choices:
        if isinstance(choice, int):
            weight = choice
        elif _needs(choice) <= known:
            templates.append(choice)
            weights.append(weight)
    return random.choices(templates, weights)[0]


class _Writer:
    def __init__(self, structure, data):
        self.random, self.data = structure, data
        self.dtype = _pick(structure, [6, "float64", 2, "float32"])
        self.other_dtype = structure.choice(sorted({"float64", "float32", "int64"} - {self.dtype}))
        self.shapes = structure.choice(_SHAPES)
        self.shape = data.choice(self.shapes)
        self.known, self.helpers = set(), []
        self.bound, self.binding = [], []  # the local arrays, and those that this statement assigns
        self.nesting = 0

    def filled(self, kind, template, depth=2):
        return Node(kind, template, tuple(self.node(each, depth) for each in holes(template)[0]))

    def node(self, kind, depth):
        if hasattr(self, f"_{kind}"):
            made = getattr(self, f"_{kind}")()
            return made if isinstance(made, Node) else Node(kind, str(made))
        if kind in world.DATA:
            return self.filled(kind, _pick(self.data, world.DATA[kind], self.known))
        if kind == "compound" and self.nesting > 2:
            return self.filled("statement", "$new = $array")
        choices = CODE[kind]
        if kind in LEAVES:
            choices = LEAVES[kind] if depth <= 0 or self.random.random() < 0.3 else choices
            depth -= 1
        return self.filled(kind, _pick(self.random, choices, self.known), depth)

    def _seed(self):
        return self.data.randrange(100)

    def _shape(self):
        return self.shape

    def _pool_shape(self):
        return 2 * self.shape[0], *self.shape[1:]

    def _rows(self):
        return self.shape[0]

    def _dtype(self):
        return repr(self.dtype)

    def _other_dtype(self):
        return repr(self.other_dtype)

    def _members(self):
        return block(Node("member", text) for text in world.MEMBERS.split("\n\n"))

    def _leaf_scalar(self):
        return self.node("scalar", 0)

    def _helper(self):
        return self.random.choice(self.helpers)

    def _counter(self):
        return f"n{self.nesting}"

    def _local(self):
        return self.random.choice(self.bound)

    def _new(self):
        self.binding.append(self.random.choice("ttuuab"))
        return self.binding[-1]

    def _block(self, most=2, least=1):
        outside, statements = self.bound, []
        self.nesting += 1
        for _ in range(self.random.randint(least, most)):
            self.bound, self.binding = self.bound + self.binding, []
            statements.append(self.node("statement", self.random.choice([1, 1, 2])))
        self.nesting -= 1
        if self.nesting:
            self.bound, self.binding = outside, []
        return block(statements)

    def _loop(self):
        outside, self.known = self.known, self.known | _JUMPS
        body = self._block(3)
        self.known = outside
        return body

    def _body(self, most, least):
        self.bound, self.binding = ["a", "b"], []
        body = self._block(most, least)
        self.bound += self.binding
        declared = [
            Node("declaration", f"global {name}") for name in _ASSIGNED_GLOBALS if name in words(str(body))
        ]
        return block([*declared, *body.parts])

    def _helper_body(self):
        return self._body(2, 0)

    def _entry_body(self):
        return self._body(6, 2)

    def define(self, definition, known):
        self.known = known
        return self.filled("definition", _pick(self.random, definition.forms))

    def definitions(self):
        """By name, each with its node. A structure uses only some, so that it uses those often."""
        random = self.random
        share = random.choice([0.15, 0.3, 0.6])
        known = {"pool", *(name for name in (*world.DEFINITIONS, "lib") if random.random() < share)}
        made = {name: (each, self.define(each, {"pool"})) for name, each in world.DEFINITIONS.items()}
        made["lib"] = world.LIB, self.define(world.LIB, {"G", "K"})
        for name in (*_HELPERS[: random.randrange(3)], "body"):
            form = _pick(random, [3, "plain", 1, "method", "closure"])
            definition = world.function(name, form)
            made[name] = definition, self.define(definition, known | _FORMS[form])
            self.helpers.append(name)
            known.add("$helper")
        made["entry"] = world.entry(form), self.define(world.entry(form), known)
        return made

    def calls(self, used):
        """`used` holds the definitions that the entry point reaches."""
        self.known, calls = {"pool", *used}, []
        refills = [each for definition in used.values() for each in definition.refills]
        changes = [each for definition in used.values() for each in definition.changes]
        changes += refills + world.RESULT_CHANGES
        call = self.node("call", 0)
        for number in range(self.data.randint(4, 6)):
            templates = self.data.choices(changes, k=self.data.choice([0, 1, 1, 2, 3]) if number else 0)
            if number and self.data.random() < 0.15:
                self.shape = self.data.choice(self.shapes)
                self.dtype = self.other_dtype if self.data.random() < 0.1 else self.dtype
                templates = [*world.DEFINITIONS["pool"].forms, *refills]
                call = self.node("call", 0)
            elif self.data.random() < 0.25:
                call = self.node("call", 0)
            before = block(self.filled("change", template) for template in templates)
            calls.append(Node("round", "$block\n$call", (before, call)))
        return block(calls, "calls")


def write(seed, structure, member):
    writer = _Writer(Random(f"{seed} {structure}"), Random(f"{seed} {structure} {member}"))
    made = writer.definitions()
    program = Program(tuple(made), block(node for _, node in made.values()), block([]))
    used = {name: made[name][0] for name in program.needed({"entry", "A", "B"})}
    return program._replace(calls=writer.calls(used))


def structure_of(program):
    """The templates of the code that the entry point reaches, without the data."""

    def templates(node):
        return None if node.kind in world.DATA else (node.template, *map(templates, node.parts))

    nodes = dict(zip(program.names, program.definitions.parts, strict=True))
    return tuple(templates(nodes[name]) for name in program.needed({"entry"}) if name in (*_HELPERS, "body"))
