"""Several passes over short rows, whose loads the column schedule shuffles once and keeps."""

import pytest

import lazyt as lt
from lazyt.fuse import make_plan
from lazyt.ir.graph import flatten, graph_of
from lazyt.lower_cpu import geometry
from tests.fuzz.running import Setting, check
from tests.fuzz.settings import LEVELS

pytestmark = pytest.mark.cpu_only


def test_the_input_of_a_short_softmax_is_kept():
    x = lt.asarray(lt.ones((4000, 13), "float32").numpy())
    e = lt.exp(x - x.max(axis=1, keepdims=True))
    (launch,) = make_plan(graph_of(flatten([(e / e.sum(axis=1, keepdims=True))._node])[1]), True).launches
    assert len(geometry.kept_in_columns(launch.kernel)) == 1


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize(
    ("dtype", "width"), [("float32", 13), ("float16", 9), ("float64", 15), ("uint8", 10), ("int64", 8)]
)
def test_later_passes_see_the_same_values(level, dtype, width):
    check(
        f"""
        x0 = given((2, 1237, {width}), '{dtype}', seed=1)
        x1 = given((1237, {width}), '{dtype}', seed=2, swapped=True)
        v0 = x0 - xp.max(x0 + x1, axis=-1, keepdims=True)
        v1 = (v0 - xp.min(v0 * x1, axis=-1, keepdims=True)) * x0
        del v0
        evaluate(v1)
        x0[...] = x0 - xp.max(x0, axis=-1, keepdims=True)
        """,
        Setting(level=level, threads=2),
    )
