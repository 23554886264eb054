"""What `costs.py` estimates for arithmetic, for the steps that index by arrays and masks."""

from collections.abc import Callable
from typing import Any

from lazyt.ir.node import GATHER, Form, Node
from lazyt.ir.scatters import ASSIGN
from lazyt.tensor.selections import WIDE_ROW
from lazyt.transforms.fused.costs import PER_CALL, Work, per_byte

# Nanoseconds for each element: in NumPy, and in a kernel.
_GATHER, _ASSIGN, _UPDATE = (1.0, 0.8), (1.5, 1.7), (1.6, 1.5)
_PER_ROW, _SLOW_UPDATE = 8, 20  # in NumPy; `ufunc.at` is quick only on vectors of one dtype
_UNSIZED = {"bincount": (1.5, 0.9), "compact": (0, 0.4), "histogram": (9, 2.5), "nonzero": (0.7, 0.7)}
_SLOW_NONZERO = 4  # of numbers, or over several axes
_CHOSEN_SHARE = 0.3  # of a mask, for want of its values
_CHECKING = 4000
_WORTH_THREADS = 1 << 23  # updates; fewer are no reason to give up NumPy's order, and so to compile at once
DECIDING = 1.5e5  # a length, between two kernels


def compaction(form: Form) -> float:
    return DECIDING + _UNSIZED["compact"][1] * form.size


def unsized_work(function: Callable[..., Any], forms: list[Form]) -> Work:
    """`forms` are those of the arrays that it is given, the values first."""
    name, (values, *others) = function.__name__, forms
    theirs, ours = _UNSIZED[name if name in _UNSIZED else "nonzero"]
    if name not in ("bincount", "compact", "histogram") and (
        values.dtype.kind != "b" or len(values.shape) > 1
    ):
        theirs = _SLOW_NONZERO
    is_weighted = name != "compact" and any(each.shape for each in others)
    numpy = PER_CALL + (theirs + is_weighted) * values.size
    return Work(numpy, DECIDING + ours * values.size, values.size, not is_weighted, True, 0, is_unsized=True)


def work_with_indices(function: Callable[..., Any], nodes: list[Node], forms: list[Form]) -> Work | None:
    """None for other steps. `nodes` is the step's graph, and `forms` are those of its arrays."""
    name = getattr(function, "__name__", "")
    if name == "select":
        return _selection(forms[0], forms[-1])
    if name == "reduce_selection":
        return _reduction(forms[0], forms[-1], nodes[0].form)
    if scatter := next((node for node in nodes if node.form.scatters), None):
        return _scatter(scatter, forms)
    if name in ("getitem", "take", "take_along_axis") and nodes and nodes[0].form.kind is GATHER:
        return _gather(nodes[0])
    return None


def _selection(whole: Form, mask: Form) -> Work:
    rows = mask.size + 0.02 * whole.nbytes if whole.size > mask.size else 0
    return Work(PER_CALL + mask.size + rows, 0, 0, True, False, 0)


def _reduction(whole: Form, mask: Form, result: Form) -> Work:
    """As a library step it has `np.compress`, which is several times as quick as indexing."""
    per_row = 2 * _PER_ROW * mask.size * bool(result.shape)
    numpy = 6000 + _CHOSEN_SHARE * (whole.nbytes * per_byte(whole.nbytes) + per_row)
    if whole.nbytes >= WIDE_ROW * mask.size:  # a kernel would read every row, so leave it to the library
        return Work(numpy, 0, 0, False, True, 0, as_library=mask.size)
    is_exact = whole.dtype.kind in "biu" and result.dtype.kind in "biu"
    return Work(numpy, 0.1 * whole.size, mask.size, is_exact, True, 0, as_library=0.4 * mask.size)


def _gather(node: Node) -> Work:
    form, indices = node.form, [each.form for each in node.args[1:]]
    count = max(each.size for each in indices)
    per_index = _PER_ROW if form.size > count else _GATHER[0] * len(indices) ** 2
    numpy = 2 * PER_CALL + per_index * count + form.nbytes * per_byte(form.nbytes) / 2
    ours = _CHECKING + count * (_GATHER[1] * len(indices) if form.size == count else _PER_ROW / 2)
    return Work(numpy, ours, form.size, True, False, 0)


def _scatter(node: Node, forms: list[Form]) -> Work:
    form, count = node.form, node.args[0].form.size
    theirs, ours = _ASSIGN if form.op == ASSIGN else _UPDATE
    is_simple = len(forms[0].shape) == 1 and node.args[1].form.dtype is forms[0].dtype
    if not is_simple:
        theirs = 2 * theirs if form.op == ASSIGN else _SLOW_UPDATE
    is_rounded = form.dtype.kind == "f" and form.op != ASSIGN
    in_order = is_rounded and form.op not in ("max", "min")  # which may choose the other of two zeros
    is_exact = not is_rounded or (in_order and count < _WORTH_THREADS)
    written = form.dtype.itemsize * min(count, form.size)
    return Work(
        4 * PER_CALL + theirs * count, _CHECKING + ours * count, count, is_exact, False, written, in_order
    )
