"""Why a line did not fuse: the words for library calls, and what the code that fuses tells."""

import linecache
import os
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from lazyt.runtime.timing import Extent


class Reason(NamedTuple):
    text: str
    is_library: bool = False  # the time counts as a library call's
    place: tuple[int | None, ...] = ()  # the lines and columns of the operation that it is about


class CodeReasons(NamedTuple):
    by_line: dict[int, list[Reason]]
    otherwise: str  # for the lines that have none; it may be empty


class Running(NamedTuple):
    """Some of the user's code that a sample found on a stack."""

    code: CodeType
    callers: tuple[int, ...]  # the ids of the user's code further up
    package_above: str  # that called it, or "" for the user's own code
    is_under_lazyt: bool  # as beneath one of the decorators


class Capture(NamedTuple):
    """What the code that fuses knows. That lies in a layer above this one."""

    # From the code that ran, the regions that kernels ran and the remarks: the reasons, by the code's id.
    reasons: Callable[[Sequence[Running], set[Extent], set[Any]], dict[int, CodeReasons]]
    files: Container[str]  # with captured code, which is the user's wherever it lives


PYTHON, IMPORTING = "Python", "importlib"
_STANDARD_LIBRARY = os.path.dirname(linecache.__file__) + os.sep
_FOLDERS = {
    os.path.dirname(os.path.dirname(__file__)) + os.sep: "lazyt",
    os.path.dirname(np.__file__) + os.sep: "numpy",
    "<lazyt": "lazyt",
    "<frozen importlib": IMPORTING,
    "<frozen": PYTHON,
}


@lru_cache(maxsize=4096)
def package_of(file: str) -> str:
    """The installed package that a file belongs to, or "" if it is the user's."""
    for start, package in _FOLDERS.items():
        if file.startswith(start):
            return package
    _, is_installed, inside = file.rpartition(f"-packages{os.sep}")
    if is_installed:
        return inside.partition(os.sep)[0].removesuffix(".py")
    return PYTHON if file.startswith(_STANDARD_LIBRARY) else ""


_LIBRARY_CALLS = {
    "is BLAS's": "@ dot inner matmul matrix_power multi_dot tensordot vdot",
    "is LAPACK's": "cholesky det eig eigh eigvals eigvalsh inv lstsq matrix_rank pinv qr slogdet solve svd",
    "is an FFT, which has no kernel": "fft fft2 fftn ifft ifft2 ifftn irfft irfft2 irfftn rfft rfft2 rfftn",
    "needs a sort, which has no kernel": (
        "argpartition argsort lexsort median partition percentile quantile sort unique"
    ),
    "reads or writes a file": "fromfile genfromtxt load loadtxt save savetxt savez savez_compressed tofile",
    "draws random numbers; kernels do only for `random` and `uniform` of a PCG64, with scalar bounds": (
        "binomial choice exponential integers normal permutation poisson rand randint randn random shuffle"
        " standard_normal uniform"
    ),
}
_WAITING = ("acquire", "input", "sleep", "wait")
_WHAT_IT_IS = {name: what for what, names in _LIBRARY_CALLS.items() for name in names.split()}


def reason_for_call(callee: str, package: str) -> Reason | None:
    """None unless its name or its package says where the time goes. Either is "" if it is not known."""
    name = f"`{callee}`" if callee else "this"
    if package == IMPORTING:
        return Reason("it imports a module", is_library=True)
    if callee in _WAITING:
        return Reason(f"{name} waits")
    if package == PYTHON:
        return Reason(f"{name} runs inside Python's standard library")
    if package not in ("", "numpy"):
        return Reason(f"{name} runs inside {package}", is_library=True)
    return Reason(f"{name} {_WHAT_IT_IS[callee]}", is_library=True) if callee in _WHAT_IT_IS else None
