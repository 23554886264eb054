"""einops looks for its back ends among the subclasses of its base class, so defining one is enough."""

from typing import Any

import numpy as np
from einops._backends import AbstractBackend

from lazyt.functions.creation import asarray
from lazyt.functions.joining import concat, stack
from lazyt.functions.products import einsum
from lazyt.functions.ranges import arange
from lazyt.functions.rearranging import tile
from lazyt.functions.views import expand_dims
from lazyt.tensor.tensor import Tensor


class LazytBackend(AbstractBackend):
    framework_name = "lazyt"

    def is_appropriate_type(self, tensor: Any) -> bool:
        return isinstance(tensor, Tensor)

    def from_numpy(self, x: np.ndarray) -> Tensor:
        return asarray(x)

    def to_numpy(self, x: Tensor) -> np.ndarray:
        return x.numpy()

    def arange(self, start: int, stop: int) -> Tensor:
        return arange(start, stop)

    def stack_on_zeroth_dimension(self, tensors: list[Tensor]) -> Tensor:
        return stack(tensors)

    def add_axis(self, x: Tensor, new_position: int) -> Tensor:
        return expand_dims(x, new_position)

    def tile(self, x: Tensor, repeats: tuple[int, ...]) -> Tensor:
        return tile(x, repeats)

    def concat(self, tensors: list[Tensor], axis: int) -> Tensor:
        return concat(tensors, axis)

    def is_float_type(self, x: Tensor) -> bool:
        return x.dtype.kind == "f"

    def einsum(self, pattern: str, *x: Tensor) -> Tensor:
        return einsum(pattern, *x)
