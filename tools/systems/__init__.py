"""Runs the tests on other systems and Pythons, from Linux on x86-64: `python -m tools.systems --help`."""
