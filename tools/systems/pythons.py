"""Each current Python, with the newest NumPy that it can have."""

from tools.systems.installing import PACKAGES, conda_environment, run

VERSIONS = ("3.11", "3.12", "3.13", "3.14", "3.14t")  # the last is free-threaded


def install(version, folder):
    build = "python-freethreading" if version.endswith("t") else "python-gil"
    conda_environment(folder / "python", "linux-64", f"{build}={version.removesuffix('t')}", "pip")
    python = folder / "python" / "bin" / "python"
    run(python, "-m", "pip", "install", "-q", "--no-compile", "--only-binary=:all:", *PACKAGES)
    return python
