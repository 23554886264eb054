"""Gradients for library functions that have no rule, from code on tensors that computes the same.

`library_call` asks here when it meets a differentiated operand. Captured code asks for the functions that
would never reach it, such as SciPy's.
"""
