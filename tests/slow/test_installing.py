"""What a user gets from the last commit, in a fresh environment far from the checkout."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.children import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.cpu_only]


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_it_installs_and_runs_the_demo_with_no_compiler(tmp_path, source):
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env" / "bin"
    (programs / "git").symlink_to(shutil.which("git"))
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "LAZYT"))
    }
    environment |= {"PATH": str(programs), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert not any(shutil.which(name, path=programs) for name in ("cc", "gcc", "clang", "as", "ld"))

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    requirement = f"git+{ROOT.as_uri()}@{commit}"
    if source == "wheel":
        run("pip", "wheel", "--no-deps", "--wheel-dir", "wheels", requirement)
        (requirement,) = (tmp_path / "wheels").glob("lazyt-*-py3-none-any.whl")
    run("pip", "install", "--no-compile", requirement)
    assert run("python", "-c", "import lazyt; print(lazyt.__file__)").startswith(str(tmp_path))
    for _ in ("compiling", "from the cache"):
        assert "The result has NumPy's bits." in run("lazyt", "--size", "20")
    assert "Deleted 0 " not in run("lazyt", "cache", "clear")


@pytest.mark.skipif(sys.platform != "linux", reason="for the layout of NVIDIA's Linux wheels")
def test_the_gpu_extra_brings_all_that_cupy_needs(tmp_path):
    """It downloads about 2 GB. A toolkit elsewhere on this machine must not be what CuPy finds."""
    venv.create(tmp_path, with_pip=True)
    python, bare = tmp_path / "bin" / "python", {"PATH": str(tmp_path / "bin")}
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", f"{ROOT}[cuda13]"], check=True)
    script = """
from cupy.cuda import cufft
from cuda.pathfinder import find_nvidia_header_directory
from cupy_backends.cuda.libs import cublas, cusolver
from lazyt.devices.gpu.toolkit import missing_parts
assert missing_parts() == []
print(find_nvidia_header_directory("cudart"))
loaded = {line.split()[-1] for line in open("/proc/self/maps")}
print(*(path for path in loaded if "/libcublas." in path or "/libcufft." in path))
"""
    places = subprocess.check_output([python, "-c", script], cwd=tmp_path, env=bare, text=True).split()
    assert len(places) == 3 and all(place.startswith(str(tmp_path)) for place in places)
