"""A kernel as header-free CUDA C."""

from lazyt.ir.kernel import Kernel
from lazyt.lower_cuda import accumulators, arguments, compaction, maps, prelude, reductions
from lazyt.lower_cuda.frame import CudaFrame
from lazyt.lower_cuda.variants import Style, Variant

# The source has NumPy's bits only under these.
OPTIONS = ("--std=c++17", "--fmad=false", "--ftz=false", "--prec-div=true", "--prec-sqrt=true")

_WRITERS = {
    Style.COMPACT: compaction.compact,
    Style.FLAT: maps.flat,
    Style.TILES: maps.tiles,
    Style.STREAMED: reductions.whole_rows,
    Style.HELD: reductions.whole_rows,
    Style.SPLIT: reductions.split_rows,
}


def lower(kernel: Kernel, variant: Variant) -> str:
    frame = CudaFrame(kernel, variant)
    frame.emit(*arguments.declaration(kernel), *accumulators.declarations(kernel))
    _WRITERS[variant.style](frame)
    code = "\n".join(frame.lines)
    index = f"typedef {'i64' if variant.long_index else 'i32'} Index;"
    return f"{prelude.TYPES}{index}\n{prelude.helpers_for(code)}\n\n{code}\n"
