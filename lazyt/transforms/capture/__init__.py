"""Looking into users' functions, for `fused` and `jit`."""
