"""The methods and attributes of NumPy's arrays and scalars that no family of ours provides."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lazyt.devices.cpu.device import cpu
from lazyt.ir import views
from lazyt.numpy_hooks.table import METHODS
from lazyt.tensor.assignment import check_writable
from lazyt.tensor.library import library_call
from lazyt.tensor.registry import RunsAs
from lazyt.tensor.tensor import Tensor, attribute, method


def _call_method(name: str, args: tuple[Any, ...], keywords: dict[str, Any], writes: list[Any]) -> Any:
    def find(xp: Any) -> Callable[..., Any]:
        if not hasattr(xp.ndarray, name):
            raise TypeError(f"{xp.__name__}'s arrays have no method {name}; move the tensor to the CPU")
        return lambda array, /, *args, **keywords: getattr(array, name)(*args, **keywords)

    return library_call(name, args, keywords, find=find, writes=writes)


def _library_method(name: str, writes_self: bool) -> None:
    def call(self: Tensor, /, *args: Any, **keywords: Any) -> Any:
        if writes_self:
            check_writable(name, self._node)
        return _call_method(name, (self, *args), keywords, [self] if writes_self else [])

    call.__name__, call.__doc__ = name, f"NumPy's `{name}`, as a library call."
    method(name)(call)


def _host_method(name: str) -> None:
    def call(self: Tensor, /, *args: Any, **keywords: Any) -> Any:
        array = self.numpy()
        return getattr(array[()] if self._node.form.is_scalar else array, name)(*args, **keywords)

    call.__name__, call.__doc__ = name, f"NumPy's `{name}`, of the values on the host."
    method(name)(call)


for _name, _record in METHODS.items():
    if _record.is_ours:
        continue
    if _record.runs_as is RunsAs.HOST_CALL:
        _host_method(_name)
    else:
        _library_method(_name, writes_self=_record.writes == "self")


@method()
def byteswap(self: Tensor, inplace: bool = False) -> Tensor:
    """With the bytes of each element reversed, as a library call."""
    result = _call_method("byteswap", (self, inplace), {}, [self] if inplace else [])
    return self if inplace else result


@method()
def choose(self: Tensor, *choices: Any, out: Any = None, mode: Any = "raise") -> Any:
    """NumPy's `choose`, with this tensor as the indices."""
    return np.choose(self, choices[0] if len(choices) == 1 else choices, out=out, mode=mode)


@method()
def compress(self: Tensor, condition: Any, axis: int | None = None, out: Any = None) -> Any:
    """NumPy's `compress` of this tensor."""
    return np.compress(condition, self, axis=axis, out=out)


@method()
def resize(self: Tensor, *shape: Any, refcheck: bool = True) -> None:
    """Refused, as it is for any NumPy array that does not own its memory."""
    raise ValueError(f"resize({self._node.form}): a tensor does not own its data; use np.resize or reshape")


@method("__hash__")
def _hash(self: Tensor) -> int:
    if not self._node.form.is_scalar:
        raise TypeError("unhashable type: 'lazyt.Tensor'")
    value = self.item()
    return hash(value) if value == value else object.__hash__(self)  # Python hashes a NaN by its identity


@method()
def setflags(self: Tensor, write: bool | None = None) -> None:
    """Make this tensor read-only. That cannot be undone, as its memory may be read-only too."""
    form = self._node.form
    if write and (form.readonly or form.is_scalar):
        raise ValueError(f"setflags({form}): a read-only tensor cannot be made writeable; copy it")
    if write is not None and not write and not form.is_scalar:
        self._node = views.view(self.eval()._node, form.shape, form.strides, readonly=True)


class Flags:
    """`x.flags`, from the layout that the tensor has or will have."""

    __slots__ = ("_tensor",)
    owndata = writebackifcopy = False

    def __init__(self, tensor: Tensor) -> None:
        self._tensor = tensor

    @property
    def c_contiguous(self) -> bool:
        return self._tensor._node.form.is_laid_out("C")

    @property
    def f_contiguous(self) -> bool:
        return self._tensor._node.form.is_laid_out("F")

    contiguous, fortran = c_contiguous, f_contiguous

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def fnc(self) -> bool:
        return self.f_contiguous and not self.c_contiguous

    @property
    def aligned(self) -> bool:
        return self._tensor._node.form.device is not cpu or self._tensor.numpy().flags.aligned

    @property
    def writeable(self) -> bool:
        form = self._tensor._node.form
        return not (form.readonly or form.is_scalar)

    @writeable.setter
    def writeable(self, value: bool) -> None:
        setflags(self._tensor, bool(value))

    def __getitem__(self, key: str) -> bool:
        if key not in _FLAG_KEYS:
            raise KeyError(f"unknown flag {key!r}")
        return getattr(self, _FLAG_KEYS[key])

    def __setitem__(self, key: str, value: bool) -> None:
        if _FLAG_KEYS.get(key) != "writeable":
            raise KeyError(f"the flag {key!r} cannot be set")
        self.writeable = value

    def __repr__(self) -> str:
        return "".join(f"  {name.upper()} : {getattr(self, name)}\n" for name in _FLAG_LETTERS.values())


_FLAG_LETTERS = {
    "C": "c_contiguous",
    "F": "f_contiguous",
    "O": "owndata",
    "W": "writeable",
    "A": "aligned",
    "X": "writebackifcopy",
}
_FLAG_KEYS = _FLAG_LETTERS | {
    name.upper(): name for name in (*_FLAG_LETTERS.values(), "contiguous", "fortran", "forc", "fnc")
}


class Flat:
    """`x.flat`. NumPy's own iterator would write behind the back of pending expressions."""

    __slots__ = ("base", "index")

    def __init__(self, base: Tensor) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Iterator[Tensor]:
        return self

    def __next__(self) -> Tensor:
        if self.index >= self.base.size:
            raise StopIteration
        self.index += 1
        return self.base.eval()[tuple(map(int, np.unravel_index(self.index - 1, self.base.shape)))]

    def __getitem__(self, key: Any) -> Tensor:
        return library_call("flat", (self.base, key), find=lambda xp: lambda array, key: array.flat[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        def write(array: Any, key: Any, value: Any) -> None:
            array.flat[key] = value

        check_writable("flat", self.base._node)
        library_call("flat", (self.base, key, value), find=lambda xp: write, writes=[self.base])

    def copy(self) -> Tensor:
        return self.base.flatten()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.copy(), dtype, copy=copy)

    # Python would otherwise compare identities.
    def __eq__(self, other: Any) -> Tensor:  # type: ignore[override]
        return self.copy() == other

    def __ne__(self, other: Any) -> Tensor:  # type: ignore[override]
        return self.copy() != other


def _set_flat(self: Tensor, value: Any) -> None:
    Flat(self)[:] = value


def _host_memory(name: str) -> Callable[[Tensor], Any]:
    def get(self: Tensor) -> Any:
        if (device := self._node.form.device) is not cpu:
            raise AttributeError(f"a tensor on {device} has no {name}, which describes the host's memory")
        return getattr(self.numpy(), name)

    return get


attribute("flags", Flags)
attribute("flat", Flat, _set_flat)
for _name in ("base", "ctypes", "data"):
    attribute(_name, _host_memory(_name))
