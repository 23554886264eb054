"""The tasks, as a worker runs them: one chunk of a chain becomes a graph on its CPU device."""

import pickle
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import cache, lru_cache
from operator import mul
from typing import Any

import numpy as np
from distributed import get_worker

from lazyt.devices.cpu.device import cpu
from lazyt.devices.cpu.threads import get_num_threads, set_num_threads
from lazyt.interop.cluster import partials
from lazyt.interop.cluster.grids import Box
from lazyt.interop.cluster.task_format import Recipe, TaskNode, checked_chunk, version
from lazyt.ir import dtypes, views
from lazyt.ir.graph import flatten
from lazyt.ir.layout import Shape
from lazyt.ir.node import DATA, INDEX, INDEX_MAP, SCALAR, Node, computed_form, derived, index_form, scalar
from lazyt.ir.ops import OPS
from lazyt.runtime import buffers
from lazyt.runtime.context import active, unfused
from lazyt.runtime.evaluate import evaluate_pending
from lazyt.runtime.planning import program_for
from lazyt.tensor.index_maps import index_map
from lazyt.tensor.pointwise import apply

# The shape of a box of an array, and for each chunk that fills it: that chunk's number among the task's
# arguments, its shape, the part to take and where that goes.
Source = tuple[Shape, Sequence[tuple[int, Shape, Box, Box]]]

_compiling = threading.Lock()  # or each of a worker's threads would compile the first kernel


class _OneThreadEach:
    """Dask has a thread for each core, so kernels use no more. Workers may be in the user's process."""

    def __init__(self) -> None:
        self.lock, self.running, self.before = threading.Lock(), 0, 1

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self.lock:
            if not self.running:
                self.before = get_num_threads()
                set_num_threads(1)
            self.running += 1
        try:
            yield
        finally:
            with self.lock:
                self.running -= 1
                if not self.running:
                    set_num_threads(self.before)


_one_thread_each = _OneThreadEach()


@cache
def _limit_the_pool() -> None:
    """Dask cannot spill our free buffers, and they count against the worker's limit."""
    with suppress(ValueError):  # a scheduler without workers runs this graph
        if limit := get_worker().memory_manager.memory_limit:
            buffers.pool.limit = min(buffers.pool.limit, limit // 8)


def run(wanted: str, task: str, *args: Any) -> Any:
    """Every task enters here. The first parameter must stay the same in all versions."""
    if wanted != version():
        raise RuntimeError(
            f"a worker has lazyt {version()} and the client has {wanted}; install the same version on both"
        )
    _limit_the_pool()
    with np.errstate(all="ignore"):
        return _TASKS[task](*args)


@lru_cache(maxsize=64)
def _opened(pickled: bytes) -> Recipe:
    return pickle.loads(pickled)


def _slices(box: Box) -> tuple[Any, ...]:
    return (*(slice(*bounds) for bounds in box), ...)


def _piece(chunk: Any, shape: Shape, part: Box) -> np.ndarray:
    return checked_chunk(chunk, shape)[_slices(part)].copy()


def _assembled(source: Source, chunks: Sequence[Any], dtype: Any) -> np.ndarray:
    shape, pieces = source
    parts = [checked_chunk(chunks[number], whole)[_slices(part)] for number, whole, part, _ in pieces]
    if len(parts) == 1:
        return parts[0].astype(dtype, copy=False)
    result = np.empty_like(parts[0], dtype, shape=shape)
    for part, (*_, place) in zip(parts, pieces, strict=True):
        result[_slices(place)] = part
    return result


def _dot(first: Sequence[int], second: Sequence[int]) -> int:
    return sum(map(mul, first, second))


def _node(step: TaskNode, block: Box, args: list[Node], reads: Iterator[tuple[np.ndarray, Shape]]) -> Node:
    part, dtype = step.part(block), dtypes.supported(step.dtype)
    shape = tuple(stop - start for start, stop in part)
    if step.kind is SCALAR:
        return scalar(step.detail, dtype)
    if step.kind is INDEX:
        first = _dot(step.detail, [start for start, _ in part])
        return apply(OPS["add"], Node(index_form(shape, step.detail)), first, device=cpu)
    if step.kind is DATA:
        array, start = next(reads)
        strides = tuple(_dot(each, array.strides) for each in step.detail)
        return views.view(cpu.from_host(array), shape, strides, _dot(start, array.strides))
    if step.kind is INDEX_MAP:  # each source repeats along the axis, so the block only shortens the pieces
        start, stop = part[step.detail.axis]
        pieces = tuple(
            piece._replace(length=len(range(max(first, start), min(first + piece.length, stop))))
            for first, piece in step.detail.placed()
        )
        return index_map(
            step.op, step.detail._replace(pieces=pieces), args[1:], dtype, shape, step.order, cpu
        )
    operand_dtypes = tuple(map(dtypes.supported, step.operand_dtypes))
    form = computed_form(step.kind, step.op, operand_dtypes, dtype, shape, step.order, cpu, False, step.axes)
    return derived(form, *args)


def _compute(
    pickled: bytes, block: Box, sources: Sequence[Source], reads: Sequence[tuple[int, Shape]], *chunks: Any
) -> Any:
    """`reads` has, for each step that is data, its source and its first element there."""
    recipe = _opened(pickled)
    data = [step for step in recipe.steps if step.kind is DATA]
    dtype_of = {number: step.dtype for step, (number, _) in zip(data, reads, strict=True)}
    arrays = [_assembled(source, chunks, dtype_of[number]) for number, source in enumerate(sources)]
    remaining = ((arrays[number], start) for number, start in reads)
    nodes: list[Node] = []
    for step in recipe.steps:
        nodes.append(_node(step, block, [nodes[arg] for arg in step.args], remaining))
    wanted = [
        partials.nodes(output, nodes[output.step], recipe.axes) if output.reduction else [nodes[output.step]]
        for output in recipe.outputs
    ]
    roots = list(dict.fromkeys(node for each in wanted for node in each))
    with _one_thread_each(), nullcontext() if recipe.fused else unfused():
        with _compiling:
            program_for(flatten(roots)[1], active.get().fusing)
        evaluate_pending(roots)
    results = [tuple(map(cpu.to_host, each)) for each in wanted]
    if recipe.outputs[0].reduction:
        pairs = zip(recipe.outputs, results, strict=True)
        return [partials.state(recipe, output, block, arrays) for output, arrays in pairs]
    return results[0][0] if len(results) == 1 else [each[0] for each in results]


def _combine(
    pickled: bytes, *contributions: Sequence[partials.PartialResult]
) -> list[partials.PartialResult]:
    outputs = _opened(pickled).outputs
    return [
        partials.combined(output.reduction, states)
        for output, *states in zip(outputs, *contributions, strict=True)
    ]


def _finish(pickled: bytes, shape: Shape, *contributions: Sequence[partials.PartialResult]) -> Any:
    results = [
        state[-1].astype(output.dtype, copy=False).reshape(shape)
        for output, state in zip(_opened(pickled).outputs, _combine(pickled, *contributions), strict=True)
    ]
    return results[0] if len(results) == 1 else results


def _marks(length: int, positions: np.ndarray) -> np.ndarray:
    result = np.zeros(length, bool)
    result[positions] = True
    return result


_TASKS: dict[str, Any] = {
    "compute": _compute,
    "combine": _combine,
    "finish": _finish,
    "piece": _piece,
    "marks": _marks,
}
