"""The rules of solvers and factorisations, over stacks of matrices.

Each is written as the adjoint of its function's differential, with conjugate transposes. `_adjoint` turns
that into our convention for complex numbers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.ir.derivatives import only, where
from lazyt.ir.kinds import Flow, no_rule

RULES: dict[str, Callable[[int, Flow], Any]] = {}
_FEW_ROWS = 3  # up to so many, cofactors are quicker from their minors than from an inverse


def _conj(x: Any) -> Any:
    return x.conj() if x.dtype.kind == "c" else x


def _h(x: Any) -> Any:
    """The conjugate transpose."""
    return _conj(x).mT


def _adjoint(*names: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """The rule takes `linalg`, the operand's number, the gradient and the `Flow`."""

    def register(rule: Callable[..., Any]) -> Callable[..., Any]:
        def in_our_convention(number: int, flow: Flow) -> Any:
            gradient = rule(flow.gradient.__array_namespace__().linalg, number, _conj(flow.gradient), flow)
            return None if gradient is None else _conj(gradient)

        RULES.update({f"linalg.{name}": in_our_convention for name in names})
        return rule

    return register


def _below_diagonal(square: Any) -> Any:
    """For each element, how far."""
    places = square.__array_namespace__().arange(square.shape[-1], device=square.device)
    return places[:, None] - places


def _by_triangle(g: Any, is_lower: bool = True) -> Any:
    """From the gradient by a Hermitian matrix, that by the triangle which is all that NumPy reads."""
    below = _below_diagonal(g)
    return where(below == 0, g.real, only(below > 0 if is_lower else below < 0, g + _h(g)))


def _over_gaps(numerators: Any, values: Any) -> Any:
    """Element `i, j` over `values[j] - values[i]`, and 0 on the diagonal."""
    is_diagonal = _below_diagonal(numerators) == 0
    return only(~is_diagonal, numerators / where(is_diagonal, 1, values[..., None, :] - values[..., None]))


@_adjoint("solve")
def _solve(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    (a, b), x, shared = flow.arguments, flow.result, flow.call.shared
    g, x = (g[..., None], x[..., None]) if b.ndim == 1 else (g, x)
    if "by_b" not in shared:
        shared["by_b"] = linalg.solve(_h(a), g)
    by_b = shared["by_b"]
    if number:
        return by_b[..., 0] if b.ndim == 1 else by_b
    return -by_b * _h(x) if x.shape[-1] == 1 else -by_b @ _h(x)


@_adjoint("solve_triangular")
def _solve_triangular(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    a, x, shared, is_lower = flow.arguments[0], flow.result, flow.call.shared, flow.call.options["lower"]
    if "by_b" not in shared:
        shared["by_b"] = _h(a)._solved_by_triangle(g, not is_lower)
    if number:
        return shared["by_b"]
    by_a, below = shared["by_b"] * _h(x) if x.shape[-1] == 1 else shared["by_b"] @ _h(x), _below_diagonal(a)
    return only(below >= 0 if is_lower else below <= 0, -by_a)


@_adjoint("inv")
def _inv(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    return -(_h(flow.result) @ g @ _h(flow.result))


@_adjoint("pinv")
def _pinv(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    """At a constant rank. The matrices are arranged so that no square of the longer side is made."""
    if number:
        return None  # by `rcond`
    a, p = flow.arguments[0], flow.result
    if flow.call.options["hermitian"]:
        below = _below_diagonal(a)
        a = where(below == 0, a.real, where(below > 0, a, _h(a)))
    is_wide = a.shape[-2] < a.shape[-1]
    a, p, g = (_h(each) if is_wide else each for each in (a, p, g))
    left_of_range = (_h(g) - a @ (p @ _h(g))) @ (p @ _h(p))
    mixed = p @ _h(g)
    result = left_of_range + _h(p) @ (mixed - mixed @ (p @ a) - g @ _h(p))
    result = _h(result) if is_wide else result
    return _by_triangle(result) if flow.call.options["hermitian"] else result


def _cofactors_by_minors(linalg: Any, a: Any) -> Any:
    """A polynomial in the elements, so it holds to any order at a singular matrix too."""
    xp, size = a.__array_namespace__(), a.shape[-1]
    if size < 2:
        return xp.ones_like(a)
    others = np.array([np.delete(np.arange(size), each) for each in range(size)])
    minors = a[..., others[:, None, :, None], others[None, :, None, :]]
    if size > _FEW_ROWS:
        values = linalg.det(minors)
    elif size == _FEW_ROWS:
        values = minors[..., 0, 0] * minors[..., 1, 1] - minors[..., 0, 1] * minors[..., 1, 0]
    else:
        values = minors[..., 0, 0]
    return where(_below_diagonal(a) & 1, -values, values)


@_adjoint("det")
def _det(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    (a,) = flow.arguments
    if a.shape[-1] > _FEW_ROWS:
        try:
            return (g * _conj(flow.result))[..., None, None] * _h(linalg.inv(a))
        except np.linalg.LinAlgError:
            pass
    return g[..., None, None] * _conj(_cofactors_by_minors(linalg, a))


@_adjoint("slogdet")
def _slogdet(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    if flow.call.index == 0:  # of the sign, which moves only if it is complex
        if g.dtype.kind != "c":
            return None
        g = 1j * (g * flow.result.conj()).imag
    return g[..., None, None] * _h(linalg.inv(flow.arguments[0]))


@_adjoint("cholesky")
def _cholesky(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    is_upper = flow.call.options["upper"]
    factor, g = (_h(each) if is_upper else each for each in (flow.result, g))
    below, inner = _below_diagonal(g), _h(factor) @ g
    halved = where(below == 0, 0.5 * inner, only(below > 0, inner))
    from_left = _h(factor)._solved_by_triangle(halved, False)
    return _by_triangle(_h(factor)._solved_by_triangle(_h(from_left), False), not is_upper)


@_adjoint("eigh", "eigvalsh")
def _eigh(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    results, triangle = flow.call.results, flow.call.options["UPLO"].upper()
    values, vectors = results if len(results) == 2 else linalg.eigh(flow.arguments[0], triangle)
    left = vectors @ _over_gaps(_h(vectors) @ g, values) if flow.call.index else vectors * g[..., None, :]
    return _by_triangle(left @ _h(vectors), triangle == "L")


@_adjoint("eig", "eigvals")
def _eig(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    results = flow.call.results
    values, vectors = results if len(results) == 2 else linalg.eig(flow.arguments[0])
    if flow.call.index:
        along = (_conj(vectors) * g).real.sum(-2, keepdims=True)  # the vectors keep their length
        right = _over_gaps(_h(vectors) @ (g - vectors * along), _conj(values)) @ _h(vectors)
    else:
        if len(results) == 1:  # the two routines need not list the values in the same order
            nearest = abs(values[..., None] - flow.result[..., None, :]).argmin(-1)
            g = g.__array_namespace__().take_along_axis(g, nearest, -1)
        right = g[..., None] * _h(vectors)
    return linalg.solve(_h(vectors), right)


def _without_complement(basis: Any, g: Any, count: int) -> tuple[Any, Any]:
    """The first `count` columns of a unitary matrix, and their gradient. The others only stay orthogonal."""
    if basis.shape[-1] == count:
        return basis, g
    first = basis[..., :count]
    return first, g[..., :count] - basis[..., count:] @ (_h(g[..., count:]) @ first)


def _by_left_vectors(g: Any, u: Any, s: Any, vh: Any) -> Any:
    count, scales = s.shape[-1], s[..., None, :]
    u, g = _without_complement(u, g, count)
    inner = _h(u) @ g
    core = _over_gaps(inner - _h(inner), s * s) * scales
    if g.dtype.kind == "c":  # the two sides share a change of phase
        core = core + only(_below_diagonal(core) == 0, 0.5j * inner.imag / scales)
    left = u @ core if u.shape[-2] == count else u @ core + (g - u @ inner) / scales
    return left @ vh[..., :count, :]


@_adjoint("svd")
def _svd(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    results, is_hermitian = flow.call.results, flow.call.options["hermitian"]
    u, s, vh = results if len(results) == 3 else linalg.svd(flow.arguments[0], False, True, is_hermitian)
    if len(results) == 1 or flow.call.index == 1:
        result = (u[..., : s.shape[-1]] * g[..., None, :]) @ vh[..., : s.shape[-1], :]
    elif flow.call.index == 0:
        result = _by_left_vectors(g, u, s, vh)
    else:
        result = _h(_by_left_vectors(_h(g), _h(vh), s, _h(u)))
    return _by_triangle(result) if is_hermitian else result


@_adjoint("qr")
def _qr(linalg: Any, number: int, g: Any, flow: Flow) -> Any:
    (a,), mode, xp = flow.arguments, flow.call.options["mode"], g.__array_namespace__()
    if mode not in ("reduced", "complete", "r"):
        raise no_rule(f"linalg.qr with mode={mode!r}", flow.call.line)
    count, (q, r) = min(a.shape[-2:]), linalg.qr(a) if mode == "r" else flow.call.results
    square = r[..., :count, :count]

    def by_first_columns(by_q: Any, mixed: Any) -> Any:
        below = _below_diagonal(mixed)
        mirrored = where(below == 0, mixed.real, where(below > 0, mixed, _h(mixed)))
        return _h(linalg.solve(square, _h(by_q + q[..., :count] @ mirrored)))

    if mode != "r" and flow.call.index == 0:
        first, g = _without_complement(q, g, count)
        return xp.pad(by_first_columns(g, -_h(g) @ first), {a.ndim - 1: (0, a.shape[-1] - count)})
    mixed = square @ _h(g[..., :count, :count])
    if a.shape[-1] == count:
        return by_first_columns(0, mixed)
    # The columns beyond the square do not move Q, but are projected on it.
    by_q = a[..., count:] @ _h(g[..., count:])
    return xp.concat([by_first_columns(by_q, mixed - _h(by_q) @ q), q @ g[..., count:]], axis=-1)
