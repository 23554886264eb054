import subprocess
import sys

import pytest

from lazyt.__main__ import main
from lazyt.system import disk_cache
from tests import harness


def test_demo(capsys, device):
    assert main(["--size", "12", "--device", str(device)]) == 0
    text = capsys.readouterr().out
    for part in (
        "out0 = sqrt(abs(in0)) * in1",
        "NumPy  ",
        "lazyt, unfused",
        "lazyt, fused",
        "has NumPy's bits",
    ):
        assert part in text


@pytest.mark.cpu_only
def test_demo_on_the_gpu(capsys):
    with harness.installed():
        assert main(["--size", "10", "--device", "gpu"]) == 0
    assert "on gpu:0" in capsys.readouterr().out


def test_info():
    lines = subprocess.check_output([sys.executable, "-m", "lazyt", "info"], text=True).splitlines()
    assert [line.split()[0] for line in lines] == ["lazyt", "CPU", "vectors", "threads", "GPU", "cache"]
    assert lines[-1].endswith(str(disk_cache.folder()))


@pytest.mark.parametrize("name", ["tpu", "gpu:999"])
def test_a_missing_device_is_a_message(capsys, name):
    with pytest.raises(SystemExit, match="1"):
        main(["--device", name])
    assert name in capsys.readouterr().err
