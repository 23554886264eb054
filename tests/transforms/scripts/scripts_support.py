"""What the tests of captured scripts share."""

import os
import subprocess
import sys
from textwrap import dedent
from types import ModuleType

from lazyt.transforms.scripts.gatekeeping import Gatekeeper
from tests.children import ROOT
from tests.support import counted


def executed(source, keeper=None, **variables):
    """A module in which `source` has run, in this process. It is captured if there is a keeper."""
    module, code = ModuleType("script"), compile("import numpy as np\n" + dedent(source), "script.py", "exec")
    vars(module).update(variables)
    exec(keeper.gated(code, is_main=True) if keeper else code, vars(module))
    return module


def captured(source, mode="always", **variables):
    """The module, and how many kernels it launched."""
    with counted() as work:
        module = executed(source, Gatekeeper(mode), **variables)
    return module, work.launches


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(dedent(text))


def start(folder, *arguments, **environment):
    defaults = {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1", "LAZYT_FUSE": "always"}
    return subprocess.Popen(
        [sys.executable, *arguments],
        cwd=folder,
        env=os.environ | defaults | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def outcome(child, given=""):
    """Its status, its output and its errors."""
    try:
        output, errors = child.communicate(given, timeout=120)
    finally:
        child.kill()
    return child.returncode, output, errors


def lazyt(folder, *arguments, **environment):
    return outcome(start(folder, "-m", "lazyt", *arguments, **environment))


def as_under_python(folder, *arguments, given=""):
    """The outcome of `lazyt run`, which must be that of `python`."""
    plain, ours = start(folder, *arguments), start(folder, "-m", "lazyt", "run", *arguments)
    wanted, got = outcome(plain, given), outcome(ours, given)
    assert got == wanted
    return got
