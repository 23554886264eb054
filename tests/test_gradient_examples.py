import runpy
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent.parent / "examples" / "gradients"


def test_the_curve_fit_finds_the_parameters():
    example = runpy.run_path(str(FOLDER / "curve_fit.py"))
    result = example["fit"]()
    assert result.success
    np.testing.assert_allclose(result.x, example["TRUE_PARAMETERS"], atol=0.02)


def test_the_network_learns_the_digits():
    assert runpy.run_path(str(FOLDER / "digits.py"))["train"]() > 0.92
