"""A region computes a costly value once, and a huge one is not cut for a few math functions."""

import numpy as np

import lazyt as lt
from tests.support import counted
from tests.transforms.fused_support import LARGE, by_default, compared, defined, fused, ramp


def test_an_output_that_two_writes_read_is_computed_once():
    def relax(a, b, total, scaled):
        ratio = np.sqrt(a / b) / np.sqrt(a + b) / (b - 0.5) / (a + 3)
        total += ratio
        scaled[::2] = ratio * b
        return ratio

    def arguments():
        return ramp(), ramp() + 1, ramp(), ramp(200)

    assert compared(relax, arguments) == 3
    with lt.profile() as profile:
        fused(relax)(*arguments())
    assert sum("sqrt" in row.name or "/" in row.name for row in profile.rows if row.kind == "kernel") == 1


def test_an_output_that_reads_the_target_is_stored_by_the_write():
    def advance(u):
        new = np.sqrt(u / 3) / np.sqrt(u + 2) / (u + 1) / (u + 4)
        u[:] = new * 2
        return new

    assert compared(advance, lambda: (ramp(),)) == 1


def test_a_huge_region_keeps_its_one_logarithm_in_the_kernel():
    steps = "".join(f"    y = y * x + {n}\n" for n in range(20))
    polynomial = defined(f"def f(x):\n    y = x\n{steps}    y = np.log(y)\n{steps}    return y").f
    x, decorated = np.linspace(0.1, 0.9, LARGE), by_default(polynomial)
    with counted() as work:
        got = decorated(x)
    assert (work.launches, work.fallbacks) == (1, 0)
    np.testing.assert_allclose(got[::1000], polynomial(x[::1000]), rtol=1e-14)
