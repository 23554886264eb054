"""Derivative rules that few programs need, and that are imported when one does.

They keep the conventions of `ir/derivatives.py`. For complex numbers those are JAX's: a gradient `g` by `z`
means that the loss changes by the real part of `g * dz`. So a holomorphic function's rule is `g * f'(z)`.
"""
