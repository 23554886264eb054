"""Whole scripts and notebooks, captured without a decorator."""
