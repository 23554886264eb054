"""One record for each function that NumPy dispatches, and for each method of its arrays.

Every one may write to `out`, and to nothing else unless its record says so. Ufuncs are in the op table.
The tests hold the names against the installed NumPy, so that `import lazyt` outlives a function's removal.
"""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from operator import attrgetter
from typing import Any

import numpy as np

from lazyt.ir.numpy_version import ALL_AND_ANY_TAKE_A_DTYPE
from lazyt.numpy_hooks import composites
from lazyt.numpy_hooks.record import EVERY_ARGUMENT, NumpyFunction
from lazyt.tensor.registry import RunsAs
from lazyt.tensor.tensor import Tensor

FUNCTIONS: dict[str, NumpyFunction] = {}  # by their names below `numpy`, such as "linalg.svd"
METHODS: dict[str, NumpyFunction] = {}


def record_of(function: Any) -> NumpyFunction | None:
    """The record of a function such as `np.sum` or `np.ndarray.sum`. Without one, it may do anything."""
    name = getattr(function, "__name__", "")
    if getattr(function, "__objclass__", None) is np.ndarray:
        return METHODS.get(name)
    record = FUNCTIONS.get(f"{getattr(function, '__module__', '')}.{name}".removeprefix("numpy."))
    return record if record and record.theirs is function else None  # a wrapper may have taken the name


def _numpys_function(path: str) -> Any:
    """None if this version lacks it."""
    module, _, name = f"numpy.{path}".rpartition(".")
    return getattr(import_module(module), name, None)


def _numpys_method(name: str) -> Callable[..., Any]:
    return getattr(np.ndarray, name, None) or getattr(np.float64, name)


def _public(path: str) -> Callable[..., Any]:
    return attrgetter(path)(sys.modules["lazyt"])  # which is complete by the time that anyone asks


def _unwrapped(name: str) -> Callable[..., Any]:
    """NumPy's own Python code, where that only indexes and calls functions that come back to the hook."""
    return inspect.unwrap(getattr(np, name))


def _add(
    table: dict[str, NumpyFunction],
    find_theirs: Any,
    names: str,
    ours: Any = None,
    below: str = "",
    **facts: Any,
) -> None:
    for name in names.split():
        path = f"{below}.{name}" if below else name
        if path in table:
            raise ValueError(f"{path} has two records")
        table[path] = NumpyFunction(path, find_theirs, ours, **facts)


_functions, _methods = partial(_add, FUNCTIONS, _numpys_function), partial(_add, METHODS, _numpys_method)
_composite, _tensors = partial(getattr, composites), partial(getattr, Tensor)


def _overwrites(given: dict[str, Any]) -> Any:
    return given.get("overwrite_input")


# Our public functions of these names mean what NumPy's do. A name in common is not enough to be listed.
_functions(
    """
    all allclose amax amin angle any argmax argmin argpartition argwhere around array_equal astype
    atleast_1d atleast_2d atleast_3d broadcast_to column_stack copy count_nonzero cumprod cumsum
    cumulative_prod cumulative_sum diag diagonal diff einsum expand_dims eye flatnonzero flip full full_like
    histogram hstack identity imag isclose isin kron linspace logspace matrix_transpose max mean min moveaxis
    nanargmax nanargmin nanmax nanmean nanmin nanprod nanstd nansum nanvar nonzero ones ones_like partition
    prod ptp ravel real repeat reshape roll round searchsorted squeeze stack std sum swapaxes take
    take_along_axis tensordot trace transpose tril triu unique unique_all unique_counts unique_inverse
    unique_values unstack var vstack zeros_like lib.stride_tricks.sliding_window_view
    convolve correlate interp
    """,
    _public,
)
_functions(
    """
    cholesky cond cross det diagonal eig eigh eigvals eigvalsh inv lstsq matmul matrix_norm matrix_power
    matrix_rank matrix_transpose norm outer pinv qr slogdet solve svd svdvals tensordot tensorinv
    tensorsolve trace vecdot vector_norm
    """,
    _public,
    below="linalg",
)
_functions(
    "fft fft2 fftn fftshift hfft ifft ifft2 ifftn ifftshift ihfft irfft irfft2 irfftn rfft rfft2 rfftn",
    _public,
    below="fft",
)
_functions("ndim shape size", _public, runs_as=RunsAs.METADATA)
_functions("clip", _public, combines="broadcast")
_functions("meshgrid outer", _public, combines="outer")
_functions("median percentile quantile", _public, writes="a", writes_if=_overwrites)
_functions("argsort sort", _public, differs="descending")  # ours puts NaN first, and NumPy's last
_functions("pad", _public, callback="mode")
_functions("tile", _public, renamed={"reps": "repetitions"})

# The same, for those that NumPy writes in C.
_functions(
    "arange",
    _public,
    renamed={"start_or_stop": "start"},
    signature=lambda start_or_stop, /, stop=None, step=1, *, dtype=None, device=None, like=None: None,
)
_functions(
    "array",
    _public,
    signature=lambda object, dtype=None, *, copy=True, order="K", subok=False, ndmin=0, like=None: None,
)
_functions(
    "asarray", _public, signature=lambda a, dtype=None, order=None, *, device=None, copy=None, like=None: None
)
_functions("ascontiguousarray", _public, signature=lambda a, dtype=None, *, like=None: None)
_functions("bincount", _public, signature=lambda x, /, weights=None, minlength=0: None)
_functions("can_cast", _public, runs_as=RunsAs.METADATA, signature=lambda from_, to, casting="safe": None)
_functions(
    "concatenate",
    _public,
    signature=lambda arrays, /, axis=0, out=None, *, dtype=None, casting="same_kind": None,
)
_functions("dot", _public, signature=lambda a, b, out=None: None)
_functions(
    "empty zeros", _public, signature=lambda shape, dtype=None, order="C", *, device=None, like=None: None
)
_functions(
    "empty_like",
    _public,
    signature=lambda prototype, /, dtype=None, order="K", subok=True, shape=None, *, device=None: None,
)
_functions("inner vdot", _public, signature=lambda a, b, /: None)
_functions("result_type", _public, runs_as=RunsAs.METADATA, signature=lambda *arrays_and_dtypes: None)

# Not public here, but lazy.
_functions(
    "append average broadcast_arrays cross fliplr flipud gradient polyval select sinc trapezoid", _composite
)
_functions("iscomplexobj isrealobj", _composite, runs_as=RunsAs.METADATA)
_functions("where", _composite, combines="broadcast", signature=lambda condition, x=None, y=None, /: None)
_functions(
    "copyto", _composite, writes="dst", signature=lambda dst, src, casting="same_kind", where=True: None
)
_functions("fill_diagonal", _composite, writes="a")
_functions("putmask", _composite, writes="a", signature=lambda a, /, mask, values: None)
_functions("nan_to_num", _composite, writes="x", writes_if=lambda given: given.get("copy", True) is not True)
_functions("array_split dsplit hsplit split vsplit", _unwrapped, runs_as=RunsAs.VIEW)
_functions("dstack isneginf isposinf", _unwrapped, runs_as=RunsAs.FUSED)

# Left to the library.
_functions(
    """
    array_equiv array_repr array_str asanyarray asfortranarray block busday_count busday_offset choose
    common_type compress corrcoef cov datetime_as_string delete diag_indices_from diagflat
    digitize ediff1d einsum_path extract fix frombuffer fromstring geomspace histogram2d histogram_bin_edges
    histogramdd i0 in1d insert intersect1d is_busday iscomplex isreal ix_ lexsort may_share_memory
    min_scalar_type nancumprod nancumsum packbits poly polyadd polyder polydiv polyfit polyint polymul
    polysub ravel_multi_index real_if_close require resize rollaxis roots rot90 setdiff1d setxor1d
    shares_memory sort_complex tri tril_indices_from trim_zeros triu_indices_from union1d unpackbits
    unravel_index unwrap vander linalg.multi_dot
    """
)
_functions("minmax top_k")
_functions("put", writes="a")
_functions("place put_along_axis", writes="arr")
_functions("nanmedian nanpercentile nanquantile", writes="a", writes_if=_overwrites)
_functions("fromfile save savetxt savez savez_compressed", touches_files=True)
_functions("genfromtxt loadtxt", touches_files=True, callback="converters")
_functions("apply_along_axis", writes=EVERY_ARGUMENT, callback="func1d")
_functions("apply_over_axes lib.recfunctions.apply_along_fields", writes=EVERY_ARGUMENT, callback="func")
_functions("piecewise", writes=EVERY_ARGUMENT, callback="funclist")
_functions("fromfunction", writes=EVERY_ARGUMENT, callback="function")
_functions("fromiter", callback="iter")
_functions("array2string", callback="formatter")
_functions("arccos arcsin arctanh log log10 log2 logn power sqrt", below="lib.scimath")
_functions("polygrid2d polyval2d polyvalnd", below="polynomial.polynomial")
_functions("equal greater greater_equal less less_equal not_equal", below="char")
_functions(
    """
    capitalize center decode encode expandtabs ljust lower mod multiply partition replace rjust rpartition
    swapcase title translate upper zfill
    """,
    below="strings",
)
_functions(
    """
    append_fields drop_fields find_duplicates join_by merge_arrays rec_append_fields rec_drop_fields rec_join
    rename_fields repack_fields require_fields stack_arrays structured_to_unstructured
    unstructured_to_structured
    """,
    below="lib.recfunctions",
)
_functions("lib.recfunctions.assign_fields_by_name", writes="dst")
_functions("lib.recfunctions.recursive_fill_fields", writes="output")


# The methods that Tensor has. Their signatures need only go as far as what they write to.
def _only_self(self: Any, /, *args: Any, **keywords: Any) -> None: ...


_our_methods = partial(_methods, ours=_tensors, signature=_only_self)
_our_methods("argpartition argsort diagonal nonzero ravel repeat searchsorted squeeze swapaxes")
_our_methods("astype copy flatten to_device", runs_as=RunsAs.FUSED)
_our_methods("reshape transpose", runs_as=RunsAs.VIEW)
_our_methods("item tolist", runs_as=RunsAs.HOST_CALL)
_our_methods("argmax argmin max min", signature=lambda self, axis, out: None)
_our_methods("cumprod cumsum mean prod std sum var", signature=lambda self, axis, dtype, out: None)
if ALL_AND_ANY_TAKE_A_DTYPE:
    _our_methods("all any", signature=lambda self, axis, dtype, out: None)
else:
    _our_methods("all any", signature=lambda self, axis, out: None)
_our_methods("clip", combines="broadcast", signature=lambda self, min, max, out: None)
_our_methods("conj conjugate", may_return_operand=True, signature=lambda self, out: None)
_our_methods("dot", signature=lambda self, other, out: None)
_our_methods("round", signature=lambda self, decimals, out: None)
_our_methods("take", signature=lambda self, indices, axis, out: None)
_our_methods("trace", signature=lambda self, offset, axis1, axis2, dtype, out: None)
_our_methods("choose", runs_as=RunsAs.LIBRARY_CALL)
_our_methods("compress", runs_as=RunsAs.LIBRARY_CALL, signature=lambda self, condition, axis, out: None)
_our_methods("fill", runs_as=RunsAs.FUSED, writes="self")
_our_methods("partition sort", runs_as=RunsAs.LIBRARY_CALL, writes="self")
_our_methods("resize setflags", runs_as=RunsAs.METADATA, writes="self")
_our_methods(
    "byteswap",
    runs_as=RunsAs.LIBRARY_CALL,
    writes="self",
    writes_if=lambda given: given.get("inplace"),
    signature=lambda self, inplace: None,
)

# The methods that Tensor is given from these records, and editors are shown with these signatures.
_methods("view", signature=lambda self, /, dtype=..., type=...: None)
_methods("getfield", signature=lambda self, /, dtype, offset=0: None)
_methods("put", writes="self", signature=lambda self, /, indices, values, mode="raise": None)
_methods("setfield", writes="self", signature=lambda self, /, value, dtype, offset=0: None)
_host_methods = partial(_methods, runs_as=RunsAs.HOST_CALL)
_host_methods("dumps is_integer as_integer_ratio __trunc__", signature=lambda self, /: None)
_host_methods("tobytes", signature=lambda self, /, order="C": None)
_host_methods("dump", touches_files=True, signature=lambda self, /, file: None)
_host_methods("tofile", touches_files=True, signature=lambda self, /, file, sep="", format="%s": None)
