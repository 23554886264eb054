"""Finds the costly work that only one side of a `where` needs. It is skipped if no lane takes that side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lazyt.ir.body import Instruction, cost

COSTLY = 16  # in the op table's units: a polynomial, which takes longer than a mispredicted branch


class Arm(NamedTuple):
    condition: int
    side: int  # the argument of `where` that it gives
    instructions: list[int]
    results: list[int]


Arms = dict[tuple[int, int], Arm]  # by the first `where` that reads each, and its side


def may_have_arms(body: Sequence[Instruction]) -> bool:
    return any(each.op == "where" for each in body) and any(cost(each) >= COSTLY for each in body)


def arms_of(body: Sequence[Instruction], numbers: list[int], targets: Iterable[int]) -> Arms:
    """Among the instructions with these numbers. None is inside another."""
    owners: dict[int, tuple[int, int] | None] = dict.fromkeys(targets)
    members: dict[tuple[int, int], list[int]] = defaultdict(list)
    readers: dict[tuple[int, int], list[int]] = defaultdict(list)
    for number in reversed(numbers):
        op, _, args, _ = body[number]
        if op in ("load", "scan"):  # these may keep something for later
            owners[number] = None
        if owner := owners[number]:
            members[owner].append(number)
        for side, arg in enumerate(args):
            wanted = owner
            if op == "where" and side and not owner:
                readers[wanted := (args[0], side)].append(number)
            owners[arg] = wanted if owners.get(arg, wanted) == wanted else None

    arms = {}
    for (condition, side), own in members.items():
        wheres = readers[condition, side]
        is_costly = any(cost(body[each]) >= COSTLY for each in own)
        if is_costly and own[0] < wheres[-1]:
            results = sorted({body[each].args[side] for each in wheres}.intersection(own))
            arms[wheres[-1], side] = Arm(condition, side, own[::-1], results)
    return arms
