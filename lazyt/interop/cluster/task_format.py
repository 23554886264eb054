"""What a task is told. Client and workers must have the same version of it."""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

import lazyt
from lazyt.interop.cluster.grids import Box
from lazyt.ir.dtypes import DType
from lazyt.ir.kinds import Kind
from lazyt.ir.layout import Order, Shape
from lazyt.tensor.operands import host_array

# For each axis of a node, the axis of the task's block that it follows, or None if it is taken whole.
Labels: TypeAlias = tuple[int | None, ...]


class TaskNode(NamedTuple):
    """A node, without the size of the block."""

    kind: Kind
    dtype: DType
    shape: Shape
    labels: Labels
    detail: Any = (
        None  # a scalar's value, an index map's pieces, or the steps of an index or of data's window
    )
    op: str = ""
    operand_dtypes: tuple[DType, ...] = ()
    order: Order = ()
    axes: tuple[int, ...] = ()
    args: tuple[int, ...] = ()

    def part(self, block: Box) -> Box:
        return tuple(
            (0, extent) if label is None else block[label]
            for extent, label in zip(self.shape, self.labels, strict=True)
        )


class Output(NamedTuple):
    step: int
    dtype: DType
    reduction: str = ""  # that combines the chunks; "count" is a histogram
    operand_dtype: DType | None = None
    length: int = 0  # of a histogram


class Recipe(NamedTuple):
    steps: tuple[TaskNode, ...]  # arguments first
    outputs: tuple[Output, ...]
    shape: Shape  # of the domain that the blocks divide
    axes: tuple[int, ...]  # those of the domain that the outputs reduce
    fused: bool


def checked_chunk(chunk: Any, shape: Shape) -> np.ndarray:
    """A kernel trusts the shape, and Dask does not check what a user declared."""
    array = host_array(chunk)
    if array.shape != shape:
        raise ValueError(f"a chunk of the Dask array has shape {array.shape}, but its chunks say {shape}")
    return array


@cache
def version() -> str:
    """With a digest of the source, as two checkouts can differ under one version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(lazyt.__path__[0]).rglob("*.py")):
        digest.update(path.read_bytes())
    return f"{lazyt.__version__}+{digest.hexdigest()[:8]}"
