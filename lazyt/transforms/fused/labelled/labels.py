"""The labels of a result, as the library gives them to samples of its operands. Prologues call this.

An operation takes the library tens of microseconds or more, so each is done once for samples that are alike.
Names are kept apart from samples, since every column and row has another.
"""

from collections.abc import Hashable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from lazyt.transforms.fused.labelled.library import Library, Sample
from lazyt.transforms.fused.values import Boundary

MAX_SAMPLES = 1024
_PLAIN_NAMES = (str, int, type(None), np.int64, np.str_)


class Labels(NamedTuple):
    """All but the axes."""

    sample: Sample
    name: Hashable


class Unlabelled(NamedTuple):
    """Stands for an operand that is a number, or an ndarray with this many dimensions."""

    kind: type
    ndim: int | None

    @property
    def value(self) -> Any:
        return self.kind(1) if self.ndim is None else np.ones((1,) * self.ndim, self.kind)


_samples: dict[Hashable, Sample] = {}


def labels_of(library: Library, labelled: Any) -> Labels | str:
    """Or else why it is left to the library."""
    try:
        key = library, library.description(labelled)
    except Boundary as refusal:
        return str(refusal)
    if (sample := _samples.get(key)) is None:
        if len(_samples) >= MAX_SAMPLES:
            _samples.clear()
        sample = _samples[key] = Sample(library.sample_of(labelled), library.dims_of(labelled))
    return Labels(sample, labelled.name)


def result_labels(library: Library, function: Any, *operands: Labels | Unlabelled) -> Labels:
    """It raises what the library would for operands of these kinds."""
    names: list[Hashable] = []
    sample, number = _result(
        library,
        function,
        *[(each.sample, _number(each.name, names)) if type(each) is Labels else each for each in operands],
    )
    return Labels(sample, None if number is None else names[number])


def _number(name: Hashable, names: list[Hashable]) -> int | None:
    """Its place among the different names so far."""
    if name is None:
        return None
    for number, other in enumerate(names):
        if name is other:
            return number
        if not (_is_plain(name) and _is_plain(other)):
            raise Boundary("the names are neither text nor integers, so the library compares them")
        if isinstance(name, tuple) == isinstance(other, tuple) and name == other:
            return number
    names.append(name)
    return len(names) - 1


def _is_plain(name: Any) -> bool:
    return type(name) in _PLAIN_NAMES or (
        type(name) is tuple and all(type(each) in _PLAIN_NAMES for each in name)
    )


@lru_cache(maxsize=4 * MAX_SAMPLES)
def _result(library: Library, function: Any, *operands: Any) -> tuple[Sample, int | None]:
    samples = [each.value if type(each) is Unlabelled else _named(*each) for each in operands]
    with np.errstate(all="ignore"):
        result = function(*samples)
    if type(result).__name__ != library.array_type:
        raise Boundary(f"{library.name} does not give a {library.array_type} here")
    first = next(each for each in samples if type(each) is type(result))
    return Sample(
        result, library.dims_of(result), library.axes_of(result) is library.axes_of(first)
    ), result.name


def _named(sample: Sample, name: Hashable) -> Any:
    copy = sample.value.copy(deep=False)
    copy.name = name
    return copy


def wrapped(library: Library, array: Any, labels: Labels, *axes: Any) -> Any:
    return library.wrapped(array, labels.sample.value, labels.name, *axes)
