"""A cluster gives what one machine gives."""

import dask
import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import UFUNC_OPS
from tests.interop.cluster.support import compare, uneven
from tests.support import DTYPES, assert_same, random_array, special_values

A, B = random_array((13, 11), "float64", 1), random_array((13, 11), "float32", 2)
CUBE = random_array((6, 7, 8), "int32")


def cases(values, usual):
    """Each case compiles its own kernels on each worker, so only the usual ones are in every run."""
    return [pytest.param(value, marks=() if value in usual else pytest.mark.slow) for value in values]


@pytest.mark.slow
def test_pointwise_bits_equal_one_machines(cluster):
    def program(x, y):
        ops = [op for op in UFUNC_OPS if "ff"[: op.arity] + "->" in "".join(op.typed_like.types)]
        assert len(ops) > 40
        return [getattr(lt, op.name)(*(x, y)[: op.arity]) for op in ops]

    values = np.append(special_values("float32"), B)
    compare(cluster, program, values, values[::-1], chunks=[(100,), (90,)])


def test_dtypes_and_broadcasting(cluster):
    def program(a, b, row, column):
        mixed = (a * b + row) / column
        return mixed, row // 3, lt.where(a > 0, row, 2.5), (b + 1j) * a, a.astype("float16") * 0.1, row**2

    compare(cluster, program, A, B, random_array(11, "int8"), random_array((13, 1), "uint16"), rtol=0)


VIEWS = {
    "slices": lambda x: (x[1:5, ::2], x[::-1, 3], x[..., 6:1:-3], x[2, 3, 4], x[None, -1], x[2:2]),
    "shifted": lambda x: x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4 * x[1:-1, 1:-1],
    "far apart": lambda x: (x[:3] - x[3:], x + x[::-1], x[:, :6, :6] * x[:, :6, :6].T),
    "of expressions": lambda x: ((x * 2)[1:] - (x * 3)[:-1], (x + 1).T[::2] + 1, lt.diff(x, 3)),
    "reshapes": lambda x: (x.reshape(-1)[5:300:7], x.reshape(42, 8).T, x.reshape(2, 3, 7, 4, 2), x.T.ravel()),
    "across rows": lambda x: (x.reshape(8, 42) + 1, x.reshape(2, -1)[:, ::-5], x[:, 1:].reshape(12, -1)),
    "repeats": lambda x: (lt.broadcast_to(x[:, :1], (2, 6, 5, 8)), lt.tile(x, 2), x.repeat(2, 1), lt.tril(x)),
    "windows": lambda x: (lt.sliding_window_view(x, 3, 1).max(-1), lt.stack([x, -x], 1), x.diagonal()),
    "complex parts": lambda x: ((x * (2 + 3j)).imag[1:], (x * (2 + 3j))[::2].real),
}


@pytest.mark.parametrize("name", cases(VIEWS, ["slices", "shifted", "reshapes"]))
def test_views(cluster, name):
    compare(cluster, VIEWS[name], CUBE)


@pytest.mark.parametrize("factor", [3, 3j])
def test_a_stack_that_is_cut_between_its_pieces(cluster, factor):
    def program(xp, x):
        return xp.stack([x[0] * factor, x[1], x[2] + 1, x[5], -x[3], x[4]]) + x

    x = lt.asarray(CUBE, device=cluster, chunks=((1, 3, 2), (7,), (5, 3)))
    assert_same(program(lt, x), program(np, CUBE))


def test_bitwise_reductions(cluster):
    ufuncs = np.bitwise_and, np.bitwise_or, np.bitwise_xor
    x = lt.asarray(CUBE, device=cluster, chunks=uneven(CUBE.shape))
    for axis in (None, 1):
        results = lt.eval(*(ufunc.reduce(x, axis) for ufunc in ufuncs))
        for ufunc, result in zip(ufuncs, results, strict=True):
            assert result.device == cluster
            assert_same(result, ufunc.reduce(CUBE, axis))


def test_rows_against_columns_of_large_chunks(cluster):
    a = random_array((600, 640), "float64")
    compare(cluster, lambda x, y: (x[1:] - x[:-1]) * y[1:], a, a + 1, chunks=[(120, -1), (-1, 128)])


@pytest.mark.parametrize("axis", cases([None, 0, (0, 2), -1], [0]))
def test_exact_reductions(cluster, axis):
    def program(x):
        results = [x.sum(axis), x.min(axis), x.max(axis, keepdims=True), (x > 90).any(axis), x.all(axis)]
        return [*results, (x | 1).prod(axis), x.sum(axis, "int8"), x.max(axis, initial=7, where=x < 0)]

    compare(cluster, program, CUBE)


def test_float_reductions(cluster):
    def program(x):
        return x.sum(), x.mean(0), x.var(1, ddof=1), x.std(), x.prod(1), lt.nanmean(x), x / x.sum(0)

    compare(cluster, program, abs(A), rtol=1e-14)


@pytest.mark.parametrize("dtype", cases([*DTYPES, "complex64", "complex128"], ["float16", "complex64"]))
def test_every_dtype_with_a_nan(cluster, dtype):
    def program(x):
        found = x[1:] * x[:-1], x.sum(0), x.mean(0), x.var(0), x.max(0), x.argmax(0), x.any(0), x.prod(0)
        # `assert_same` matches only real NaNs.
        return [lt.where(each != each, 99, each) if each.dtype.kind == "c" else each for each in found]

    a = random_array((5, 4), dtype)
    if a.dtype.kind in "fc":
        a[3, 1] = np.nan
    if a.dtype.kind == "c":
        a.imag = a.real[::-1]
    rtol = 4 * np.finfo(a.dtype if a.dtype.kind in "fc" else float).eps
    compare(cluster, program, a, chunks=[(3, -1)], rtol=rtol)


def test_a_deep_tree_and_float16_that_rounds_once(cluster):
    compare(cluster, lambda x: (x.sum(), x.argmax()), random_array(300, "int16"), chunks=[1])
    halves = np.array([60000, 60000, 1, -60000, -60000, 2], "float16")
    assert_same(lt.asarray(halves, device=cluster, chunks=2).sum(), np.float16(3))


def test_ties_and_nan_give_the_first_position(cluster):
    ties = np.zeros((6, 6))
    ties[0, 5] = ties[1, 0] = ties[4, 4] = 1  # the first of them is in a later chunk than the second
    holes = np.where(ties, np.nan, A[:6, :6])

    def program(*arrays):
        found = [(x.argmax(axis), x.argmin(axis), x.max(axis)) for x in arrays for axis in (None, 0, 1)]
        return [each for three in found for each in three]

    compare(cluster, program, ties, holes, chunks=[3, 3])


@pytest.mark.parametrize("chunks", cases([(4, -1), (-1, 4), (5, 5)], [(5, 5)]))
def test_softmax_with_its_rows_whole_or_cut(cluster, chunks):
    def program(x):
        weights = lt.exp(x - x.max(1, keepdims=True))
        return weights / weights.sum(1, keepdims=True), x[:1].sum(1) + x

    compare(cluster, program, A, chunks=[chunks], rtol=1e-13)


def test_empty_and_0_dimensional_arrays(cluster):
    def program(empty, one):
        return empty + 1, empty.sum(0), empty.sum(), one * 2, one.max(), one + empty, lt.histc(empty, 3)

    compare(cluster, program, np.empty((0, 3)), np.array(2.5), chunks=[2, ()])


def test_chunks_without_elements(cluster):
    def program(x, y):
        return x[1:] + y[1:], x.max(), y.argmin(0), lt.asarray(x, order="F")

    compare(cluster, program, A, B, chunks=[((0, 6, 0, 7), 11), ((13, 0), (4, 0, 7))])


@pytest.mark.slow
def test_awkward_arrays(cluster):
    unaligned = np.frombuffer(b"." + A.tobytes(), A.dtype, offset=1).reshape(A.shape)
    for array in (
        np.asfortranarray(A),
        A.astype(">f8"),
        A[::-1, ::2],
        unaligned,
        np.broadcast_to(A[0], (5, 11)),
    ):
        x = lt.asarray(array, device=cluster, chunks=uneven(array.shape))
        assert_same(x[1:] * 2, array[1:] * 2)
        assert_same(x.reshape(-1, order="F"), array.astype("f8").reshape(-1, order="F"))
        assert x.numpy().flags.f_contiguous == array.copy("K").flags.f_contiguous


CREATED = [
    lambda device: lt.zeros((40, 30), "int8", device=device),
    lambda device: lt.full((30, 40), np.arange(40.0), order="F", device=device),
    lambda device: lt.arange(0.5, 90, 0.1, device=device),
    lambda device: lt.arange(1200, device=device).reshape(30, 40).sum(0),
    lambda device: lt.linspace(-1, 1, 999, dtype="float32", device=device),
    lambda device: lt.logspace(0, 3, 1001, device=device),
    lambda device: lt.eye(40, 30, 2, device=device),
]


@pytest.mark.parametrize("create", CREATED)
def test_creation(cluster, create):
    with dask.config.set({"array.chunk-size": "1KiB"}):
        x = create(cluster).eval()
    assert_same(x, create(lt.cpu))
    assert x.to_dask().npartitions > 1 or x.size == 40


def test_norms_and_powers(cluster):
    def program(x):
        norms = [x.norm(), x.norm(1, 0), x.norm(np.inf, 1), x.norm(0)]
        return *norms, x.renorm(2, 0, 7.5), x.copy().renorm_(1, 1, 3), abs(x).pow(x), x.pow(3), 2**x

    compare(cluster, program, A, rtol=1e-14)
    compare(cluster, lambda x: x ** (x & 3), CUBE)


def test_histograms(cluster):
    def program(x):
        return x.histc(7), x.histc(5, -1, 2), x.histc(4, axis=0), x.histc(3, -2, 2, axis=1), x[2, 3].histc(2)

    compare(cluster, program, B)
    compare(cluster, lambda x: x.histc(6, axis=1), CUBE)


def test_filling(cluster):
    def program(x, index):
        filled = x.index_fill(0, [12, 0, -2, 0], 9), x.index_fill(1, index, -1), x.index_fill(1, [], 0)
        return *filled, (x * 2).fill(3), x.copy().eval().fill(x.max()), x.index_fill_(1, 4, 0.5)

    compare(cluster, program, A, np.array([3, 10, -11], "int8"))


def random_view(rng, x):
    match rng.integers(4):
        case 0:
            return x.transpose(*map(int, rng.permutation(x.ndim)))
        case 1:
            rows = int(rng.choice([n for n in range(1, x.size + 1) if not x.size % n]))
            return x.reshape(rows, -1)
        case 2 if x.ndim < 4:
            return lt.expand_dims(x, int(rng.integers(x.ndim + 1)))
    steps = [int(rng.choice([1, 1, 2, -1, -3])) for _ in x.shape]
    starts = [int(rng.integers(min(extent, 3))) for extent in x.shape]
    return x[
        tuple(slice(at if step > 0 else -1 - at, None, step) for at, step in zip(starts, steps, strict=True))
    ]


def random_program(seed, *values):
    rng, values = np.random.default_rng(seed), list(values)
    for _ in range(14):
        x = values[rng.integers(max(0, len(values) - 4), len(values))]
        axis = int(rng.integers(x.ndim))
        match rng.integers(7):
            case 0 | 1:
                x = random_view(rng, x)
            case 2:
                x = x - x.max(axis, keepdims=True)
            case 3:
                x = x.sum(axis, keepdims=x.ndim == 1 or bool(rng.integers(2)))
            case 4:
                x = x * 3 + lt.flip(x, axis) + lt.arange(x.shape[-1], device=x.device)
            case 5:
                x = x.eval() + x.argmin(axis, keepdims=True)
            case _:
                fitting = [
                    y
                    for y in values
                    if all(a == b or 1 in (a, b) for a, b in zip(x.shape[::-1], y.shape[::-1], strict=False))
                ]
                x = x ^ fitting[rng.integers(len(fitting))]
        values.append(x)
    return values[-4:]


@pytest.mark.parametrize("seed", cases(range(100), [0]))
def test_random_programs(cluster, seed):
    arrays = [random_array(shape, "int64", seed) for shape in [(6, 4, 10), (4, 10), (6, 4, 10)]]
    arrays[2] = np.asfortranarray(arrays[2])
    chunks = [uneven(array.shape, 3 * seed + number) for number, array in enumerate(arrays)]
    chunks[2] = (*chunks[2][:2], 10)
    compare(cluster, lambda *values: random_program(seed, *values), *arrays, chunks=chunks)
