"""Back ends meet float16 only as a storage format."""

import numpy as np

import lazyt as lt
from tests.lower_cuda.programs import every_op, every_reduction, planned

EVERY_VALUE = np.arange(1 << 16, dtype="uint16").view("float16")


def test_no_kernel_computes_in_float16():
    x, short = lt.asarray(np.ones((8, 64), "float16")), lt.asarray(np.ones((64, 3), "float16"))
    results = [*every_op(lt, x, x[::-1]).values(), x * 0.1, x.prod(1), (x > 0).astype("float16")]
    results += [*every_reduction(lt, x, 1), *every_reduction(lt, short, 1), x.astype("f8").astype("f2")]
    found = set()
    for launch in planned(results):
        body = launch.kernel.body
        for op, dtype, args, _ in body:
            dtypes = (*(body[arg].dtype.name for arg in args), dtype.name)
            if "float16" in dtypes:
                found.add((op, *dtypes))
    assert found == {
        ("load", "float16"),
        ("cast", "float16", "float32"),
        ("cast", "float32", "float16"),
        ("cast", "float64", "float16"),
        ("reinterpret", "float16", "int16"),
        ("reinterpret", "int16", "float16"),
    }


def test_copies_and_sign_operations_keep_every_bit():
    def program(xp, x):
        chosen = xp.where(xp.signbit(x), x[::-1], x)
        fabs = abs if xp is np else xp.fabs  # on ARM, NumPy's makes a signalling NaN quiet
        return +x, x.copy(), xp.conj(x), -x, abs(x), fabs(x), xp.copysign(x, x[::-1]), chosen

    results = lt.eval(*program(lt, lt.asarray(EVERY_VALUE)))
    for got, want in zip(results, program(np, EVERY_VALUE), strict=True):
        np.testing.assert_array_equal(got.numpy().view("uint16"), want.view("uint16"))


def test_a_sum_is_rounded_once():
    host = np.zeros(4096, "float16")
    host[[0, 1, 2049]] = 2048, 1, 2.0**-24  # in float32 the total is a tie, which would round down
    assert lt.asarray(host).sum().item() == 2050
