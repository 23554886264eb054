"""Where NumPy's own answer depends on the processor, the C compiler or its version, ours does too."""

import numpy as np
import pytest

import lazyt as lt
from lazyt.system import supported
from tests.support import FLOATS, assert_same

pytestmark = pytest.mark.cpu_only

SIZES = [np.nan, np.inf, 1.5, 200, 300, 4e4, 7e4, 2.0**31, 3e9, 2.0**32, 5e9, 2.0**63, 1e19, 2.0**64, 1e30]
INTEGERS = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]


@pytest.mark.parametrize("dtype", FLOATS)
def test_casts_out_of_range(dtype):
    """NumPy's vector and scalar loops disagree. Ours follow the first on ARM, and the second on x86."""
    a = np.array([sign * size for size in SIZES for sign in (1, -1)]).astype(dtype)
    copies = 1 if supported.processor() == "x86_64" else 64
    for result in lt.eval(*map(lt.asarray(a).astype, INTEGERS)):
        assert_same(result, [np.full(copies, each).astype(result.dtype)[0] for each in a], what=result.dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_ties_between_zeros(dtype):
    def program(xp, a, b):
        ends = xp.clip(a, 0.0, 1), xp.clip(a, -1, -0.0), xp.clip(a, b, b + 1), xp.clip(a, b - 1, b)
        return xp.maximum(a, b), xp.minimum(a, b), xp.nextafter(a, b), xp.clip(a, b, None), *ends

    a, b = np.array([[0.0, -0.0, 0.0, -0.0], [-0.0, 0.0, 0.0, -0.0]], dtype)
    results = lt.eval(*program(lt, lt.asarray(a), lt.asarray(b)))
    for number, (got, want) in enumerate(zip(results, program(np, a, b), strict=True)):
        assert_same(got, want, what=f"result {number}")
