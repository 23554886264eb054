"""What users call, a file for each of NumPy's families. Each also attaches its methods to `Tensor`."""
