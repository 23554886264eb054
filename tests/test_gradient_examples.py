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


def test_the_standard_errors_are_those_from_differences_of_the_likelihood():
    example = runpy.run_path(str(FOLDER / "standard_errors.py"))
    (best, errors), data = example["fit"](2000), example["observations"](2000)

    def curvature(a, b):
        corners = (i * j * example["surprise"](best + i * a + j * b, *data) for i in (1, -1) for j in (1, -1))
        return sum(corners) / (4 * 1e-3**2)

    steps = 1e-3 * np.eye(4)
    covariance = np.linalg.inv([[curvature(a, b) for a in steps] for b in steps])
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=1e-4)
    assert (abs(best - example["TRUE_PARAMETERS"]) < 3 * errors).all()
