"""What captured code needs besides, while it is being differentiated."""

from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from lazyt.ir.kinds import no_rule
from lazyt.numpy_hooks.table import record_of
from lazyt.runtime.context import active
from lazyt.runtime.tape import may_be_differentiated
from lazyt.tensor.containers import leaves
from lazyt.tensor.library import NoCounterpartError, gradient_hooks
from lazyt.tensor.operands import stacked
from lazyt.tensor.tensor import Tensor
from lazyt.transforms.capture.following import Follower, Keywords, Prepared, completed, unchanged
from lazyt.transforms.capture.lookup import special_method
from lazyt.transforms.capture.purity import is_constant, module_of

# Their first argument is a sequence of arrays. For all others, a list there stands for one array.
TAKE_SEQUENCES = frozenset(
    """
    concatenate stack hstack vstack dstack column_stack block select lexsort multi_dot histogramdd
    ravel_multi_index
    """.split()  # noqa: SIM905
)
_HAVE_OTHER_LISTS = ("block", "choose", "histogram", "select")
_HAVE_STAND_INS = ("scipy.", "math.", "numpy.", "_operator.")
_KNOW_NO_ARRAYS = ("builtins.", "_", "functools.")


def _by_equivalent(*call: Any) -> Any:
    """The equivalents are imported when the first is looked for."""
    from lazyt.transforms.grad.equivalents.lookup import differentiated

    return differentiated(*call)


gradient_hooks.append(_by_equivalent)


def by_stand_in(
    follower: Follower,
    function: Any,
    args: tuple[Any, ...],
    keywords: Keywords,
    as_usual: Callable[[], Prepared],
) -> Prepared:
    """Code on tensors takes the place of a library's function that would read their values."""
    is_extreme = function is max or function is min
    if type(function) is MethodType or not (is_extreme or module_of(function).startswith(_HAVE_STAND_INS)):
        return as_usual()
    from lazyt.transforms.grad.equivalents.lookup import stand_in

    if not (found := stand_in(follower, function, args, keywords)):
        return as_usual()
    follower.require_identity(function)
    given, named = follower.contents((found.args, keywords))
    if any(map(follower.is_outside, leaves((given, named)))):  # a trace cannot guard what is read from it
        follower.unseen_effect(None)

    def call() -> Any:
        try:
            return found.func(*given, **named)
        except NoCounterpartError:
            return completed(as_usual())

    return call, unchanged


def is_in_a_journal() -> bool:
    """As under `vmap`."""
    return not all(tape.differentiates for tape in active.get().tapes)


def refuse_matrix(operands: tuple[Any, ...]) -> None:
    """A tensor would take it for a plain array, whose `*` is another product."""
    if np.matrix in map(type, operands) and any(isinstance(each, Tensor) for each in operands):
        raise no_rule("np.matrix, unlike the same values after np.asarray,")


def _array(value: Any) -> Any:
    has_floats = any(isinstance(each, Tensor) and each.dtype.kind in "fc" for each in leaves(value))
    return stacked(value) if has_floats else value


def with_lists_stacked(function: Any, args: tuple[Any, ...], keywords: Keywords) -> tuple[Any, Keywords]:
    """NumPy does not look for tensors inside lists, as in `np.dot(matrix, [a, b])`."""
    if module_of(function) == "_operator." and args and isinstance(args[0], np.ndarray):
        return tuple(map(_array, args)), keywords
    record = record_of(function)
    if not (record and args) or record.callback or function.__name__ in _HAVE_OTHER_LISTS:
        return args, keywords
    is_sequence = function.__name__ in TAKE_SEQUENCES and type(args[0]) in (list, tuple)
    first = [_array(each) for each in args[0]] if is_sequence else _array(args[0])
    return (first, *map(_array, args[1:])), {name: _array(each) for name, each in keywords.items()}


def is_new_array_of_floats(result: Any, given: Any) -> bool:
    """Such an array, say a copy of the data, may go on to hold differentiated values."""
    if not (type(result) is np.ndarray and result.dtype.kind in "fc" and result.flags.writeable):
        return False
    return all(
        not np.may_share_memory(each, result) if isinstance(each, np.ndarray) else is_constant(each)
        for each in leaves(given)
    )


def is_compiled(function: Any) -> bool:
    """Of foreign code."""
    if isinstance(function, FunctionType | MethodType | type) or special_method(type(function), "__call__"):
        return False
    return not module_of(function).startswith((*_KNOW_NO_ARRAYS, "numpy.", "lazyt."))


def with_real_arrays(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """Compiled code needs ndarrays, so it gets copies of the constants. What it writes is copied back."""
    copies: dict[int, tuple[Tensor, np.ndarray]] = {}

    def real(value: Any) -> Any:
        if not isinstance(value, Tensor) or may_be_differentiated(value._node):
            return value
        if value._node.form.is_scalar:
            return value.numpy()[()]
        return copies.setdefault(id(value), (value, value.numpy().copy("K")))[1]

    result = function(*map(real, args), **{name: real(each) for name, each in keywords.items()})
    for tensor, copy in copies.values():
        if copy.tobytes() != tensor.numpy().tobytes():
            tensor[...] = copy
    return result
