import math

import pytest

from lazyt.transforms.capture.rebinding import rebound

TOKEN = object()
calls = 0


def translate(value, read):
    assert read() is value
    return "seen" if value is TOKEN else value


def helper(depth):
    global calls
    calls += 1
    return helper(depth - 1) if depth else TOKEN


def test_globals_are_translated_in_helpers_and_nested_code_and_still_assignable():
    def function():
        try:
            return [TOKEN for _ in range(2)], (lambda: TOKEN)(), helper(2), calls, math.floor(2.5), missing
        except NameError as error:
            return helper(0), calls, error.name, [TOKEN for _ in range(2)], (lambda: TOKEN)(), math.floor(2.5)

    before = calls
    assert rebound(function, translate)() == ("seen", before + 4, "missing", ["seen"] * 2, "seen", 2)
    assert calls == before + 4 and function()[0] is TOKEN


def test_closures_are_translated_and_nonlocals_are_shared():
    captured, count = TOKEN, 0

    def recursive(depth):
        nonlocal count
        count += 1
        return recursive(depth - 1) if depth else captured

    assert rebound(recursive, translate)(2) == "seen" and count == 3


@pytest.mark.parametrize("count", [3, 400])
def test_code_with_many_names_and_constants(count):
    scope = {f"g{number}": TOKEN for number in range(count)} | {"same": lambda value: value}
    exec(f"def function(): return [{', '.join(f'same(g{number})' for number in range(count))}]", scope)
    assert rebound(scope["function"], translate)() == ["seen"] * count
