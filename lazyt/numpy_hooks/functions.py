"""NumPy's function hook: our function where it means the same, and otherwise the device's library."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from lazyt.functions.placement import default_device
from lazyt.numpy_hooks.composites import COMPOSITES
from lazyt.tensor.fallback import NEEDS_LIBRARY, counterpart, fall_back
from lazyt.tensor.library import leaves
from lazyt.tensor.tensor import Tensor, method

_Parameter = inspect.Parameter
_NO_VALUE = np._NoValue

# Our functions of these names mean what NumPy's do. A name in common is not enough to be listed.
_SAME = """
    all allclose amax amin any arange argmax argmin argpartition argsort argwhere around array array_equal
    asarray ascontiguousarray astype atleast_1d atleast_2d atleast_3d bincount broadcast_to can_cast clip
    column_stack concatenate copy count_nonzero cumprod cumsum cumulative_prod cumulative_sum diag diagonal
    diff dot einsum empty empty_like expand_dims eye flatnonzero flip full full_like histogram hstack
    identity imag inner isclose isin kron linspace logspace matrix_transpose max mean median meshgrid min
    moveaxis nanargmax nanargmin nanmax nanmean nanmin nanprod nanstd nansum nanvar ndim nonzero ones
    ones_like outer pad partition percentile prod ptp quantile ravel real repeat reshape result_type roll
    round searchsorted shape size sort squeeze stack std sum swapaxes take take_along_axis tensordot tile
    trace transpose tril triu unique unique_all unique_counts unique_inverse unique_values unstack var vdot
    vstack zeros zeros_like
"""
# The others that write to nothing, unless they are given `out` or `overwrite_input`.
_READ_ONLY = """
    angle append array2string array_equiv array_repr array_split array_str average block broadcast_arrays
    choose common_type compress convolve corrcoef correlate cov cross delete diag_indices_from diagflat
    digitize dsplit dstack ediff1d einsum_path extract fix fliplr flipud geomspace gradient histogram2d
    histogram_bin_edges histogramdd hsplit i0 insert interp intersect1d iscomplex isneginf isposinf isreal
    ix_ lexsort may_share_memory min_scalar_type nancumprod nancumsum nanmedian nanpercentile nanquantile
    packbits poly polyadd polyder polydiv polyfit polyint polymul polysub polyval ravel_multi_index
    real_if_close resize rollaxis roots rot90 save savetxt savez savez_compressed select setdiff1d setxor1d
    shares_memory sinc sort_complex split trapezoid tril_indices_from trim_zeros triu_indices_from union1d
    unpackbits unravel_index unwrap vander vsplit where
"""
_WRITES_FIRST = "copyto fill_diagonal nan_to_num place put put_along_axis putmask"
_RENAMED = {"tile": {"reps": "repetitions"}, "arange": {"start_or_stop": "start"}}

# Before NumPy 2.4, the functions that are written in C have no signatures.
_SIGNATURES: dict[str, Callable[..., None]] = {
    "arange": lambda start_or_stop, /, stop=None, step=1, *, dtype=None, device=None, like=None: None,
    "array": lambda object, dtype=None, *, copy=True, order="K", subok=False, ndmin=0, like=None: None,
    "asarray": lambda a, dtype=None, order=None, *, device=None, copy=None, like=None: None,
    "ascontiguousarray": lambda a, dtype=None, *, like=None: None,
    "bincount": lambda x, /, weights=None, minlength=0: None,
    "can_cast": lambda from_, to, casting="safe": None,
    "concatenate": lambda arrays, /, axis=0, out=None, *, dtype=None, casting="same_kind": None,
    "copyto": lambda dst, src, casting="same_kind", where=True: None,
    "dot": lambda a, b, out=None: None,
    "empty": lambda shape, dtype=None, order="C", *, device=None, like=None: None,
    "empty_like": lambda prototype, /, dtype=None, order="K", subok=True, shape=None, *, device=None: None,
    "inner": lambda a, b, /: None,
    "putmask": lambda a, /, mask, values: None,
    "result_type": lambda *arrays_and_dtypes: None,
    "vdot": lambda a, b, /: None,
    "where": lambda condition, x=None, y=None, /: None,
    "zeros": lambda shape, dtype=None, order="C", *, device=None, like=None: None,
}


def _our_function(path: str) -> Callable[..., Any] | None:
    lazyt = sys.modules["lazyt"]  # the namespace, which is complete by the time that NumPy calls a hook
    module, _, name = path.rpartition(".")
    if path in COMPOSITES:
        return COMPOSITES[path]
    if module in ("linalg", "fft"):
        return getattr(getattr(lazyt, module), name, None)
    if path in _SAME.split() or path == "lib.stride_tricks.sliding_window_view":
        return getattr(lazyt, name)
    return None


def _parameters(function: Callable[..., Any]) -> list[_Parameter] | None:
    try:
        return list(inspect.signature(function).parameters.values())
    except ValueError:
        return None


def _names(parameters: list[_Parameter], *kinds: Any) -> list[str]:
    return [each.name for each in parameters if each.kind in kinds]


def _is_default(value: Any, default: Any) -> bool:
    return value is default or (
        type(value) is type(default) and type(value) in (int, str) and value == default
    )


class _Route:
    """How the calls of one NumPy function are run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, module = function, function.__module__ or ""
        self.path = f"{module}.{function.__name__}".removeprefix("numpy.")
        theirs = _parameters(function) or _parameters(_SIGNATURES.get(self.path, function))
        self.ours = _our_function(self.path) if theirs else None
        theirs = theirs or []
        self.positional = _names(theirs, _Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
        self.defaults = {each.name: each.default for each in theirs}
        self.only_reads = self.path in (_SAME + _READ_ONLY).split() or module in ("numpy.linalg", "numpy.fft")
        self.writes_first = self.path in _WRITES_FIRST.split()
        self.direct = -1  # up to so many arguments mean the same by position
        if self.ours:
            self._match(theirs, _parameters(self.ours) or [])

    def _match(self, theirs: list[_Parameter], ours: list[_Parameter]) -> None:
        """Our parameters that have no name stand for NumPy's first ones. All others go by name."""
        self.operands = self.positional[: len(_names(ours, _Parameter.POSITIONAL_ONLY))]
        self.keywords = {
            name: name for name in _names(ours, _Parameter.POSITIONAL_OR_KEYWORD, _Parameter.KEYWORD_ONLY)
        } | _RENAMED.get(self.path, {})
        self.takes_any_keyword = bool(_names(ours, _Parameter.VAR_KEYWORD))
        self.is_variadic = bool(_names(theirs, _Parameter.VAR_POSITIONAL))
        if "like" in self.defaults:  # the device has to be passed on
            return
        self.direct = 1 << 30 if self.is_variadic else len(self.operands)
        named = _names(ours, _Parameter.POSITIONAL_OR_KEYWORD)
        for name, own in zip(self.positional[len(self.operands) :], named, strict=False):
            if self.keywords.get(name) != own or self.defaults[name] is _NO_VALUE:
                break
            self.direct += 1

    def translated(self, args: Any, keywords: dict[str, Any]) -> tuple[Any, dict[str, Any]] | None:
        """The arguments for our function, or None if it lacks one of them."""
        given = dict(zip(self.positional, args, strict=False), **keywords)
        rest = args[len(self.positional) :] if self.is_variadic else ()
        args = [*(given.pop(name) for name in self.operands if name in given), *rest]
        options = {}
        for name, value in given.items():
            if name in self.defaults and _is_default(value, self.defaults[name]):
                continue
            if name == "subok":  # tensors have no subclasses, so both values mean the same
                continue
            if name not in self.keywords and not self.takes_any_keyword:
                return None
            options[self.keywords.get(name, name)] = value
        return args, options

    def find(self, xp: Any) -> Callable[..., Any]:
        if xp is not np:
            return counterpart(xp, self.path)
        # Not the public function, which would come back here for a tensor in an unusual container.
        return getattr(self.function, "_implementation", self.function)

    def through_library(self, like: Tensor, args: Any, keywords: dict[str, Any]) -> Any:
        given = dict(zip(self.positional, args, strict=False), **keywords)
        out = given.get("out")
        if self.writes_first and self.positional and self.positional[0] in given:
            exposed = given[self.positional[0]]
        elif self.only_reads and self.positional and not given.get("overwrite_input"):
            exposed = out
        else:
            exposed = args, keywords
        writes = [each for each in leaves(exposed) if isinstance(each, Tensor | np.ndarray)]
        result = fall_back(self.path, self.find, args, keywords, writes, like._node.form.device)
        return out if isinstance(out, Tensor | np.ndarray) else result


_routes: dict[Callable[..., Any], _Route] = {}
_NUMPYS_OWN = np.ndarray.__array_function__


@method("__array_function__")
def _array_function(
    self: Tensor, function: Callable[..., Any], types: Any, args: Any, keywords: dict[str, Any]
) -> Any:
    for each in types:
        if each is not Tensor and each.__array_function__ is not _NUMPYS_OWN:
            return NotImplemented
    route = _routes.get(function) or _routes.setdefault(function, _Route(function))
    if route.ours:
        try:
            if not keywords and len(args) <= route.direct:
                return route.ours(*args)
            if call := route.translated(args, keywords):
                if route.direct >= 0:
                    return route.ours(*call[0], **call[1])
                with default_device(self._node.form.device):
                    return route.ours(*call[0], **call[1])
        except NEEDS_LIBRARY:
            pass
    return route.through_library(self, args, keywords)
