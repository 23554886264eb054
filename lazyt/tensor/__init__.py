"""`Tensor`: its operands, operators, assignment and evaluation."""
