"""A fuzzer of Python programs, run as written and under `lt.fused`. docs/fuzzing.md describes it."""
