"""Lets tensors be the chunks of a plain `dask.array`."""

from dask.array import register_chunk_type
from dask.sizeof import sizeof

from lazyt.tensor.tensor import Tensor

register_chunk_type(Tensor)
sizeof.register(Tensor, lambda tensor: tensor.nbytes)  # by which workers decide what to spill
