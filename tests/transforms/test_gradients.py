"""Every rule against finite differences in float64, to first and second order."""

import contextlib
from collections import OrderedDict

import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import OPS, UFUNC_OPS
from lazyt.ir.reductions import REDUCTIONS
from lazyt.runtime import pending, tape
from tests import harness
from tests.support import assert_same, counted, random_array

STEP = 1e-6


def check_gradient(function, *arrays, second=True):
    """Along a random direction in each argument, so that a few evaluations check every element."""
    tensors = [lt.asarray(array) for array in arrays]
    weights = lt.asarray(random_array(function(*(each.copy() for each in tensors)).shape, "float64", 9))
    directions = [
        lt.asarray(random_array(array.shape, "float64", 5 + n) / 4) for n, array in enumerate(arrays)
    ]
    every = range(len(arrays))

    def scalar(*args):
        return (function(*args) * weights).sum()

    def slope(*args):
        return sum((g * d).sum() for g, d in zip(lt.grad(scalar, every)(*args), directions, strict=True))

    for each in (scalar, slope) if second else (scalar,):
        for number, gradient in enumerate(lt.eval(*lt.grad(each, every)(*tensors), weights)[:-1]):
            assert (gradient.shape, gradient.dtype) == (arrays[number].shape, np.float64)
            ahead, behind = (
                float(
                    each(*((x + step * (n == number) * directions[n]).eval() for n, x in enumerate(tensors)))
                )
                for step in (STEP, -STEP)
            )
            found = (gradient.numpy() * directions[number].numpy()).sum()
            assert found == pytest.approx((ahead - behind) / (2 * STEP), rel=2e-6, abs=2e-7)


def inside_domain(name, seed):
    values = np.random.default_rng(seed).uniform(0.1, 0.9, 7)
    if name.startswith(("log", "sqrt", "rsqrt", "pow")) or name == "acosh":
        return values + (name == "acosh")
    return values * (-1) ** np.arange(seed, seed + 7)


@pytest.mark.parametrize("op", [op for op in UFUNC_OPS if op.derivatives is not None], ids=lambda op: op.name)
def test_pointwise_rules(op):
    assert len(op.derivatives) in (0, op.arity)
    check_gradient(getattr(lt, op.name), *(inside_domain(op.name, seed) for seed in range(op.arity)))


INTERNAL = {
    "where": lambda x: lt.where(x > 0, x * x, x.exp()),
    "cast": lambda x: x.copy() * x.astype("int64"),
    "cube": lambda x: x**3,
    "fourth_power": lambda x: x**4,
    "at_least": lambda x: x._applied("at_least", x * x - 0.5),
    "at_most": lambda x: x._applied("at_most", x * x - 0.5),
    "round_away": lambda x: x.round(ties="away") * x,
    "power_by_number": lambda x: abs(x) ** x[0, 0],
    "gammaln": lt.special.gammaln,
    "xlogy": lambda x: lt.special.xlogy(x, x * x + 0.5),
    "sine_ratio": np.sinc,
    "sech_squared": lt.grad(lambda x: x.tanh().sum()),
    "one_minus_square": lt.grad(lambda x: x.sin().atanh().sum()),
    "product_gradient": lt.grad(lambda x: x.prod(axis=1).sin().sum()),
    "linear": lambda x: x.norm(3, axis=0),
    "multiply_without_fma": lambda x: abs(lt.vecdot(x + 1j, (1j * x).exp())),
    "real": lambda x: (1j * x[0, 0]).exp().real,
    "imag": lambda x: (1j * x[0, 0]).exp().imag,
    "from_parts": lambda x: abs(x._with_imag(x * x).sin()),
    "changing_as": lambda x: x.std(axis=1),
}


def test_every_op_on_floats_has_a_tested_rule():
    internal = {op.name for op in OPS.values() if op.derivatives is not None and not op.typed_like}
    assert internal == {*INTERNAL, "stop_gradient"}
    without = {op.name for op in UFUNC_OPS if op.derivatives is None and not op.is_predicate}
    assert {name for name in without if not name.startswith("bitwise")} == set()


@pytest.mark.parametrize(
    "name", [name for name, each in REDUCTIONS.items() if each.derivative] + ["mean", "std"]
)
def test_reduction_rules(name):
    def function(x):
        return getattr(x, name)(axis=(0, 2)) * getattr(x[0], name)(axis=1, keepdims=True).T

    check_gradient(function, random_array((2, 3, 5), "float64") / 3)


def evaluates(x):
    y = (x * x).eval()
    return (y[1:] * lt.eval(y.sin(), x)[0][:-1]).eval()


def writes(x):
    y = x.sin()
    early = y * y
    y[1:] += y[:-1] * x[0]
    y.T[2] = x[:, 1] ** 2
    y[y > 0.5] = 0.25
    y[0, 0] = x[1, 1] * y[2, 2]
    x *= y
    return x + early


def fills_scratch(x):
    out = lt.zeros((3, 9))
    for row in range(3):
        out[row, 2:7] = x[row] * (out[row - 1, 1:6] + 1)
    return out


def overwrites_a_constant(x):
    constant = lt.ones(5).eval()
    y = (x * constant).eval()
    constant += 3
    return y * y * constant


def scatters(x):
    y = x * x
    y[[0, 2, 0], 1:] = x[1:, :4].sin()
    y[y > 0.3] *= x[0, 0]
    y[3] = lt.asarray([1j, 2, 3, 4, 5])
    return y + x[x > 0].prod()


def reuses_a_bare_array(x):
    buffer, y = np.ones(5), (x * 1).eval()
    for step in range(2):
        buffer[:] = step + 2
        y *= buffer
        y = y + (x @ buffer)[:, None]
    return y


def long_loop(x):
    for _ in range(pending.MAX_OPERATIONS // 2 + 20):
        x = x * 0.99 + 0.01 * x * x
    return x


PROGRAMS = {
    **INTERNAL,
    "broadcasts": lambda x: x[:, None] * x[0] * x[:, :1] + lt.broadcast_to(x[1], (2, 1, 1, 5)),
    "transposes and reshapes": lambda x: (x * x).T.reshape(2, 10)[::-1] * x.reshape(10, 2).T,
    "blocks": lambda x: (x[1:, :-2] * x[:-1, 2:]) * x[1:, 3:0:-1],
    "steps and elements": lambda x: x[::2, ::3] * x[1, 2] * x.diagonal()[:2],
    "windows": lambda x: lt.sliding_window_view(x * x, 3, axis=1),
    "gathers": lambda x: (x * x)[[0, 0, 3], 1:] * lt.take_along_axis(x, lt.argsort(x), axis=1)[:3, 1:],
    "joins": lambda x: lt.concat([abs(x).log(), lt.roll(x * x, 1, 1)]) * lt.pad(x, ((1, 3), (0, 0)), "edge"),
    "padded logarithm": lambda x: lt.pad(abs(x).log(), 2) ** 2,
    "functor": lambda x: x.unary_expr(lambda v: lt.sqrt(v) if v > 0 else v * v),
    "softmax": lambda x: (e := (x - x.max(axis=1, keepdims=True)).exp()) / e.sum(axis=1, keepdims=True),
    "norms and clip": lambda x: x.clip(-0.5, 0.5) * x.norm(3, axis=0),
    "matmul": lambda x: (x @ x.T) @ x[:, 0] + x[0] @ x.T + np.dot(x, x[1]) + x[2] @ x[3],
    "batched matmul": lambda x: x.reshape(2, 2, 5) @ x.T,
    "jitted": lt.jit(lambda x: x.sin() * x),
    "fused": lt.fused(lambda x: np.sin(x) * x[1, 1]),
    **{
        each.__name__: each
        for each in (evaluates, writes, fills_scratch, overwrites_a_constant, scatters, reuses_a_bare_array)
    },
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name):
    check_gradient(PROGRAMS[name], random_array((4, 5), "float64") / 4)


def test_a_graph_that_is_cut_for_its_length():
    check_gradient(long_loop, random_array(5, "float64") / 4, second=False)


def test_kinks_ties_and_zeros():
    def slope(function, *values):
        return lt.grad(lambda x: function(x).sum())(lt.asarray(values)).tolist()

    assert slope(abs, 0.0) == slope(lambda x: x**0.0, 0.0) == slope(lambda x: lt.hypot(x, x), 0.0) == [0]
    assert (
        slope(lambda x: lt.maximum(x, 0), 0.0, -1, 1)
        == slope(lambda x: x.clip(0, 2), 0.0, -1, 1)
        == [0.5, 0, 1]
    )
    assert slope(lt.max, 3.0, 1, 3) == [0.5, 0, 0.5]
    assert (slope(lt.prod, 2.0, 0, 3), slope(lt.prod, 0.0, 0, 3)) == ([0, 6, 0], [0, 0, 0])
    assert slope(lambda x: lt.where(x[0] > 5, (x * np.inf).prod(), x.sum()), 1.0, 2) == [1, 1]
    check_gradient(lt.prod, np.array([2.0, 0, 3]))
    check_gradient(lt.prod, np.array([0.0, 0, 3]))


def test_arguments_containers_and_dtypes():
    def loss(scale, parameters, *, shift):
        total = (parameters["w"][0] * scale + shift).sum() * parameters["w"][1]
        return total, {"note": lt.stop_gradient(total).item()}

    parameters = {"w": [np.arange(3, dtype="float32"), 2.0], "unused": (np.ones(2), None)}
    (value, aux), (by_scale, by_rest) = lt.value_and_grad(loss, (0, 1), has_aux=True)(
        0.5, parameters, shift=1
    )
    assert (value, aux, by_scale, by_rest["w"][1]) == (9, {"note": 9}, 6, 4.5) and type(value) is np.float64
    assert_same(by_rest["w"][0], np.ones(3, "float32"))
    assert by_rest["unused"][0].tolist() == [0, 0] and by_rest["unused"][1] is None


def test_the_argument_is_not_changed_and_a_captured_alias_is_a_constant():
    x = lt.asarray([1.0, 2.0])
    assert lt.grad(lambda y: y.multiply_(x).sum())(x).tolist() == x.tolist() == [1, 2]
    assert lt.grad(lambda y: (lt.stop_gradient(y * 3) * y).sum())(x).tolist() == [3, 6]
    assert float(lt.grad(lambda a: lt.grad(lambda b: a * a * b)(a) * a)(lt.asarray(2.0))) == 12


def test_a_pullback_can_be_used_twice_and_after_later_writes():
    x = lt.asarray([1.0, 2.0])
    result, pullback = lt.vjp(lambda x: {"a": x * x, "b": x.sum()}, x)
    x[...] = 100
    assert result["a"].tolist() == [1, 4]
    assert pullback({"b": 1.0, "a": np.ones(2)})[0].tolist() == [3, 5]
    assert pullback({"a": np.array([0.0, 1]), "b": 0.0})[0].tolist() == [0, 4]
    with pytest.raises(ValueError, match="shape"):
        pullback({"a": np.ones(3), "b": 0.0})


def test_jit_replays_a_gradient():
    def loss(w, x, rate):
        y = (x @ w).tanh()
        y[0] = rate * w[1]
        return (y * y).mean()

    plain = lt.value_and_grad(loss)
    jitted = lt.jit(plain)
    for seed in range(3):
        arguments = (
            lt.asarray(random_array(3, "float64", seed)),
            lt.asarray(random_array((9, 3), "float64", seed)),
            seed / 2,
        )
        for got, want in zip(jitted(*arguments), plain(*arguments), strict=True):
            assert_same(got, want, rtol=1e-14)


def test_value_and_gradient_share_one_kernel():
    def loss(w, x):
        z = x * w
        return (0.5 * z * (1 + lt.erf(z * 0.5**0.5))).mean()

    w, x = (lt.asarray(random_array(100_000, "float32", seed)) for seed in (0, 1))
    with counted() as work:
        lt.eval(*lt.value_and_grad(loss)(w, x))
    assert (work.launches, work.bytes_allocated) == (1, w.nbytes + 4)


def test_across_devices(device):
    with harness.installed() if device is lt.cpu else contextlib.nullcontext():
        gradient = lt.grad(lambda x: (x.to_device("gpu") ** 2)[[1, 1]].sum())(
            lt.asarray([1.0, 3], device="cpu")
        )
        assert gradient.device == lt.cpu and gradient.tolist() == [0, 12]


@pytest.mark.parametrize(
    ("function", "message"),
    [
        pytest.param(
            lambda x: np.spacing(x).sum(), "spacing has no derivative rule", marks=pytest.mark.cpu_only
        ),
        (lambda x: lt.asarray((x * 2).numpy()).sum(), "exporting"),
        (lambda x: float(x[0]) * x.sum(), "exporting"),
        (lambda x: lt.asarray(x.tolist()).sum(), "exporting"),
        (lambda x: x * 2, r"scalar result, not float64\[2\]"),
        (lambda x: x.argmax(), "floating scalar"),
    ],
)
def test_never_a_silent_zero(function, message):
    with pytest.raises(lt.DifferentiationError, match=message):
        lt.grad(function)(np.array([1.0, 2.0]))
    assert not tape.open_tapes()


@pytest.mark.cpu_only
def test_writing_to_a_numpy_array_is_an_export():
    outside = np.zeros(2)
    with pytest.raises(lt.DifferentiationError, match="exporting"):
        lt.grad(lambda x: lt.sum(np.add(x, 1, out=outside)))(np.ones(2))


def test_an_integer_argument():
    with pytest.raises(lt.DifferentiationError, match=r"integer argument \(int64\[2\]\)"):
        lt.grad(lt.sum)(np.arange(2))


@pytest.mark.cpu_only
@pytest.mark.parametrize(
    "statements",
    [
        "y = lt.zeros((2, 2)); np.rot90(y)[0] = x[0]",
        "y = lt.zeros((2, 2)); np.einsum('ii->i', y)[:] = x[0]",
        "lt.asarray(plain)[...] = x; y = lt.asarray(plain[1:])",
        "lt.asarray(plain)[...] = x; y = x + plain",
        "y = x.view('int64').view('float64')",
    ],
)
def test_memory_that_numpy_has_aliased_is_refused(statements):
    plain = np.zeros((2, 2))

    def function(x):
        scope = {"np": np, "lt": lt, "x": x, "plain": plain}
        exec(statements, scope)
        return scope["y"].sum()

    with pytest.raises(lt.DifferentiationError):
        lt.grad(function)(np.ones((2, 2)))


def test_subclasses_of_dict_are_containers():
    def function(given):
        return (lt.stop_gradient(given)["a"] * given["a"]).sum()

    gradient = lt.jit(lt.grad(function))
    for value in (3.0, 4.0):
        result = gradient(OrderedDict(a=lt.asarray([value])))
        assert type(result) is OrderedDict and result["a"].tolist() == [value]
