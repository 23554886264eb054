"""Draws docs/profile.png, the page of a small program's profile. It needs Pillow and `chromium`."""

import os
import runpy
import subprocess
import tempfile
from contextlib import chdir
from pathlib import Path

from PIL import Image

import lazyt as lt

PICTURE = Path(__file__).resolve().parent.parent / "docs" / "profile.png"
PROGRAM = """\
import numpy as np
import lazyt as lt

def laplacian(u):
    return np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u

@lt.fused
def simulate(u, probe):
    for _ in range(40):
        change = laplacian(u) + u * (1 - u**2)
        u = u + 0.1 * change
        modes = np.linalg.eigvalsh(u[:160, :160])
        for _ in range(200):
            probe = 0.9 * probe + 0.1 * modes[:64]
    return u, probe
"""


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("phases.py").write_text(PROGRAM)
        names = runpy.run_path("phases.py")
        arguments = names["np"].random.default_rng(0).random((1000, 1000)), names["np"].zeros(64)
        for _ in range(4):
            with lt.profile() as profile:
                names["simulate"](*arguments)
        print(profile, lt.explain(names["simulate"], *arguments), sep="\n\n")
        profile.export_html("page.html")
        options = ["--headless", "--disable-gpu", "--disable-background-networking", "--hide-scrollbars"]
        options += ["--user-data-dir=browser", "--window-size=1080,740", f"--screenshot={PICTURE}"]
        options += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        subprocess.run(["chromium", *options, Path("page.html").resolve().as_uri()], check=True)
    Image.open(PICTURE).convert("RGB").quantize(128).save(PICTURE, optimize=True)


if __name__ == "__main__":
    main()
