"""Names outside the Array API standard that xarray expects in any array's namespace."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from lazyt.functions.rearranging import sliding_window_view
from lazyt.tensor.library import tensor
from lazyt.tensor.registry import fuses

lib = SimpleNamespace(stride_tricks=SimpleNamespace(sliding_window_view=sliding_window_view))


@fuses
def gradient(x: Any, /, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    """Central differences along axes. Coordinates as spacings, or `edge_order=2`, make it a library call."""
    return np.gradient(tensor(x), *spacings, axis=axis, edge_order=edge_order)
