"""What the real CuPy refuses and NumPy does not.

Where CuPy is installed, each call must fit its own function's signature. The rest was read in its source.
"""

import functools
import importlib.util
import inspect

import numpy as np

_UFUNC_KEYWORDS = {"out", "dtype", "casting", "_where"}
_ABSENT = object()


@functools.cache
def real_cupy():
    """Call this before the stand-in takes its name."""
    return importlib.import_module("cupy") if importlib.util.find_spec("cupy") else None


@functools.cache
def _real(path):
    return functools.reduce(lambda owner, name: getattr(owner, name, _ABSENT), path.split("."), real_cupy())


def check_name(path):
    if real_cupy() and _real(path) is _ABSENT:
        raise AttributeError(f"CuPy has no {path}")


@functools.cache
def _signature(path):
    try:
        return inspect.signature(_real(path)) if real_cupy() else None
    except (TypeError, ValueError):  # some compiled functions do not say
        return None


def check_call(path, function, args, keywords, is_on_gpu):
    """The arguments are as lazyt gave them."""
    if isinstance(function, np.ufunc) and function.signature is None:
        if unknown := keywords.keys() - _UFUNC_KEYWORDS:
            raise TypeError(f"CuPy's {path} takes no {unknown}")
    elif signature := _signature(path):
        try:
            signature.bind(*args, **keywords)
        except TypeError as error:
            raise TypeError(f"CuPy's {path}: {error}") from None
    if path.startswith("logical_") and any(map(_is_complex, args)):
        raise TypeError(f"CuPy's {path} has no loop for complex numbers")
    if path == "pad":
        _check_pad(is_on_gpu, *args, **keywords)
    if path == "median" and not args[0].size:
        raise ValueError("CuPy's median cannot partition nothing")
    if path == "lexsort" and args[0].ndim > 2:  # a tuple has no `ndim`
        raise NotImplementedError("CuPy's lexsort takes one matrix")


def _is_complex(value):
    return isinstance(value, complex) or getattr(value, "dtype", np.dtype(float)).kind == "c"


def _check_pad(is_on_gpu, array, pad_width, mode="constant", **options):
    if any(map(is_on_gpu, [pad_width, *options.values()])):
        raise TypeError("CuPy's pad reads its settings on the host")
    if np.asarray(pad_width).dtype.kind != "i":
        raise TypeError("CuPy's pad takes signed widths")
    if mode == "median":
        raise ValueError("CuPy's pad has no median")
