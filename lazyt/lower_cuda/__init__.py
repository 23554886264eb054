"""From a `Kernel` to CUDA C, and from a launch to its grid and arguments. Nothing here needs CuPy."""
