"""The few ways in which one `Kernel` is compiled, and how much work each gives a thread."""

from enum import Enum
from typing import NamedTuple

from lazyt.ir.body import cost, is_sequential
from lazyt.ir.dtypes import FLOAT64
from lazyt.ir.kernel import Kernel, Schedule, StrideClass, is_per_row

MAP_THREADS = 128
TEAM_THREADS = 256  # in a block of a tiled map or a reduction
MAX_HOLDING_TEAM = 512

ACCESS_BYTES = 16
SHARED_BYTES = 48 << 10
MAX_UNROLLED_COST = 1024  # a body's cost times its copies; compile time grows with it
POLYNOMIAL_COST = 16  # in the op table's units; the least of a math function
MAX_FETCHED_WORDS = 64  # registers for elements that are loaded ahead of their use


class Style(Enum):
    FLAT = "flat"  # a map over the flattened positions
    TILES = "tiles"  # a map that transposes some inputs through shared memory
    STREAMED = "streamed"  # a team of threads reads its row from memory in each pass
    HELD = "held"  # the team keeps its row in registers between passes
    SPLIT = "split"  # several teams share a row: a launch for each pass, and one to merge its parts
    COMPACT = "compact"  # the only scatter here: a warp packs the chosen elements of a part


class Variant(NamedTuple):
    style: Style
    lanes: int  # neighbouring elements that a thread takes together
    long_index: bool = False
    unaligned: tuple[int, ...] = ()  # the operands whose lanes are adjacent, but must be accessed one by one


def by_columns(kernel: Kernel) -> bool:
    return kernel.reduced_rank > 0 and kernel.fast_axis < kernel.kept_rank


def is_swept(kernel: Kernel, operand: int) -> bool:
    """Whether an operand is accessed in the innermost loop, and not once per row."""
    return not kernel.reduced_rank or kernel.per_element(operand)


def is_cached(kernel: Kernel, operand: int) -> bool:
    """Whether a broadcast keeps an operand in the cache, so that loading it early is not worth registers."""
    kept = [step is StrideClass.ZERO for step in kernel.operands[operand].steps[: kernel.kept_rank]]
    return any(kept) and (all(kept) or not kernel.reduced_rank)


def transposed(kernel: Kernel) -> list[int]:
    """The inputs that tiles pass through shared memory: as many of the staged ones as fit."""
    chosen, room = [], SHARED_BYTES // (32 * 33)
    for number, operand in enumerate(kernel.operands):
        if operand.staged and not operand.is_index and operand.dtype.itemsize <= room:
            chosen.append(number)
            room -= operand.dtype.itemsize
    return chosen


def packed(kernel: Kernel, style: Style) -> dict[int, int]:
    """The operands whose lanes are one access, each with the axis along which the lanes lie."""
    crossing = transposed(kernel) if style is Style.TILES else []
    axes = {}
    for number, operand in enumerate(kernel.operands):
        axis = kernel.fast_axis - (number in crossing)
        is_contiguous = operand.steps[axis] in (StrideClass.UNIT, StrideClass.BACK) and not (
            kernel.folded and operand.staged
        )
        if is_contiguous and is_swept(kernel, number) and not (operand.is_index or operand.gathered):
            axes[number] = axis
    return axes


def lanes_share_loads(kernel: Kernel) -> bool:
    """Whether neighbouring columns read the very same elements, as in a table of distances."""
    return by_columns(kernel) and all(
        operand.steps[kernel.fast_axis] is StrideClass.ZERO or not is_swept(kernel, number)
        for number, operand in enumerate(kernel.operands)
    )


def lanes_go_in_step(kernel: Kernel) -> bool:
    """Each float64 coefficient takes two instructions to load, which neighbouring polynomials can share."""
    has_polynomial = any(each.dtype is FLOAT64 and cost(each) >= POLYNOMIAL_COST for each in kernel.body)
    return has_polynomial and not kernel.reduced_rank


def _element_cost(kernel: Kernel) -> int:
    """A measure of the code for one element. CUDA inlines the slow path of its trigonometry as well."""
    return sum(
        cost(each) * (3 if each.op in ("sin", "cos", "tan") else 1)
        for value, each in enumerate(kernel.body)
        if not (kernel.reduced_rank and is_per_row(kernel, value))
    )


def widest_lanes(kernel: Kernel, style: Style) -> int:
    sizes = [kernel.operands[number].dtype.itemsize for number in packed(kernel, style)]
    lanes = ACCESS_BYTES // max(sizes) if sizes else 4 if lanes_share_loads(kernel) else 1
    if style is Style.TILES or by_columns(kernel):
        lanes = min(lanes, 4)
    while lanes > 1 and lanes * _element_cost(kernel) > MAX_UNROLLED_COST:
        lanes //= 2
    return lanes


def _fetched_sizes(kernel: Kernel) -> list[int]:
    return [
        operand.dtype.itemsize
        for number, operand in enumerate(kernel.operands[: kernel.input_count])
        if is_swept(kernel, number) and not is_cached(kernel, number) and not operand.is_index
    ]


def _affordable(kernel: Kernel, elements: int) -> int:
    """The most elements for one thread, up to that many, that registers and compile time allow."""
    words = sum(max(1, size // 4) for size in _fetched_sizes(kernel))
    while elements > 1 and (
        elements * words > MAX_FETCHED_WORDS or elements * _element_cost(kernel) > MAX_UNROLLED_COST
    ):
        elements //= 2
    return elements


def tile_side(kernel: Kernel) -> int:
    is_light = sum(kernel.operands[number].dtype.itemsize for number in transposed(kernel)) <= 4
    return 64 if is_light and _affordable(kernel, 16) == 16 else 32


def groups(kernel: Kernel, variant: Variant) -> int:
    """How many groups of lanes a thread loads before it uses any. Bandwidth needs many loads in flight."""
    style, lanes = variant.style, variant.lanes
    if style is Style.TILES:
        return tile_side(kernel) ** 2 // (TEAM_THREADS * lanes)
    widest = max(_fetched_sizes(kernel), default=4)
    if style is Style.FLAT:
        wanted = 4 if lanes == 1 else min(4, max(1, ACCESS_BYTES // (widest * lanes)))
    elif style is Style.HELD:  # many, so that a team is small and its merges cost little per element
        wanted = min(min(8 * ACCESS_BYTES // widest, 32) // lanes, 16)
    else:
        wanted = min(min(4 * ACCESS_BYTES // widest, 32) // lanes, 8)
    return max(1, _affordable(kernel, wanted * lanes) // lanes)


def typical(kernel: Kernel) -> Variant:
    """The variant for large, aligned arrays, as far as the kernel alone can tell."""
    if kernel.scatters:
        return Variant(Style.COMPACT, 1)
    if kernel.reduced_rank:
        style = Style.SPLIT if kernel.schedule is Schedule.SPLIT else Style.STREAMED
        style = Style.HELD if kernel.row_limit and not is_sequential(kernel.body) else style
    else:
        style = Style.TILES if kernel.schedule is Schedule.TILED and not kernel.folded else Style.FLAT
    return Variant(style, widest_lanes(kernel, style))
