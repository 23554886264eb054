"""What mypy must accept, and with `type: ignore` what it must reject. `make lint` checks this, unrun."""

from typing import assert_type

import numpy as np

import lazyt as lt
from lazyt import Tensor, log1p

x, w = lt.asarray(np.ones((4, 8), "float32")), lt.ones(8, lt.float32)
e = lt.exp(x * log1p(lt.exp(w)))
y = e / e.sum(axis=1, keepdims=True)
assert_type(y, Tensor)
assert_type(2 ** -abs(x).T @ x > 0, Tensor)
assert_type(x.add_(w, alpha=2).clamp(0, 1)[0].reshape(2, 4).eval(), Tensor)
assert_type(lt.arctan2(x, w, out=y, where=x == 1), Tensor)
assert_type(lt.fft.rfft(lt.special.erf(x), n=4), Tensor)
assert_type(lt.linalg.inv(x) + lt.quantile(x, 0.5), Tensor)
assert_type(x.flags.writeable, bool)
assert_type(y.shape, tuple[int, ...])
y += 1
y.device[lt.cpu] = x.log().exp()
y.flat = 0
print(lt.explain(y), np.sum(y), np.exp(y), lt.grad(lambda w: lt.tanh(x * w).mean())(w))

lt.epx(x)  # type: ignore[attr-defined]
x.summ()  # type: ignore[attr-defined]
lt.exp(x).summ()  # type: ignore[attr-defined]
lt.fft.ftt(x)  # type: ignore[attr-defined]
lt.add(x)  # type: ignore[call-arg]
x.sum(axes=0)  # type: ignore[call-arg]
x.exp_(out=y)  # type: ignore[call-arg]
lt.fft.fft(x, axis="last")  # type: ignore[arg-type]
