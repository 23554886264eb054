"""pandas' Series and xarray's DataArrays in regions. Neither library is imported here.

Their values are computed as any other arrays are. Their labels are worked out in the prologue, by the
library itself, on samples of one element. `operations.py` is where the tracer comes in.
"""
