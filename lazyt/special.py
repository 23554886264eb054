"""Special functions, under SciPy's names. In its Array API mode, SciPy calls these for a tensor."""

from lazyt.functions.special import erf, erfc, expit, gammaln, logsumexp, ndtr, xlogy

__all__ = ["erf", "erfc", "expit", "gammaln", "logsumexp", "ndtr", "xlogy"]
