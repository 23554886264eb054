"""Which products become fused reductions. The others, and all that are wrong, are left to the library.

Each rule takes the operands' forms, and gives a contraction unless they do not fit together.
"""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from lazyt.ir import layout
from lazyt.ir.contractions import BLAS_DTYPES, Aligned, Contraction, Labels, contraction
from lazyt.ir.node import FORM_CACHE_SIZE, Form, Node
from lazyt.runtime.context import active, open_traces
from lazyt.runtime.journals import is_batched
from lazyt.tensor.library import tensors
from lazyt.tensor.operands import is_large_and_bare, may_borrow
from lazyt.tensor.tensor import Tensor, wrap

FEW_PRODUCTS = 1 << 11  # the library is done with fewer before a kernel has started
SHORT_SUM = 6  # terms; BLAS spends longer on packing its operands than on so few
TINY_MATRICES = 512  # products for each pair in a batch, for which NumPy makes a call of BLAS
MOST_REUSE = 32  # beyond this a product needs the tiling of a library, and its table must never be stored

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")


class Candidate(NamedTuple):
    contraction: Contraction
    batches: int = 1  # how many separate products of matrices it is
    has_blas: bool = True  # on the CPU, in its dtypes


class Choice(NamedTuple):
    contraction: Contraction
    if_pending: tuple[int, ...] = ()  # it pays only if one of these operands is spared being stored


Rule = Callable[..., Candidate | None]


def for_matmul(a: Form, b: Form) -> Candidate | None:
    if not (a.shape and b.shape) or a.shape[-1] != b.shape[-min(len(b.shape), 2)]:
        return None
    rank = max(len(a.shape), len(b.shape), 2) - 2
    rows, columns = ["i"] * (len(a.shape) > 1), ["k"] * (len(b.shape) > 1)
    left, right = (range(rank - len(form.shape[:-2]), rank) for form in (a, b))
    inputs: list[Labels] = [[*left, *rows, "j"], [*right, "j", *columns]]
    if not (found := contraction((a, b), inputs, [*range(rank), *rows, *columns])):
        return None
    batches: list[Any] = [Aligned(each.shape[:rank], each.strides[:rank]) for each in found.operands]
    return Candidate(found.in_c_order(layout.result_order(*batches)), prod(found.shape[:rank]))


def for_tensordot(left: tuple[int, ...], right: tuple[int, ...], a: Form, b: Form) -> Candidate | None:
    """The axes are in range, and not negative."""
    is_matched = [a.shape[axis] for axis in left] == [b.shape[axis] for axis in right]
    if not is_matched or len(set(left)) < len(left) or len(set(right)) < len(right):
        return None
    first, partners = range(len(a.shape)), dict(zip(right, left, strict=True))
    second = [partners.get(axis, len(first) + axis) for axis in range(len(b.shape))]
    found = contraction((a, b), [first, second], [each for each in (*first, *second) if each not in left])
    return Candidate(found.in_c_order()) if found else None


def for_dot(a: Form, b: Form) -> Candidate | None:
    if not (a.shape and b.shape):
        return None
    found = for_tensordot((len(a.shape) - 1,), (max(len(b.shape) - 2, 0),), a, b)
    # With more axes, NumPy takes one dot product for each element.
    return found and found._replace(has_blas=max(len(a.shape), len(b.shape)) <= 2)


def for_inner(a: Form, b: Form) -> Candidate | None:
    return for_tensordot((len(a.shape) - 1,), (len(b.shape) - 1,), a, b) if a.shape and b.shape else None


def einsum_labels(
    subscripts: str, ranks: Sequence[int]
) -> tuple[list[list[Hashable]], list[Hashable]] | None:
    """Those of each operand's axes, and of the result's. None if the subscripts are wrong."""
    given, arrow, wanted = subscripts.partition("->")
    terms = [_TERM.fullmatch(term.replace(" ", "")) for term in (*given.split(","), wanted)]
    if len(terms) != len(ranks) + 1 or not all(terms) or subscripts.count(".") != 3 * subscripts.count("..."):
        return None
    *spelled, (before, dots, after) = (term.groups() for term in terms if term)
    inputs: list[list[Hashable]] = []
    for (first, has_dots, last), rank in zip(spelled, ranks, strict=True):
        unnamed = rank - len(first + last)
        if unnamed < 0 or (unnamed and not has_dots):
            return None
        inputs.append([*first, *range(-unnamed, 0), *last])
    counts = Counter(label for labels in inputs for label in labels)
    broadcast = sorted(label for label in counts if isinstance(label, int))
    if not arrow:
        after = "".join(sorted(label for label in counts if isinstance(label, str) and counts[label] == 1))
    output: list[Hashable] = [*before, *broadcast, *after]
    is_wrong = len(counts.keys() & output) < len(output) or (arrow and broadcast and not dots)
    return None if is_wrong else (inputs, output)


def for_einsum(subscripts: str, *forms: Form) -> Candidate | None:
    if not (labels := einsum_labels(subscripts, [len(form.shape) for form in forms])):
        return None
    inputs, output = labels
    is_view = len(forms) == 1 and len(output) == len(set(inputs[0]))
    found = None if is_view else contraction(forms, inputs, output)
    return Candidate(found, has_blas=False) if found else None


def _weighed(candidate: Candidate, is_on_gpu: bool) -> Choice | None:
    found = candidate.contraction
    if found.products < FEW_PRODUCTS:
        return None
    has_blas = candidate.has_blas and found.dtype in BLAS_DTYPES
    if not has_blas and found.reuse <= (SHORT_SUM if is_on_gpu else MOST_REUSE):  # CuPy always tiles
        return Choice(found)
    if found.length <= SHORT_SUM or found.products <= TINY_MATRICES * candidate.batches:
        return Choice(found)
    # A matrix times a vector. If the matrix is in memory, BLAS reads it a little faster.
    read_once = tuple(n for n, each in enumerate(found.operands) if prod(each.shape) == found.products)
    return Choice(found, read_once) if read_once else None


@lru_cache(maxsize=FORM_CACHE_SIZE)
def _chosen(rule: Rule, is_needed: bool, options: tuple[Hashable, ...], *forms: Form) -> Choice | None:
    device = forms[0].device
    if device.is_remote or any(form.device is not device for form in forms):
        return None
    if not (candidate := rule(*options, *forms)):
        return None
    if is_needed:
        return Choice(candidate.contraction) if candidate.contraction.reuse <= MOST_REUSE else None
    return _weighed(candidate, device.name.startswith("gpu"))


def _shares_a_matrix(found: Contraction, nodes: Sequence[Node]) -> bool:
    """Whether one serves all the examples of a `vmap`. Their vectors then make a matrix too."""
    if not (open_traces and len(nodes) == 2 and found.length > SHORT_SUM and found.dtype in BLAS_DTYPES):
        return False
    shared = [node for node in nodes if not is_batched(node)]
    return len(shared) == 1 and shared[0].form.size >= SHORT_SUM * found.length


def fused(
    rule: Rule, values: Sequence[Any], operands: Sequence[Tensor], *options: Hashable, has_rule: bool = False
) -> Tensor | None:
    """The product of `values`, which `operands` borrow, or None if it is one for the library.

    `has_rule` says that the library's call has a derivative rule. If not, a gradient needs the reduction,
    unless the product is large enough to be taken apart into products of matrices.
    """
    is_needed = not (has_rule or may_borrow(operands))
    nodes = [each._node for each in operands]
    choice = _chosen(rule, is_needed, options, *[node.form for node in nodes])
    if not (choice and (is_needed or active.get().fusing)):
        return None
    if choice.if_pending and not any(nodes[n].form.device.is_fresh(nodes[n]) for n in choice.if_pending):
        return None
    if _shares_a_matrix(choice.contraction, nodes):
        return None
    runs_now = any(map(is_large_and_bare, values))
    if not runs_now and any(each is not value for each, value in zip(operands, values, strict=True)):
        copies = tensors(*values)  # which may have other strides
        return fused(rule, copies, copies, *options, has_rule=has_rule)
    result = wrap(choice.contraction.node(nodes))
    return result.eval() if runs_now else result
