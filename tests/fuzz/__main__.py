"""Compare lazyt with NumPy on random programs. A failure is printed as a short program."""

import sys

from tests import needs
from tests.fuzz.campaign import GRADIENTS, command_line, fuzz
from tests.fuzz.settings import LEVELS
from tests.fuzz.statements import THEMES
from tests.fuzz.writing import FAMILY, KINDS


def main():
    parser = command_line("python -m tests.fuzz", __doc__, FAMILY)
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
