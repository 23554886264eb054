"""Fit overdispersed counts by maximum likelihood, with standard errors from the likelihood's curvature."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln

import lazyt as lt

NAMES = ("intercept", "dose", "age", "log shape")
TRUE_PARAMETERS = np.array([1.0, 0.5, -0.3, 0.7])


def observations(samples):
    rng = np.random.default_rng(0)
    covariates = np.column_stack([np.ones(samples), rng.normal(size=(samples, 2))])
    mean, shape = np.exp(covariates @ TRUE_PARAMETERS[:3]), np.exp(TRUE_PARAMETERS[3])
    return covariates, rng.negative_binomial(shape, shape / (shape + mean)).astype(float)


def surprise(parameters, covariates, counts):
    """The negative log-likelihood of a negative binomial regression, but for a constant."""
    log_mean, log_shape = covariates @ parameters[:3], parameters[3]
    shape, log_total = np.exp(log_shape), np.logaddexp(log_mean, log_shape)
    ways = gammaln(counts + shape) - gammaln(shape)
    return -np.sum(ways + shape * (log_shape - log_total) + counts * (log_mean - log_total))


def fit(samples=20_000):
    """The estimates, and their standard errors."""
    data = observations(samples)
    best = minimize(lt.jit(lt.value_and_grad(surprise)), np.zeros(4), data, "L-BFGS-B", jac=True, tol=1e-12).x
    covariance = np.linalg.inv(lt.hessian(surprise)(best, *data))
    return best, np.sqrt(np.diag(covariance))


if __name__ == "__main__":
    print(f"{'':10}{'true':>7}{'fitted':>8}{'error':>8}")
    for name, true, fitted, error in zip(NAMES, TRUE_PARAMETERS, *fit(), strict=True):
        print(f"{name:10}{true:7.3f}{fitted:8.3f}{error:8.4f}")
