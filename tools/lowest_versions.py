"""Runs the suite on the lowest versions that pyproject.toml declares: `python tools/lowest_versions.py`.

Any further arguments go to pytest.
"""

import argparse
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent


def lowest():
    """Each dependency, pinned to its lower bound."""
    dependencies = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    return ["{}=={}".format(*each.split(",")[0].split(">=")) for each in dependencies]


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--venv", type=Path, default=ROOT / "build" / "lowest", help="made if it is missing")
    parser.add_argument("--cuda", default="cuda13", help="the extra whose NVRTC the tests use")
    options, for_pytest = parser.parse_known_args()
    python = options.venv.absolute() / "bin" / "python"
    if not python.exists():
        venv.create(options.venv, with_pip=True)
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    wanted = [*lowest(), *extras["test"], *extras[f"test-{options.cuda}"]]
    subprocess.run([python, "-m", "pip", "install", "-q", "--no-compile", *wanted], check=True)
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.run([python, "-m", "pytest", "-q", *for_pytest], cwd=ROOT, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
