"""`vmap` of every operation against a Python loop, with each choice of mapped arguments."""

from itertools import product

import numpy as np
import pytest
from scipy import special

import lazyt as lt
from lazyt.functions.pointwise import FUNCTIONS
from lazyt.ir.ops import UFUNC_OPS
from lazyt.tensor.containers import leaves
from tests.support import counted

EXAMPLES = 3


def example(kind, rng):
    """A kind is a letter and a shape: floats, complex, integers below 3, booleans, or a positive matrix."""
    letter, shape = kind[0], tuple(map(int, kind[1:]))
    if letter in "ib":
        return rng.integers(0, 3, shape) if letter == "i" else rng.random(shape) < 0.5
    x = rng.uniform(0.2, 0.9, shape)
    if letter == "p":
        return x @ x.mT + np.eye(shape[-1])
    return x + 1j * rng.uniform(-1, 1, shape) if letter == "c" else x


def check(function, kinds, choices=None):
    rng = np.random.default_rng(0)
    batches = [np.stack([example(kind, rng) for _ in range(EXAMPLES)]) for kind in kinds.split()]
    for axes in choices or [each for each in product((0, None), repeat=len(batches)) if 0 in each]:
        given = [
            lt.asarray(batch if axis == 0 else batch[0]) for batch, axis in zip(batches, axes, strict=True)
        ]
        found = list(leaves(lt.vmap(function, axes)(*given)))
        for number in range(EXAMPLES):
            args = [(x[number] if axis == 0 else x).copy() for x, axis in zip(given, axes, strict=True)]
            for got, want in zip(found, map(np.asarray, leaves(function(*args))), strict=True):
                assert (got.shape, got.dtype) == ((EXAMPLES, *want.shape), want.dtype)
                np.testing.assert_allclose(got.numpy()[number], want, rtol=1e-11, atol=1e-13)


def written(write):
    """A function of the array to write to and of others, which returns that array."""

    def function(x, *others):
        x = x.copy()
        write(x, *others)
        return x

    return function


def assigning(key):
    return written(lambda x, value, *arrays: x.__setitem__(key(*arrays), value))


def of(names, kinds, call=lambda function, *args: function(*args), module=lt):
    prefix = "" if module is lt else f"{module.__name__.removeprefix('lazyt.')}."
    return [
        (prefix + name, kinds, lambda *args, name=name: call(getattr(module, name), *args))
        for name in names.split()
    ]


def with_options(*options, **keywords):
    return lambda function, *args: function(*args, *options, **keywords)


REDUCTIONS = """sum prod min max amin amax mean std var ptp argmin argmax any all count_nonzero median norm
    nansum nanprod nanmin nanmax nanmean nanstd nanvar nanargmin nanargmax"""
MASK = np.array([[True, False, True, True], [False] * 4, [True, True, False, False]])

# One or two for each kind of node, and for each way in which library calls are batched.
USUAL = [
    ("add", "f34 f4", lt.add),
    ("transposed", "f34", lambda x: (x.T * 2).reshape(-1)[::-2]),
    ("sum", "f39", lambda x: (x.sum(1), x.argmax())),
    ("cumsum", "f34", lambda x: x.cumsum(0)),
    ("concat", "f24 f34", lambda *x: lt.concat(x)),
    ("index arrays", "f34 i5", lambda x, i: x[:, i]),
    ("index number", "f34 i", lambda x, i: (x[i], x[1, i])),
    ("write to a slice", "f34 f2", assigning(lambda: np.s_[1:, ::2])),
    ("write to indices", "f34 f4 i2", assigning(lambda i: i)),
    ("add.at", "f5 i4 f4", written(np.add.at)),
    ("matmul", "f34 f42", lt.matmul),
    ("matmul", "f4 f4", lt.matmul),
    ("linalg.solve", "p33 f3", lt.linalg.solve),
    ("fft.rfft", "f34", lambda x: lt.fft.rfft(x, axis=0).imag),
    ("convolve", "c5 c2", lt.convolve),
]
OTHERS = [
    *of(REDUCTIONS, "f34"),
    *of(REDUCTIONS, "f29", with_options(axis=1, keepdims=True)),
    *of("cumsum cumprod cumulative_sum cumulative_prod sort argsort diff", "f34", with_options(axis=0)),
    *of("cumsum cumprod sort argsort", "c34", with_options(axis=None)),
    *of("partition argpartition", "f34", with_options(1)),
    *of("quantile percentile", "f34", with_options([0.25, 0.5], axis=0)),
    *of("quantile", "f34 f2"),
    *of("angle real imag round around", "c34"),
    *of("array asarray ascontiguousarray copy stop_gradient flip ravel transpose tril triu", "f34"),
    *of("matrix_transpose diagonal diag trace unstack gradient zeros_like ones_like", "f34"),
    *of("atleast_1d atleast_2d atleast_3d", "f"),
    *of("diag unique unique_all unique_counts unique_inverse unique_values", "f4"),
    *of("nonzero argwhere flatnonzero", "f34"),
    *of("squeeze", "f314"),
    *of("astype", "f34", with_options(np.float32)),
    *of("expand_dims roll tile repeat", "f34", with_options(2)),
    *of("roll repeat", "f34", with_options(2, 0)),
    *of("repeat", "f34", with_options([1, 0, 2], 0)),
    *of("swapaxes moveaxis", "f234", with_options(0, 2)),
    *of("permute_dims", "f234", with_options((1, 2, 0))),
    *of("reshape", "f34", with_options((2, 6))),
    *of("broadcast_to", "f31", with_options((2, 3, 4))),
    *of("sliding_window_view", "f6", with_options(3)),
    *(
        case
        for mode in ("constant", "edge", "reflect", "wrap", "mean")
        for case in of("pad", "f34", with_options(2, mode))
    ),
    *of("concatenate stack hstack vstack column_stack", "f34 f34", lambda function, *x: function(x)),
    *of("stack", "f2", lambda function, x: function([x * n for n in range(70)])),
    *of("broadcast_arrays isclose kron outer", "f31 f4"),
    *of("meshgrid convolve correlate", "f5 f3"),
    *of("full_like", "f34 f"),
    *of("clip clamp", "f34 f4 f"),
    *of("where", "b34 f4 f"),
    *of("take", "f34 i22"),
    *of("take_along_axis", "f34 i32"),
    *of("index_fill", "f34 i2", lambda function, x, i: function(x, 1, i, 7.0)),
    *of("renorm", "f34", with_options(2, 0, 1.0)),
    *of("isin", "i5 i2"),
    *of("searchsorted", "f5 f22", lambda function, x, v: function(lt.sort(x), v)),
    *of("interp", "f22 f5 f5", lambda function, x, xp, fp: function(x, lt.sort(xp), fp)),
    *of("bincount", "i5 f5", with_options(minlength=3)),
    *of("histogram", "f9", with_options(4)),
    *of("histc", "f9", with_options(4, 0.0, 1.0)),
    *of("linspace logspace", "f f", with_options(4)),
    *of("cross vecdot vdot inner tensordot", "f23 f23"),
    *of("vdot", "c23 c23"),
    *(
        case
        for kinds in ("f4 f42", "f34 f4", "f234 f4", "f34 f242", "f4 f242")
        for case in of("matmul dot", kinds)
    ),
    *of("dot inner", "f f3"),
    *of("tensordot", "f234 f42", with_options(([0, 2], [1, 0]))),
    *of("einsum", "f34 f42", lambda function, *x: function("ij,jk", *x)),
    *of("einsum", "f234 f4", lambda function, *x: function("...j,j->...", *x, optimize=True)),
    *of("einsum", "f33", lambda function, x: function("ii->i", x)),
    *of("vectorize", "f34", lambda function, x: function(lambda v: v if v > 0.5 else -v)(x)),
    *of(
        "jit fused checkpoint custom_vjp", "f34", lambda function, x: function(lambda v: np.exp(v).sum(0))(x)
    ),
    *of("cholesky cond det eig eigh eigvals eigvalsh inv slogdet matrix_rank", "p33", module=lt.linalg),
    *of(
        "pinv qr svd svdvals norm matrix_norm vector_norm diagonal trace matrix_transpose",
        "f43",
        module=lt.linalg,
    ),
    *of("norm", "f43", with_options(2), lt.linalg),
    *of("matrix_power", "p233", with_options(3), lt.linalg),
    *of("solve matmul", "p33 f32", module=lt.linalg),
    *of("solve", "p233 f3", module=lt.linalg),
    *of("lstsq", "f43 f4", module=lt.linalg),
    *of("cross outer vecdot", "f3 f3", module=lt.linalg),
    *of("tensordot", "f23 f23", module=lt.linalg),
    *of("tensorinv", "p44", lambda function, a: function(a.reshape(2, 2, 4)), lt.linalg),
    *of("tensorsolve", "p44 f22", lambda function, a, b: function(a.reshape(2, 2, 4), b), lt.linalg),
    *of("fft ifft irfft hfft fft2 ifft2 irfft2 fftn ifftn irfftn fftshift ifftshift", "c34", module=lt.fft),
    *of("rfft ihfft rfft2 rfftn", "f34", module=lt.fft),
    *of("erf erfc expit gammaln ndtr logsumexp", "f34", module=lt.special),
    *of("xlogy", "f34 f4", module=lt.special),
    ("another library's ufunc", "f31 f4", special.jv),
    (
        "NumPy's own functions",
        "f34",
        lambda x: (np.cov(x), np.rot90(x), np.polyval(x[0], x[1]), np.unwrap(x)),
    ),
    ("average", "f34 f4", lambda x, weights: np.average(x, 1, weights)),
    ("other bits", "f34", lambda x: x.view(np.int64) >> 32),
    ("a start and a mask", "f34 b34", lambda x, mask: x.max(1, initial=0.5, where=mask)),
    ("integer powers", "i4 i4", lt.pow),
    ("accumulate", "f34", np.maximum.accumulate),
    ("no elements", "f04", lambda x: (x * 2, x.sum(0))),
    ("one mask for all", "f34", lambda x: x[MASK]),
    ("one mask beside a slice", "i34", lambda x: x[1:, MASK[0]]),
    ("indices apart", "f343 i2 i2", lambda x, i, j: x[i, :, j]),
    ("write through a mask", "f34 f b34", assigning(lambda mask: mask)),
    ("write through one mask", "f34 f5", assigning(lambda: MASK)),
    ("write to indices apart", "i343 i4 i2 i2", assigning(lambda i, j: np.s_[i, :, j])),
    ("write to an element", "f34 f i", assigning(lambda i: (1, i))),
    ("write to a part", "c4 f4", written(lambda z, x: z.imag.__iadd__(x))),
    ("overlapping write", "f6", written(lambda x: x[1:].__iadd__(x[:-1]))),
    ("maximum.at", "f5 i4 f4", written(np.maximum.at)),
    ("sort in place", "f34", written(lambda x: x.sort(0))),
    ("put", "f34 i2 f2", written(np.put)),
    ("out", "f34 f34", written(lambda out, x: np.cbrt(x, out=out))),
]
# These take no arrays, compute nothing from their values, or give Python's values.
NOT_OPERATIONS = """allclose arange array_equal broadcast_shapes can_cast cluster default_device empty
    empty_cache empty_like eval explain eye finfo from_dlpack full get_num_threads identity iinfo isdtype ndim
    ones profile result_type set_num_threads shape size stats unfused zeros fft.fftfreq fft.rfftfreq
    grad hessian jacobian jvp value_and_grad vjp vmap"""  # the last are in test_compositions.py


def cases(listed, *marks):
    return [
        pytest.param(function, kinds, id=f"{name}({kinds})", marks=marks) for name, kinds, function in listed
    ]


@pytest.mark.parametrize(("function", "kinds"), cases(USUAL) + cases(OTHERS, pytest.mark.slow))
def test_an_operation(function, kinds):
    check(function, kinds)


@pytest.mark.slow
@pytest.mark.parametrize("op", UFUNC_OPS, ids=lambda op: op.name)
def test_a_pointwise_op(op):
    letter = "i" if op.name.startswith("bitwise") else "f"
    check(getattr(lt, op.name), " ".join([f"{letter}23", f"{letter}3"][: op.arity]))


def test_every_public_function_has_a_case():
    modules = {"": lt, "linalg.": lt.linalg, "fft.": lt.fft, "special.": lt.special}
    public = {
        prefix + name
        for prefix, module in modules.items()
        for name in module.__all__
        if callable(found := getattr(module, name)) and not isinstance(found, type) and name[0] != "_"
    }
    covered = {name for name, _, _ in USUAL + OTHERS} | FUNCTIONS.keys()
    assert public - covered == set(NOT_OPERATIONS.split()) & public


@pytest.mark.parametrize(
    "function",
    [
        lt.linalg.inv,
        lt.sort,
        lt.fft.fft2,
        lt.median,
        special.j0,
        lambda a: lt.linalg.solve(a, a[0]),
        lambda a: a @ a,
    ],
)
@pytest.mark.cpu_only
def test_the_library_is_called_for_the_whole_batch(function):
    batch = lt.asarray(example("p922", np.random.default_rng(0)))
    with counted() as counts:
        lt.vmap(function)(batch).eval()
    assert counts.fallbacks == 2  # the other call is for the first example
