"""What a user gets from the last commit, in a fresh environment far from the checkout."""

import os
import shutil
import subprocess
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
