"""What the environments share: programs, Pythons from conda-forge, and packages from PyPI."""

import os
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
# lazyt's own needs, and as much of the extra `test` as the tests of the engine import.
_TEST_TOOLS = "pytest pytest-xdist hypothesis mpmath scipy pandas xarray cloudpickle joblib tqdm"
PACKAGES = [*_PROJECT["dependencies"], *_TEST_TOOLS.split()]


def run(*command, **options):
    return subprocess.run([str(word) for word in command], check=True, **options)


def debian_program(name, *packages):
    """Its path. Root installs what is missing, and anyone else is told what to install."""
    if not shutil.which(name):
        if os.geteuid() or not shutil.which("apt-get"):
            sys.exit(f"This needs the program {name}. On Debian: apt-get install {' '.join(packages)}")
        run("apt-get", "update", "-q")
        run("apt-get", "install", "-qy", "--no-install-recommends", *packages)
    return shutil.which(name)


def conda_environment(folder, platform, *packages):
    if not shutil.which("micromamba"):
        sys.exit("This needs the program micromamba, to get Python from conda-forge.")
    run("micromamba", "create", "-qy", "-p", folder, "--platform", platform, "-c", "conda-forge", *packages)


def foreign_wheels(folder, version, platforms, *more):
    """pip picks wheels for the other system, but their dependencies for this one. `more` are the rest."""
    choice = ["--only-binary=:all:", f"--python-version={version}", *(f"--platform={p}" for p in platforms)]
    run(sys.executable, "-m", "pip", "install", "-q", "--no-compile", "-t", folder, *choice, *PACKAGES, *more)


def write_launcher(path, environment, *command):
    """A script that stands for `python`."""
    settings = [f"{name}={value}" for name, value in environment.items()]
    path.write_text(f'#!/bin/sh\nexec env {shlex.join([*settings, *map(str, command)])} "$@"\n')
    path.chmod(0o755)
