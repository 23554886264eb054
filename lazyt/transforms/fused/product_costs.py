"""What NumPy and a kernel spend on a small product, in nanoseconds. Neither stores the table of products."""

from math import prod

from lazyt.ir.contractions import BLAS_DTYPES
from lazyt.ir.node import DATA, REDUCTION, Node

PRODUCTS = frozenset(["dot", "einsum", "inner", "matmul", "tensordot"])

_PER_CALL, _PER_MATRIX, _PER_LOOP = 2000, 100, 8  # the last is for each run of the inner loop without BLAS
_PER_BYTE_READ, _PER_BYTE_WRITTEN = 0.04, 0.12  # by BLAS
_PER_PRODUCT, _PER_PRODUCT_BYTE = 0.7, 0.015  # in NumPy's own loops, and in a kernel


def product_times(name: str, nodes: list[Node]) -> tuple[float, float]:
    """NumPy's time for the graph of one call, and what is left of that in a kernel."""
    total = next(node for node in nodes if node.form.kind is REDUCTION)
    result, table = total.form, total.args[0].form
    operands = [node.form for node in nodes if node.form.kind is DATA]
    kernel = _PER_PRODUCT_BYTE * table.nbytes
    has_blas = name != "einsum" and all(each.dtype in BLAS_DTYPES for each in operands)
    if not has_blas:
        fastest = min((axis for axis, n in enumerate(table.shape) if n > 1), key=table.strides.__getitem__)
        return _PER_CALL + table.size * (_PER_PRODUCT + _PER_LOOP / table.shape[fastest]), kernel
    # An axis that every operand has is one of batches; so is any beyond a matrix's two.
    shared = (n for axis, n in enumerate(result.shape) if all(each.shape[axis] == n for each in operands))
    matrices = max(prod(shared), prod(result.shape[:-2])) if name == "matmul" else 1
    moved = _PER_BYTE_READ * sum(each.nbytes for each in operands) + _PER_BYTE_WRITTEN * result.nbytes
    return _PER_CALL + _PER_MATRIX * matrices + moved, kernel
