"""The right values for the faults that have been found, by the fuzzer or beside it."""


import numpy as np
import pytest

from tests.support import check, random_array


@pytest.mark.parametrize("number", [1.0, 1, 300, -1, True, [1.0], np.float64(1)], ids=repr)
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float32"])
def test_python_numbers_are_weak_in_a_flat_concat(dtype, number):
    check(lambda xp, x: xp.concat([x, number], axis=None), random_array((2, 3), dtype))
