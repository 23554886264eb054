"""Compare lazyt with NumPy on random programs. A failure is printed as a short program."""

import argparse
import sys

from tests import needs
from tests.fuzz.campaign import GRADIENTS, fuzz
from tests.fuzz.settings import LEVELS
from tests.fuzz.statements import THEMES
from tests.fuzz.writing import FAMILY, KINDS


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--programs", type=int, help="stop after this many programs")
    parser.add_argument("--seconds", type=float, help="stop after this long")
    parser.add_argument("--failures", type=int, help="stop after this many structures have failed")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="how many programs run at once")
    parser.add_argument("--first", type=int, default=0, help="the number of the structure to start from")
    parser.add_argument("--family", type=int, default=FAMILY, help="how many programs share a structure")
    parser.add_argument("--kind", choices=[*KINDS, GRADIENTS], help="only programs of this kind")
    parser.add_argument("--theme", choices=THEMES, help="only programs on this theme")
    parser.add_argument("--level", choices=LEVELS, help="only this instruction set, on the CPU")
    options = parser.parse_args()
    if not (options.programs or options.seconds):
        parser.error("give --programs or --seconds")
    if options.kind == "cuda" and not needs.has_host_compiler():
        parser.error("--kind cuda needs the program g++, on Linux")
    if not options.kind and not needs.has_host_compiler():
        print("Skipping the CUDA programs, which need the program g++, on Linux")
    summary = fuzz(**vars(options))
    print(f"Seed {options.seed}\n{summary}")
    return bool(summary.failures)


if __name__ == "__main__":
    sys.exit(main())
