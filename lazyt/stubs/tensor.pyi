# Written by `make generate`. Do not edit.

from collections.abc import Callable
from lazyt.functions.placement import TensorDevice
from lazyt.numpy_hooks.ndarray_methods import Flags, Flat
from lazyt.runtime.handles import Handle
from lazyt.tensor.tensor import Tensor
from numpy import ndarray, ufunc
from types import ModuleType
from typing import Any

class AttachedMethods(Handle):
    @property
    def T(self) -> Tensor:
        """A view with the axes in the given order, or else reversed."""
    def __abs__(self) -> Tensor: ...
    def __add__(self, other: Any) -> Tensor: ...
    def __and__(self, other: Any) -> Tensor: ...
    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, keywords: dict[str, Any]) -> Any: ...
    def __array_namespace__(self, *, api_version: str | None = None) -> ModuleType: ...
    def __array_ufunc__(self, ufunc: ufunc, how: str, *args: Any, **keywords: Any) -> Any: ...
    def __bool__(self) -> bool: ...
    def __copy__(self) -> Tensor: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def __deepcopy__(self, memo: Any) -> Tensor: ...
    def __divmod__(self, other: Any) -> Any: ...
    def __dlpack__(self, *, stream: Any = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    def __eq__(self, other: Any) -> Tensor: ...  # type: ignore[override]
    def __floordiv__(self, other: Any) -> Tensor: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def __getitem__(self, key: Any) -> Tensor: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __hash__(self) -> int: ...
    def __iadd__(self, other: Any) -> Tensor: ...
    def __iand__(self, other: Any) -> Tensor: ...
    def __ifloordiv__(self, other: Any) -> Tensor: ...
    def __ilshift__(self, other: Any) -> Tensor: ...
    def __imatmul__(self, other: Any) -> Tensor: ...
    def __imod__(self, other: Any) -> Tensor: ...
    def __imul__(self, other: Any) -> Tensor: ...
    def __invert__(self) -> Tensor: ...
    def __ior__(self, other: Any) -> Tensor: ...
    def __ipow__(self, other: Any) -> Tensor: ...
    def __irshift__(self, other: Any) -> Tensor: ...
    def __isub__(self, other: Any) -> Tensor: ...
    def __itruediv__(self, other: Any) -> Tensor: ...
    def __ixor__(self, other: Any) -> Tensor: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __lshift__(self, other: Any) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Any) -> Tensor: ...
    def __mul__(self, other: Any) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor: ...  # type: ignore[override]
    def __neg__(self) -> Tensor: ...
    def __or__(self, other: Any) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __pow__(self, other: Any) -> Tensor: ...
    def __radd__(self, other: Any) -> Tensor: ...
    def __rand__(self, other: Any) -> Tensor: ...
    def __rdivmod__(self, other: Any) -> Any: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __rfloordiv__(self, other: Any) -> Tensor: ...
    def __rlshift__(self, other: Any) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
    def __rmod__(self, other: Any) -> Tensor: ...
    def __rmul__(self, other: Any) -> Tensor: ...
    def __ror__(self, other: Any) -> Tensor: ...
    def __round__(self, ndigits: int | None = None) -> Any: ...
    def __rpow__(self, other: Any) -> Tensor: ...
    def __rrshift__(self, other: Any) -> Tensor: ...
    def __rshift__(self, other: Any) -> Tensor: ...
    def __rsub__(self, other: Any) -> Tensor: ...
    def __rtruediv__(self, other: Any) -> Tensor: ...
    def __rxor__(self, other: Any) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def __sub__(self, other: Any) -> Tensor: ...
    def __truediv__(self, other: Any) -> Tensor: ...
    def __trunc__(self) -> Any: ...
    def __xor__(self, other: Any) -> Tensor: ...
    def _applied(self, name: str, *others: Tensor) -> Tensor:
        """One of the ops that have no public function, in this tensor's dtype."""
    def _solved_by_triangle(self, b: Tensor, lower: bool) -> Tensor:
        """Like `linalg.solve`, with zeros in place of the other triangle."""
    def _summed_at(self, places: Tensor, size: int) -> Tensor:
        """The transpose of a gather: for each of `size` places, the sum of the elements that belong there."""
    def _with_imag(self, imag: Tensor) -> Tensor:
        """The complex numbers that have these two parts."""
    def abs(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """abs(x, out=None, *, where=True, dtype=None): element by element."""
    def abs_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`abs`, in place. Returns this tensor."""
    absolute = abs
    absolute_ = abs_
    def acos(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """acos(x, out=None, *, where=True, dtype=None): element by element."""
    def acos_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`acos`, in place. Returns this tensor."""
    def acosh(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """acosh(x, out=None, *, where=True, dtype=None): element by element."""
    def acosh_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`acosh`, in place. Returns this tensor."""
    def add(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None, alpha: Any = 1) -> Tensor:
        """add(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def add_(self, x2: Any, /, *, where: Any = True, dtype: Any = None, alpha: Any = 1) -> Tensor:
        """`add`, in place. Returns this tensor."""
    def all(self, axis: int | tuple[int, ...] | None = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
        """Whether no element is zero."""
    def any(self, axis: int | tuple[int, ...] | None = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
        """Whether some element is not zero."""
    arccos = acos
    arccos_ = acos_
    arccosh = acosh
    arccosh_ = acosh_
    def arcsin(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """asin(x, out=None, *, where=True, dtype=None): element by element."""
    def arcsin_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`asin`, in place. Returns this tensor."""
    def arcsinh(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """asinh(x, out=None, *, where=True, dtype=None): element by element."""
    def arcsinh_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`asinh`, in place. Returns this tensor."""
    def arctan(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """atan(x, out=None, *, where=True, dtype=None): element by element."""
    def arctan2(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """atan2(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def arctan2_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`atan2`, in place. Returns this tensor."""
    def arctan_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`atan`, in place. Returns this tensor."""
    def arctanh(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """atanh(x, out=None, *, where=True, dtype=None): element by element."""
    def arctanh_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`atanh`, in place. Returns this tensor."""
    def argmax(self, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first largest value, or of the first NaN."""
    def argmin(self, axis: int | None = None, out: Any = None, *, keepdims: bool = False) -> Tensor:
        """The index of the first smallest value, or of the first NaN."""
    def argpartition(self, kth: Any, axis: int | None = -1, *args: Any, **options: Any) -> Tensor:
        """The indices that would partition it, with the arguments of `np.argpartition`."""
    def argsort(self, axis: int | None = -1, kind: str | None = None, order: None = None, **options: bool | None) -> Tensor:
        """The indices that would sort it. The options are `stable` and `descending`."""
    def as_integer_ratio(self) -> Any:
        """NumPy's `as_integer_ratio`, of the values on the host."""
    asin = arcsin
    asin_ = arcsin_
    asinh = arcsinh
    asinh_ = arcsinh_
    def astype(self, dtype: Any, order: str = 'K', casting: Any = 'unsafe', subok: bool = True, copy: bool = True) -> Tensor:
        """The values converted to `dtype`, by C's rules. The result has native byte order."""
    atan = arctan
    atan2 = arctan2
    atan2_ = arctan2_
    atan_ = arctan_
    atanh = arctanh
    atanh_ = arctanh_
    @property
    def base(self) -> Any: ...
    def bitwise_and(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """bitwise_and(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def bitwise_and_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`bitwise_and`, in place. Returns this tensor."""
    def bitwise_invert(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """bitwise_invert(x, out=None, *, where=True, dtype=None): element by element."""
    def bitwise_invert_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`bitwise_invert`, in place. Returns this tensor."""
    def bitwise_left_shift(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """bitwise_left_shift(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def bitwise_left_shift_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`bitwise_left_shift`, in place. Returns this tensor."""
    bitwise_not = bitwise_invert
    bitwise_not_ = bitwise_invert_
    def bitwise_or(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """bitwise_or(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def bitwise_or_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`bitwise_or`, in place. Returns this tensor."""
    def bitwise_right_shift(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """bitwise_right_shift(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def bitwise_right_shift_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`bitwise_right_shift`, in place. Returns this tensor."""
    def bitwise_xor(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """bitwise_xor(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def bitwise_xor_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`bitwise_xor`, in place. Returns this tensor."""
    def byteswap(self, inplace: bool = False) -> Tensor:
        """With the bytes of each element reversed, as a library call."""
    def ceil(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """ceil(x, out=None, *, where=True, dtype=None): element by element."""
    def ceil_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`ceil`, in place. Returns this tensor."""
    def choose(self, *choices: Any, out: Any = None, mode: Any = 'raise') -> Any:
        """NumPy's `choose`, with this tensor as the indices."""
    def clamp(self, min: Any = None, max: Any = None, out: Any = None, *, a_min: Any = None, a_max: Any = None) -> Tensor:
        """Limit the values to a range. Either bound may be None, and NaN anywhere gives NaN."""
    def clamp_(self, min: Any = None, max: Any = None, *, a_min: Any = None, a_max: Any = None) -> Tensor:
        """`clip`, in place. Returns this tensor."""
    clip = clamp
    clip_ = clamp_
    def compress(self, condition: Any, axis: int | None = None, out: Any = None) -> Any:
        """NumPy's `compress` of this tensor."""
    def conj(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """conj(x, out=None, *, where=True, dtype=None): element by element."""
    def conj_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`conj`, in place. Returns this tensor."""
    conjugate = conj
    conjugate_ = conj_
    def copy(self, order: str = 'C') -> Tensor:
        """Unlike the function's, this copy of a scalar is a scalar."""
    def copysign(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """copysign(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def copysign_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`copysign`, in place. Returns this tensor."""
    def cos(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """cos(x, out=None, *, where=True, dtype=None): element by element."""
    def cos_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`cos`, in place. Returns this tensor."""
    def cosh(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """cosh(x, out=None, *, where=True, dtype=None): element by element."""
    def cosh_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`cosh`, in place. Returns this tensor."""
    def cross(self, b: Any, /, axis: int = -1) -> Tensor:
        """The cross products of 3-vectors that lie along `axis`. The other axes broadcast."""
    @property
    def ctypes(self) -> Any: ...
    def cumprod(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
        """The running product along an axis, or else over all elements in C order."""
    def cumsum(self, axis: int | None = None, dtype: Any = None, out: Any = None) -> Tensor:
        """The running sum along an axis, or else over all elements in C order."""
    @property
    def data(self) -> Any: ...
    def deg2rad(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """deg2rad(x, out=None, *, where=True, dtype=None): element by element."""
    def deg2rad_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`deg2rad`, in place. Returns this tensor."""
    def degrees(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """rad2deg(x, out=None, *, where=True, dtype=None): element by element."""
    def degrees_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`rad2deg`, in place. Returns this tensor."""
    @property
    def device(self) -> TensorDevice:
        """Acts as the tensor's device, and gives assigners to that tensor when indexed or called."""
    def diagonal(self, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Tensor:
        """A read-only view, along a new last axis, of where the index on `axis2` is `offset` past `axis1`'s."""
    def divide(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """divide(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def divide_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`divide`, in place. Returns this tensor."""
    def dot(self, b: Any, /, out: Any = None) -> Tensor:
        """The sum of products over the last axis of `a` and the last but one of `b`, or its only one."""
    def dump(self, file: Any) -> Any:
        """NumPy's `dump`, of the values on the host."""
    def dumps(self) -> Any:
        """NumPy's `dumps`, of the values on the host."""
    def equal(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def equal_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`equal`, in place. Returns this tensor."""
    def erf(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """erf(x, out=None, *, where=True, dtype=None): element by element."""
    def erf_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`erf`, in place. Returns this tensor."""
    def erfc(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """erfc(x, out=None, *, where=True, dtype=None): element by element."""
    def erfc_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`erfc`, in place. Returns this tensor."""
    def exp(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """exp(x, out=None, *, where=True, dtype=None): element by element."""
    def exp2(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """exp2(x, out=None, *, where=True, dtype=None): element by element."""
    def exp2_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`exp2`, in place. Returns this tensor."""
    def exp_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`exp`, in place. Returns this tensor."""
    def expm1(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """expm1(x, out=None, *, where=True, dtype=None): element by element."""
    def expm1_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`expm1`, in place. Returns this tensor."""
    def fabs(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """fabs(x, out=None, *, where=True, dtype=None): element by element."""
    def fabs_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`fabs`, in place. Returns this tensor."""
    def fill(self, value: Any) -> Tensor:
        """Set every element to a scalar, in place. Returns this tensor."""
    fill_ = fill
    @property
    def flags(self) -> Flags:
        """`x.flags`, from the layout that the tensor has or will have."""
    @property
    def flat(self) -> Flat:
        """`x.flat`. NumPy's own iterator would write behind the back of pending expressions."""
    @flat.setter
    def flat(self, value: Any, /) -> None: ...
    def flatten(self, order: str = 'C') -> Tensor:
        """A copy of the elements in that order, along one axis."""
    def floor(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """floor(x, out=None, *, where=True, dtype=None): element by element."""
    def floor_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`floor`, in place. Returns this tensor."""
    def floor_divide(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """floor_divide(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def floor_divide_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`floor_divide`, in place. Returns this tensor."""
    def fmax(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """fmax(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def fmax_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`fmax`, in place. Returns this tensor."""
    def fmin(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """fmin(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def fmin_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`fmin`, in place. Returns this tensor."""
    def fmod(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """fmod(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def fmod_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`fmod`, in place. Returns this tensor."""
    def frac(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """frac(x, out=None, *, where=True, dtype=None): element by element."""
    def frac_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`frac`, in place. Returns this tensor."""
    def getfield(self, dtype: Any, offset: Any = 0) -> Any:
        """NumPy's `getfield`, as a library call."""
    def greater(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """greater(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def greater_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`greater`, in place. Returns this tensor."""
    def greater_equal(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """greater_equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def greater_equal_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`greater_equal`, in place. Returns this tensor."""
    def histc(self, bins: int = 100, min: float = 0, max: float = 0, axis: int | None = None) -> Tensor:
        """Counts in equal bins from `min` to `max`, or over the data's range if those are equal.

        With `axis`, each line along it has a histogram of its own, over the same bins."""
    def hypot(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """hypot(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def hypot_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`hypot`, in place. Returns this tensor."""
    @property
    def imag(self) -> Tensor:
        """The imaginary parts: read-only zeros, unless the dtype is complex."""
    @imag.setter
    def imag(self, value: Any, /) -> None: ...
    def index_fill(self, axis: int, index: Any, value: Any) -> Tensor:
        """A copy with the slices at `index` along `axis` set to a scalar."""
    def index_fill_(self, axis: int, index: Any, value: Any) -> Tensor:
        """Set the slices at `index` along `axis` to a scalar, in place. Returns this tensor."""
    invert = bitwise_invert
    invert_ = bitwise_invert_
    def is_integer(self) -> Any:
        """NumPy's `is_integer`, of the values on the host."""
    def isfinite(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """isfinite(x, out=None, *, where=True, dtype=None): element by element."""
    def isfinite_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`isfinite`, in place. Returns this tensor."""
    def isinf(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """isinf(x, out=None, *, where=True, dtype=None): element by element."""
    def isinf_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`isinf`, in place. Returns this tensor."""
    def isnan(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """isnan(x, out=None, *, where=True, dtype=None): element by element."""
    def isnan_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`isnan`, in place. Returns this tensor."""
    left_shift = bitwise_left_shift
    left_shift_ = bitwise_left_shift_
    def less(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """less(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def less_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`less`, in place. Returns this tensor."""
    def less_equal(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """less_equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def less_equal_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`less_equal`, in place. Returns this tensor."""
    def log(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """log(x, out=None, *, where=True, dtype=None): element by element."""
    def log10(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """log10(x, out=None, *, where=True, dtype=None): element by element."""
    def log10_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`log10`, in place. Returns this tensor."""
    def log1p(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """log1p(x, out=None, *, where=True, dtype=None): element by element."""
    def log1p_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`log1p`, in place. Returns this tensor."""
    def log2(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """log2(x, out=None, *, where=True, dtype=None): element by element."""
    def log2_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`log2`, in place. Returns this tensor."""
    def log_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`log`, in place. Returns this tensor."""
    def logaddexp(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """logaddexp(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def logaddexp_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`logaddexp`, in place. Returns this tensor."""
    def logical_and(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """logical_and(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def logical_and_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`logical_and`, in place. Returns this tensor."""
    def logical_not(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """logical_not(x, out=None, *, where=True, dtype=None): element by element."""
    def logical_not_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`logical_not`, in place. Returns this tensor."""
    def logical_or(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """logical_or(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def logical_or_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`logical_or`, in place. Returns this tensor."""
    def logical_xor(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """logical_xor(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def logical_xor_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`logical_xor`, in place. Returns this tensor."""
    @property
    def mT(self) -> Tensor:
        """A view with the last two axes exchanged; also `x.mT`."""
    def max(self, axis: int | tuple[int, ...] | None = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
        """The largest value, or NaN if there is one."""
    def maximum(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """maximum(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def maximum_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`maximum`, in place. Returns this tensor."""
    def mean(self, axis: int | tuple[int, ...] | None = None, dtype: Any = None, out: Any = None, keepdims: bool = False, *, where: Any = True) -> Tensor:
        """Integers are averaged in float64, and float16 in float32."""
    def min(self, axis: int | tuple[int, ...] | None = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
        """The smallest value, or NaN if there is one."""
    def minimum(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """minimum(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def minimum_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`minimum`, in place. Returns this tensor."""
    def mod(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """remainder(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def mod_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`remainder`, in place. Returns this tensor."""
    def multiply(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """multiply(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def multiply_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`multiply`, in place. Returns this tensor."""
    def negative(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """negative(x, out=None, *, where=True, dtype=None): element by element."""
    def negative_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`negative`, in place. Returns this tensor."""
    def nextafter(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """nextafter(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def nextafter_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`nextafter`, in place. Returns this tensor."""
    def nonzero(self) -> tuple[Tensor, ...]:
        """For each axis, the indices of the elements that are not zero, in C order."""
    def norm(self, p: float = 2, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Tensor:
        """The p-norm of the elements over the given axes, or all. 0 counts those that are not zero."""
    def not_equal(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """not_equal(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def not_equal_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`not_equal`, in place. Returns this tensor."""
    def partition(self, kth: Any, axis: int = -1, *args: Any, **options: Any) -> None:
        """As `ndarray.partition`."""
    def positive(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """positive(x, out=None, *, where=True, dtype=None): element by element."""
    def positive_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`positive`, in place. Returns this tensor."""
    def pow(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """pow(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def pow_(self, x2: Any, /, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`pow`, in place. Returns this tensor."""
    power = pow
    power_ = pow_
    def prod(self, axis: int | tuple[int, ...] | None = None, dtype: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
        """Floats are multiplied in NumPy's order, so one product runs on one thread."""
    def put(self, indices: Any, values: Any, mode: Any = 'raise') -> Any:
        """NumPy's `put`, as a library call."""
    rad2deg = degrees
    rad2deg_ = degrees_
    radians = deg2rad
    radians_ = deg2rad_
    def ravel(self, order: str = 'C') -> Tensor:
        """The elements in that order, along one axis: a view if they are contiguous."""
    @property
    def real(self) -> Tensor:
        """The real parts."""
    @real.setter
    def real(self, value: Any, /) -> None: ...
    def reciprocal(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """reciprocal(x, out=None, *, where=True, dtype=None): element by element."""
    def reciprocal_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`reciprocal`, in place. Returns this tensor."""
    remainder = mod
    remainder_ = mod_
    def renorm(self, p: float, axis: int, maxnorm: float) -> Tensor:
        """Each slice along `axis` scaled down, if need be, to a p-norm of `maxnorm`, as PyTorch does."""
    def renorm_(self, p: float, axis: int, maxnorm: float) -> Tensor:
        """`renorm`, in place."""
    def repeat(self, repeats: Any, axis: int | None = None) -> Tensor:
        """Each element repeated along an axis, or flattened. An array of counts makes it a library call."""
    def reshape(self, shape: Any, *more: int, order: str = 'C', copy: bool | None = None) -> Tensor:
        """As `ndarray.reshape`."""
    def resize(self, *shape: Any, refcheck: bool = True) -> None:
        """Refused, as it is for any NumPy array that does not own its memory."""
    right_shift = bitwise_right_shift
    right_shift_ = bitwise_right_shift_
    def rint(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """rint(x, out=None, *, where=True, dtype=None): element by element."""
    def rint_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`rint`, in place. Returns this tensor."""
    def round(self, decimals: int = 0, out: Any = None, *, ties: str = 'even') -> Tensor:
        """Round to `decimals` places. Ties go to even, or with `ties="away"` away from zero."""
    def round_(self, decimals: int = 0, *, ties: str = 'even') -> Tensor:
        """`round`, in place. Returns this tensor."""
    def rsqrt(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """rsqrt(x, out=None, *, where=True, dtype=None): element by element."""
    def rsqrt_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`rsqrt`, in place. Returns this tensor."""
    def searchsorted(self, v: Any, /, side: str = 'left', sorter: Any = None) -> Tensor:
        """Where each of `v` would go in the sorted vector `x`: to the "left" of its equals, or the "right"."""
    def setfield(self, value: Any, dtype: Any, offset: Any = 0) -> Any:
        """NumPy's `setfield`, as a library call."""
    def setflags(self, write: bool | None = None) -> None:
        """Make this tensor read-only. That cannot be undone, as its memory may be read-only too."""
    def sigmoid(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """sigmoid(x, out=None, *, where=True, dtype=None): element by element."""
    def sigmoid_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`sigmoid`, in place. Returns this tensor."""
    def sign(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """sign(x, out=None, *, where=True, dtype=None): element by element."""
    def sign_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`sign`, in place. Returns this tensor."""
    def signbit(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """signbit(x, out=None, *, where=True, dtype=None): element by element."""
    def signbit_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`signbit`, in place. Returns this tensor."""
    def sin(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """sin(x, out=None, *, where=True, dtype=None): element by element."""
    def sin_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`sin`, in place. Returns this tensor."""
    def sinh(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """sinh(x, out=None, *, where=True, dtype=None): element by element."""
    def sinh_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`sinh`, in place. Returns this tensor."""
    def sort(self, axis: int = -1, *args: Any, **options: Any) -> None:
        """As `ndarray.sort`."""
    def sqrt(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """sqrt(x, out=None, *, where=True, dtype=None): element by element."""
    def sqrt_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`sqrt`, in place. Returns this tensor."""
    def square(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """square(x, out=None, *, where=True, dtype=None): element by element."""
    def square_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`square`, in place. Returns this tensor."""
    def squeeze(self, axis: Any = None) -> Tensor:
        """A view without the given axes of extent 1, or else without all of them."""
    def std(self, axis: int | tuple[int, ...] | None = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False, *, where: Any = True, correction: float | None = None) -> Tensor:
        """The square root of `var`."""
    def subtract(self, x2: Any, /, out: Any = None, *, where: Any = True, dtype: Any = None, alpha: Any = 1) -> Tensor:
        """subtract(x1, x2, out=None, *, where=True, dtype=None): element by element."""
    def subtract_(self, x2: Any, /, *, where: Any = True, dtype: Any = None, alpha: Any = 1) -> Tensor:
        """`subtract`, in place. Returns this tensor."""
    def sum(self, axis: int | tuple[int, ...] | None = None, dtype: Any = None, out: Any = None, keepdims: bool = False, initial: Any = None, where: Any = True) -> Tensor:
        """Float sums are as accurate as pairwise summation, with the same bits on any number of threads."""
    def swapaxes(self, axis1: int, axis2: int) -> Tensor:
        """A view with two axes exchanged."""
    def take(self, indices: Any, axis: int | None = None, out: Any = None, mode: str = 'raise') -> Tensor:
        """The elements at `indices` along an axis, or of the flattened array. `mode` may be "wrap" or "clip"."""
    def tan(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """tan(x, out=None, *, where=True, dtype=None): element by element."""
    def tan_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`tan`, in place. Returns this tensor."""
    def tanh(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """tanh(x, out=None, *, where=True, dtype=None): element by element."""
    def tanh_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`tanh`, in place. Returns this tensor."""
    def to_dask(self) -> Any:
        """The present values of a tensor on a cluster, as a `dask.array` that computes them chunk by chunk."""
    def to_device(self, device: Any, /, *, stream: None = None) -> Tensor:
        """This tensor if it is on `device`, and otherwise a copy of its values there."""
    def to_numpy(self) -> ndarray:
        """`numpy()`, under the name that Matplotlib looks for. Else it takes a matrix for a list of rows."""
    def tobytes(self, order: Any = 'C') -> Any:
        """NumPy's `tobytes`, of the values on the host."""
    def tofile(self, file: Any, sep: Any = '', format: Any = '%s') -> Any:
        """NumPy's `tofile`, of the values on the host."""
    def trace(self, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None, out: Any = None) -> Tensor:
        """The sum of `diagonal`."""
    def transpose(self, *axes: Any) -> Tensor:
        """As `ndarray.transpose`."""
    true_divide = divide
    true_divide_ = divide_
    def trunc(self, out: Any = None, *, where: Any = True, dtype: Any = None) -> Tensor:
        """trunc(x, out=None, *, where=True, dtype=None): element by element."""
    def trunc_(self, *, where: Any = True, dtype: Any = None) -> Tensor:
        """`trunc`, in place. Returns this tensor."""
    def unary_expr(self, function: Callable[[Any], Any]) -> Tensor:
        """A function of one number, applied to every element, as by `vectorize`."""
    def var(self, axis: int | tuple[int, ...] | None = None, dtype: Any = None, out: Any = None, ddof: float = 0, keepdims: bool = False, *, where: Any = True, correction: float | None = None) -> Tensor:
        """The variance, in two passes. `ddof`, or `correction`, is taken from the count that divides it."""
    def view(self, dtype: Any = ..., type: Any = ...) -> Any:
        """NumPy's `view`, as a library call."""
