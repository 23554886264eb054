"""Maps: over flattened positions, or in tiles that transpose some inputs through shared memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from lazyt.lower_cuda import variants
from lazyt.lower_cuda.frame import CudaFrame
from lazyt.lower_cuda.geometry import has_tail
from lazyt.lower_cuda.primitives import memory_type
from lazyt.lower_cuda.sweep import GroupOpener, ThreadSweep, along
from lazyt.lower_cuda.variants import MAP_THREADS, TEAM_THREADS


def flat(frame: CudaFrame) -> None:
    kernel, lanes, axes = frame.kernel, frame.variant.lanes, range(frame.kernel.rank)
    span = MAP_THREADS * lanes
    with frame.function("map", MAP_THREADS):
        frame.emit(
            f"const Index first = (Index)blockIdx.x * {span * frame.groups} + (Index)threadIdx.x * {lanes};"
        )
        # The tail comes first, or what it shares with the rest would hold registers all the way.
        if lanes > 1 and has_tail(kernel, frame.variant.style):
            with frame.block("if (blockIdx.x == 0)"):
                tail = along(frame, axes, f"(a.size & -{lanes}) + (Index)threadIdx.x", "position < a.size")
                ThreadSweep(frame, tail, 1, 1).run({}, kernel.outputs)
        whole = along(frame, axes, f"first + group * {span}", f"position + {lanes} <= a.size")
        ThreadSweep(frame, whole, lanes, frame.groups).run({}, kernel.outputs)


def tiles(frame: CudaFrame) -> None:
    kernel, lanes, side = frame.kernel, frame.variant.lanes, variants.tile_side(frame.kernel)
    down, across = kernel.rank - 2, kernel.rank - 1

    def cells(fast: str, slow: str) -> GroupOpener:
        @contextmanager
        def place() -> Iterator[None]:
            frame.emit(
                f"const u32 cell = (group * {TEAM_THREADS} + threadIdx.x) * {lanes};",
                f"const Index {fast} = cell % {side}, {slow} = cell / {side};",
                f"const Index i{down} = top + row, i{across} = left + column;",
            )
            with frame.block(
                f"if (i{down} < a.extent[{down}].value && i{across} < a.extent[{across}].value)"
            ):
                yield

        return place

    by_columns = ThreadSweep(frame, cells("row", "column"), lanes, frame.groups)
    by_rows = ThreadSweep(frame, cells("column", "row"), lanes, frame.groups)
    crossing = variants.transposed(kernel)
    staged = [value for value in frame.loads((), kernel.results) if kernel.body[value].detail in crossing]
    with frame.function("map", TEAM_THREADS):
        frame.emit(
            "const Index band = divide(blockIdx.x, a.blocks_across), plane = divide(band, a.blocks_down);",
            f"const Index left = ((Index)blockIdx.x - band * a.blocks_across.value) * {side};",
            f"const Index top = (band - plane * a.blocks_down.value) * {side};",
        )
        frame.locate(range(down), "plane")
        # The odd pitch spreads a column over the banks.
        frame.emit(
            *(f"__shared__ {memory_type(kernel.body[n].dtype)} tile{n}[{side}][{side + 1}];" for n in staged)
        )
        by_columns.fetch(staged, down)
        known = {value: frame.loaded(value, f"tile{value}[column + lane][row]") for value in staged}
        known |= by_rows.fetch_ahead(known, kernel.results)
        with by_columns.each_group(), frame.unrolled("lane", lanes):
            frame.emit(*(f"tile{value}[column][row + lane] = x{value}[group][lane];" for value in staged))
        frame.emit("__syncthreads();")
        by_rows.run(known, kernel.outputs)
