"""Maps over the inside of a grid, run as one line for each plane that bridges the gaps between its rows.

On short rows, finding each row and finishing it with a partial step takes as long as the arithmetic.
What is computed in a gap is masked from the stores. A gap is shorter than a page, so it can be read.
"""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from lazyt.ir.kernel import Kernel, Launch, Schedule, StrideClass
from lazyt.lower_cpu import geometry
from lazyt.lower_cpu.builder import Type, Value
from lazyt.lower_cpu.target import Target

if TYPE_CHECKING:
    from lazyt.lower_cpu.frame import Frame

_LONGEST_ROW, _LONGEST_LINE = 1 << 10, 1 << 22  # elements
_INVERSE_BITS = 40  # which divides exactly within those lengths
_IN_ROWS, _FIXED = (StrideClass.ANY, StrideClass.UNIT), (StrideClass.ZERO, StrideClass.ZERO)


def can_bridge(kernel: Kernel, target: Target) -> bool:
    """Without AVX-512, masked stores are slow or missing."""
    return (
        target.avx512
        and kernel.schedule is Schedule.MAP
        and all(each.steps[-2:] == _IN_ROWS for each in kernel.operands[kernel.input_count :])
        and all(
            each.steps[-2:] in (_IN_ROWS, _FIXED) and not (each.gathered or each.is_index)
            for each in kernel.operands
        )
    )


class Bridge(NamedTuple):
    launch: Launch  # with one row in each plane
    rows: int  # the true ones, in each plane
    length: int
    period: int  # elements from one of the true rows to the next
    pattern: np.ndarray  # true within a row, for a period and a step more

    def moved(self, position: Any) -> Any:
        """Where the element with that flattened position is in `launch`."""
        plane, row = divmod(position // self.length, self.rows)
        return plane * self.launch.extents[-1] + row * self.period + position % self.length

    def applied(self, settings: geometry.Settings) -> geometry.Settings:
        return settings._replace(
            streaming=False,
            pattern=self.pattern.ctypes.data,
            period=self.period,
            inverse_period=geometry.ceil_div(1 << _INVERSE_BITS, self.period),
        )


def bridge_for(launch: Launch, target: Target) -> Bridge | None:
    """If all operands' rows are equally far apart, and the gaps cost less than the partial steps would."""
    if not can_bridge(launch.kernel, target):
        return None
    *planes, rows, length = launch.extents
    periods = {
        divmod(reference.strides[-2], operand.dtype.itemsize)
        for operand, reference in zip(launch.kernel.operands, launch.operands, strict=True)
        if operand.steps[-2:] == _IN_ROWS
    }
    (period, remainder), lanes = periods.pop(), geometry.lanes(launch.kernel, target)
    longest = min(_LONGEST_ROW, geometry.ceil_div(length, lanes) * lanes + length // 8)
    if periods or remainder or not length <= period <= longest or rows * period > _LONGEST_LINE:
        return None
    bridged = launch._replace(extents=(*planes, 1, (rows - 1) * period + length))
    return Bridge(bridged, rows, length, period, np.arange(period + lanes) % period < length)


def within_rows(frame: "Frame", index: Value) -> Value:
    """The mask of the step that starts at `index`."""
    builder, row = frame.builder, index * frame.setting("inverse_period") >> _INVERSE_BITS
    place = frame.setting("pattern") + index - row * frame.setting("period")
    return builder.load(Type("i8", frame.lanes), place.cast("inttoptr", "ptr")).ne(0)
