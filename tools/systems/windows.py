"""Windows' own build of Python, with its wheels and Microsoft's C library, under Wine."""

import os

from tools.systems.installing import conda_environment, debian_program, foreign_wheels, run, write_launcher

VERSION = "3.12"


def install(folder):
    wine, home = debian_program("wine", "wine", "wine64"), folder / "python"
    conda_environment(home, "win-64", f"python={VERSION}")
    (home / "DLLs" / "_wmi.pyd").unlink()  # Wine lacks what it asks for, and `platform` does without it
    foreign_wheels(home / "Lib" / "site-packages", VERSION, ["win_amd64"], "colorama", "tzdata")
    environment = {
        "WINEPREFIX": folder / "wine",
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=;ucrtbase=n,b",  # no extras, and the real C library
        "WINEPATH": f"Z:{home / 'Library' / 'bin'}",
    }
    run(wine, "wineboot", "--init", env=os.environ | environment)
    launcher = folder / "python.sh"
    write_launcher(launcher, environment, wine, home / "python.exe")
    return launcher
