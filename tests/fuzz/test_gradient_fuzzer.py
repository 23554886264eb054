"""A seeded run of gradients, and proof that faulty rules are found, shrunk and printed."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lazyt.ir import derivatives
from lazyt.ir.ops import OPS
from tests.fuzz import gradients
from tests.fuzz.campaign import GRADIENTS, fuzz
from tests.fuzz.gradient_programs import Program
from tests.fuzz.running import quietly

pytestmark = pytest.mark.cpu_only


def test_gradients_agree_with_finite_differences():
    summary = fuzz(seed=1, programs=24, family=4, kind=GRADIENTS)
    assert not summary.failures, "\n".join(map(str, summary.failures))
    assert summary.counts["first derivatives", "agreed"] > 200
    assert summary.counts["second derivatives", "agreed"] > 200


def hide_the_exponent_of_a_short_cut(g, y, base, exponent):
    has_short_cut = (exponent == 2) | (exponent == 0.5) | (exponent == -1)
    return derivatives.only(~has_short_cut, derivatives.POWER[1](g, y, base, exponent))


def flatten_sinc_at_zero(g, y, value, x):
    return derivatives.only(x != 0, derivatives.sine_ratio(g, y, value, x))


@pytest.mark.parametrize(
    ("name", "rule", "first", "order"),
    [
        ("power_by_number", hide_the_exponent_of_a_short_cut, 70, 1),
        ("sine_ratio", flatten_sinc_at_zero, 110, 2),
    ],
)
def test_a_planted_fault_is_found(monkeypatch, name, rule, first, order):
    """`first` is a structure that has the op, which saves compiling those before it."""
    with monkeypatch.context() as patch:
        patch.setitem(OPS, name, replace(OPS[name], derivatives=(OPS[name].derivatives[0], rule)))
        (failure,) = fuzz(seed=1, first=first, programs=120, failures=1, kind=GRADIENTS).failures
        assert (len(failure.program.lines), len(failure.places)) == (1, order)
        with pytest.raises(AssertionError):
            exec(str(failure), {})
    exec(str(failure), {})


def test_only_the_elements_at_a_kink_are_skipped():
    x, counts = np.arange(12.0).reshape(2, 2, 3), Counter()
    with quietly():
        assert not gradients.compare(0, Program(("a = np.where(a > 0, a, 0) + b",), "a"), x, (), counts)
    assert counts == {
        ("first derivatives", "agreed"): 11,
        ("first derivatives", "skipped, not differentiable"): 1,
    }


def verdicts_on_second_derivatives(line, a, b, earlier):
    """At a point whose first elements are `a` and `b`."""
    x, counts = np.full((2, 2, 3), 1.25), Counter()
    x[:, 0, 0] = a, b
    with quietly():
        assert not gradients.compare(0, Program((line,), "c"), x, (earlier,), counts)
    return {verdict: count for (_, verdict), count in counts.items()}


def test_a_dependence_that_needs_two_elements_to_move_is_compared():
    verdicts = verdicts_on_second_derivatives("c = abs(a) ** b", -1, 0, (1, 0, 0))
    assert all(verdict.startswith("agreed") for verdict in verdicts)


@pytest.mark.parametrize(
    ("line", "value"),
    [("c = abs(a) ** 2", 0), ("c = np.copysign(a, a) * a", 0), ("c = np.clip(a, b, 2) * a", 2)],
)
def test_a_kink_inside_a_smooth_line_is_skipped(line, value):
    verdicts = verdicts_on_second_derivatives(line, value, value, (0, 0, 0))
    assert verdicts["skipped, not differentiable"] >= 1
    assert sum(count for verdict, count in verdicts.items() if verdict.startswith("agreed")) >= 10


def test_the_kink_of_a_norm_agrees_where_a_factor_smooths_it():
    x, counts = np.full((2, 2, 3), 1.25), Counter()
    x[0, 0] = 0
    line = "c = np.linalg.vector_norm(a, axis=1, keepdims=True, ord=3) * a"
    with quietly():
        assert not gradients.compare(0, Program((line,), "c"), x, (), counts)
    assert sum(count for (_, verdict), count in counts.items() if verdict.startswith("agreed")) == x.size


def test_a_term_of_the_chain_rule_that_underflows_is_skipped():
    x, counts = np.full((2, 2, 3), 1.25), Counter()
    x[0, 0, 0] = 400
    with quietly():
        assert not gradients.compare(0, Program(("c = np.exp(a)", "c = 1 / c"), "c"), x, (), counts)
    assert counts["first derivatives", "skipped, out of the chain rule's range"] == 1
    assert counts["first derivatives", "agreed"] == 11


def test_terms_that_cancel_may_leave_a_rounding_error():
    x, counts = np.full((2, 2, 3), 1.25), Counter()
    x[0, 1, 0] = 2.1007
    program = Program(("np.multiply(a, b, out=b, where=a > 0.75)", "b /= b"), "b")
    with quietly():
        assert not gradients.compare(0, program, x, (), counts)
    assert counts["first derivatives", "agreed"] == 12
