"""Work that only one side of a `where` needs is skipped, and no value shows it."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.body import Body
from lazyt.ir.dtypes import FLOAT64
from lazyt.lower_cpu.arms import arms_of
from tests.support import assert_same

pytestmark = pytest.mark.cpu_only


def test_only_what_nothing_else_needs_is_in_an_arm():
    k = Body()
    x = k.add("load", FLOAT64, detail=0)
    shared = k("sin", x)
    own = k("exp", shared)
    chosen = k("where", k("less", x, shared), own, x)
    numbers = list(range(len(k.instructions)))
    (arm,) = arms_of(k.instructions, numbers, [chosen.number]).values()
    assert (arm.side, arm.instructions, arm.results) == (1, [own.number], [own.number])
    assert not arms_of(k.instructions, numbers, [chosen.number, own.number])


@pytest.mark.parametrize(
    "function",
    [
        lambda x, m, keep: lt.where(m, keep(lt.exp(x)), keep(lt.sin(x) * 2)),
        lambda x, m, keep: lt.where(m, keep(lt.exp(x * 1j)), x),
        lambda x, m, keep: lt.where(m, keep(lt.where(x > 0, keep(lt.log(x)), 3)), 1).sum(axis=1),
        lambda x, m, keep: lt.where(m, keep(lt.cumsum(lt.tanh(x), axis=1)), 0).max(axis=0),
        lambda x, m, keep: lt.where(m, 0, keep(lt.exp(x))) + lt.where(m, 1, keep(lt.exp(x) + lt.cos(x))),
    ],
)
def test_the_values_are_those_of_stored_arms(function):
    x, runs = lt.asarray(np.linspace(-3, 3, 3000).reshape(3, 1000)), np.arange(3000).reshape(3, 1000) % 211
    mask = lt.asarray((runs < 70) | (runs == 140))
    assert_same(function(x, mask, lambda each: each), function(x, mask, lt.eval).numpy())
