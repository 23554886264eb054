"""Programs that run in a process of their own."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

ROOT = Path(__file__).parents[1]
PRELUDE = "import os, sys, time, threading, numpy as np, lazyt as lt\n"


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + dedent(code)],
        env=os.environ | {"PYTHONPATH": str(ROOT), "OPENBLAS_NUM_THREADS": "1"} | environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(child, timeout=120):
    """What it printed. It must succeed, and leave nothing on its error stream."""
    try:
        output, errors = child.communicate(timeout=timeout)
    finally:
        child.kill()
    assert (child.returncode, errors) == (0, ""), f"status {child.returncode}\n{errors}"
    return output.strip()


def run(code, **environment):
    return finish(start(code, **environment))
