import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).parent.parent / "examples" / "gradients" / "wave_speed.py"


def test_the_speeds_are_recovered_on_a_small_grid():
    example = runpy.run_path(str(EXAMPLE))
    np.testing.assert_allclose(example["recover"](side=24, steps=40).x, example["TRUE_SPEEDS"], atol=1e-3)


@pytest.mark.slow
@pytest.mark.cpu_only
@pytest.mark.skipif(sys.platform != "linux", reason="the peak is read from /proc")
def test_the_whole_example_needs_less_than_a_gibibyte():
    code = f"import runpy; runpy.run_path({str(EXAMPLE)!r}, run_name='__main__')"
    code += "; print(open('/proc/self/status').read())"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "recovered [0.5  0.42]" in printed
    assert int(printed.split("VmHWM:")[1].split()[0]) < 1 << 20  # KiB
