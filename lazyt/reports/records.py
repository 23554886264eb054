"""What `explain` finds out. These hold text and numbers only, so they keep no array alive."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lazyt.reports.notation import PictureStep


@dataclass(frozen=True)
class ArrayReport:
    name: str  # "in0", "tmp0" or "out0"
    form: str  # its dtype and shape
    note: str = ""  # why it is stored, or where it came from


@dataclass(frozen=True)
class KernelReport:
    schedule: str
    extents: tuple[int, ...]
    lines: tuple[str, ...]  # what it computes, as assignments
    bytes_read: int
    bytes_written: int
    unfused_kernels: int  # these three are for the same work inside `unfused`
    unfused_bytes_read: int
    unfused_bytes_written: int
    cuts: tuple[str, ...]  # why each temporary that it writes is not fused into its readers
    source: str = field(repr=False)
    steps: tuple[PictureStep, ...] = field(repr=False)
    _load: Callable[[], tuple[Any, ...]] | None = field(default=None, repr=False, compare=False)
    tiling: str = ""  # if it takes turns with other kernels

    @property
    def raw_kernels(self) -> tuple[Any, ...]:
        """The `cupy.RawKernel`s that a GPU launches for it, compiled now if need be. The CPU has none."""
        return self._load() if self._load else ()

    @property
    def loop(self) -> str:
        return f"{self.schedule} over {' x '.join(map(str, self.extents))}"

    def __str__(self) -> str:
        heading = f"{self.loop}; reads {self.bytes_read:,} bytes, writes {self.bytes_written:,}"
        if self.unfused_kernels > 1:
            heading += (
                f" (unfused: {self.unfused_kernels} kernels read {self.unfused_bytes_read:,},"
                f" write {self.unfused_bytes_written:,})"
            )
        return "\n  ".join([heading, *self.lines, *self.cuts, *filter(None, [self.tiling])])


@dataclass(frozen=True)
class LibraryReport:
    """A pending operation that has no kernel."""

    op: str
    signature: str  # with its operands' dtypes and shapes
    reads: tuple[str, ...]
    result: str
    reason: str = "only a library computes it"

    def __str__(self) -> str:
        return f"{self.signature}, as {self.reason}\n  {self.result} = {self.op}({', '.join(self.reads)})"
