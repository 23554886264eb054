"""The rules of library calls, scans, scatters and complex numbers, against finite differences."""

import numpy as np
import pytest
from scipy import linalg

import lazyt as lt
from lazyt.ir.rules import calls, complex_ops
from lazyt.ir.rules.scipys import sp
from lazyt.ir.rules.ufuncs import HOLOMORPHIC, NUMPYS, SCIPYS
from tests.transforms.grad.differences import cases, check, complex_normal, normal, slope

la = np.linalg
pytestmark = pytest.mark.cpu_only


@pytest.fixture(autouse=True)
def one_kernel_for_each_op():
    """So that the cases share their kernels. The models' tests fuse."""
    with lt.unfused():
        yield


def h(x):
    return np.conj(np.swapaxes(x, -1, -2))


def projectors(vectors):
    """What does not depend on the signs or phases of the columns."""
    return vectors[..., :, None, :] * np.conj(vectors[..., None, :, :])


def dominant(x):
    return x + 6 * np.eye(x.shape[-1])


def eigh(x, triangle):
    values, vectors = la.eigh(x, triangle)
    return values, projectors(vectors)


def eig(x):
    values, vectors = la.eig(x + np.diag([0, 7, 15]))
    return values, projectors(vectors)


def svd(x, **options):
    u, s, vh = la.svd(x, **options)
    count = s.shape[-1]
    pairs = u[..., :, None, :count] * np.swapaxes(vh, -1, -2)[..., None, :, :count]
    return s, pairs, u[..., count:] @ h(u[..., count:]), h(vh[..., count:, :]) @ vh[..., count:, :]


def complete_qr(x):
    q, r = la.qr(x, "complete")
    return q[..., :3], q[..., 3:] @ h(q[..., 3:]), r


SQUARE, STACK, TALL, WIDE = (4, 4), (2, 3, 3), (2, 5, 3), (3, 5)
MATRICES = {
    "solve": (lambda x: la.solve(dominant(x[:, :3]), x[:, 3:]), WIDE),
    "solve, a vector": (lambda x: la.solve(dominant(x), x[0, 0]), STACK),
    "solve, broadcast": (lambda x: la.solve(dominant(x[0]), x), STACK),
    "solve_triangular": (
        lambda x: tuple(
            linalg.solve_triangular(dominant(x[:, :3]), x[:, 3:], lower=each) for each in (True, False)
        ),
        WIDE,
    ),
    "inv": (lambda x: la.inv(dominant(x)), STACK),
    "det": (la.det, SQUARE),
    "det, small": (lambda x: (la.det(x), la.det(x[:, :2, :2]), la.det(x[:, :1, :1])), STACK),
    "slogdet": (lambda x: tuple(la.slogdet(x)), STACK),
    "cholesky": (lambda x: la.cholesky(dominant(x)), STACK),
    "cholesky, upper": (lambda x: la.cholesky(dominant(x), upper=True), STACK),
    "eigh": (lambda x: eigh(x, "L"), STACK),
    "eigh, upper": (lambda x: eigh(x, "U"), SQUARE),
    "eigvalsh": (lambda x: (la.eigvalsh(x), la.eigvalsh(x, "U")), STACK),
    "eig": (eig, STACK),
    "eigvals": (lambda x: np.sum(np.exp(la.eigvals(x)), -1), (2, 4, 4)),
    "svd": (svd, STACK),
    "svd, tall": (svd, TALL),
    "svd, wide": (svd, WIDE),
    "svd, thin": (lambda x: svd(x, full_matrices=False) + svd(h(x), full_matrices=False), TALL),
    "svd, hermitian": (lambda x: svd(x, hermitian=True), STACK),
    "svdvals": (lambda x: (la.svdvals(x), la.svd(x[:, :3], compute_uv=False, hermitian=True)), TALL),
    "qr": (lambda x: tuple(la.qr(x)), TALL),
    "qr, wide": (lambda x: tuple(la.qr(x)), WIDE),
    "qr, complete": (complete_qr, TALL),
    "qr, r": (lambda x: (la.qr(x, "r"), la.qr(h(x), "r")), TALL),
    "pinv": (lambda x: (la.pinv(x), la.pinv(h(x)), la.pinv(x[:, :3], hermitian=True)), TALL),
    "pinv, deficient": (lambda x: la.pinv(h(x[:2]) @ x[1:, :4], 1e-13), WIDE),
    "pinv, truncated": (lambda x: la.pinv(x * np.array([1, 1, 0.01]), 0.05), TALL),
    "lstsq": (lambda x: tuple(la.lstsq(h(x[:2]), x[2])[n] for n in (0, 1, 3)), WIDE),
    "lstsq, wide": (lambda x: la.lstsq(x, x[:, :2] ** 2)[:2], WIDE),
    "norms": (lambda x: tuple(la.norm(x, order, (2, 1)) for order in (2, -2, "nuc", "fro", 1)), TALL),
    "cond": (lambda x: tuple(la.cond(dominant(x), order) for order in (None, -2, "fro")), STACK),
    "matrix_power": (lambda x: tuple(la.matrix_power(dominant(x) / 6, n) for n in (0, 1, 5, -2)), STACK),
    "multi_dot": (lambda x: la.multi_dot([x[0], h(x), x]), WIDE),
    "tensorinv": (lambda x: la.tensorinv(dominant(x).reshape(2, 2, 4)), SQUARE),
    "tensorsolve": (lambda x: la.tensorsolve(dominant(x).reshape(2, 2, 4), x[:2, :2]), SQUARE),
}

TRANSFORMS = {
    "fft": lambda x: (np.fft.fft(x), np.fft.fft(x, 6, 0, "ortho"), np.fft.fft(x, 3, norm="forward")),
    "ifft": lambda x: (np.fft.ifft(x), np.fft.ifft(x, 2, 0, "ortho"), np.fft.ifft(x, 8, norm="forward")),
    "rfft": lambda x: tuple(np.fft.rfft(x.real, *rest) for rest in [(), (4,), (8, 0, "ortho")]),
    "irfft": lambda x: tuple(np.fft.irfft(x, *rest) for rest in [(), (5,), (11, 0, "forward")]),
    "hfft": lambda x: tuple(np.fft.hfft(x, *rest) for rest in [(), (5,), (10, 0, "forward")]),
    "ihfft": lambda x: tuple(np.fft.ihfft(x.real, *rest) for rest in [(), (4,), (7, 0, "ortho")]),
    "fft2": lambda x: (np.fft.fft2(x), np.fft.ifft2(x, (3, 7), norm="ortho")),
    "fftn": lambda x: (np.fft.fftn(x, (6, -1), (1, 0)), np.fft.ifftn(x), np.fft.fftn(x, (3, 6), (0, 0))),
    "rfft2": lambda x: (np.fft.rfft2(x.real), np.fft.rfftn(x.real, (3, 6), (1, 0), "forward")),
    "irfft2": lambda x: (np.fft.irfft2(x), np.fft.irfftn(x, (6, 5), (1, 0), "ortho")),
}


def updated(ufunc, x, key=([0, 2, 0, 0, 2], [1, 1, 1, 1, 3])):
    y = np.cos(x)
    ufunc.at(y, key, x[1] + 3 * (ufunc is np.divide))
    return y


def parts_written(x):
    z, w = np.zeros((4, 5), complex), np.exp(1j * x)
    z.real[1:] = np.real(x[:3])
    z[0] = w[1]
    z.imag[:2] += np.real(x[2:])
    w.imag[0] = np.real(x[1])
    w[1:3] *= z[:2]
    return z * z, w


SCANS_AND_SCATTERS = {
    "cumsum": lambda x: (np.cumsum(x), np.cumsum(x * x, 0)),
    "cumprod": lambda x: (np.cumprod(x, 0), np.cumulative_prod(x, axis=1, include_initial=True)),
    "cumprod, with zeros": lambda x: np.cumprod(x[0] - np.where([0, 1, 0, 1, 0], FOUR_BY_FIVE[0], 0)),
    "prod": lambda x: (np.prod(x, 1), np.prod(x[:2], initial=2.0)),
    "running extremes": lambda x: (np.maximum.accumulate(x), np.minimum.accumulate(x, 1)),
    "add.at": lambda x: (updated(np.add, x), updated(np.subtract, x), updated(np.add, x, 2)),
    "multiply.at": lambda x: (updated(np.multiply, x), updated(np.divide, x)),
    "maximum.at": lambda x: (updated(np.maximum, x), updated(np.minimum, x)),
    "reduceat": lambda x: (np.add.reduceat(x, [0, 3, 1, 2]), np.multiply.reduceat(x, [0, 2], axis=1)),
    "gathers and masks": lambda x: (x[[0, 0, 2]] * x[1], x[x.real > 0], np.where(x.real > 0, x, 1)),
    "windows": lambda x: np.lib.stride_tricks.sliding_window_view(x * x, 3, 1),
    "parts": lambda x: (
        x.real * x.imag,
        (x * x)[::2, 1].imag,
        np.angle(x + 5),
        x[0, 0].imag,
        x.astype(complex),
    ),
    "parts written": parts_written,
    "moments": lambda x: (
        np.mean(x, 0),
        np.var(x, 0),
        np.std(x, 1),
        np.nanstd(x),
        la.norm(x, axis=0),
        x.max(0),
    ),
    "powers": lambda x: (x**2, x**3, x**-2, np.power(x, 1), (x + 5) ** x, 2**x),
}
FOUR_BY_FIVE = normal(4, 5)


@pytest.mark.parametrize("draw", [normal, pytest.param(complex_normal, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", cases(MATRICES, ["solve", "slogdet", "cholesky", "eigvalsh"]))
def test_matrices(name, draw):
    function, shape = MATRICES[name]
    check(function, draw(*shape))


@pytest.mark.parametrize("draw", [normal, pytest.param(complex_normal, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", cases(TRANSFORMS | SCANS_AND_SCATTERS, ["rfft"]))
def test_transforms_scans_and_scatters(name, draw):
    check((TRANSFORMS | SCANS_AND_SCATTERS)[name], draw(4, 5))


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in complex_ops.RULES if hasattr(np, name)])
def test_ops_on_complex_numbers(name):
    function = getattr(np, name)
    if name == "where":
        check(lambda z: np.where(z.real > 0, z * z, 1j * z), complex_normal(6))
    else:
        check(lambda z: function(*z[: getattr(function, "nin", 1)]), complex_normal(2, 6))


@pytest.mark.slow
@pytest.mark.parametrize("name", [*NUMPYS, *(f"special.{name}" for name in SCIPYS)])
def test_ufuncs_without_kernels(name):
    is_scipys, short = name.startswith("special."), name.removeprefix("special.")
    ufunc, rules = (getattr(sp, short), SCIPYS[short]) if is_scipys else (getattr(np, name), NUMPYS[name])
    fixed = [2.5, 3 if name == "ldexp" else 1.5]

    def function(x):
        return ufunc(*(x[n] if rule else fixed[n] for n, rule in enumerate(rules)))

    x = np.random.default_rng(0).uniform(0.1, 0.9, (3, 6))
    check(function, x)
    if short in HOLOMORPHIC:
        check(function, x + 1j * x[::-1])
    if short in ("psi", "gamma", "log_ndtr", "i0e", "i1e", "j1", "cbrt", "log_expit"):
        check(function, -x - (short == "log_ndtr") * 5)


@pytest.mark.slow
@pytest.mark.parametrize("shape", [1e-3, 0.3, 1.0, 7.0, 2e3])
def test_distribution_functions_by_their_shapes_far_into_both_tails(shape):
    chances, shapes = np.array([1e-30, 1e-4, 0.3, 0.5, 0.9]), np.full(5, shape)
    for function, quantiles in [
        (sp.gammainc, sp.gammaincinv(shape, chances)),
        (sp.gammaincc, sp.gammainccinv(shape, chances)),
        (sp.stdtr, sp.stdtrit(shape, chances).clip(-1e50, 1e50)),
        (lambda a, x: sp.betainc(a, 0.05, x), sp.betaincinv(shape, 0.05, chances)),
        (lambda b, x: sp.betainc(40, b, x), sp.betaincinv(40, shape, chances)),
    ]:
        found = lt.grad(lambda a, f, x: f(a, x).sum())(shapes, function, quantiles)
        wanted = slope(lambda a: function(a, quantiles), shapes, shapes) / shapes  # noqa: B023
        rounding = 1e-9 * function(shapes, quantiles) / shapes
        assert (abs(found - wanted) <= 1e-7 * abs(wanted) + rounding).all(), (found, wanted)


def test_every_rule_of_a_call_is_tested():
    tested = {f"linalg.{name}" for name in MATRICES} | {*NUMPYS, *SCIPYS, *SCANS_AND_SCATTERS}
    untested = {name for name in calls.RULES if name not in tested and not name.startswith("fft.")}
    assert untested == {"matmul", "dot", "to_device", "add_at"}  # which `test_gradients.py` has


@pytest.mark.parametrize("size", [3, 4])
def test_the_determinant_of_a_singular_matrix(size):
    check(la.det, np.diag([0.0, *range(1, size)]))


def test_jaxs_convention_for_a_complex_argument():
    assert lt.grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)
    assert lt.vjp(lambda z: z * z, 3 + 4j)[1](1 + 0j) == (6 + 8j,)


@pytest.mark.parametrize(
    "function",
    [
        la.norm,
        np.std,
        np.nanstd,
        lambda x: la.norm(x, 3),
        lambda x: la.norm(x, 0.5),
        lambda x: la.norm(x * 1j),
    ],
)
def test_the_kink_of_a_norm_is_flat(function):
    assert lt.grad(function)(np.zeros(3)).tolist() == [0, 0, 0]
    assert lt.grad(lambda x: lt.grad(function)(x)[0])(np.zeros(3)).tolist() == [0, 0, 0]


def test_the_deviation_of_constant_data_whose_mean_is_rounded():
    np.testing.assert_allclose(lt.grad(np.std)(np.full(3, 0.1)), 0, atol=1e-15)
