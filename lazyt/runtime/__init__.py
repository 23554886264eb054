"""Evaluation: programs, pending expressions, writes, buffers and replay."""
