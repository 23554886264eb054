"""What `explain` finds out about a function. These hold text and numbers only."""

from dataclasses import dataclass
from itertools import groupby

from lazyt.reports.table import cut, wrapped
from lazyt.reports.wording import counted, file_name, printable
from lazyt.runtime.timing import SourceLine


@dataclass(frozen=True)
class RegionReport:
    """A run of operations that can be fused as one, and the boundary after it."""

    file: str
    line: int
    last_line: int
    source: str  # of the first line, if there is any
    operations: int  # on arrays; 0 where a boundary has none before it
    elements: int  # of the largest array
    inlined: tuple[SourceLine, ...]  # the lines of helpers that are part of it
    fuses: bool  # now, or when compiling has been repaid
    verdict: str
    boundary_line: int
    boundary: str  # why it ends
    tiling: tuple[str, ...] = ()  # of the kernels that take turns, to stay in the cache

    def _text(self) -> list[str]:
        """A heading, and the lines beneath it."""
        place = f"{file_name(self.file)}:{self.line}" + f"-{self.last_line}" * (self.last_line > self.line)
        notes = []
        if self.operations:
            notes.append(f"{counted(self.operations, 'operation')} on {counted(self.elements, 'element')}")
        if self.verdict:
            notes = [", ".join([*notes, self.verdict])]
        notes += self.tiling
        for file, lines in groupby(self.inlined, lambda each: each.file):
            notes.append(f"inlines {file_name(file)}:{', '.join(str(each.line) for each in lines)}")
        notes.append(f"ends on line {self.boundary_line}: {self.boundary}" if self.verdict else self.boundary)
        heading = cut(f"{place}  {printable(self.source)}".rstrip())
        return [heading, *(line for note in notes for line in wrapped(note, "  "))]


@dataclass(frozen=True, repr=False)
class FunctionExplanation:
    """The regions of one call of a function, and of its helpers. Printed, it lists them."""

    regions: tuple[RegionReport, ...]  # by file and line
    obstacles: tuple[str, ...]  # what kept statements from being looked at

    def __repr__(self) -> str:
        parts = [line for each in self.obstacles for line in wrapped(each)]
        for heading, texts in groupby((each._text() for each in self.regions), lambda text: text[0]):
            parts += [heading, *(line for text in texts for line in text[1:])]
        return "\n".join(parts) or "no region: the function has no array work"
