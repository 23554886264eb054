"""Compaction: each warp packs one part, from the position that the part's count has given it."""

from lazyt.ir.scatters import GRAIN
from lazyt.lower_cuda.frame import CudaFrame, Expressions
from lazyt.lower_cuda.geometry import WARP
from lazyt.lower_cuda.variants import MAP_THREADS


def _computed(frame: CudaFrame, value: int) -> str:
    known: Expressions = {}
    for load in frame.loads((), [value]):
        known[load] = frame.loaded(load, frame.element(frame.kernel.body[load].detail, {}))
    return frame.compute(known, [value], {})[value]


def compact(frame: CudaFrame) -> None:
    """The kernel's outputs share their mask, and only the chosen elements are read."""
    kernel, body = frame.kernel, frame.kernel.body
    ((mask, starts),) = {body[value].args[::2] for _, value in kernel.outputs}
    with frame.function("compact", MAP_THREADS):
        frame.emit(
            f"const Index part = (Index)blockIdx.x * {MAP_THREADS // WARP} + (Index)(threadIdx.x / {WARP});",
            f"const u32 lane = threadIdx.x % {WARP};",
            "const bool exists = part < a.parts;",
            f"i64 next = exists ? p{body[starts].detail}[part] : 0;",
            f"const i64 end = exists ? p{body[starts].detail}[part + 1] : 0;",
            "#pragma unroll 4",
        )
        with frame.block(f"for (int turn = 0; turn < {GRAIN // WARP}; ++turn)"):
            frame.emit(f"const Index position = part * {GRAIN} + turn * {WARP} + (Index)lane;")
            frame.locate(range(kernel.rank), "position")
            frame.emit("bool chosen = false;")
            with frame.block("if (position < a.size)"):
                frame.emit(f"chosen = {_computed(frame, mask)};")
            frame.emit(
                "const u32 votes = __ballot_sync(0xffffffffU, chosen);",
                "const i64 place = next + __popc(votes & ((1U << lane) - 1));",
                "next += __popc(votes);",
            )
            for number, value in kernel.outputs:
                with frame.block("if (chosen && place < end)"):
                    frame.emit(f"p{number}[place] = {_computed(frame, body[value].args[1])};")
