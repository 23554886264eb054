"""The ways to make a program simpler."""

from tests.fuzz.programs.grammar import PLAINEST
from tests.fuzz.programs.trees import Node, block, words

MOST_TRIES = 1500


def _anywhere(simpler):
    """A step of shrinking, which tries `simpler` on each node that is in use, from the top down."""

    def variants(node):
        yield from simpler(node)
        for number, part in enumerate(node.parts):
            for other in variants(part):
                yield node.with_parts(number, other)

    def step(program):
        for calls in variants(program.calls):
            yield program._replace(calls=calls)
        for name in reversed(program.needed(words(str(program.calls)))):
            number = program.names.index(name)
            for other in variants(program.definitions.parts[number]):
                yield program._replace(definitions=program.definitions.with_parts(number, other))

    return step


def _without_lines(node):
    if node.template is None and node.parts:
        yield block([], node.kind)
        for number in reversed(range(len(node.parts))):
            yield node.with_parts(number)


def _something_inside(node):
    if node.kind in PLAINEST and node.template != PLAINEST[node.kind]:
        yield Node(node.kind, PLAINEST[node.kind])
    kind = "block" if node.kind == "statement" else node.kind
    yield from (inner for inner in node.descendants() if inner.kind == kind)


STEPS = _anywhere(_without_lines), _anywhere(_something_inside)
