"""What makes NumPy's own functions work on tensors."""
