"""The device: what is kept on the workers, and how values get there and back."""

import itertools
import math
import pkgutil
from collections.abc import Sequence
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.core import flatten as flat_keys
from dask.utils import parse_bytes
from distributed import Client, futures_of

from lazyt.devices.remote import RemoteDevice
from lazyt.interop.cluster import grids, methods, tasks, unwrapped  # noqa: F401  (it attaches the methods)
from lazyt.interop.cluster.grids import Capacity, Grid
from lazyt.interop.cluster.stages import Stages
from lazyt.interop.cluster.storage import Stored, without_empty_chunks
from lazyt.interop.cluster.task_format import checked_chunk, version
from lazyt.ir import dtypes, layout, views
from lazyt.ir.dtypes import BOOL, INT64, DType
from lazyt.ir.graph import flatten
from lazyt.ir.kinds import DifferentiationError
from lazyt.ir.layout import Order, Shape
from lazyt.ir.node import DATA, VIEW, Form, Node, data_form
from lazyt.runtime.context import active
from lazyt.runtime.device import DEVICES
from lazyt.runtime.evaluate import materialized, owner
from lazyt.runtime.handles import registry
from lazyt.runtime.recording import cannot_replay
from lazyt.runtime.timing import Work, timed
from lazyt.system.locks import run_alone, this_thread
from lazyt.tensor.operands import host_array

KEPT_SHARE = 3  # a result is kept if it takes up to a third of the memory, as its successor needs room too
MAX_DEPTH = 64  # or if reading it would run a longer chain of tasks than this
CHUNKS_PER_THREAD = 16  # that a worker's memory must have room for
TRAVELS_WITH_TASKS = 1 << 14  # bytes

_clusters: dict[str, "Cluster"] = {}
_numbers = itertools.count()


class Cluster(RemoteDevice):
    def __init__(self, client: Client) -> None:
        self.client, self.name = client, f"cluster:{next(_numbers)}"

    def __reduce__(self) -> Any:
        raise TypeError(f"{self} cannot be pickled; call lt.cluster(client) in the other process")

    @property
    def can_evaluate(self) -> bool:
        return self.client.status not in ("closing", "closed")

    def check(self) -> None:
        if not self.can_evaluate:
            raise RuntimeError(f"the client of {self} is closed, and its tensors are gone")

    def synchronize(self) -> None:
        """Nothing to wait for: an evaluation returns when its tasks have finished."""

    # Planning

    def _capacity(self) -> Capacity:
        self.check()
        info = self.client.scheduler_info(n_workers=0)
        threads, memory = max(info["total_threads"], 1), info["total_memory"]
        largest = parse_bytes(dask.config.get("array.chunk-size"))
        return Capacity(threads, memory, min(largest, memory // threads // CHUNKS_PER_THREAD or largest))

    def _refuse_tracing(self) -> None:
        if active.get().recording:
            raise cannot_replay(f"computes on {self}")
        if active.get().tapes:
            raise DifferentiationError(f"a function that evaluates or writes on {self} has no gradient")

    def _stages(self, roots: Sequence[Node]) -> Stages:
        self._refuse_tracing()
        capacity = self._capacity()
        with this_thread.lock:
            return Stages(roots, capacity, lambda results: self._settle(results, capacity))

    def _planned(self, node: Node, model: Form | None = None, grid: Grid | None = None) -> Stored:
        """The values, converted to `model`. Only reductions across chunks run now."""
        stages = self._stages([views.shaped_like(node, model or node.form)])
        stages.store([0], grid)
        return stages.stored[0]

    # Running

    def evaluate(self, roots: Sequence[Node]) -> None:
        stages = self._stages(roots)
        stages.store(range(len(roots)))
        for node in stages.nodes[len(roots) :]:
            node.runs += bool(node.args)
        pending = {node: stages.stored[slot] for slot, node in enumerate(roots) if node.args}
        self._settle(pending, stages.capacity)

    def _settle(self, results: dict[Node, Stored], capacity: Capacity) -> None:
        self._keep_what_fits(list(results.values()), capacity)
        for node, stored in results.items():
            if node.args:
                node.value, node.buffer, node.form, node.args = stored.address, stored, stored.form, ()
                node.depth = 0

    def _keep_what_fits(self, results: list[Stored], capacity: Capacity) -> None:
        """The others stay as tasks, which run again for each reader."""
        room, kept = capacity.memory // KEPT_SHARE or math.inf, []
        for stored in sorted(results, key=lambda stored: stored.form.nbytes):
            if stored.depth and stored.form.size and (stored.form.nbytes <= room or stored.depth > MAX_DEPTH):
                room -= stored.form.nbytes
                kept.append(stored)
        self._keep(kept)

    def _keep(self, results: list[Stored]) -> None:
        if results:
            persist = timed(self._persisted, Work("library", "tasks", self))
            for stored, array in zip(results, persist([each.array for each in results]), strict=True):
                stored.array, stored.depth = array, 0

    def _persisted(self, arrays: list[da.Array]) -> list[da.Array]:
        """Waits, so that a failure comes at its line, and a loop cannot run ahead of the workers."""
        self.check()
        # Dask would advise `scatter` for data in a graph, but scattered data dies with its worker.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 1 << 62}):
            arrays = self.client.persist(arrays)
        for future in futures_of(arrays):
            if future.status != "finished" and (future.exception() or future.cancelled()):
                try:
                    future.result()
                except ModuleNotFoundError as error:
                    if "'lazyt" not in str(error):
                        raise
                    raise RuntimeError(self._who_lacks_lazyt()) from error
        return arrays

    def _who_lacks_lazyt(self) -> str:
        found = self.client.run(pkgutil.resolve_name, f"{tasks.ENTRY}.__name__", on_error="return")
        lacking = [address for address, result in found.items() if isinstance(result, Exception)]
        return (
            f"lazyt is missing, or too old, on {len(lacking)} of {len(found)} workers"
            f" ({', '.join(lacking[:3])}); install lazyt {version()} on every worker"
        )

    def write(self, target: Node, value: Node) -> None:
        self._refuse_tracing()
        if not self._is_whole(target):
            raise ValueError(
                f"cannot write through a slice or other view ({target.form}) of a tensor on {self};"
                " assign to the whole tensor, as in x[...] = lt.where(mask, new, x), or to the view's copy()"
            )
        stored = materialized(target).buffer
        new = self._planned(value, stored.form, grids.from_chunks(stored.array.chunks))
        self._keep_what_fits([new], self._capacity())
        run_alone(self._replace_chunks, stored, new)

    def _is_whole(self, node: Node) -> bool:
        base, form = owner(node), node.form
        is_data = base.form.kind is DATA
        whole = base.buffer.form if is_data else base.form
        offset = form.offset + (base.value - base.buffer.address if is_data else 0)
        same_steps = layout.broadcast_strides(form.shape, form.strides, len(form.shape)) == (
            layout.broadcast_strides(whole.shape, whole.strides, len(whole.shape))
        )
        return (form.dtype, form.shape, offset) == (whole.dtype, whole.shape, 0) and same_steps

    def _replace_chunks(self, stored: Stored, new: Stored) -> None:
        """Pending expressions keep the old chunks, at no cost. The views that users hold see the new ones."""
        before = Stored(stored.form, stored.array, stored.depth)

        def detached(node: Node) -> Node:
            if owner(node).args or owner(node).buffer is not stored:
                return node
            data = materialized(node)
            return Node(data.form, value=data.value - stored.address + before.address, buffer=before)

        pending = [node for node in registry.sweep() if node.form.device is self]
        for node in flatten(pending)[0] if pending else ():
            if node.args and node.form.kind is not VIEW:
                node.args = tuple(map(detached, node.args))
        stored.array, stored.depth = new.array, new.depth

    # In and out

    def _form(self, dtype: DType, shape: Shape, order: Order | None = None) -> Form:
        strides = layout.dense_strides(shape, order or layout.c_order(len(shape)), dtype.itemsize)
        return data_form(dtype, shape, strides, self)

    def from_host(self, array: np.ndarray, copy: bool = False) -> Node:
        """In the largest chunks that are safe, so that the other operands' chunks decide."""
        return self._uploaded(array, None, spread=False)

    def _uploaded(self, array: np.ndarray, chunks: Any, spread: bool) -> Node:
        dtype = dtypes.supported(array.dtype)
        order = layout.copy_order(array.shape, array.strides, dtype.itemsize)
        form = self._form(dtype, array.shape, order)
        if not array.size or (chunks is None and array.nbytes <= TRAVELS_WITH_TASKS and not spread):
            chunks = -1
        elif chunks is None:
            capacity = self._capacity() if spread else self._capacity()._replace(threads=1)
            grid = grids.bounded(grids.uncut(array.shape), order, dtype.itemsize, capacity)
            chunks = tuple(map(grids.widths, grid.cuts))
        chunked = da.from_array(array.astype(dtype, copy=False), chunks, name=False)  # which copies
        stored = Stored(form, without_empty_chunks(chunked), 1)
        if array.nbytes > TRAVELS_WITH_TASKS or (spread and array.size):
            self._keep([stored])
        return stored.node()

    def adopt(self, value: Any, chunks: Any = None) -> Node:
        if isinstance(value, Node):
            form = value.form
            wanted = da.core.normalize_chunks(chunks, form.shape, dtype=form.dtype)
            grid = grids.from_chunks([tuple(filter(None, widths)) or (0,) for widths in wanted])
            return self._planned(value, grid=grid).node()
        value = unwrapped(value)
        if isinstance(value, list | tuple):
            raise self.lacks("using Dask arrays in a list")
        if not isinstance(value, da.Array):
            if not (getattr(value, "chunks", None) and hasattr(value, "oindex")):  # a Zarr array
                return self._uploaded(host_array(value), chunks, spread=True)
            value, chunks = da.from_zarr(value, chunks=chunks), None
        if any(map(math.isnan, value.shape)):
            raise ValueError("the Dask array has chunks of unknown size; call its compute_chunk_sizes()")
        if isinstance(value._meta, np.ndarray):
            host_array(value._meta)  # refuses masked arrays
        holders = {future.client for future in futures_of(value)}
        if holders - {self.client}:
            raise ValueError(f"the Dask array is held by another client than that of {self}")
        dtype = dtypes.supported(value.dtype)
        # A Dask array can be assigned to, and its copy shares only the graph.
        array = (value if chunks is None else value.rechunk(chunks)).astype(dtype)
        array = without_empty_chunks(array).copy()
        is_held = {future.key for future in futures_of(array)} >= set(flat_keys(array.__dask_keys__()))
        form = self._form(dtype, tuple(map(int, array.shape)))
        return Stored(form, array, int(not is_held)).node()

    def to_dask(self, node: Node) -> da.Array:
        return self._planned(node).array.copy()

    def to_host(self, node: Node) -> np.ndarray:
        return timed(self._gathered, Work("transfer", "to host", self, node.form.nbytes))(node)

    def _gathered(self, node: Node) -> np.ndarray:
        form = node.form
        order = form.order()
        # First, so that an array too large for this machine fails before any work.
        result = np.empty([form.shape[axis] for axis in order], form.dtype).transpose(np.argsort(order))
        if not form.size:
            return result
        stored = node.buffer if self._is_whole(node) else self._planned(node)
        (array,) = self._persisted([stored.array]) if stored.depth else [stored.array]
        self.check()
        futures = {future.key: future for future in futures_of(array)}
        chunks = self.client.gather([futures[key] for key in flat_keys(array.__dask_keys__())])
        for place, chunk in zip(da.core.slices_from_chunks(array.chunks), chunks, strict=True):
            part = result[(*place, ...)]
            part[...] = checked_chunk(chunk, part.shape)
        return result

    # Operations of its own

    def counts(self, node: Node, axes: tuple[int, ...], length: int) -> Node:
        kept = tuple(extent for axis, extent in enumerate(node.form.shape) if axis not in axes)
        form = self._form(INT64, (*kept, length))
        if not node.form.size:
            return Stored(form, da.zeros(form.shape, dtype=INT64, chunks=-1), 1).node()
        stages = self._stages([views.copied(node)])
        stored = stages.counts(0, axes, form)
        self._keep_what_fits([stored], stages.capacity)
        return stored.node()

    def marks(self, positions: np.ndarray, length: int) -> Node:
        grid = grids.bounded(grids.uncut((length,)), (0,), 1, self._capacity()._replace(threads=1))
        return Stored(self._form(BOOL, (length,)), tasks.marks(np.unique(positions), grid.cuts[0]), 1).node()


def device_for(client: Client | None) -> Cluster:
    if client is None:
        client = Client.current()
    if not isinstance(client, Client):
        raise TypeError(f"cluster takes a distributed.Client, not {type(client).__name__}")
    if client.asynchronous:
        raise ValueError("cluster needs a client that blocks, not one with asynchronous=True")
    if client.id not in _clusters:
        device = _clusters.setdefault(client.id, Cluster(client))
        DEVICES[device.name] = device
    _clusters[client.id].check()
    return _clusters[client.id]


def holder(array: da.Array) -> Cluster | None:
    """The cluster that has some of its chunks, or else the current one, if there is one."""
    for future in futures_of(array):
        return device_for(future.client)
    try:
        client = Client.current()
    except ValueError:
        return None
    return device_for(client)
