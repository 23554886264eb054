"""NumPy's answers change a little between its versions, and ours are those of the installed one."""

import numpy as np

_VERSION = tuple(map(int, np.__version__.split(".")[:2]))

SORTS_DESCEND = _VERSION >= (2, 5)
# In `ufunc.at` and `ufunc.outer` a Python number used to count as an array of 64-bit numbers.
NUMBERS_ARE_WEAK_IN_METHODS = _VERSION >= (2, 6)
ALL_AND_ANY_TAKE_A_DTYPE = _VERSION < (2, 6)  # the methods, between `axis` and `out`
RECIPROCAL_OF_0J_IS_INFINITE = _VERSION >= (2, 6)
