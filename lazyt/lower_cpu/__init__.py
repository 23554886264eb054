"""Kernel to LLVM IR to machine code."""
