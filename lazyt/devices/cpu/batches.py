"""Splits NumPy's transforms, sorts and quantiles among our threads, along an axis that they do not work on.

NumPy still computes every line, so the bits are its own. Anything unusual is left to it whole. If a piece
raises or would warn, the call is made again as it was written, so errors and warnings are NumPy's too.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from lazyt.devices.cpu.device import cpu
from lazyt.devices.cpu.sharing import Round, share, thread_count
from lazyt.ir import dtypes, layout
from lazyt.ir.node import data_form
from lazyt.runtime import buffers
from lazyt.system import supported

WORTH_SPLITTING = 1e6  # nanoseconds; a shorter call gains less than waking a thread and passing the GIL cost
_PIECE_BYTES = 1 << 20  # so that a piece's temporaries stay in the cache
_GRAIN = 8  # lines; the transforms take several at once, in vectors
# Elsewhere the compiler fuses multiplications into additions, perhaps not alike in vectors and in scalars.
_LINES_ARE_ALIKE = supported.processor() == "x86_64"

_LINE_TRANSFORMS = ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
_TRANSFORMS = {f"{stem}{end}": stem for stem in _LINE_TRANSFORMS[:4] for end in "2n"}
_SORTS = ("sort", "argsort", "partition", "argpartition")
_QUANTILES = ("median", "percentile", "quantile")
# The parameters after the array that may be given by position.
_POSITIONAL: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(_LINE_TRANSFORMS, ("n", "axis", "norm", "out")),
    **dict.fromkeys(_TRANSFORMS, ("s", "axes", "norm", "out")),
    **dict.fromkeys(_SORTS[:2], ("axis", "kind")),
    **dict.fromkeys(_SORTS[2:], ("kth", "axis", "kind")),
    "median": ("axis", "out", "overwrite_input", "keepdims"),
    **dict.fromkeys(_QUANTILES[1:], ("q", "axis", "out", "overwrite_input", "method", "keepdims")),
}

Options = dict[str, Any]
Allocator = Callable[[np.ndarray, tuple[int, ...]], np.ndarray]  # an array like a sample, of another shape


class _Declined(Exception):
    """Nothing has been changed."""


def _only_if(condition: Any) -> None:
    if not condition:
        raise _Declined


def _owning(sample: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return np.empty_like(sample, shape=shape)


def _pooled(sample: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    if not (dtypes.is_supported(sample.dtype) and sample.dtype.isnative):
        return _owning(sample, shape)
    order = layout.copy_order(sample.shape, sample.strides, sample.itemsize)
    form = data_form(
        dtypes.supported(sample.dtype), shape, layout.dense_strides(shape, order, sample.itemsize), cpu
    )
    buffer = buffers.allocate(form.nbytes)
    return cpu.exporter(form)(buffer.address, buffer)


def _staggered(sample: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """For a pass across rows. With a power of two in each, a column falls into few sets of the cache."""
    fastest = layout.copy_order(sample.shape, sample.strides, sample.itemsize)[-1]
    spare = 0 if shape[fastest] * sample.itemsize % 512 else 64 // sample.itemsize
    padded = _pooled(sample, (*shape[:fastest], shape[fastest] + spare, *shape[fastest + 1 :]))
    return _part(padded, fastest, slice(shape[fastest]))


# Pieces


def _pieces(array: np.ndarray, worked: Sequence[int]) -> tuple[int, list[slice]]:
    """The axis to split, and its parts."""
    threads, shape = thread_count(), array.shape
    others = [axis for axis in range(array.ndim) if axis not in worked and shape[axis] > 1]
    _only_if(others)
    axis = max(others, key=lambda axis: (min(shape[axis], _GRAIN * threads), abs(array.strides[axis])))
    grain = _GRAIN if shape[axis] >= _GRAIN * threads or not _LINES_ARE_ALIKE else 1
    grains = -(-shape[axis] // grain)
    count = min(grains, threads * -(-array.nbytes // (threads * _PIECE_BYTES)))
    ends = [grains * number // count * grain for number in range(count + 1)]
    return axis, list(map(slice, ends, ends[1:]))


def _part(array: np.ndarray, axis: int, piece: slice) -> np.ndarray:
    return array[(*[slice(None)] * axis, piece)]


def _run(rounds: list[Round]) -> None:
    modes: Any = {name: "ignore" if mode == "ignore" else "raise" for name, mode in np.geterr().items()}
    share(*(Round(np.errstate(**modes)(work), pieces) for work, pieces in rounds))


def _is_apart(array: np.ndarray) -> bool:
    """Whether threads can write to its parts side by side."""
    return array.flags.writeable and not layout.may_overlap_itself(array.shape, array.strides, array.itemsize)


@np.errstate(all="ignore")
def _sample(function: Callable[..., Any], array: np.ndarray, options: Options) -> np.ndarray:
    """The result for a corner of the array, which shows the dtype and the layout, and tries the options."""
    return function(array[(slice(2),) * array.ndim], **options)


class _Call(NamedTuple):
    function: Callable[..., Any]
    array: np.ndarray
    options: Options
    out: Any
    allocate: Allocator
    rounds: list[Round]  # all are planned before any runs, so that the workers do not fall asleep in between

    def filled(
        self,
        sample: np.ndarray,
        shape: tuple[int, ...],
        places: dict[int, int],
        fill: Callable[[np.ndarray, np.ndarray], Any],
    ) -> np.ndarray:
        """`places` has the result's axis for each that is not worked on. `fill` takes a part of each."""
        array, out = self.array, self.out
        axis, pieces = _pieces(array, [axis for axis in range(array.ndim) if axis not in places])
        if out is not None:
            _only_if(
                type(out) is np.ndarray and (out.shape, out.dtype) == (shape, sample.dtype) and _is_apart(out)
            )
        is_direct = out is not None and not np.may_share_memory(out, array)
        result = out if is_direct else (self.allocate if out is None else _pooled)(sample, shape)
        self.add(lambda piece: fill(_part(array, axis, piece), _part(result, places[axis], piece)), pieces)
        if out is None or is_direct:
            return result
        self.add(
            lambda piece: np.copyto(_part(out, places[axis], piece), _part(result, places[axis], piece)),
            pieces,
        )
        return out

    def add(self, work: Callable[[slice], Any], pieces: list[slice]) -> None:
        self.rounds.append(Round(work, pieces))

    def copy_result(self, source: np.ndarray, target: np.ndarray) -> None:
        target[...] = self.function(source, **self.options)

    def along_last(self) -> tuple[int, dict[int, int]]:
        """For the functions that keep every axis: the one that is worked on, and the places of the others."""
        (axis,) = normalize_axis_tuple(operator.index(self.options.get("axis", -1)), self.array.ndim)
        return axis, {each: each for each in range(self.array.ndim) if each != axis}


# The families


def _line_transform(name: str, call: _Call) -> np.ndarray:
    function, array, options = call[:3]
    (axis, places), shape = call.along_last(), list(array.shape)
    length = options.get("n")
    if length is None:
        length = 2 * (shape[axis] - 1) if name in ("irfft", "hfft") else shape[axis]
    shape[axis] = length // 2 + 1 if name in ("rfft", "ihfft") else length
    sample = _sample(function, array, options | {"n": 2})
    if name == "hfft":  # which does not pass `out` on
        _only_if(call.out is None)
        return call.filled(sample, tuple(shape), places, call.copy_result)
    return call.filled(sample, tuple(shape), places, lambda source, out: function(source, **options, out=out))


def _transform(name: str, call: _Call) -> np.ndarray:
    """One axis after another, in NumPy's order."""
    array, options, stem = call.array, dict(call.options), _TRANSFORMS[name]
    lengths, axes = options.pop("s", None), options.pop("axes", (-2, -1) if name.endswith("2") else None)
    _only_if(call.out is None and options.keys() <= {"norm"} and (lengths is None or axes is not None))
    axes = normalize_axis_tuple(range(array.ndim) if axes is None else tuple(axes), array.ndim)
    _only_if(lengths is None or all(type(each) is int and each > 0 for each in lengths))
    *others, last = zip([None] * len(axes) if lengths is None else lengths, axes, strict=True)
    if stem == "irfft":
        passes = [*(("ifft", length, axis) for length, axis in others), (stem, *last)]
    else:
        passes = [(stem, *last), *((stem.lstrip("r"), length, axis) for length, axis in reversed(others))]
    for number, (line, length, axis) in enumerate(passes, 1):
        allocate = call.allocate if number == len(passes) else _staggered
        along = options | {"n": length, "axis": axis}
        array = _line_transform(line, _Call(getattr(np.fft, line), array, along, None, allocate, call.rounds))
    return array


def _sort(name: str, call: _Call) -> np.ndarray:
    function, array, options = call[:3]
    sample = _sample(function, array, options | {"kth": 0} if "kth" in options else options)

    def in_a_copy(source: np.ndarray, target: np.ndarray) -> None:
        target[...] = source
        getattr(target, name)(**options)

    fill = call.copy_result if name.startswith("arg") else in_a_copy
    return call.filled(sample, array.shape, call.along_last()[1], fill)


def _sort_in_place(name: str, call: _Call) -> None:
    """Bad options are refused before anything moves, and values cannot fail."""
    function, array, options = call[:3]
    _only_if(_is_apart(array))
    axis, pieces = _pieces(array, call.along_last()[:1])
    call.add(lambda piece: function(_part(array, axis, piece), **options), pieces)


def _quantile(name: str, call: _Call) -> np.ndarray:
    function, array, options = call[:3]
    _only_if(not options.get("overwrite_input") and options.get("weights") is None)
    worked = normalize_axis_tuple(options["axis"], array.ndim)
    kept = [axis for axis in range(array.ndim) if axis not in worked]
    if options.get("keepdims"):  # NumPy gives a view
        _only_if(call.out is None)
        result = _quantile(name, call._replace(options=options | {"keepdims": False}))
        return result[(..., *(slice(None) if axis in kept else None for axis in range(array.ndim)))]
    sample = _sample(function, array, options)
    leading = sample.shape[: sample.ndim - len(kept)]  # those of `q`
    shape = (*leading, *(array.shape[axis] for axis in kept))
    places = {axis: place for place, axis in enumerate(kept, len(leading))}
    return call.filled(sample, shape, places, call.copy_result)


_FAMILIES: dict[str, Callable[[str, _Call], Any]] = {
    **dict.fromkeys(_QUANTILES, _quantile),
    **dict.fromkeys(_LINE_TRANSFORMS, _line_transform),
    **dict.fromkeys(_TRANSFORMS, _transform),
    **dict.fromkeys(_SORTS, _sort),
}
# In nanoseconds, at the least.
_PER_ELEMENT: dict[Any, int] = {_line_transform: 2, _transform: 4, _sort: 4, _quantile: 6}


# Calls


def _is_plain(value: Any) -> bool:
    """Whether NumPy can read it any number of times, on any thread."""
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    if type(value) is np.ndarray or isinstance(value, np.generic):
        return value.dtype.kind in "biufc"
    return type(value) in (type(None), bool, int, float, str)


def _is_method(function: Any) -> bool:
    return getattr(function, "__objclass__", None) is np.ndarray


def splittable_time(function: Any, args: Sequence[Any]) -> float:
    """Roughly what one of these functions or unbound methods takes NumPy, if it is worth splitting; or 0."""
    array = args[0] if args else None
    if type(array) is not np.ndarray or array.ndim < 2 or array.dtype.kind not in "biufc":
        return 0
    if not (_is_method(function) or type(function) is type(np.sort)) or function.__name__ not in _FAMILIES:
        return 0
    name = function.__name__
    time = array.size * _PER_ELEMENT[_FAMILIES[name]] * (2 if array.dtype.kind == "c" else 1)
    is_numpys = function in (getattr(each, name, None) for each in (np, np.fft, np.ndarray))
    return time if time >= WORTH_SPLITTING and is_numpys and thread_count() > 1 else 0


def split(function: Any, is_pooled: bool, /, *args: Any, **keywords: Any) -> Any:
    """Make a call that has a `splittable_time`. If the result `is_pooled`, it does not own its memory."""
    name, (array, *others) = function.__name__, args
    positional = dict(zip(_POSITIONAL[name], others, strict=False))
    options = positional | keywords
    is_plain = len(options) == len(others) + len(keywords) and all(map(_is_plain, options.values()))
    family = _sort_in_place if _is_method(function) and not name.startswith("arg") else _FAMILIES[name]
    out = options.pop("out", None) if "out" in _POSITIONAL[name] else None
    try:
        if is_plain:
            call = _Call(function, array, options, out, _pooled if is_pooled else _owning, [])
            result = family(name, call)
            _run(call.rounds)
            return result
    except Exception:  # NumPy will say what is wrong, if anything is
        pass
    return function(*args, **keywords)
