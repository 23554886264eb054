"""Estimates of time, in nanoseconds, from shapes and dtypes alone. They decide what is compiled, and when."""

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from math import prod
from typing import Any, NamedTuple

import numpy as np

from lazyt.ir.complex_numbers import has_numpys_bits
from lazyt.ir.node import DATA, FORM_CACHE_SIZE, POINTWISE, REDUCTION, SCALAR, SCAN, VIEW, Form, Node
from lazyt.transforms.fused.function_costs import ESTIMATES
from lazyt.transforms.fused.product_costs import PRODUCTS, product_times

# A region that takes NumPy this long repays a plan in one run, so any new shape is planned for at once.
# Only such a region uses our own math functions and float sums, if they are a fair share of it or it is huge.
LARGE, LARGE_PER_STEP, _FAIR_SHARE = 1.2e6, 2e4, 0.06
WORTH_COMPILING_AT_ONCE = 5e5  # the first time; other shapes then rent
FEW_ELEMENTS = 1 << 12  # the math functions and float sums of fewer stay NumPy's even in a large region
MANY_ELEMENTS = 1 << 15  # those of fewer do not count towards the share, so tracing them can wait
TOO_FEW_TO_GAIN = 64  # elements; only a long region gains on these, and whatever their number

POOLED_BYTES = 1 << 15  # a smaller result is an ndarray that owns its memory, which is quicker to make
REUSED_BYTES = 1 << 18  # NumPy computes in a temporary operand from this size on

WORTH_WATCHING = 5000  # a smaller saving is lost where the interpreter's caches are cold
_DOUBT, _MOST_DOUBT = 0.5, 3e4
WORTH_GUARDING = 3e4  # a saving beside which it costs little to hold back Ctrl-C
ENTERING = 3500  # a region: reading the frame, the guards and the way out
SETTING_OUT = 4e4  # on a batch of rounds
WORTH_STRETCHING = 2e5  # the saving of one, for which a replay is given another length
SKIPPING = 300  # a round of one that is left to NumPy
_LONG_ROUND = 1.5e6  # of NumPy's time; with more, a batch spares nothing that shows
PLANNING, PLANNING_PER_STEP = 1.5e6, 1e5
COMPILING, COMPILING_PER_STEP, LOADING_LLVM = 1.1e7, 5e5, 6e7
TRACING_PER_OPERATION = 2e4
ON_TENSORS_PER_STEP = 1e4  # in a region that has no replay
_PER_ARRAY, _PER_OUTPUT, _PER_LAUNCH, _PER_LIBRARY_STEP = 450, 1200, 900, 8000

PER_CALL, _ON_SCALARS, _PER_VIEW, _PER_LOOP = (
    550,
    100,
    200,
    12,
)  # in NumPy; the last is for each run of its inner loop
_PER_LINE = 1  # of the cache
_PER_FLOAT_TOTAL, _PER_TOTAL, _PER_TOTAL_IN_KERNEL = 3.0, 1.0, 0.4  # of a scan, which waits for each
_WRITTEN_IN_PYTHON = {
    "clip": 2e3, "concatenate": 1e3, "diff": 2e3, "mean": 4e3, "norm": 3e3, "pad": 2e4, "roll": 5e3,
    "stack": 3e3, "std": 1e4, "var": 1e4,
}  # fmt: skip
_MATH = 16  # the cost in the op table from which an op is a polynomial, or a slow division
_EXACT_THOUGH_COSTLY = {"floor_divide", "fmod", "nextafter", "remainder"}
_INEXACT_THOUGH_CHEAP = {"cube", "fmax", "fmin", "fourth_power", "rsqrt"}
_PLAIN_SUMS = {"reduce", "sum"}
_ORDERED = _PLAIN_SUMS | {"mean", "std", "var"}  # NumPy's versions add the same terms as ours
_STOP_EARLY = {"all", "any", "argmax", "argmin"}  # NumPy does, on bools


class Work(NamedTuple):
    """Of one step."""

    numpy: float  # its time
    arithmetic: float  # what is left of that in a kernel, which moves no intermediate values
    size: int  # of its largest array
    is_exact: bool  # a kernel gives NumPy's very bits
    reduces: bool
    written_bytes: int  # into an array that exists
    is_exact_in_order: bool = False  # it is exact if its sums are added as NumPy adds them
    cannot_wait: bool = False  # not even a library step has the bits of the code as written
    as_library: float = 0  # what it takes beyond `numpy` as a library step, which is given whole arrays
    is_predicated: bool = False  # NumPy does it only where a mask is
    is_checked: bool = False  # it may find bad values, such as an index that is out of range
    is_unsized: bool = False  # its result's length depends on values


def per_byte(nbytes: int) -> float:
    """For NumPy to make an element from others. Large arrays leave the caches, and arrive as fresh pages."""
    return 0.035 if nbytes < 1 << 18 else 0.06 if nbytes < 1 << 22 else 0.12


def is_long_reduction(node: Node) -> bool:
    return node.form.kind is REDUCTION and node.args[0].form.size >= 8 * node.form.size


def _computes_with_complex(node: Node) -> bool:
    form = node.form
    is_move = form.kind not in (POINTWISE, REDUCTION) or form.op in ("cast", "empty", "imag", "real", "where")
    return not is_move and form.operand_dtypes[-1].kind == "c"


def _takes_vector_loop(function: Callable[..., Any], nodes: list[Node], target: Form | None) -> bool:
    """Whether NumPy surely does a step's complex arithmetic in its ufunc's vector loop, as kernels do.

    Its other loops round otherwise: for scalars, for complex64 backwards, and where operands interleave.
    """
    name, forms = getattr(function, "__name__", ""), [node.form for node in nodes] + [target] * bool(target)
    return (
        (isinstance(function, np.ufunc) or name in ("abs", "conj", "conjugate") or hasattr(operator, name))
        and nodes[0].form.size > 1
        and all(form and min(form.strides, default=0) >= 0 for form in forms)
        and (not target or target.is_laid_out("K"))
    )


def _is_exact(node: Node) -> bool:
    form = node.form
    if _computes_with_complex(node):
        return form.kind is POINTWISE and has_numpys_bits(form.op)
    if form.dtype.kind != "f":
        return True
    if form.kind is REDUCTION:
        length = node.args[0].form.size // max(form.size, 1)
        # Even `max` may choose another of two zeros.
        return form.op.startswith("sum") and len(form.axes) == 1 and length < 8 and form.dtype.itemsize > 2
    if form.kind is not POINTWISE:
        return True
    return form.op in _EXACT_THOUGH_COSTLY or (form.cost < _MATH and form.op not in _INEXACT_THOUGH_CHEAP)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _loops(form: Form, shape: tuple[int, ...]) -> float:
    """How often NumPy starts its inner loop over an operand, in work of that shape."""
    size = prod(shape)
    if form.size < 2 or len(shape) < 2 or (form.size == size and form.is_laid_out("K")):
        return 0
    return size / max(shape[-1] if form.size < size else form.shape[form.order()[-1]], 1)


def _reducing_loops(source: Form, axes: tuple[int, ...]) -> float:
    """Its inner loop covers the fastest axes for as long as they are all kept or all reduced."""
    fastest = [axis for axis in reversed(source.order()) if source.shape[axis] > 1]
    alike = takewhile(lambda axis: (axis in axes) == (fastest[0] in axes), fastest)
    return source.size / prod(source.shape[axis] for axis in alike)


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _takes_a_line_for_each_element(form: Form) -> bool:
    steps = [
        abs(stride) for extent, stride in zip(form.shape, form.strides or (), strict=False) if extent > 1
    ]
    return min(steps, default=0) >= 64


def work_of(function: Callable[..., Any], nodes: list[Node], target: Form | None) -> Work:
    """`nodes` is the step's graph, which starts with its result or with what it writes to `target`."""
    computed = [node for node in nodes if node.args and node.form.kind is not VIEW]
    if not computed and not target:
        return Work(_PER_VIEW, 0, 0, True, False, 0)
    if function in (np.empty, np.empty_like):
        return Work(PER_CALL, 0, 0, True, False, 0)
    if find_estimate := ESTIMATES.get(getattr(function, "__name__", "")):
        estimate, size = find_estimate(nodes), max(node.form.size for node in nodes)
        numpy = PER_CALL + size * estimate.numpy + nodes[0].form.nbytes * per_byte(nodes[0].form.nbytes)
        return Work(numpy, size * estimate.ours, size, estimate.is_exact, False, 0)
    if (name := getattr(function, "__name__", "")) in PRODUCTS:
        is_exact = all(node.form.dtype.kind in "biu" for node in computed)
        size = max(node.form.size for node in nodes if node is nodes[0] or node.form.kind is DATA)
        return Work(*product_times(name, nodes), size, is_exact, True, target.nbytes if target else 0)
    numpy, arithmetic = PER_CALL + _WRITTEN_IN_PYTHON.get(name, 0), 0.0
    passes = [node for node in computed if node.form.op != "cast"] or nodes[:1]
    for node in passes:
        form = target or node.form
        arrays = [arg.form for arg in node.args if arg.form.kind is not SCALAR] or [form]
        whole = arrays[0] if node.form.kind is REDUCTION else form
        nbytes = whole.size * max(each.dtype.itemsize for each in (form, *arrays))
        if node.form.kind is REDUCTION:
            numpy += 1500
            if node.form.op in _STOP_EARLY and whole.dtype.kind == "b" and node.args[0].form.kind is DATA:
                continue
            numpy += 2 * _PER_LOOP * _reducing_loops(whole, node.form.axes)
        share = 0.5 if node.form.kind is REDUCTION or node.form.op in ("cast", "") else 1
        numpy += share * nbytes * per_byte(nbytes) + _PER_LOOP * max(
            _loops(each, whole.shape) for each in arrays
        )
        numpy += _PER_LINE * sum(
            each.size for each in (form, *arrays) if _takes_a_line_for_each_element(each)
        )
        if node.form.kind is POINTWISE and len({each.dtype for each in arrays}) > 1:  # cast through a buffer
            numpy += PER_CALL + nbytes * per_byte(nbytes)
        if node.form.kind is POINTWISE and (cost := node.form.cost) > 3:
            if _computes_with_complex(node):  # each of two parts costs half; NumPy's functions are scalar
                cost //= 2
                numpy += 0 if _is_exact(node) else nbytes * cost * 0.02
            numpy += nbytes * cost * 0.01
            arithmetic += nbytes * cost * 0.003
        if node.form.kind is SCAN:  # NumPy runs along the axis, however far apart its elements are
            (axis,), scan = node.form.axes, node.form
            per_total = _PER_FLOAT_TOTAL if scan.dtype.kind == "f" else _PER_TOTAL
            per_total += 2 * _PER_LINE * (scan.strides[axis] >= 64) + 2 * _PER_LOOP / scan.shape[axis]
            numpy, arithmetic = numpy + per_total * scan.size, arithmetic + _PER_TOTAL_IN_KERNEL * scan.size
        if node.form.op == "where" or (function is operator.setitem and node.form.kind is POINTWISE):
            numpy += whole.size
    size = max(node.form.size for node in nodes)
    reduces = any(node.form.kind is REDUCTION for node in computed)
    if not (reduces or (target and target.shape) or any(node.form.shape for node in passes)):
        numpy = _ON_SCALARS
    has_halves = any(node.form.dtype == np.float16 for node in nodes)  # which NumPy rounds at other points
    is_exact = all(map(_is_exact, computed)) and not (reduces and has_halves)
    has_options = target or (name in _PLAIN_SUMS and len(passes) > 1)
    if any(map(_computes_with_complex, computed)):
        is_exact, is_exact_in_order = is_exact and _takes_vector_loop(function, nodes, target), False
    elif reduces and nodes[0].form.dtype.kind == "f" and has_options:
        is_exact = is_exact_in_order = False  # `out`, `where` and `initial` change NumPy's order
    else:
        is_exact_in_order = (
            name in _ORDERED
            and not has_halves
            and all(node.form.op == "sum_in_order" or _is_exact(node) for node in computed)
        )
    return Work(numpy, arithmetic, size, is_exact, reduces, target.nbytes if target else 0, is_exact_in_order)


def numpy_time(work: Sequence[Work], growth: float = 1) -> float:
    """If every step had `growth` times as many elements."""
    fixed = sum(min(each.numpy, PER_CALL) for each in work)
    return fixed + growth * (sum(each.numpy for each in work) - fixed)


def is_clear_gain(numpy: float, saving: float) -> bool:
    """Even if the estimate of our own time is well short, as it is where many small calls remain."""
    return saving > WORTH_WATCHING + min(_DOUBT * (numpy - saving), _MOST_DOUBT)


def compiling(work: Sequence[Work]) -> float:
    writes = {each.written_bytes for each in work} - {0}  # those of one size mostly share a kernel
    kernels = len(writes) + 2 * sum(each.is_checked or each.is_unsized for each in work)
    return COMPILING * max(1, kernels) + COMPILING_PER_STEP * len(work)


def is_large(work: Sequence[Work]) -> bool:
    return sum(each.numpy for each in work) >= LARGE + LARGE_PER_STEP * len(work)


def uses_own_math(work: Sequence[Work], many_elements: int) -> bool:
    inexact = sum(each.numpy for each in work if not each.is_exact and each.size >= many_elements)
    numpy = sum(each.numpy for each in work)
    # A library step cuts a kernel in two. Where one run repays compiling, nothing is gained by waiting.
    need_not_wait = inexact > 0 and (cannot_wait(work) or numpy >= compiling(work))
    return is_large(work) and (inexact >= _FAIR_SHARE * numpy or need_not_wait)


def cannot_wait(work: Sequence[Work]) -> bool:
    """Then its bits would change if it ran as written at first, and in kernels later."""
    return any(each.cannot_wait for each in work)


def stays_numpys(work: Work, with_own_math: bool) -> bool:
    return not (work.is_exact or (work.size >= FEW_ELEMENTS if with_own_math else work.is_exact_in_order))


def spared_in_a_batch(work: Sequence[Work], arrays: int, outputs: int) -> float:
    """Of a replay's time, where one round of a loop follows another at once. NumPy would make views too."""
    is_plain = not any(each.is_checked or each.is_unsized or stays_numpys(each, False) for each in work)
    if not is_plain or numpy_time(work) > _LONG_ROUND:
        return 0
    entering = ENTERING + _PER_LAUNCH + _PER_ARRAY * arrays + _PER_OUTPUT * outputs
    return entering + _PER_VIEW * (arrays + 1)


def saving(
    work: Sequence[Work], input_bytes: Sequence[int], output_bytes: Sequence[int], many_elements: int
) -> float:
    """Of one replay, against running as written."""
    with_own_math = uses_own_math(work, many_elements)
    if cannot_wait(work) and not with_own_math:
        return 0
    ours: float = ENTERING + _PER_ARRAY * len(input_bytes) + _PER_OUTPUT * len(output_bytes) + _PER_LAUNCH
    # Overlapping views count more than once, so go no further than the steps themselves could read.
    moved = sum(output_bytes) + min(sum(input_bytes), 16 * sum(each.size for each in work))
    ours += ON_TENSORS_PER_STEP * len(work) * any(each.is_unsized for each in work)
    for each in work:
        if stays_numpys(each, with_own_math):
            if each.is_predicated:  # the mask may choose very few
                return 0
            ours += each.numpy + each.as_library + _PER_LIBRARY_STEP + _PER_LAUNCH
            moved += 16 * each.size
        else:
            ours += each.arithmetic + _PER_LAUNCH * bool(each.written_bytes or each.reduces)
            moved += each.written_bytes
    return sum(each.numpy for each in work) - ours - 0.015 * moved
