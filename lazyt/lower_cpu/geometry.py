"""How a launch is cut into units of work, and how its arguments are laid out.

A kernel takes one pointer, to 64-bit words: the address of the launch's settings, the address of
its scratch memory, each operand's address, then each scalar. The settings are the fields of
`Settings`, the extents, each operand's offset and strides, then the spans of the gathers. Nothing
here depends on the number of threads, so neither do the bits of a sum.
"""

from collections import Counter
from math import prod
from typing import NamedTuple

from lazyt.ir.body import Instruction, LaunchConstant, cost, needed
from lazyt.ir.dtypes import BOOL, FLOAT32, FLOAT64, part_of
from lazyt.ir.kernel import Kernel, Launch, Schedule, StrideClass, is_per_row, passes
from lazyt.ir.reductions import REDUCTIONS
from lazyt.ir.scatters import Landing
from lazyt.ir.scatters import part_length as scatter_part_length
from lazyt.lower_cpu.accumulators import SUM_BLOCK, Accumulator, accumulator
from lazyt.lower_cpu.builder import Type
from lazyt.lower_cpu.scans import running
from lazyt.lower_cpu.target import Target
from lazyt.lower_cpu.vecmath import WORTH_A_CALL

LEADING_WORDS = 2

TASK_COST = 1 << 18  # cost times elements; about ten microseconds
MAP_GRAIN = 256  # elements; a map's tasks share no cache line, and have whole vectors
STREAMING_BYTES = 1 << 24  # of output, which would only evict the inputs from the cache
TILE_ROWS, TILE_COLUMNS = 64, 256  # of a tiled map, for elements of four bytes
FOLDED_ROWS = 64
COLUMN_TILE_BYTES = 1 << 14  # the state of a tile of columns, which should stay in the first cache
READ_AHEAD = 2048  # bytes to prefetch; the processor's own prefetcher stops at the end of each page
COLUMNS_AHEAD = 16  # to prefetch of a transposed operand that is too large for the cache
BAND_BYTES = 32  # of a column of a band; its rows lie on the stack
WORTH_A_BAND = 32  # in the op table's units
MOST_READ_AHEAD = 8  # inputs; more are mostly shifted views of the same memory
MOST_KEPT = 4  # loads, between the passes over a tile of columns
LONG_CHAIN, LONG_FORMULA = 24, 128  # instructions
_ADDRESS_REGISTERS = 12
_CALL_COST = 4  # to compile, of a call to a math function
MAX_PARTS = 128
MIN_PART = 1 << 15  # elements
TABLE_PADDING = 256  # bytes after a part's table, so that threads share no cache line


class Settings(NamedTuple):
    run_units: int  # the address of `units(arguments, first, last)`
    finish: int  # the address of `finish(arguments)`, which one thread calls at the end
    units: int
    units_per_task: int
    streaming: int = 0
    parts: int = 1  # of the reduced axes, in a split
    part_length: int = 0
    tile_width: int = 0  # in columns
    prefetching: int = 1  # in a map; inputs that are in the cache are quicker without
    aligning: int = 0  # whether lines begin with a partial step, so that no store spans two cache lines
    turn_bits: int = 0  # log2 of the pages that an input's prefetches take in turn
    pattern: int = 0  # this and the next two are those of a `Bridge`, if there is one
    period: int = 0
    inverse_period: int = 0


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _depth(kernel: Kernel) -> int:
    """Of the longest chain of instructions, each of which waits for the one before."""
    depths: list[int] = []
    for instruction in kernel.body:
        depths.append(1 + max([depths[arg] for arg in instruction.args], default=0))
    return max(depths)


def lanes(kernel: Kernel, target: Target) -> int:
    """A few registers' worth of the widest value, so that independent work hides latency."""
    inner = [each for number, each in enumerate(kernel.body) if not is_per_row(kernel, number)] or kernel.body
    widest = max(part_of(each.dtype).itemsize for each in inner)
    registers = 2 if kernel.reduced_rank else _registers_of_a_map(kernel)
    return min(64, registers * target.vector_bytes // widest)


def _registers_of_a_map(kernel: Kernel) -> int:
    depth, computed = _depth(kernel), sum(bool(each.args) for each in kernel.body)
    called = sum(cost(each) - _CALL_COST for each in kernel.body if each.op in WORTH_A_CALL)
    is_broad = computed >= max(LONG_FORMULA, 4 * depth, 2 * called)
    if is_broad and len(kernel.operands) <= _ADDRESS_REGISTERS:  # wider, its many values would only spill
        return 1
    # Polynomials are long chains. More of them at once is quicker, and slower to compile.
    has_chains = max(map(cost, kernel.body)) >= 16 or (depth >= LONG_CHAIN and kernel.input_count <= 4)
    return 4 if has_chains and kernel.cost - called <= 400 else 2


def accumulators(kernel: Kernel) -> dict[int, Accumulator]:
    """Of the reductions and the scans."""
    makers = {"reduce": accumulator, "scan": running}
    return {
        number: makers[op](detail, kernel.body[args[0]].dtype, dtype)
        for number, (op, dtype, args, detail) in enumerate(kernel.body)
        if op in makers
    }


def state_bytes(kernel: Kernel) -> int:
    """Of all the reductions and scans together, for one result."""
    return sum(
        Type(element).bits // 8 for each in accumulators(kernel).values() for element in each.state_elements
    )


def padded_state_bytes(kernel: Kernel) -> int:
    return ceil_div(state_bytes(kernel), 64) * 64


def entry_bytes(scatter: Instruction) -> int:
    """Of one place in a part's table."""
    elements = accumulator(scatter.detail.reduction, scatter.dtype, scatter.dtype).state_elements
    return sum(Type(element).bits // 8 for element in elements)


def _scatter_parts(launch: Launch) -> tuple[int, int]:
    """The length of a part, and the bytes of scratch memory for each."""
    kernel, size = launch.kernel, prod(launch.extents)
    longest, scratch = 0, padded_state_bytes(kernel)
    for scatter in (kernel.body[number] for _, number in kernel.scatters):
        if scatter.detail.is_sequential:
            return size, scratch
        if scatter.detail.landing is Landing.IN_PARTS:
            length = launch.scalars[kernel.body[scatter.args[2]].detail]
            assert isinstance(length, LaunchConstant)
            longest = max(longest, length.value)
            scratch += length.value * entry_bytes(scatter) + TABLE_PADDING
    return scatter_part_length(size, longest), scratch


def by_columns(kernel: Kernel) -> bool:
    return kernel.reduced_rank > 0 and kernel.fast_axis < kernel.kept_rank


def scans_by_rows(kernel: Kernel) -> bool:
    """Whether it only scans down columns whose results lie side by side."""
    steps = [kernel.operands[number].steps[kernel.fast_axis] for number, _ in kernel.outputs]
    return by_columns(kernel) and not any(kernel.stages) and all(step is StrideClass.UNIT for step in steps)


def banded_scan(kernel: Kernel) -> int | None:
    """The scan whose lanes run across a band of rows: a first one, if its order matters."""
    for number in kernel.scans[:1] if kernel.row_limit and kernel.kept_rank else ():
        _, dtype, _, name = kernel.body[number]
        # A single row of float64 keeps up with memory, and it reads and writes at once, as a band does not.
        is_slow = dtype is FLOAT32 or (dtype is FLOAT64 and kernel.cost >= WORTH_A_BAND)
        if is_slow and not (REDUCTIONS[name].beats or kernel.stages[number]):
            return number
    return None


def band_rows(kernel: Kernel, target: Target) -> int:
    scan = banded_scan(kernel)
    return 1 if scan is None else min(target.vector_bytes, BAND_BYTES) // kernel.body[scan].dtype.itemsize


def looks_rows_ahead(kernel: Kernel) -> bool:
    """Whether a row has a pass that loads little, and so is the one to fetch a later row."""
    return bool(kernel.row_limit) and (len(passes(kernel)) > 1 or banded_scan(kernel) is not None)


def read_ahead(kernel: Kernel, target: Target) -> list[int]:
    """The inputs to prefetch along their lines. Columns, and rows of several passes, have their own ways."""
    if by_columns(kernel) or looks_rows_ahead(kernel):
        return []
    if target.is_zen and kernel.rank == kernel.reduced_rank == 1:  # its own prefetcher does better alone
        return []
    streams = [
        number
        for number, operand in enumerate(kernel.operands[: kernel.input_count])
        if operand.steps[-1] is StrideClass.UNIT
        and not operand.staged
        and StrideClass.ZERO not in operand.steps[-2:]
    ]
    return streams if len(streams) <= MOST_READ_AHEAD else []


def read_rows_ahead(kernel: Kernel) -> list[int]:
    """The inputs of which columns, or rows of several passes, prefetch later rows."""
    if not by_columns(kernel) and not (looks_rows_ahead(kernel) and kernel.kept_rank):
        return []
    axis = -1 if by_columns(kernel) else kernel.kept_rank - 1
    return [
        number
        for number, operand in enumerate(kernel.operands[: kernel.input_count])
        if operand.steps[kernel.fast_axis] is StrideClass.UNIT and operand.steps[axis] is not StrideClass.ZERO
    ]


def kept_in_columns(kernel: Kernel) -> list[int]:
    """The loads at a short stride that several passes need. They are shuffled once, and kept."""
    if kernel.schedule is not Schedule.COLUMN or not kernel.short_extent:
        return []
    results = [number for number in range(len(kernel.body)) if is_per_row(kernel, number)]
    uses = Counter(number for each in passes(kernel) for number in needed(kernel.body, each.targets, results))
    loads = [(number, kernel.body[number]) for number, count in sorted(uses.items()) if count > 1]
    return [
        number
        for number, (op, dtype, _, detail) in loads
        if op == "load" and dtype is not BOOL and number not in results and kernel.operands[detail].pitch
    ][:MOST_KEPT]


def widest_column_tile(kernel: Kernel) -> int:
    kept = sum(kernel.short_extent * kernel.body[number].dtype.itemsize for number in kept_in_columns(kernel))
    return 64 * max(1, min(16, COLUMN_TILE_BYTES // (state_bytes(kernel) + kept) // 64))


def map_tile(kernel: Kernel) -> tuple[int, int]:
    """Rows and columns; a folded tile has all the columns."""
    widest = max(operand.dtype.itemsize for operand in kernel.operands if operand.staged)
    if kernel.folded:  # a small array would spend its time on filling a larger tile
        return FOLDED_ROWS * (8 if kernel.short_extent else 1), kernel.short_extent or 16
    return (TILE_ROWS, TILE_COLUMNS * 4 // max(widest, 4))


def _work(launch: Launch) -> int:
    widths = [operand.dtype.itemsize for operand in launch.kernel.operands]
    return prod(launch.extents) * (launch.kernel.cost + 2 * len(widths)) * max(widths) // 4


def is_brief(launch: Launch) -> bool:
    """Whether it ends before another Python thread could make use of the GIL."""
    return _work(launch) <= TASK_COST


def settings(launch: Launch, target: Target, run_units: int, finish: int) -> tuple[Settings, int]:
    """The settings of a launch, and the bytes of scratch memory that it needs."""
    kernel, extents = launch.kernel, launch.extents
    size, kept = prod(extents), prod(extents[: kernel.kept_rank])
    length = size // kept
    parts, part_length, tile_width, scratch = 1, length, 0, 0
    if kernel.schedule is Schedule.MAP:
        units = size
    elif kernel.schedule is Schedule.TILED:
        rows, columns = map_tile(kernel)
        units = prod(extents[:-2]) * ceil_div(extents[-2], rows) * ceil_div(extents[-1], columns)
    elif kernel.schedule is Schedule.SCATTER:
        part_length, scratch = _scatter_parts(launch)
        units = parts = ceil_div(size, part_length)
        scratch *= parts
    elif by_columns(kernel):
        columns, tile_width = extents[kernel.fast_axis], widest_column_tile(kernel)
        if kernel.schedule is Schedule.COLUMN:  # narrower tiles, until there are enough to share
            enough = 4 if scans_by_rows(kernel) else 8
            while tile_width > 64 and kept < enough * tile_width and size > MIN_PART:
                tile_width = ceil_div(tile_width, 128) * 64
        tile_width = min(tile_width, ceil_div(columns, lanes(kernel, target)) * lanes(kernel, target))
        units = kept // columns * ceil_div(columns, tile_width)
    else:
        units = kept
    if kernel.schedule is Schedule.SPLIT:
        grain = 16 * SUM_BLOCK if by_columns(kernel) else 1024
        wanted = max(1, min(size // (units * MIN_PART), MAX_PARTS // units))
        part_length = ceil_div(length, wanted * grain) * grain
        parts = ceil_div(length, part_length)
        units *= parts
        scratch = units * (tile_width or 1) * state_bytes(kernel)

    per_task = units_per_task(launch, target, units, max(1, min(_work(launch) // TASK_COST, 1024)))
    streaming = streamable_bytes(launch) >= max(STREAMING_BYTES, 1)
    return Settings(run_units, finish, units, per_task, streaming, parts, part_length, tile_width), scratch


def units_per_task(launch: Launch, target: Target, units: int, tasks: int) -> int:
    together = MAP_GRAIN if launch.kernel.schedule is Schedule.MAP else band_rows(launch.kernel, target)
    return ceil_div(units, tasks * together) * together


def streamable_bytes(launch: Launch) -> int:
    """Of the outputs that are written in lines long enough for streaming stores."""
    kernel, extents = launch.kernel, launch.extents
    axis = kernel.fast_axis if scans_by_rows(kernel) else -1
    if extents[axis] * (FOLDED_ROWS if kernel.folded else 1) < 128:
        return 0
    outputs = kernel.operands[kernel.input_count :]
    widths = (each.dtype.itemsize for each in outputs if each.steps[axis] is StrideClass.UNIT)
    return prod(extents) * sum(widths)


def settings_words(launch: Launch, chosen: Settings) -> list[int]:
    placements = (word for reference in launch.operands for word in (reference.offset, *reference.strides))
    return [*chosen, *launch.extents, *placements, *(bound for span in launch.spans for bound in span)]


def argument_letters(kernel: Kernel) -> str:
    """For `struct`, whose quickest word is `n`. A float scalar is a double, which the kernel rounds."""
    scalars = "".join({"f": "d", "i": "q"}.get(dtype.kind, "Q") for dtype in kernel.scalars)
    return "n" * len(kernel.operands) + scalars


def argument_format(kernel: Kernel) -> str:
    return "n" * LEADING_WORDS + argument_letters(kernel)
