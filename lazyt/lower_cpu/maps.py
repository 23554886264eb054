"""The map and tiled map schedules."""

from lazyt.ir.kernel import StrideClass
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.builder import Value
from lazyt.lower_cpu.frame import Frame, Pointers
from lazyt.lower_cpu.memory import Cursor
from lazyt.lower_cpu.sweep import Sweep

_MOST_INTERLEAVED = 4  # columns; the shuffles grow with their square


def plain(frame: Frame, first: Value, last: Value) -> None:
    """A unit is one element."""
    known = frame.constants()
    with frame.lines(frame.origin, range(frame.kernel.rank), first, last) as line:
        sweep = Sweep(frame, frame.kernel.outputs)
        sweep.run(frame.cursors(line.pointers), known, line.start, line.stop, frame.zero, [])


def tiled(frame: Frame, first: Value, last: Value) -> None:
    """A unit is a tile of the last two axes. Staged operands are first copied to match the others."""
    builder, kernel, known = frame.builder, frame.kernel, frame.constants()
    row_axis, column_axis = kernel.rank - 2, kernel.rank - 1
    most_rows, most_columns = geometry.map_tile(kernel)
    # The padding keeps a tile's rows out of each other's cache sets.
    padding = 0 if kernel.folded else 16
    pitch = frame.extents[column_axis] if kernel.folded else frame.zero.like(most_columns + padding)
    tiles = {
        number: builder.stack(most_rows * (most_columns + padding) * operand.dtype.itemsize)
        for number, operand in enumerate(kernel.operands)
        if operand.staged
    }
    down = frame.ceil_div(frame.extents[row_axis], most_rows)
    across = frame.ceil_div(frame.extents[column_axis], most_columns)

    with builder.loop(first, last) as unit:
        rest, column = (unit.index, frame.zero) if kernel.folded else frame.divmod(unit.index, across)
        plane, row = frame.divmod(rest, down) if row_axis else (frame.zero, rest)
        row, column = row * most_rows, column * most_columns
        pointers = frame.located(frame.origin, range(row_axis), plane)
        pointers = frame.moved(frame.moved(pointers, row_axis, row), column_axis, column)
        rows = frame.least(frame.extents[row_axis] - row, most_rows)
        columns = frame.least(frame.extents[column_axis] - column, most_columns)

        for number, tile in tiles.items():
            if not kernel.folded:
                _transpose(frame, pointers, number, tile, pitch, rows, columns)
            elif kernel.operands[number].steps[row_axis] is StrideClass.ZERO:  # one copy serves a plane
                with builder.when(unit.index.eq(first) | row.eq(0)):
                    _copy(frame, pointers, number, tile, pitch, (frame.zero, rows), (frame.zero, columns))
            else:
                done = _interleave(frame, pointers, number, tile, rows)
                _copy(frame, pointers, number, tile, pitch, (done, rows), (frame.zero, columns))

        with builder.loop(0, 1 if kernel.folded else rows) as line:
            cursors = frame.cursors(frame.moved(pointers, row_axis, line.index))
            for number, tile in tiles.items():
                operand = kernel.operands[number]._replace(swapped=False, is_index=False)
                size = frame.zero.like(operand.dtype.itemsize)
                cursors[number] = Cursor(
                    operand, builder.offset(tile, line.index * pitch * size), size, StrideClass.UNIT
                )
            length = rows * columns if kernel.folded else columns
            Sweep(frame, kernel.outputs).run(cursors, known, frame.zero, length, frame.zero, [])


def _copy(
    frame: Frame,
    pointers: Pointers,
    number: int,
    tile: Value,
    pitch: Value,
    rows: tuple[Value, Value],
    columns: tuple[Value, Value],
) -> None:
    builder, size, rank = frame.builder, frame.kernel.operands[number].dtype.itemsize, frame.kernel.rank
    with builder.loop(*rows) as row:
        source = frame.cursor(frame.moved(pointers, rank - 2, row.index), number, rank - 1)
        start = builder.offset(tile, row.index * pitch * size)
        with builder.loop(*columns) as column:
            builder.store(source.load(column.index, 1), builder.offset(start, column.index * size))


def _interleave(frame: Frame, pointers: Pointers, number: int, tile: Value, rows: Value) -> Value:
    """Stage a folded tile from vectors down its columns, as far as they are whole. Gives how far that is."""
    builder, kernel, operand = frame.builder, frame.kernel, frame.kernel.operands[number]
    extent, size, repeats = kernel.short_extent, operand.dtype.itemsize, operand.steps[-1] is StrideClass.ZERO
    if not extent or (extent > _MOST_INTERLEAVED and not repeats):
        return frame.zero
    lanes = builder.target.vector_bytes // size
    columns = [
        frame.cursor(frame.moved(pointers, kernel.rank - 1, frame.zero.like(column)), number, kernel.rank - 2)
        for column in range(1 if repeats else extent)
    ]
    with builder.loop(0, rows - (lanes - 1), lanes) as row:
        vectors = [column.load(row.index, lanes) for column in columns]
        start = builder.offset(tile, row.index * (extent * size))
        for first in range(0, extent * lanes, lanes):
            picks = [(at % len(vectors), at // extent) for at in range(first, first + lanes)]
            builder.store(builder.picked(vectors, picks), builder.offset(start, first * size))
    return row.index


def _transpose(
    frame: Frame, pointers: Pointers, number: int, tile: Value, pitch: Value, rows: Value, columns: Value
) -> None:
    """Stage an operand that is contiguous down the tile's columns, in square blocks."""
    builder, operand, rank = frame.builder, frame.kernel.operands[number], frame.kernel.rank
    size = operand.dtype.itemsize
    side = max(4, min(8, 16 // size))
    whole_rows, whole_columns = rows & -side, columns & -side
    # Each column is a few cache lines in a page of its own, which the processor cannot foresee.
    per_line, ahead = 64 // size, frame.strides[number][-1] * geometry.COLUMNS_AHEAD
    prefetched_rows = builder.select(frame.setting("streaming").eq(0), frame.zero, rows + per_line)
    with builder.loop(0, whole_columns, side) as column:
        sources = [
            frame.cursor(frame.moved(pointers, rank - 1, column.index + n), number, rank - 2)
            for n in range(side)
        ]
        with builder.loop(0, prefetched_rows, per_line) as row:
            for source in sources:
                source.prefetch(row.index, 1, ahead)
        with builder.loop(0, whole_rows, side) as row:
            vectors = [source.load(row.index, side) for source in sources]
            for _ in range(side.bit_length() - 1):  # each round interleaves vector n with vector n + side / 2
                vectors = [
                    builder.shuffle(a, [start + lane // 2 + lane % 2 * side for lane in range(side)], b)
                    for a, b in zip(vectors, vectors[side // 2 :], strict=False)
                    for start in (0, side // 2)
                ]
            for n, vector in enumerate(vectors):
                builder.store(vector, builder.offset(tile, ((row.index + n) * pitch + column.index) * size))
    _copy(frame, pointers, number, tile, pitch, (frame.zero, whole_rows), (whole_columns, columns))
    _copy(frame, pointers, number, tile, pitch, (whole_rows, rows), (frame.zero, columns))
