"""The rules of the Fourier transforms. They are linear, and the transpose of each is another of them."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from lazyt.ir.derivatives import where
from lazyt.ir.kinds import Flow

_TRANSPOSES = {
    "fft": "fft",
    "ifft": "ifft",
    "rfft": "hfft",
    "hfft": "rfft",
    "irfft": "ihfft",
    "ihfft": "irfft",
}
_TO_HALF, _FROM_HALF = ("rfft", "ihfft"), ("hfft", "irfft")  # of a spectrum


class _Step(NamedTuple):
    """A transform of `length` points along one axis, to which the `given` ones are cut or padded."""

    name: str
    axis: int
    given: int
    length: int


def _steps(name: str, shape: tuple[int, ...], options: dict[str, Any]) -> list[_Step]:
    """In the order in which NumPy takes them."""
    if "axis" in options:
        axes, lengths = [options["axis"]], [options["n"]]
    else:
        axes = list(range(len(shape)) if options["axes"] is None else options["axes"])
        lengths = [None] * len(axes) if options["s"] is None else list(options["s"])
        lengths = [shape[axis] if n == -1 else n for axis, n in zip(axes, lengths, strict=True)]
    names = [name.replace("r", "")] * (len(axes) - 1) + [name] * bool(axes)
    planned, extents, steps = list(zip(names, axes, lengths, strict=True)), list(shape), []
    for each, axis, length in planned if name == "irfft" else reversed(planned):
        length = length or (2 * (shape[axis] - 1) if each in _FROM_HALF else shape[axis])
        steps.append(_Step(each, axis % len(shape), extents[axis], length))
        extents[axis] = length // 2 + 1 if each in _TO_HALF else length
    return steps


def _multiplicities(half: Any, step: _Step) -> Any:
    """How often each frequency of half a spectrum occurs in the whole."""
    frequency = half.__array_namespace__().arange(half.shape[step.axis], device=half.device)
    counts = where((frequency == 0) | (2 * frequency == step.length), 1, 2).astype(half.real.dtype)
    return counts.reshape(-1, *[1] * (half.ndim - step.axis - 1))


def _transposed(g: Any, step: _Step, norm: Any) -> Any:
    xp = g.__array_namespace__()
    if step.name in _TO_HALF:
        g = g * (1 / _multiplicities(g, step))
    g = getattr(xp.fft, _TRANSPOSES[step.name])(g, step.length, step.axis, norm)
    if step.name in _FROM_HALF:
        g = g * _multiplicities(g, step)
    if (missing := step.given - g.shape[step.axis]) > 0:
        return xp.pad(g, {step.axis: (0, missing)})
    return g[(*[slice(None)] * step.axis, slice(step.given))]


def _transform(name: str, number: int, flow: Flow) -> Any:
    gradient, options = flow.gradient, flow.call.options
    for step in reversed(_steps(name, flow.arguments[0].shape, options)):
        gradient = _transposed(gradient, step, options["norm"])
    return gradient


RULES: dict[str, Callable[[int, Flow], Any]] = {
    f"fft.{name}{ending}": partial(_transform, name)
    for name in _TRANSPOSES
    for ending in (("",) if "h" in name else ("", "2", "n"))
}
