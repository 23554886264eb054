"""On random programs, every other transform agrees with `grad`, which differences check."""

from contextlib import nullcontext
from random import Random

import numpy as np
import pytest

import lazyt as lt
from tests.fuzz.gradient_programs import SHAPE, Program, write_program

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("number", range(40))
def test_a_program(number):
    random, scope = Random(f"transforms {number}"), {"np": np, "lt": lt}
    first, second = write_program(random), write_program(random)
    program = Program((*first.lines, f"a = {first.result} + 0", *second.lines), second.result)
    exec(str(program), scope)
    f, points = scope["f"], np.random.default_rng(number).uniform(0.2, 1.6, (3, 2, *SHAPE))
    x, direction = points[:2]

    def check(found, wanted):
        """Forwards, an infinite slope meets the zeros of a tangent, and so may give NaN."""
        found, wanted = np.asarray(found), np.asarray(wanted)
        both = np.isfinite(found) & np.isfinite(wanted)
        size = abs(wanted[both]).max(initial=1)
        np.testing.assert_allclose(found[both], wanted[both], atol=1e-8 * size, err_msg=str(program))
        assert both.all() or not is_smooth

    with nullcontext() if number % 5 == 0 else lt.unfused():  # which compiles less
        values, gradients = map(np.array, zip(*map(lt.value_and_grad(f), points), strict=True))
        curvature = lt.grad(lambda x: (lt.grad(f)(x) * direction).sum())(x)
        is_smooth = all(np.isfinite(each).all() for each in (values, gradients, curvature))
        check(lt.vmap(f)(points), values)
        check(lt.vmap(lt.grad(f))(points), gradients)
        check(lt.grad(lambda points: lt.vmap(lt.checkpoint(f))(points).sum())(points), gradients)
        check(lt.jvp(f, (x,), (direction,))[1], (gradients[0] * direction).sum())
        check(lt.jvp(lt.grad(lt.checkpoint(f)), (x,), (direction,))[1], curvature)
        check(np.tensordot(lt.hessian(f)(x), direction, 3), curvature)
