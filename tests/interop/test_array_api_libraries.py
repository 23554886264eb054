"""SciPy and scikit-learn, with their Array API mode and without."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, special
from sklearn.cluster import KMeans

import lazyt as lt
from tests.support import assert_same, random_array, special_values


@pytest.mark.cpu_only
def test_in_array_api_mode():
    programs = Path(__file__).with_name("array_api_programs.py")
    run = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", programs],
        env=os.environ | {"SCIPY_ARRAY_API": "1"},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout + run.stderr


def test_without_it_tensors_are_taken_as_arrays():
    a = random_array((6, 6), "float64")
    assert_same(linalg.expm(lt.asarray(a) / 4), linalg.expm(a / 4))
    assert_same(*(KMeans(2, random_state=0).fit_predict(x * 2) for x in (lt.asarray(a), a)))


@pytest.mark.parametrize("dtype", ["float32", "float64", "int16", "float16"])
@pytest.mark.parametrize("name", ["erf", "erfc", "expit", "ndtr"])
def test_special_functions_have_scipys_values(name, dtype):
    a = special_values(dtype)
    want = getattr(special, name)(a)
    assert_same(getattr(lt.special, name)(lt.asarray(a)), want, rtol=16 * np.finfo(want.dtype).eps)
