"""Math functions that kernels share, and kernels that are compiled side by side."""

import threading

import numpy as np
import pytest

import lazyt as lt
from lazyt.devices.cpu import compiler, threads
from lazyt.lower_cpu import llvm, target
from lazyt.runtime import planning
from tests.support import assert_same, counted

pytestmark = pytest.mark.cpu_only

DTYPES = ["int8", "int16", "int32", "float32", "float64"]


def forget():
    planning.program_for.cache_clear()
    compiler.load_kernel.cache_clear()
    compiler._load_math.cache_clear()
    compiler._loaded.clear()


@pytest.fixture
def batches(tmp_path, monkeypatch):
    """The sources of each call into LLVM, from empty caches and with three threads."""
    found, real = [], llvm.object_codes
    compiler.host()
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(threads, "get_num_threads", lambda: 3)

    def noting(sources, *rest):
        found.append(texts := [source() for source in sources])
        return real([text.strip for text in texts], *rest)

    monkeypatch.setattr(llvm, "object_codes", noting)
    forget()
    return found


def evaluate_a_kernel_for_each(dtypes):
    arrays = [np.arange(7 + 4 * DTYPES.index(dtype), dtype=dtype) for dtype in dtypes]
    with counted() as work:
        results = lt.eval(*(lt.asarray(a) * 3 for a in arrays))
    for result, a in zip(results, arrays, strict=True):
        assert_same(result, a * 3)
    return work.compiles


def test_a_math_function_is_compiled_once_for_all_its_uses(batches):
    a = np.linspace(0, 3, 50)
    x = lt.asarray(a)
    np.testing.assert_allclose((x.sin().sin() + (2 * x).sin()).numpy(), np.sin(np.sin(a)) + np.sin(2 * a))
    np.testing.assert_allclose((x.sin() - x).numpy(), np.sin(a) - a, atol=1e-15)
    assert [len(sources) for sources in batches] == [2, 1]
    assert ["llvm.fabs" in source for sources in batches for source in sources] == [True, False, False]


def test_a_called_function_has_the_bits_of_an_inlined_one():
    x = lt.asarray(np.linspace(-30, 30, 40 * 20).reshape(40, 20))
    inlined = x.exp().max(axis=1)
    assert "lazyt_exp" in lt.explain(x.exp()).source and "lazyt_exp" not in lt.explain(inlined).source
    assert_same(inlined, x.exp().numpy().max(axis=1))


def test_only_the_kernels_that_no_cache_has_are_compiled_and_in_one_batch(batches):
    assert evaluate_a_kernel_for_each(DTYPES[1:3]) == 2
    forget()  # they are still on disk
    assert evaluate_a_kernel_for_each(DTYPES) == 3
    assert [len(sources) for sources in batches] == [2, 3]


def test_without_a_disk_loaded_kernels_are_not_compiled_again(batches, tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    assert [evaluate_a_kernel_for_each(each) for each in (DTYPES[1:3], DTYPES)] == [2, 3]


def test_a_system_with_no_threads_to_give_still_compiles(batches, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    assert evaluate_a_kernel_for_each(DTYPES[:3]) == 3


def test_code_is_the_same_from_any_number_of_threads_and_bad_ir_is_an_error():
    sources = [f"define i64 @f(i64 %x) {{ %y = udiv i64 %x, {n}\nret i64 %y }}" for n in range(3, 15)]
    host = target.host()
    writers = [each.strip for each in sources]
    assert llvm.object_codes(writers, host, threads=4) == [llvm.object_code(each, host) for each in sources]
    with pytest.raises(RuntimeError, match="parsing"):
        llvm.object_codes([*writers, lambda: "define nonsense"], host, threads=4)
