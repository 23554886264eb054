"""A plan as a picture, drawn by Graphviz.

All text lies on a filled shape and the arrows are mid-grey, so it reads on light and dark pages alike.
"""

from collections.abc import Sequence
from textwrap import wrap
from typing import Any

from lazyt.reports.records import ArrayReport, KernelReport, LibraryReport

FORMATS = ("svg", "png", "pdf", "dot")

_TEXT = {"fontname": "Helvetica,Arial,sans-serif", "fontsize": "12", "fontcolor": "#1f2328"}
_KERNEL = {"style": "rounded,filled", "fillcolor": "#ddebfb", "color": "#4a86c8", "margin": "12"}
_STEP = {"style": "rounded,filled", "fillcolor": "#ffffff", "color": "#4a86c8", "width": "0.45"}
_LIBRARY = {"style": "rounded,filled", "fillcolor": "#ecdffb", "color": "#8a63c4"}
_PORTS = {2: ("nw", "ne"), 3: ("nw", "n", "ne")}  # arrows arrive in the operands' order; "_" is anywhere
_ARRAYS = {
    "in": {"fillcolor": "#eef0f2", "color": "#7d8590"},
    "tmp": {"fillcolor": "#fff1cc", "color": "#c69026"},
    "out": {"fillcolor": "#d9f4df", "color": "#3f9a55"},
}


class GraphvizMissingError(ImportError):
    """A picture was asked for, and Graphviz is not installed."""


def drawn(stages: Sequence[KernelReport | LibraryReport], arrays: Sequence[ArrayReport], kind: str) -> bytes:
    if kind not in FORMATS:
        raise ValueError(f"a picture's name must end in one of .{', .'.join(FORMATS)}, not {'.' + kind!r}")
    try:
        import graphviz
    except ImportError as error:
        raise GraphvizMissingError(
            "A picture needs the Python package graphviz: run `pip install graphviz`. "
            "It also needs Graphviz's `dot` program."
        ) from error
    graph = graphviz.Digraph(
        "plan",
        graph_attr={"rankdir": "TB", "bgcolor": "transparent", "nodesep": "0.3", "ranksep": "0.28", **_TEXT},
        node_attr={"shape": "box", "style": "filled", "height": "0.3", "margin": "0.12,0.05", **_TEXT},
        edge_attr={"color": "#7d8590", "arrowsize": "0.7", "penwidth": "1.2"},
    )
    _add_plan(graph, stages, arrays)
    try:
        return graph.source.encode() if kind == "dot" else graph.pipe(format=kind)
    except graphviz.ExecutableNotFound as error:
        raise GraphvizMissingError(
            "A picture needs Graphviz's `dot` program on the PATH: run `apt-get install graphviz`, "
            "`brew install graphviz` or `conda install graphviz`."
        ) from error


def _text(*lines: str, end: str = r"\n") -> str:
    """DOT would read backslashes and entities. Ending each line also keeps "<...>" from being HTML."""
    return "".join(line.replace("\\", "\\\\").replace("&", "&amp;") + end for line in lines)


def _size(nbytes: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if nbytes < 999.5 or unit == "TB":
            break
        nbytes /= 1000
    return f"{nbytes:.3g} {unit}"


def _add_plan(
    graph: Any, stages: Sequence[KernelReport | LibraryReport], arrays: Sequence[ArrayReport]
) -> None:
    if not stages:
        graph.node("nothing", _text("nothing to compute"), **_ARRAYS["in"])
    for array in arrays:
        label = _text(f"{array.name}: {array.form}", *wrap(array.note.removeprefix("is "), 34))
        graph.node(array.name, label, **_ARRAYS[array.name.rstrip("0123456789")])
    for number, kernel in enumerate((each for each in stages if isinstance(each, KernelReport)), 1):
        _add_kernel(graph, number, kernel)
    names = {array.name for array in arrays}
    for call in (each for each in stages if isinstance(each, LibraryReport)):
        box = f"call_{call.result}"
        graph.node(box, _text(f"library call: {call.op}", call.reason), **_LIBRARY)
        graph.edges([*((name, box) for name in call.reads if name in names), (box, call.result)])


def _add_kernel(graph: Any, number: int, kernel: KernelReport) -> None:
    heading = [
        f"kernel {number}: {kernel.loop}",
        f"reads {_size(kernel.bytes_read)}, writes {_size(kernel.bytes_written)}",
    ]
    if kernel.unfused_kernels > 1:
        heading.append(
            f"unfused: {_size(kernel.unfused_bytes_read)} and {_size(kernel.unfused_bytes_written)}"
        )
    boxes = [f"kernel{number}_{position}" for position in range(len(kernel.steps))]
    with graph.subgraph(name=f"cluster_{number}") as cluster:
        # As a node, the heading is something that arrows go round. They would cross a cluster's label.
        cluster.attr(**_KERNEL)
        cluster.node(f"kernel{number}", _text(*heading, end=r"\l"), shape="plaintext", style="", margin="0")
        for box, step in zip(boxes, kernel.steps, strict=True):
            cluster.node(box, _text(step.label), **_STEP)
    for box, step in zip(boxes, kernel.steps, strict=True):
        ports = _PORTS.get(len(step.reads), "_" * len(step.reads))
        for read, port in zip(step.reads, ports, strict=True):
            graph.edge(boxes[read] if isinstance(read, int) else read, box, headport=port)
        if step.stored_as:
            graph.edge(box, step.stored_as)
