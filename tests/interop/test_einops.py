"""einops takes tensors with no help from the user."""

import subprocess
import sys

import einops
import numpy as np
import pytest
from einops import array_api

import lazyt as lt
from tests.support import assert_same, counted, random_array

PROGRAMS = {
    "rearrange": lambda e, x: e.rearrange(x, "(a b) c -> a (c b)", a=2),
    "list": lambda e, x: e.rearrange([x, -x], "n a c -> c (a n)"),
    "reduce": lambda e, x: e.reduce(x, "(a b) c -> a", "mean", a=2),
    "repeat": lambda e, x: e.repeat(x, "a c -> a (c 2) 3"),
    "pack": lambda e, x: e.pack([x, x[:, 0]], "a *")[0],
    "unpack": lambda e, x: e.unpack(x, [[2], [3]], "a *")[1],
}


@pytest.mark.parametrize("module", [einops, array_api])
@pytest.mark.parametrize("name", PROGRAMS)
def test_stays_lazy(name, module):
    a = random_array((6, 5), "float64")
    x = lt.asarray(a) * 2
    with counted() as work:
        got = PROGRAMS[name](module, x)
    assert isinstance(got, lt.Tensor) and (work.launches, work.fallbacks) == (0, 0)
    assert_same(got, PROGRAMS[name](einops, a * 2), rtol=1e-13)


def test_einsum_and_asnumpy():
    a = np.arange(6.0).reshape(2, 3)
    assert_same(einops.asnumpy(einops.einsum(lt.asarray(a), lt.asarray(a), "i k, j k -> i j")), a @ a.T)


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "imports",
    [
        "import einops, lazyt",
        "import lazyt, sys; assert not {'einops', 'xarray', 'scipy'} & {*sys.modules}; import einops",
    ],
)
def test_either_may_be_imported_first(imports):
    code = f"{imports}; assert einops.rearrange(lazyt.ones((2, 3)), 'a b -> b a').shape == (3, 2)"
    subprocess.run([sys.executable, "-c", code], check=True)
