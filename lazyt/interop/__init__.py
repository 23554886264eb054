"""What optional libraries need to be told about tensors. None of them is imported from here."""

import os
import sys

import numpy as np

from lazyt.interop.after_import import after_import
from lazyt.tensor.tensor import Tensor, method

after_import("dask.array", "lazyt.interop.dask_chunks")
after_import("einops", "lazyt.interop.einops_backend")
after_import("xarray", "lazyt.interop.xarray_indexing")

# Dask's workers have a thread for each core already, so it limits NumPy's libraries there in the same way.
_process = getattr(sys.modules.get("multiprocessing"), "current_process", None)
if _process and _process().name.startswith("Dask Worker"):
    os.environ.setdefault("LAZYT_NUM_THREADS", "1")


@method()
def to_numpy(self: Tensor) -> np.ndarray:
    """`numpy()`, under the name that Matplotlib looks for. Else it takes a matrix for a list of rows."""
    return self.numpy()
