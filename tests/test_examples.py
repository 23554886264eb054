"""Each example gives the same results with and without its decorator."""

import runpy
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest

from tests.support import counted

EXAMPLES = Path(__file__).parent.parent / "examples"

# The function, and the sizes for `inputs`.
CASES = {
    "heat": ("diffuse", (200, 3)),
    "image": ("edges", (190, 200)),
    "kmeans": ("kmeans", (3000, 3, 4)),
    "nbody": ("simulate", (190, 2)),
    "options": ("black_scholes", (40_000,)),
}


def test_every_example_is_listed():
    assert {path.stem for path in EXAMPLES.glob("*.py")} == CASES.keys()


@pytest.mark.parametrize("name", CASES)
def test_example(name, capsys, monkeypatch):
    monkeypatch.setenv("LAZYT_FUSE", "always")  # one call at these sizes would not repay compiling
    names = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    function, arguments = names[CASES[name][0]], names["inputs"](*CASES[name][1])
    plain, lent = deepcopy(arguments), deepcopy(arguments)
    wanted = function.__wrapped__(*plain)
    with counted() as work:
        results = function(*lent)
    assert work.launches
    if not isinstance(wanted, tuple):
        wanted, results = [wanted], [results]
    for got, want in zip([*results, *lent], [*wanted, *plain], strict=True):
        assert type(got) is type(want)
        if name == "image":  # a power that differs in its last bit can round to the next byte
            assert got.dtype == want.dtype and np.abs(got.astype(int) - want).max() <= 1
            assert np.mean(got != want) < 1e-3
        else:
            np.testing.assert_allclose(got, want, rtol=1e-11, atol=1e-12, strict=True)

    names["main"].__globals__["inputs"] = lambda: arguments
    names["main"]()
    assert capsys.readouterr().out
