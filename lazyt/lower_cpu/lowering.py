"""A kernel as a module of LLVM IR."""

from lazyt.ir.kernel import Kernel, Schedule
from lazyt.lower_cpu import columns, geometry, maps, rows, scatters
from lazyt.lower_cpu.builder import I64, PTR, Builder
from lazyt.lower_cpu.frame import Frame, fence
from lazyt.lower_cpu.target import Target

# `units` runs a range of units, `finish` follows the last of them, and `whole` does both alone.
SYMBOLS = ("units", "finish", "whole")


def lower(kernel: Kernel, target: Target) -> str:
    builder = Builder(target)
    reducer = columns if geometry.by_columns(kernel) else rows
    if kernel.schedule is Schedule.SCATTER:
        reducer = scatters
    has_parts = kernel.schedule in (Schedule.SPLIT, Schedule.SCATTER)
    emit_units = {Schedule.MAP: maps.plain, Schedule.TILED: maps.tiled}.get(kernel.schedule, reducer.units)
    with builder.function("units", [PTR, I64, I64]) as (arguments, first, last):
        frame = Frame(builder, kernel, arguments)
        emit_units(frame, first, last)
        with builder.when(frame.setting("streaming").ne(0)):
            fence(builder)
    with builder.function("finish", [PTR], is_trivial=not has_parts) as (arguments,):
        if has_parts:
            reducer.finish(Frame(builder, kernel, arguments))
    with builder.function("whole", [PTR], is_trivial=True) as (arguments,):
        settings = builder.load(PTR, arguments)
        count = builder.load(I64, builder.offset(settings, 8 * geometry.Settings._fields.index("units")))
        builder.do(f"call void @units({arguments}, i64 0, {count})")
        builder.do(f"call void @finish({arguments})")
    return builder.source()
