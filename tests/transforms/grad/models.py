"""Ordinary models in plain NumPy and SciPy. Each maps four parameters to a loss."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import integrate, linalg, special, stats
from scipy.spatial.distance import cdist
from scipy.special import expit, gammaln, logsumexp
from scipy.stats import norm

rng = np.random.default_rng(0)
X, y, t = rng.normal(size=(30, 3)), rng.normal(size=30), np.linspace(0.1, 5, 30)
counts, labels, groups = rng.poisson(2, 30), rng.random(30) < 0.5, rng.integers(0, 3, 30)
times, shares = rng.exponential(2, 30), rng.uniform(0.1, 0.9, 30)
START = np.array([0.3, -0.2, 0.5, 0.1])
MODELS = {}


def model(function):
    MODELS[function.__name__] = function
    return function


@model
def logistic(p):
    design = np.column_stack([np.ones(len(X)), X])
    chance = np.clip(1 / (1 + np.exp(-design.dot(p))), 1e-12, 1 - 1e-12)
    return -np.mean(labels * np.log(chance) + (1 - labels) * np.log(1 - chance)) - sum(
        norm(0, 5).logpdf(p[1:])
    )


@model
def probit(p):
    z = X @ p[:3] + p[3]
    return -(norm.logcdf(z[labels]).sum() + np.log(1 - norm.cdf(z[~labels])).sum())


@model
def negative_binomial(p):
    *beta, log_size = p
    mean, size = np.exp(X @ beta), np.exp(log_size)
    return -stats.nbinom.logpmf(counts, size, size / (size + mean)).sum()


@model
def zero_inflated_poisson(p):
    extra, rate = expit(p[0]), np.exp(np.dot(X, p[1:]))
    each, is_zero = np.empty(len(counts)), counts == 0
    each[is_zero] = np.log(extra + (1 - extra) * np.exp(-rate[is_zero]))
    each[~is_zero] = np.log1p(-extra) + stats.poisson(rate[~is_zero]).logpmf(counts[~is_zero])
    return -each.sum()


@model
def beta_binomial(p):
    a, b = np.exp(p[:2])
    chance = expit(p[2] + p[3] * y)
    pooled = (
        np.log(special.comb(9, counts)) + special.betaln(counts + a, 9 - counts + b) - special.betaln(a, b)
    )
    return -np.sum(pooled + stats.binom.logpmf(counts, n=9, p=chance) + stats.beta.logpdf(shares, a, b))


@model
def ordinal(p):
    cuts = np.concatenate(([-np.inf], np.cumsum([p[0], np.exp(p[1])]), [np.inf]))
    z = X[:, :2] @ p[2:]
    return -np.log(norm.cdf(cuts[groups + 1] - z) - norm.cdf(cuts[groups] - z)).sum()


@model
def multinomial(p):
    scores = np.hstack([np.zeros((30, 1)), X[:, :2] @ p.reshape(2, 2)])
    scores -= scores.max(axis=1, keepdims=True)
    chances = np.exp(scores)
    chances /= chances.sum(axis=1)[:, np.newaxis]
    return -np.log(chances[np.arange(30), groups]).mean()


@model
def mixture(p):
    weights = special.softmax([p[0], 0])
    parts = [
        np.log(w) + norm.logpdf(y, loc=m, scale=np.exp(p[3])) for w, m in zip(weights, p[1:3], strict=True)
    ]
    return -logsumexp(parts, axis=0).sum()


@model
def mixture_in_the_plane(p):
    covariance, density = [[np.exp(p[0]), p[1]], [p[1], 1.0]], np.zeros(30)
    for weight, centre in [(0.3, p[2:]), (0.7, [0, p[3]])]:
        density += weight * stats.multivariate_normal(mean=centre, cov=covariance).pdf(X[:, :2])
    return -np.sum(np.log(density))


@model
def gaussian_process(p):
    r = np.sqrt(3) * cdist(X / np.exp(p[:3]), X / np.exp(p[:3]))
    k = (1 + r) * np.exp(-r)
    k[np.diag_indices_from(k)] += np.exp(p[3])
    factor = linalg.cholesky(k, lower=True)
    return 0.5 * y @ linalg.cho_solve((factor, True), y) + np.log(np.diag(factor)).sum()


@model
def mixed_effects(p):
    z = np.eye(3)[groups]
    v = np.exp(p[0]) * z @ z.T + np.exp(p[1]) * linalg.toeplitz(np.tanh(p[2]) ** np.arange(30))
    inverse = np.linalg.inv(v + np.diag(np.full(30, p[3] ** 2)))
    errors = y - X @ np.linalg.solve(X.T @ inverse @ X, X.T @ inverse @ y)
    return errors @ inverse @ errors + np.log(np.linalg.det(X.T @ inverse @ X)) + np.linalg.slogdet(v)[1]


@model
def kalman_filter(p):
    step, seen = np.array([[1, p[0]], [0, p[1]]]), np.array([[1.0, 0.0]])
    noise, state, spread, total = np.diag(np.exp(p[2:])), np.zeros((2, 1)), np.eye(2), 0
    for value in y[:5]:
        state, spread = step @ state, step @ spread @ step.T + noise
        error, variance = value - seen @ state, seen @ spread @ seen.T + 0.5
        gain = spread @ seen.T @ np.linalg.inv(variance)
        state, spread = state + gain @ error, (np.eye(2) - gain @ seen) @ spread
        total += 0.5 * (np.log(2 * np.pi * variance) + error**2 / variance)[0, 0]
    return total


@model
def hidden_markov(p):
    stay = expit(p[:2])
    moves = np.log([[stay[0], 1 - stay[0]], [1 - stay[1], stay[1]]])
    seen, alpha = stats.t.logpdf(y[:5, None], 4, loc=p[2:]), np.zeros((5, 2))
    alpha[0] = np.log(0.5) + seen[0]
    for n in range(1, 5):
        for j in range(2):
            alpha[n, j] = logsumexp(alpha[n - 1] + moves[:, j]) + seen[n, j]
    return -np.logaddexp.reduce(alpha[-1])


@model
def garch(p):
    omega, alpha, beta = np.abs(p[:3])
    variances = np.zeros_like(y[:8])
    variances[0] = np.var(y - p[3])
    for n in range(1, 8):
        variances[n] = max(omega + alpha * (y[n - 1] - p[3]) ** 2 + beta * variances[n - 1], 1e-8)
    return -norm(p[3], np.sqrt(variances)).logpdf(y[:8]).sum()


@model
def censored_survival(p):
    life = stats.weibull_min(np.exp(p[0]), scale=np.exp(X @ p[1:]))
    other = stats.lognorm.logsf(times, s=np.exp(p[0]), scale=np.exp(p[1]))
    return -np.where(labels, life.logpdf(times), life.logsf(times) + other).sum()


@model
def censored_gamma(p):
    shape, scale = np.exp(p[0]), np.exp(X @ p[1:])
    ended = stats.gamma.logpdf(times, a=shape, scale=scale)
    return -np.sum(labels * ended + ~labels * stats.gamma.logsf(times, a=shape, scale=scale))


@model
def cox(p):
    order = np.argsort(-times)
    risk = (X @ p[:3] + p[3] * y)[order]
    return -np.sum((risk - np.log(np.cumsum(np.exp(risk))))[labels[order]])


def _infections(state, contact, recovery):
    s, i, _ = state
    return np.array([-contact * s * i, contact * s * i - recovery * i, recovery * i])


@model
def epidemic(p):
    path = [np.array([1 - p[3], p[3], 0])]
    for _ in range(3):
        half = path[-1] + 0.25 * _infections(path[-1], *np.exp(p[:2]))
        path.append(path[-1] + 0.5 * _infections(half, *np.exp(p[:2])))
    return np.sum((p[2] * np.array(path)[:, 1] - shares[:4]) ** 2)


@model
def compartments(p):
    a, b, c = np.exp(p[:3])
    rates = np.array([[-a - c, b], [a, -b]])
    levels = [(linalg.expm(rates * each) @ [p[3], 0])[0] for each in t[:3]]
    return np.square(np.subtract(levels, shares[:3])).sum()


@model
def rotation(p):
    c, s = math.cos(p[0]), math.sin(p[0])
    transform = np.eye(4)
    transform[:3, :3] = np.array([[c, -s, 0], [s, c, 0], [0, 0, 1]])
    transform[:3, 3] = p[1:]
    moved = (transform @ np.c_[X, np.ones(30)].T).T[:, :3]
    return np.linalg.norm(moved - X[::-1], axis=1).mean()


@model
def whittle(p):
    frequencies = np.fft.rfftfreq(30)[1:]
    power = np.abs(np.fft.rfft((y - p[3] * t) * np.hanning(30))[1:]) ** 2
    z = np.exp(-2j * np.pi * frequencies)
    density = np.exp(p[2]) / np.abs(np.polyval([-p[1], -p[0], 1], z)) ** 2
    return np.sum(np.log(density) + power / density)


@model
def quantile_regression(p):
    errors = y - X @ p[:3] - p[3]
    scale = np.median(np.abs(errors - np.median(errors))) + np.subtract(*np.percentile(errors, [75, 25]))
    return np.mean(np.maximum(0.7 * errors, -0.3 * errors)) / scale + np.sort(errors**2)[:20].sum()


@model
def random_intercepts(p):
    nodes, weights = np.polynomial.hermite.hermgauss(5)
    total = 0.0
    for group in np.unique(groups):
        rows = groups == group
        z = np.add.outer(X[rows] @ p[:3], np.sqrt(2) * np.exp(p[3]) * nodes)
        total -= logsumexp(stats.bernoulli.logpmf(labels[rows, None], expit(z)).sum(0), b=weights)
    return total


@model
def factor_analysis(p):
    factor = np.identity(3)
    factor[np.tril_indices(3, -1)] = p[:3]
    implied = factor @ factor.T + np.outer(p[1:], p[1:])
    return np.log(np.linalg.eigvalsh(implied)).sum() + np.trace(np.linalg.solve(implied, np.cov(X.T)))


@model
def copula(p):
    z = norm.ppf(np.stack([stats.expon.cdf(times, scale=np.exp(p[0])), stats.t.cdf(y, 3 + p[1], p[2])], 1))
    joint = stats.multivariate_normal.logpdf(z, cov=np.array([[1, p[3]], [p[3], 1]]))
    return -np.sum(joint - norm.logpdf(z).sum(axis=1))


@model
def extremes(p):
    tail = stats.genextreme.logpdf(y, p[3], loc=p[0], scale=np.exp(p[2]))
    return -np.sum(tail + stats.genpareto.logpdf(times, p[0]) + stats.skewnorm.logpdf(y, p[1]))


@model
def priors(p):
    weights = np.exp(p) / np.exp(p).sum()
    total = stats.dirichlet.logpdf(weights, [2, 3, 1, 2]) + stats.multinomial.logpmf([1, 0, 3, 2], 6, weights)
    total += stats.truncnorm.logpdf(p[0], -1 + p[1], 2) + stats.vonmises.logpdf(y, np.exp(p[2]), p[3]).sum()
    return stats.entropy(weights) - total - gammaln(weights + 1).sum()


@model
def smooth_hazard(p):
    hazard = np.exp(np.polynomial.legendre.legval(t / 2.5 - 1, p))
    totals = integrate.cumulative_trapezoid(hazard, t, initial=0)
    return np.sum(np.interp(times, t, totals) - labels * np.log(np.interp(times, t, hazard)))


@model
def moments(p):
    errors = y - X @ p[:3] + p[3] * y**2
    shape = stats.skew(errors) ** 2 + stats.kurtosis(errors) ** 2 + stats.zscore(errors)[0]
    return shape + np.corrcoef(errors[1:], errors[:-1])[0, 1] + np.bincount(groups, errors).var()


@dataclass
class Peak:
    centre: float
    width: float

    def __call__(self, x):
        return self.height / (1 + ((x - self.centre) / self.width) ** 2)

    @property
    def height(self):
        return 1 / (math.pi * self.width)


class Spectrum:
    def __init__(self):
        self.grid, self.blur = t, np.array([0.25, 0.5, 0.25])

    def misfit(self, p):
        named = dict(zip(["first", "second", "width", "floor"], p, strict=True))
        peaks = [Peak(2 + named[each], named["width"]) for each in ("first", "second")]
        curve = np.full_like(self.grid, named["floor"]) + sum(peak(self.grid) for peak in peaks)
        errors = shares.copy()
        errors -= np.convolve(curve, self.blur, mode="same")
        return special.huber(0.3, errors).sum()


MODELS["spectrum"] = Spectrum().misfit
