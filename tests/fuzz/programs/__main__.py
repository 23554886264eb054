"""Compare random Python programs with and without `lt.fused`. A failure is printed as a short program."""

import sys

from tests.fuzz.campaign import command_line
from tests.fuzz.programs.campaign import fuzz
from tests.fuzz.programs.writing import FAMILY


def main():
    parser = command_line("python -m tests.fuzz.programs", __doc__, FAMILY)
    options = parser.parse_args()
    if not (options.programs or options.seconds):
        parser.error("give --programs or --seconds")
    summary = fuzz(**vars(options))
    print(f"Seed {options.seed}\n{summary}")
    if not summary.counts["launching"]:
        return "No kernel was launched, so nothing was tested"
    return bool(summary.failures)


if __name__ == "__main__":
    sys.exit(main())
