"""Each public function and method gives one machine's result on a cluster, or says that it cannot."""

import inspect
from contextlib import suppress
from unittest import mock

import dask.array as da
import numpy as np
import pytest

import lazyt as lt
from lazyt.ir.ops import UFUNC_OPS
from lazyt.tensor.containers import leaves
from tests.interop.cluster.support import fetches
from tests.support import assert_same, random_array

pytestmark = pytest.mark.slow
A = random_array((36, 36), "float64")
ARGUMENTS = [
    lambda x: (x,),
    lambda x: (x, x),
    lambda x: (x, 1),
    lambda x: (x[0], x[1]),
    lambda x: (x, 0, 1),
    lambda x: (x > 0, x, x),
    lambda x: (x, (x > 0).astype("int64")),
]
REQUESTS = {"dumps", "numpy", "to_numpy", "tobytes", "tolist"}
SKIPPED = {
    *(name + suffix for op in UFUNC_OPS for name in op.names for suffix in ("", "_")),
    *("cluster", "dump", "empty_like", "set_num_threads", "tofile", "to_dask", "to_dask_array"),
}


def functions():
    for owner in (lt, lt.linalg, lt.fft, lt.special, lt.Tensor, np):
        for name in dir(owner):
            function = getattr(owner, name) if not name.startswith("_") and name not in SKIPPED else None
            is_dispatched = hasattr(function, "_implementation") and not name.startswith("save")
            if is_dispatched if owner is np else inspect.isroutine(function):
                yield pytest.param(owner, name, id=f"{owner.__name__}.{name}")


@pytest.mark.parametrize(("owner", "name"), list(functions()))
def test_it_works_or_is_refused(cluster, owner, name):
    function = getattr(owner, name)
    # NumPy converts a list without asking any hook.
    for arguments in ARGUMENTS if owner is np else [*ARGUMENTS, lambda x: ([x, x],)]:
        try:
            wanted = function(*arguments(lt.asarray(A.copy())))
        except Exception:  # not a call that this function takes
            continue
        if any(isinstance(want, lt.Tensor) and want.size > A.size**2 for want in leaves(wanted)):
            continue  # a grid of three such arrays has 17 GB
        with fetches(cluster) as sizes:
            try:
                results = function(*arguments(lt.asarray(A, device=cluster, chunks=(20, 36))))
            except (TypeError, ValueError, BufferError) as error:
                assert "cluster:" in str(error)
                results = wanted = ()
        assert name in REQUESTS or max(sizes, default=0) <= 1
        for got, want in zip(leaves(results), leaves(wanted), strict=True):
            if isinstance(want, lt.Tensor | np.ndarray | np.generic | bool | int | float):
                assert_same(got, want, rtol=1e-11)


def test_no_function_computes_a_dask_array_on_the_client(client):
    held, gathering = client.persist(da.from_array(A, chunks=(20, 36))), set()
    with mock.patch.object(da.Array, "compute") as compute:
        for case in functions():
            owner, name = case.values
            if owner in (np, lt.Tensor) or name == "arange":  # which takes no array
                continue
            second_is_a_setting = name in ("argpartition", "pad", "partition")
            for arguments in [(held,), (held, 1), *[(held, held)] * (not second_is_a_setting)]:
                compute.reset_mock()
                with suppress(Exception):  # not a call that this function takes, or one that a cluster lacks
                    getattr(owner, name)(*arguments)
                if compute.called:
                    gathering.add(name)
    assert not gathering
