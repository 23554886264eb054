"""Calls of functions that have a rule from `lt.custom_vjp`.

The rule is for the innermost tape that follows an argument. To that tape the arguments are constants while
the forward rule runs, and the results get their derivatives afterwards. Outer tapes see ordinary code.
"""

import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

from lazyt.ir import views
from lazyt.ir.kinds import DifferentiationError
from lazyt.ir.node import Form, Node
from lazyt.runtime.context import active
from lazyt.runtime.tape import Tape, marked, tapes_over
from lazyt.tensor.containers import leaves, mapped
from lazyt.tensor.operands import array_node, device_among
from lazyt.tensor.tensor import Tensor, wrap
from lazyt.transforms.calling import leaves_like, refill, seen, users
from lazyt.transforms.grad.passes import CustomCall, CustomResult, Pullback
from lazyt.transforms.journal import Read
from lazyt.transforms.journal.replay import laid_out
from lazyt.transforms.vmap.example import ExampleJournal
from lazyt.transforms.vmap.mapping import mapped_call
from lazyt.transforms.vmap.replay import Custom


def _tensors(value: Any) -> list[Tensor]:
    return [each for each in leaves(value) if isinstance(each, Tensor)]


def _with_rule(
    tape: Tape, inputs: list[Node], residuals: list[Node], outputs: list[Node], pullback: Pullback
) -> list[Node]:
    """Copies of the outputs, whose derivatives by the inputs the tape takes from `pullback`."""
    roots = list(dict.fromkeys([*inputs, *residuals, *outputs]))
    followed = dict(zip(roots, tape.follow(roots, will_run=False), strict=True))
    results = [marked(views.copied(node)) for node in outputs]
    parents, twins = (
        tuple(followed[node][0] for node in inputs),
        tuple(followed[node][1] for node in residuals),
    )
    forms = [node.form for node in results]
    call = CustomCall(inputs[0].form, parents, twins, pullback=pullback, result_forms=forms)
    for index, (node, result) in enumerate(zip(outputs, results, strict=True)):
        if result.form.dtype.kind in "fc":
            tape.sources[result.mark] = CustomResult(result.form, (call, followed[node][0]), index=index)

    # A `vmap` inside the tape must give its batch the rule too.
    tapes = tapes_over(*roots)
    for journal in reversed(tapes[tapes.index(tape) :]):
        if isinstance(journal, ExampleJournal) and journal.depends_on_example(roots):
            blocks = journal.blocks_for([*inputs, *residuals, *outputs])
            for_batch = partial(_for_batch, tape, len(inputs), forms, pullback)
            operands: Any = [Read(block, block.form) for block in blocks]
            journal.entries.append(
                Custom(operands, list(map(journal.stand_in, results)), for_batch=for_batch)
            )
            break
    return results


def _for_batch(
    tape: Tape,
    input_count: int,
    forms: list[Form],
    pullback: Pullback,
    operands: list[Tensor],
    varies: list[bool],
    size: int,
) -> list[Tensor]:
    nodes, end = [each._node for each in operands], len(operands) - len(forms)
    axes = [0 if each else None for each in varies[input_count:end]]

    def for_all(residuals: Sequence[Tensor], cotangents: Sequence[Tensor]) -> Sequence[Tensor | None]:
        return mapped_call(pullback, ((list(residuals), list(cotangents)), {}), (axes, 0), 0, size)

    outputs = [laid_out(node, form, (size,)) for node, form in zip(nodes[end:], forms, strict=True)]
    return list(map(wrap, _with_rule(tape, nodes[:input_count], nodes[input_count:end], outputs, for_all)))


def _checked_gradient(name: str, gradient: Any, form: Form) -> Tensor | None:
    if gradient is None:
        return None
    node = array_node(gradient, form.device)
    if node.form.shape != form.shape:
        raise ValueError(f"the backward rule of {name} gives {node.form} as the gradient of {form}")
    return wrap(views.copied(node))


def _by_rule(name: str, tape: Tape, rule: Sequence[Any], args: tuple[Any, ...], fixed: list[int]) -> Any:
    forward, backward = map(users, rule)
    chosen = tuple(arg for place, arg in enumerate(args) if place not in fixed)
    inputs = [each._node for each in _tensors(chosen)]

    def constant(value: Any) -> Any:
        if not isinstance(value, Tensor):
            return value
        node = marked(views.copied(value._node))
        tape.sources[node.mark] = None
        return wrap(node)

    originals = [wrap(views.copied(node)) for node in inputs]  # as the function might write to them
    constants = mapped(constant, args)
    pair = forward(*constants)
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise TypeError(f"the forward rule of {name} must return a pair: the result, and the residuals")
    result, saved = pair[0], (*(constants[place] for place in fixed), pair[1])
    device = device_among(leaves(args))
    outputs = [array_node(each, device) for each in leaves(result) if each is not None]
    residuals = [each._node for each in _tensors(saved)]
    # The rule keeps only outlines, so that a checkpoint can let the data go.
    chosen, saved = (
        mapped(lambda x: _Array(x._node.form) if isinstance(x, Tensor) else x, v) for v in (chosen, saved)
    )
    result = mapped(lambda leaf: leaf if leaf is None else _Array(None), result)

    def pullback(residuals: Sequence[Tensor], cotangents: Sequence[Tensor]) -> list[Tensor | None]:
        given = backward(*_filled(saved, residuals), _filled(result, cotangents))
        gradients = leaves_like(chosen, given) if isinstance(given, tuple | list) else None
        if gradients is None:
            raise TypeError(
                f"the backward rule of {name} must return a tuple with a gradient, or None, for each of its "
                f"{len(chosen)} differentiable arguments, and in the same containers"
            )
        pairs = zip(leaves(chosen), gradients, strict=True)
        return [_checked_gradient(name, found, arg.form) for arg, found in pairs if isinstance(arg, _Array)]

    made = _with_rule(tape, [each._node for each in originals], residuals, outputs, pullback)
    return _filled(result, list(map(wrap, made)))


class _Array:
    """The place of a tensor among nested containers."""

    def __init__(self, form: Any) -> None:
        self.form = form


def _filled(outline: Any, tensors: Sequence[Tensor]) -> Any:
    remaining = iter(tensors)
    return refill(
        outline, [next(remaining) if isinstance(each, _Array) else each for each in leaves(outline)]
    )


def _by_position(function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[Any, ...]:
    """With the defaults too, since the rules know the arguments only by their places."""
    if inspect.isfunction(inspect.unwrap(function)) or inspect.ismethod(function):
        bound = inspect.signature(function).bind(*args, **keywords)
        bound.apply_defaults()
        args, keywords = bound.args, bound.kwargs
    if keywords:
        raise TypeError(f"custom_vjp: {', '.join(keywords)} cannot be passed to the rules by position")
    return args


def _differentiating(values: Any) -> Tape | None:
    nodes = [each._node for each in _tensors(values) if each.dtype.kind in "fc"]
    tapes = reversed(tapes_over(*nodes)) if nodes else ()
    return next((tape for tape in tapes if tape.differentiates and tape.has_value_among(nodes)), None)


def called(
    function: Any, with_rule: Any, fixed: list[int], args: tuple[Any, ...], keywords: dict[str, Any]
) -> Any:
    """A call of `with_rule`, the `custom_vjp` of `function`, while some tape is open."""
    args, keywords = seen((args, keywords))
    if (tape := _differentiating((args, keywords))) is None:
        return (users(function) if active.get().tapes else function)(*args, **keywords)
    name, args = getattr(function, "__name__", "the function"), _by_position(function, args, keywords)
    if not all(0 <= place < len(args) for place in fixed):
        raise TypeError(f"nondiff_argnums={tuple(fixed)} needs more than the {len(args)} arguments of {name}")
    read = follower.part if (follower := active.get().follower) else getattr  # a trace guards the rules
    rule = [read(with_rule, each) for each in ("fwd", "bwd")]
    if None in rule:
        raise DifferentiationError(f"{name} has no derivative rule yet: call its defvjp(fwd, bwd)")
    return _by_rule(name, tape, rule, args, fixed)
