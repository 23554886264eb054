"""How a launch is spread over blocks and threads.

Nothing here depends on the card, so neither do the bits of a sum.
"""

from collections.abc import Sequence
from math import gcd, prod
from typing import NamedTuple

from lazyt.ir.body import is_sequential
from lazyt.ir.kernel import Kernel, Launch, StrideClass, passes
from lazyt.ir.layout import byte_range
from lazyt.ir.scatters import GRAIN
from lazyt.lower_cuda import variants
from lazyt.lower_cuda.variants import MAP_THREADS, MAX_HOLDING_TEAM, TEAM_THREADS, Style, Variant

WARP = 32
MAX_BLOCKS = (1 << 31) - 1
SHORT_INDEX_LIMIT = (1 << 31) - (1 << 20)  # leaves room for the positions just past the end
SLOT_BYTES = 16  # of a reduction's state in scratch memory

NARROWEST_TILE = 16  # a shorter axis would leave most of a tile's threads idle
PLENTY_OF_THREADS = 1 << 19  # about twice what the largest cards run at once
FEW_BLOCKS = 512
SPLIT_BLOCKS = 2048
SMALLEST_SPLIT = 1 << 16  # elements; below this a second launch costs more than it saves


class GridSettings(NamedTuple):
    """The numbers that kernels read, beside extents and strides."""

    size: int
    kept: int  # positions on the kept axes
    length: int  # positions on the reduced axes
    team: int = 1  # threads that share a row, a power of two
    teams: int = 1  # in a block
    shift: int = 0  # log2 of whichever of those two runs fastest through a block's threads
    parts: int = 1  # of a row, in a split
    part_length: int = 0
    merge_shift: int = 0  # log2 of the threads that merge one row's parts
    blocks_across: int = 1  # tiles along the last axis, or blocks for one part of all the rows
    blocks_down: int = 1  # tiles along the last axis but one


DIVISORS = ("blocks_across", "blocks_down")


class LaunchGrid(NamedTuple):
    entry: str
    blocks: int
    threads: int


class Geometry(NamedTuple):
    variant: Variant
    settings: GridSettings
    grids: tuple[LaunchGrid, ...]  # to launch in this order
    scratch_bytes: int = 0


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def _power_of_two(at_least: int) -> int:
    return 1 << (at_least - 1).bit_length()


def _log2(power_of_two: int) -> int:
    return power_of_two.bit_length() - 1


def has_tail(kernel: Kernel, style: Style) -> bool:
    """Whether the code copes with a fast axis that is not a whole number of groups of lanes."""
    if style is Style.FLAT:
        return kernel.rank == 1 + kernel.folded
    if variants.by_columns(kernel):
        return kernel.kept_rank == 1 and variants.lanes_share_loads(kernel)
    return kernel.reduced_rank == 1 and style is not Style.HELD


def _lanes(launch: Launch, style: Style) -> int:
    """The widest for which every group is whole."""
    kernel, extents = launch.kernel, launch.extents
    lanes = variants.widest_lanes(kernel, style)
    if not has_tail(kernel, style):
        lanes = gcd(lanes, prod(extents[-2:]) if kernel.folded else extents[kernel.fast_axis])
    return gcd(lanes, extents[-2]) if style is Style.TILES else lanes


def _variant(launch: Launch, style: Style, addresses: Sequence[int]) -> Variant:
    kernel, lanes, long_index = launch.kernel, _lanes(launch, style), _needs_long_index(launch)
    packed, unaligned = variants.packed(kernel, style), []
    for number, axis in packed.items():
        operand, (_, offset, strides) = kernel.operands[number], launch.operands[number]
        edge = addresses[number] + offset + operand.dtype.itemsize * (operand.steps[axis] is StrideClass.BACK)
        others = (*strides[: axis - kernel.folded], *strides[axis + 1 :])
        if any(distance % (lanes * operand.dtype.itemsize) for distance in (edge, *others)):
            unaligned.append(number)
    if packed and len(unaligned) == len(packed):  # single elements fall together best with one lane
        return Variant(style, 1, long_index)
    return Variant(style, lanes, long_index, tuple(unaligned))


def _needs_long_index(launch: Launch) -> bool:
    reach = prod(launch.extents)
    for operand, reference in zip(launch.kernel.operands, launch.operands, strict=True):
        low, high = byte_range(launch.extents, reference.strides, operand.dtype.itemsize)
        reach = max(reach, (high - low) // operand.dtype.itemsize)
    return reach >= SHORT_INDEX_LIMIT


def arrange(launch: Launch, addresses: Sequence[int]) -> Geometry:
    """Only the alignment of the operands' `addresses` matters."""
    kernel, extents = launch.kernel, launch.extents
    kept = prod(extents[: kernel.kept_rank])
    sizes = GridSettings(prod(extents), kept, prod(extents) // kept)

    def variant(style: Style) -> Variant:
        return _variant(launch, style, addresses)

    if kernel.scatters:
        parts = ceil_div(sizes.size, GRAIN)
        grid = LaunchGrid("compact", ceil_div(parts * WARP, MAP_THREADS), MAP_THREADS)
        geometry = Geometry(
            Variant(Style.COMPACT, 1, _needs_long_index(launch)), sizes._replace(parts=parts), (grid,)
        )
    elif kernel.reduced_rank:
        geometry = _held(kernel, variant(Style.HELD), sizes) or _streamed(
            kernel, variant(Style.STREAMED), sizes
        )
    elif variants.typical(kernel).style is Style.TILES and min(extents[-2:]) >= NARROWEST_TILE:
        down, across = (ceil_div(extent, variants.tile_side(kernel)) for extent in extents[-2:])
        grid = LaunchGrid("map", prod(extents[:-2]) * down * across, TEAM_THREADS)
        geometry = Geometry(
            variant(Style.TILES), sizes._replace(blocks_across=across, blocks_down=down), (grid,)
        )
    else:
        flat = variant(Style.FLAT)
        per_block = MAP_THREADS * flat.lanes * variants.groups(kernel, flat)
        geometry = Geometry(flat, sizes, (LaunchGrid("map", ceil_div(sizes.size, per_block), MAP_THREADS),))
    if any(grid.blocks > MAX_BLOCKS for grid in geometry.grids):
        raise ValueError(f"a loop over {' x '.join(map(str, extents))} elements is too large for a GPU")
    return geometry


def _held(kernel: Kernel, variant: Variant, sizes: GridSettings) -> Geometry | None:
    if variants.by_columns(kernel) or is_sequential(kernel.body) or len(passes(kernel)) == 1:
        return None
    team = _power_of_two(ceil_div(sizes.length, variant.lanes * variants.groups(kernel, variant)))
    if team > MAX_HOLDING_TEAM:
        return None
    # On short rows too, neighbouring threads should read whole cache lines between them.
    team = max(team, min(8, _power_of_two(ceil_div(sizes.length, 2 * variant.lanes))))
    teams = max(1, MAP_THREADS // team)
    grid = LaunchGrid("reduce", ceil_div(sizes.kept, teams), team * teams)
    return Geometry(variant, sizes._replace(team=team, teams=teams, shift=_log2(team)), (grid,))


def _streamed(kernel: Kernel, variant: Variant, sizes: GridSettings) -> Geometry:
    columns, in_order = variants.by_columns(kernel), is_sequential(kernel.body)
    units = ceil_div(sizes.kept, variant.lanes if columns else 1)
    per_turn = variants.groups(kernel, variant) * (1 if columns else variant.lanes)
    # A warp must lie along the fast axis, so that its accesses fall together.
    largest = TEAM_THREADS // min(WARP, _power_of_two(units)) if columns else TEAM_THREADS
    team = 1 if in_order else min(largest, _power_of_two(ceil_div(sizes.length, per_turn)))
    while team > (1 if columns else WARP) and units * team > PLENTY_OF_THREADS:
        team //= 2
    teams = TEAM_THREADS // team
    blocks = ceil_div(units, teams)
    settings = sizes._replace(team=team, teams=teams, shift=_log2(teams if columns else team))

    parts = min(SPLIT_BLOCKS // blocks, sizes.length // (2 * team * per_turn))
    if in_order or parts < 2 or blocks >= FEW_BLOCKS or sizes.size < SMALLEST_SPLIT:
        return Geometry(variant, settings, (LaunchGrid("reduce", blocks, TEAM_THREADS),))
    part_length = ceil_div(sizes.length, parts * team * per_turn) * team * per_turn
    parts = ceil_div(sizes.length, part_length)
    mergers = min(TEAM_THREADS, _power_of_two(ceil_div(parts, 2)))
    grids = []
    for number, each in enumerate(passes(kernel)):
        grids.append(LaunchGrid(f"pass{number}", blocks * parts, TEAM_THREADS))
        if each.reductions:
            grids.append(
                LaunchGrid(f"merge{number}", ceil_div(sizes.kept * mergers, TEAM_THREADS), TEAM_THREADS)
            )
    states = sum(instruction.op == "reduce" for instruction in kernel.body) * sizes.kept * (parts + 1)
    return Geometry(
        variant._replace(style=Style.SPLIT),
        settings._replace(
            parts=parts, part_length=part_length, merge_shift=_log2(mergers), blocks_across=blocks
        ),
        tuple(grids),
        states * SLOT_BYTES,
    )
