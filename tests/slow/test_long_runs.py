"""Flat memory and linear time, and graphs and arrays at the sizes that the docs promise."""

import json
import sys

import numpy as np
import pytest

import lazyt as lt
from tests import children
from tests.support import assert_same

pytestmark = [pytest.mark.slow, pytest.mark.cpu_only]

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

MARKS = """
        import json
        marks = []

        def mark():
            resident = int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")
            marks.append([time.process_time(), resident / 2**20, len(open("/proc/self/maps").readlines())])
"""


def assert_flat_and_linear(code, warm_up, **environment):
    """`code` calls `mark()` after each tenth of its work."""
    child = children.start(f"{MARKS}{code}\n        print(json.dumps(marks))", **environment)
    seconds, mebibytes, mappings = np.array(json.loads(children.finish(child, 1800)))[warm_up:].T
    tenths = np.diff(seconds)
    print(f"seconds {tenths.round(1)}\nMiB {mebibytes.round(1)}\nmappings {mappings}")
    assert tenths[-3:].min() < 1.75 * np.median(tenths[:3])
    assert mebibytes.max() - mebibytes[0] < 8 and mappings.max() - mappings[0] < 200


@linux_only
def test_a_million_steps_that_never_evaluate():
    code = """
        x, a = lt.asarray(np.arange(16.0)), np.arange(16.0)
        for _ in range(10):
            for _ in range(100_000):
                x, a = x * 0.9999999 + 1, a * 0.9999999 + 1
            mark()
        assert np.array_equal(x.numpy(), a)
    """
    assert_flat_and_linear(code, warm_up=0)


@linux_only
def test_ten_thousand_distinct_kernels(tmp_path):
    code = """
        from lazyt.system import disk_cache
        disk_cache.MAX_BYTES = 8 << 20
        a = np.arange(1, 12)
        x = lt.asarray(a)

        def program(x, number):
            y = abs(x)
            for digit in f"{number:04}":
                y = eval(("y+x", "y-x", "x-y", "y*x", "y^x", "y|x", "y&x", "-y", "~y", "y+3")[int(digit)])
            return y

        for tenth in range(10):
            for number in range(tenth, 10_000, 10):
                assert np.array_equal(program(x, number).numpy(), program(a, number))
            mark()
        assert lt.stats().compiles == 10_000, lt.stats()
    """
    assert_flat_and_linear(code, warm_up=2, LAZYT_CACHE_DIR=str(tmp_path))
    assert 2 << 20 < sum(path.stat().st_blocks * 512 for path in tmp_path.iterdir()) <= 8 << 20


@pytest.mark.parametrize("how", ["plain", "jit", "grad"])
def test_a_graph_100_000_deep(how):
    def chain(x):
        for _ in range(100_000):
            x = 1 - x
        return (x * x).sum()

    function = {"plain": chain, "jit": lt.jit(chain), "grad": lt.grad(chain)}[how]
    a = np.arange(4.0)
    assert_same(function(lt.asarray(a)), 2 * a if how == "grad" else np.float64(14))


def pairwise_sum(xp, terms):
    while len(terms) > 1:
        terms = [sum(terms[n + 1 : n + 2], terms[n]) for n in range(0, len(terms), 2)]
    return terms[0]


@pytest.mark.parametrize(
    "combine",
    [
        lambda xp, terms: sum(terms),
        pairwise_sum,
        lambda xp, terms: xp.stack(terms),
        lambda xp, terms: xp.concat(terms),
    ],
    ids=["chain", "tree", "stack", "concat"],
)
def test_thousands_of_inputs(combine):
    arrays = [np.full(5, float(number)) for number in range(5000)]
    assert_same(combine(lt, [lt.asarray(a) * 2 for a in arrays]), combine(np, [a * 2 for a in arrays]))


def test_planning_many_results_takes_linear_work():
    def calls(count):
        x, counter = lt.asarray(np.ones(20)), iter(range(sys.maxsize))
        results = [(x[: 9 + n % 8] * n).sum() for n in range(count)]
        sys.setprofile(lambda *_: next(counter))
        try:
            lt.eval(*results)
        finally:
            sys.setprofile(None)
        assert [float(each) for each in results] == [(9 + n % 8) * n for n in range(count)]
        return next(counter)

    calls(400)  # compiles
    assert calls(4000) < 13 * calls(401)


SIZE = 2**31 + 2**20


@pytest.fixture
def large():
    a = np.zeros(SIZE, np.int8)
    a[[5, 2**31 - 1, 2**31, SIZE - 3]] = 1, 2, 3, 9
    yield a
    lt.empty_cache()


def test_pointwise_work_past_2_to_the_31(large):
    x = lt.asarray(large)
    for view in (lambda t: t, lambda t: t[::-1], lambda t: t.reshape(-1, 2**20)[:, 1:]):
        result = (view(x) * 2 + 1).numpy()
        for part in range(16):
            rows = slice(part * len(result) // 16, (part + 1) * len(result) // 16)
            assert np.array_equal(result[rows], view(large)[rows] * 2 + 1)
        del result
    x += 1
    assert np.count_nonzero(large) == SIZE and large[-3] == 10


def test_a_transpose_past_2_to_the_31(large):
    result = lt.asarray(large).reshape(2049, 2**20).T.copy().numpy()
    assert np.count_nonzero(result) == 4
    assert result[[5, -1, 0, -3], [0, 2047, 2048, 2048]].tolist() == [1, 2, 3, 9]


def test_reductions_past_2_to_the_31(large):
    x = lt.asarray(large)
    assert (int(x.sum()), int(x.argmax()), int((x == 0).sum())) == (15, SIZE - 3, SIZE - 4)
    assert float((x + 1).mean()) == (SIZE + 15) / SIZE
    assert int(lt.arange(SIZE).sum()) == SIZE * (SIZE - 1) // 2
    table = x.reshape(2049, 2**20)
    assert table.sum(axis=1).tolist() == [1, *[0] * 2046, 2, 12]
    assert table.argmax(axis=0)[[0, 5, -3, -1]].tolist() == [2048, 0, 2048, 2047]
    assert x.reshape(-1, 4).argmax(axis=0).tolist() == [2**29, SIZE // 4 - 1, 0, 2**29 - 1]
    assert int(lt.roll(x, 2).argmax()) == SIZE - 1
