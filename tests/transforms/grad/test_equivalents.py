"""Library functions that get their gradients from equivalent code, against finite differences."""

import math

import numpy as np
import pytest
import scipy.fft
from numpy.testing import assert_allclose
from scipy import integrate, linalg, signal, sparse, special, stats
from scipy.spatial import distance

import lazyt as lt
from lazyt.transforms.grad.equivalents.densities import FAMILIES
from tests.transforms.grad.differences import cases, check, normal

pytestmark = pytest.mark.cpu_only

DATA, BAND = normal(4, 5, seed=3), sparse.diags_array([1.0, -2, 1], offsets=[0, 1, 2], shape=(3, 5)).tocsr()
GAPS, KNOTS = np.where(DATA > 0.8, np.nan, 0), np.array([-1.0, -0.2, 0.3, 0.9, 2])
LARGE = normal(40, 40, seed=4) / 6
PRIOR, JOINT = stats.gamma(2.5, scale=3), stats.multivariate_normal(np.ones(5), np.eye(5) + 0.3)
P = np.polynomial


@pytest.fixture(autouse=True)
def one_kernel_for_each_op():
    with lt.unfused():
        yield


def written(write):
    def function(x):
        y = np.sin(x)
        write(y, x)
        return y

    return function


def positive(x):
    return x @ x.T + np.eye(len(x))


def large(x):
    return LARGE * np.resize(x, (40, 40))


def flat(y, x):
    y.flat[::6] += x[0, :4]


def diagonal(y, x):
    np.einsum("ii->i", y[:, :4])[:] = x[0, :4]


def turned(y, x):
    np.rot90(y)[0] = x[:, 0]


def row(y, x):
    y[0] = [x[0, 0], 1, x[1, 1] ** 2, 2, 3]


NUMPYS = {
    "sort": lambda x: (np.sort(x), np.sort(x, 0), np.sort(x, None), np.unique(x)),
    "sort in place": written(lambda y, x: y.sort(0)),
    "partition": lambda x: np.partition(x, 7, None),
    "median": lambda x: (np.median(x), np.median(x, 0), np.median(x, 1, keepdims=True)),
    "quantile": lambda x: (np.quantile(x, [[0.1, 0.7], [0, 1]], 1), np.percentile(x, 33, method="hazen")),
    "quantile, by q": lambda x: np.quantile(DATA, special.expit(x[0])),
    "nanmedian": lambda x: (np.nanmedian(x + GAPS, 1), np.nanpercentile(x + GAPS, [20, 70])),
    "interp": lambda x: (np.interp(x[0], KNOTS + x[1] / 9, x[2]), np.interp(x[0, 0], KNOTS, x[1], x[2, 0])),
    "interp, periodic": lambda x: (
        np.interp(4 * x[0], KNOTS, x[1], period=3.5),
        np.interp(x[0], [0.0], x[1, :1]),
    ),
    "interp, complex": lambda x: np.interp(x[0], KNOTS, np.exp(1j * x[1])),
    "convolve": lambda x: (
        np.convolve(x[0], x[1, :3]),
        np.convolve(np.resize(x, 90), np.resize(x, 70), "same"),
    ),
    "convolve, complex": lambda x: (
        np.convolve(x[0], 1j * x[1] + 1),
        np.correlate(x[0] + 1j, np.exp(1j * x[1, :2])),
    ),
    "histogram": lambda x: np.histogram(DATA, KNOTS, weights=x)[0] * np.histogram(x, 4, density=True)[0],
    "bincount": lambda x: (np.bincount([0, 3, 3, 1, 0], x[0]), np.bincount([2], x[0, :1])),
    "einsum": lambda x: (
        np.einsum("ij,kj,k->i", x, x, x[:, 0]),
        np.einsum("ii", x[:, :4]),
        np.einsum("ij->ji", x),
    ),
    "einsum, optimized": lambda x: np.einsum(
        "...j,kj,kk,ak->a...", x[:, :1], x, x[:, :4], x.T, optimize=True
    ),
    "einsum, large": lambda x: (
        np.einsum("ij,jk", large(x), LARGE),
        np.einsum("ij,ij->", x + 1j, x, optimize=True),
    ),
    "einsum, a view": written(diagonal),
    "tensordot": lambda x: (np.tensordot(x, x, (0, 0)), np.tensordot(large(x), LARGE, (0, 1))),
    "dot": lambda x: (
        np.dot(x[0, 0], x),
        np.dot(x, np.stack([x.T, x.T])),
        np.inner(large(x), LARGE),
        DATA.dot(x.T),
    ),
    "other products": lambda x: (np.vdot(x + 1j, x), np.kron(x[0], x[1]), np.cross(x[0, :3], x[1, :3])),
    "statistics": lambda x: (np.cov(x), np.corrcoef(x[0], x[1]), np.cov(x, aweights=np.exp(x[0]), ddof=0)),
    "average": lambda x: np.average(x, 1, np.exp(x[0]), returned=True),
    "polyfit": lambda x: (
        np.polyfit(x[0], x[1], 2),
        np.polyfit(KNOTS, x.T, 1, w=np.exp(x[0])),
        np.vander(x[0], 3),
    ),
    "polynomials": lambda x: (np.polyval(np.polyder(x[0]), x), np.polyint(x[0]), np.polyadd(x[0], x[1, :2])),
    "series": lambda x: (
        P.chebyshev.chebval(KNOTS, x[0]),
        P.legendre.legvander(x[0], 3),
        P.Polynomial(x[0])(x[1]),
    ),
    "grids": lambda x: (
        np.linspace(x[0, 0], x[0, 1], 4),
        np.geomspace(1, x[0, 0] ** 2, 3),
        np.full(3, x[0, 0]),
    ),
    "gradient": lambda x: (
        np.gradient(x[0], KNOTS),
        np.ediff1d(x, x[0, 0], [1.0, 2]),
        np.gradient(x, 0.5, axis=1, edge_order=2),
    ),
    "moves": lambda x: (
        np.delete(x, 1, 0),
        np.insert(x[0], 2, x[1, 1]),
        np.block([[x, DATA], [DATA, x * x]]),
    ),
    "more moves": lambda x: (
        np.diagflat(x[0]),
        np.repeat(x, [1, 0, 2, 3], 0),
        np.rot90(x),
        np.rollaxis(x, 1),
    ),
    "choices": lambda x: (
        np.choose([0, 1, 1, 0, 1], x[:2]),
        np.compress(KNOTS > 0, x, 1),
        np.extract(DATA > 0, x),
    ),
    "put": written(lambda y, x: np.put(y, [0, 7, 0], x[1, :3])),
    "place": written(lambda y, x: np.place(y, DATA > 0, x[0])),
    "put_along_axis": written(lambda y, x: np.put_along_axis(y, DATA.argmax(1)[:, None], x[:, :1], 1)),
    "fill_diagonal": written(lambda y, x: np.fill_diagonal(y, x[0, :4])),
    "flat": written(flat),
    "a view that is written": written(turned),
    "logaddexp": lambda x: (np.logaddexp.reduce(x, 1), np.logaddexp.accumulate(x), np.logaddexp2(x, x[0])),
    "hypot.reduce": lambda x: (np.hypot.reduce(x, None), np.fmax.reduce(x + GAPS)),
    "pointwise": lambda x: (
        *np.modf(3 * x),
        np.i0(x),
        np.unwrap(3 * x),
        np.nancumsum(x + GAPS),
        np.fix(x) * x,
    ),
    "callbacks": lambda x: (np.apply_along_axis(np.cumsum, 0, x), np.piecewise(x, [x < 0], [np.sin, np.exp])),
    "lists": lambda x: (
        np.dot(DATA[:, :2], [x[0, 0], 1]),
        DATA[:, :2] @ [x[0, 0], x[1, 1]],
        x[0, :2] * [x[0, 0], 2],
    ),
    "lists in joins": lambda x: (
        np.concatenate([[x[0, 0]], KNOTS]),
        np.interp(KNOTS, [0, 1], [x[0, 0], x[1, 1]]),
    ),
    "a list is assigned": written(row),
    "math": lambda x: (
        math.exp(x[0, 0]) * math.lgamma(x[0, 1]) + math.log(x[0, 2] ** 2, 3) + math.gamma(x[1, 0])
    ),
}
SCIPYS = {
    "logsumexp": lambda x: (special.logsumexp(x, 1), special.logsumexp(x, b=np.exp(x[0]))),
    "softmax": lambda x: (special.softmax(x, 1), special.log_softmax(x, axis=0)),
    "those that fuse": lambda x: (special.ndtr(x), special.erfc(x), special.expit(x), special.gammaln(x)),
    "gamma's family": lambda x: (special.polygamma(1, x * x + 1), special.multigammaln(x * x + 2, 3)),
    "formulas": lambda x: (
        special.binom(x + 9, 3),
        special.boxcox1p(x * x, x[0]),
        special.pseudo_huber(1.5, x),
    ),
    "voigt": lambda x: special.voigt_profile(x[0], np.exp(x[1]), np.exp(x[2])),
    "cho_solve": lambda x: (
        linalg.cho_solve(linalg.cho_factor(positive(x)), x),
        linalg.cho_solve((linalg.cholesky(positive(x), lower=True), True), x[:, 0]),
    ),
    "solve_triangular": lambda x: (
        linalg.solve_triangular(x[:, :4] + 4, x, lower=True, check_finite=False),
        linalg.solve_triangular(x[:, :4], x, "T", unit_diagonal=True),
    ),
    "solve": lambda x: (linalg.solve(x[:, :4], x), linalg.solve(x[:, :4] + 9 * np.eye(4), x, assume_a="pos")),
    "as in NumPy": lambda x: (linalg.inv(positive(x)), linalg.det(x[:, :4]), linalg.norm(x), linalg.pinv(x)),
    "eigh": lambda x: (*linalg.eigh(x[:, :4]), linalg.eigvalsh(x[:, :4], lower=False)),
    "factorisations": lambda x: (*linalg.svd(x, False), *linalg.qr(x), *linalg.lstsq(x.T, KNOTS)[:2]),
    "expm": lambda x: (linalg.expm(x[:, :4] / 20), linalg.expm(3j * positive(x)), linalg.expm(-positive(x))),
    "special matrices": lambda x: (
        linalg.toeplitz(x[0], x[1, :3]),
        linalg.circulant(x[0]),
        linalg.block_diag(x, x[0]),
    ),
    "distances": lambda x: (distance.cdist(x, x), distance.squareform(distance.pdist(x, "sqeuclidean"))),
    "fft": lambda x: (scipy.fft.rfft(x, workers=1), scipy.fft.fftshift(scipy.fft.ifft2(x))),
    "convolve": lambda x: (signal.fftconvolve(x, x[:2, :2], "same"), signal.convolve(x[0, :2], x[1], "same")),
    "convolve2d": lambda x: tuple(
        signal.convolve2d(x, x[:2, :3], mode) for mode in ("full", "same", "valid")
    ),
    "lfilter": lambda x: (signal.lfilter(x[0, :2], [2, x[1, 0], x[1, 1]], x), signal.lfilter(x[0], 1, x, 0)),
    "trapezoid": lambda x: (
        integrate.trapezoid(x, x[0]),
        integrate.cumulative_trapezoid(x, axis=0, initial=0),
    ),
    "sparse": lambda x: (BAND @ x[0], x @ BAND.T, BAND.dot(x.T)),
    "frozen": lambda x: (
        stats.t(3, x[0], scale=np.exp(x[1])).logpdf(DATA),
        PRIOR.pdf(x * x),
        JOINT.logpdf(x),
    ),
    "multivariate": lambda x: stats.multivariate_normal.logpdf(DATA.T, x[:, 0], positive(x)),
    "shares": lambda x: (
        stats.dirichlet.logpdf(special.softmax(x, 0), np.exp(x[:, 0])),
        stats.multinomial(4, special.softmax(x, 1)).pmf([1, 0, 2, 0, 1]),
    ),
    "extremes, at a shape of 0": lambda x: (
        stats.genextreme.logpdf(DATA, x - normal(4, 5)),
        stats.genpareto.logsf(abs(DATA), x - normal(4, 5)),
    ),
    "summaries": lambda x: (stats.zscore(x, 1, ddof=1), stats.skew(x), stats.kurtosis(x, None)),
    "entropy": lambda x: (stats.entropy(x * x), stats.entropy(np.exp(x), abs(DATA[0]), 2, axis=1)),
}


@pytest.mark.parametrize("name", cases(NUMPYS, ["lists"]))
def test_numpys_functions(name):
    check(NUMPYS[name], normal(4, 5))


@pytest.mark.parametrize("name", cases(SCIPYS, ["cho_solve"]))
def test_scipys_functions(name):
    check(SCIPYS[name], normal(4, 5))


def methods_of(name):
    family, density = FAMILIES[name], "pmf" if FAMILIES[name].is_discrete else "pdf"
    plain = [density, *sorted({"cdf", "sf"} & {*family.tails})]
    return [*plain, *(f"log{each}" for each in plain), *{"ppf"} & {*family.tails}]


@pytest.mark.slow
@pytest.mark.parametrize("name", FAMILIES)
def test_distributions(name):
    family, distribution = FAMILIES[name], getattr(stats, name)

    def function(x):
        special_shapes = {"binom": [5, x[2]], "truncnorm": [-x[1], 1 + x[2]]}
        shapes = special_shapes.get(name, [x[1], x[2]][: len(family.shapes.split())])
        if family.is_discrete:
            frozen, point = distribution(*shapes), 1 if name == "bernoulli" else [1, 2, 4]
        else:
            frozen, point = (
                distribution(*shapes, loc=-x[3] / 9, scale=1 + x[4]),
                x[0] + 3 * (name == "pareto"),
            )
        # The plain methods share their formulas with the logarithms.
        methods = [each for each in methods_of(name) if each.startswith(("log", "ppf"))]
        return tuple(getattr(frozen, method)(point) for method in methods)

    check(function, np.random.default_rng(0).uniform(0.2, 0.8, (5, 3)))


@pytest.mark.parametrize("name", cases(FAMILIES, ["gamma"]))
def test_distributions_at_the_edges(name):
    """Outside the support, at its ends, and with shapes at their limits or beyond them."""
    family, distribution = FAMILIES[name], getattr(stats, name)
    points = np.array([-1, 0, 0.5, 1, 2, 7, np.nan])[:, None, None, None]
    shapes = [np.array([-1, 0, 0.5, 1, 2, 70])[:, None, None], np.array([0, 0.25, 1, 2])[:, None]]
    arguments = [
        points,
        *shapes[: len(family.shapes.split())],
        *[0, np.array([-1.0, 1, 2])] * (not family.is_discrete),
    ]
    for method in methods_of(name):
        with np.errstate(all="ignore"):
            wanted = getattr(distribution, method)(*arguments)
            if family.is_discrete and method in ("logcdf", "logsf"):  # near 0, SciPy's lose digits
                other = (distribution.sf if method == "logcdf" else distribution.cdf)(*arguments)
                wanted = np.where(other < 0.5, np.log1p(-other), wanted)
        found, _ = lt.vjp(lambda x, method=method: getattr(distribution, method)(x, *arguments[1:]), points)
        assert_allclose(found, wanted, rtol=1e-11, atol=1e-300, err_msg=method)


@pytest.mark.slow
@pytest.mark.parametrize("df", [59.0, 61.0, 1e4, 1e12, np.inf])
def test_students_t_with_many_degrees_of_freedom(df):
    value, gradient = lt.value_and_grad(lambda df: stats.t.logpdf(1.5, df))(df)
    wanted = stats.t.logpdf(1.5, df)
    if df == 1e4:  # SciPy's has lost digits, and for an even `df` the constant is a ratio of integers
        constant = math.comb(10_000, 5000) / 4**5000 * math.sqrt(df) / 2
        wanted = math.log(constant) - (df + 1) / 2 * math.log1p(1.5**2 / df)
    assert value == pytest.approx(wanted, rel=1e-12)
    assert gradient * df * df == pytest.approx((1 + 2 * 1.5**2 - 1.5**4) / 4, rel=0.6) or df == np.inf
