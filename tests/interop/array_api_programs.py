"""SciPy and scikit-learn in their Array API mode, which has to be on before SciPy is imported.

`test_array_api_libraries.py` runs this file in a process of its own.
"""

import numpy as np
import pytest
import sklearn
from scipy import cluster, fft, integrate, ndimage, signal, special, stats
from sklearn import decomposition, discriminant_analysis, linear_model, metrics, naive_bayes, preprocessing

import lazyt as lt
from tests.support import counted, fused_result

SAMPLES = np.random.default_rng(0).normal(size=(40, 4))
LABELS = (SAMPLES[:, 0] + SAMPLES[:, 1] > 0).astype(int)

PROGRAMS = {
    "erf of integers": lambda x, y: special.erf(y),
    "gammaln": lambda x, y: special.gammaln(abs(x)),
    "logsumexp": lambda x, y: special.logsumexp(x, axis=1),
    "softmax": lambda x, y: special.softmax(x, axis=1),
    "zscore": lambda x, y: stats.zscore(x),
    "ttest": lambda x, y: stats.ttest_ind(x[:, 0], x[:, 1]).pvalue,
    "pearsonr": lambda x, y: stats.pearsonr(x[:, 0], x[:, 1]).pvalue,
    "rankdata": lambda x, y: stats.rankdata(x[:, 0]),
    "rfft": lambda x, y: fft.rfft(x),
    "fftconvolve": lambda x, y: signal.fftconvolve(x, x[:5]),
    "whiten": lambda x, y: cluster.vq.whiten(x),
    "gaussian_filter": lambda x, y: ndimage.gaussian_filter(x, 1.0),
    "cumulative_trapezoid": lambda x, y: integrate.cumulative_trapezoid(x),
    "PCA": lambda x, y: decomposition.PCA(2, svd_solver="full").fit_transform(x),
    "StandardScaler": lambda x, y: preprocessing.StandardScaler().fit_transform(x),
    "Ridge": lambda x, y: linear_model.Ridge(solver="svd").fit(x, x[:, 0]).predict(x),
    "LDA": lambda x, y: discriminant_analysis.LinearDiscriminantAnalysis().fit(x, y).predict_proba(x),
    # These two count on `unique_values` being sorted.
    "LogisticRegression": lambda x, y: linear_model.LogisticRegression().fit(x, y).predict_proba(x),
    "GaussianNB": lambda x, y: naive_bayes.GaussianNB().fit(x, y).predict(x),
    "cosine_similarity": lambda x, y: metrics.pairwise.cosine_similarity(x),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_tensors_in_and_out(name):
    with sklearn.config_context(array_api_dispatch=True):
        got = PROGRAMS[name](lt.array(SAMPLES), lt.array(LABELS))
    want = PROGRAMS[name](SAMPLES.copy(), LABELS.copy())
    assert isinstance(got, lt.Tensor)
    np.testing.assert_allclose(got.numpy(), want, rtol=1e-9, atol=1e-12, strict=True)


def test_special_functions_fuse():
    def program(x):
        return special.erf(x * 2) + special.erfc(x) * special.expit(x) - special.ndtr(x)

    with counted() as work:
        result = program(lt.array(SAMPLES))
    assert (work.launches, work.fallbacks) == (0, 0)
    np.testing.assert_allclose(fused_result(result).numpy(), program(SAMPLES), atol=1e-14)
