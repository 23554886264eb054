"""A differential fuzzer: whole programs, run by NumPy and by lazyt. docs/fuzzing.md describes it."""
