"""Functions of functions: `fused`, `jit`, `grad` and `vectorize`."""
