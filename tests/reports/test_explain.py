"""What `explain` says and draws."""

import gc
import runpy
import sys
import weakref
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import calls
from lazyt.tensor.library import library_call
from tests import needs
from tests.support import counted, pending_product

pytestmark = pytest.mark.cpu_only

SVG = "{http://www.w3.org/2000/svg}"
TOOL = Path(__file__).parents[2] / "tools" / "draw_plan.py"


def matrix():
    return lt.asarray(np.arange(1.0, 2401).reshape(40, 60))


def two_kernels():
    x = matrix()
    return x[0].sin().exp() * x + 1


def labels(svg):
    return sorted(text.text for text in ElementTree.fromstring(svg).iter(f"{SVG}text"))


@pytest.mark.parametrize(
    "code",
    [
        "in0 % 3.0 > 1.0",
        "(in0 // 2.0 >= 1.0) & ~isnan(in0)",
        "(in0 < 5.0) == (in0 > 9.0)",
        "in0 - (in0 - 1.0) / (in0 * -2.0)",
        "(-in0) ** 2 - in0 ** 2.5",
        "logaddexp(in0, 1.0)",
        "where(in0 > 1.0, in0, 0.0)",
        "sum(in0 + 1.0, axis=1)",
        "max(in0)",
        "roll(in0, 3, axis=1)",
        "roll(roll(in0, 1, axis=0), 2, axis=1)",
        "pad(in0 + 1.0, {1: (2, 3)}, 'reflect')",
        "pad(in0, {0: (0, 3)}, constant_values=7.0)",
        "pad(in0, {1: (1, 2)}, constant_values=(3.0, 4.0))",
        "concat([in0, in0 * 2.0], axis=1)",
        "(in0 + 1.0)[1:, ::2] * 2.0",
        "(in0 + 1.0)[::-1, 3] * 2.0",
        "(in0 + 1.0)[5:2:-1, :7].T * 2.0",
        "(in0 + 1.0).reshape(2400) * 2.0",
    ],
)
def test_an_expression_reads_as_it_was_written(code):
    (kernel,) = lt.explain(eval(code, vars(lt) | {"in0": matrix()})).kernels
    assert kernel.lines == (f"out0 = {code}",)


def test_shared_and_equal_values_get_one_name():
    x = matrix()
    assert lt.explain(x.exp() / (x.exp() + x)).kernels[0].lines == ("v0 = exp(in0)", "out0 = v0 / (v0 + in0)")
    first = x + 1
    assert lt.explain(first, first * x).kernels[0].lines == ("out0 = in0 + 1.0", "out1 = out0 * in0")


def test_a_gather_shows_its_positions():
    rows = lt.asarray(np.array([1, 2], "uint8"))
    (line,) = lt.explain(matrix()[rows * 2]).kernels[0].lines
    assert line.startswith("out0 = take(in0, ") and "in1 * 2" in line


@pytest.mark.parametrize(
    "build", [two_kernels, lambda: matrix().var(axis=1), lambda: lt.roll(matrix(), 1) % 2]
)
def test_the_unfused_counts_are_those_of_an_unfused_run(build):
    expression = build()
    fused = lt.explain(expression).kernels
    with lt.unfused(), counted() as work:
        apart = lt.explain(expression).kernels
        expression.eval()
    assert sum(kernel.unfused_kernels for kernel in fused) == work.launches > len(fused)
    assert sum(kernel.unfused_bytes_written for kernel in fused) == work.bytes_allocated
    assert sum(kernel.unfused_bytes_read for kernel in fused) == sum(kernel.bytes_read for kernel in apart)


def test_library_calls_are_listed_in_order_with_their_reasons():
    x, matrix = lt.asarray(np.ones(9)), lt.asarray(np.eye(9))
    expression = pending_product(matrix, pending_product(matrix, x + 1)) + x
    with counted() as work:
        explanation = lt.explain(expression)
    assert not any(vars(work).values())
    assert explanation.library_calls == ("matmul(float64[9, 9], float64[9])",) * 2
    assert [line.strip() for line in str(explanation).splitlines() if " = " in line] == [
        "tmp0 = in1 + 1.0",
        "tmp1 = matmul(in0, tmp0)",
        "tmp2 = matmul(in0, tmp1)",
        "out0 = tmp2 + in1",
    ]
    assert explanation.kernels[0].cuts == ("tmp0 is stored because a library reads it",)
    needs.graphviz()
    assert "library call: matmul" in labels(explanation._repr_svg_())


def test_an_input_names_its_library_call_and_is_not_kept_alive():
    x = matrix()
    assert "library" not in str(lt.explain(x + 1))
    assert "in0 came from the library call getitem," in str(lt.explain(x[x[:, 0] > 9] + 1))
    product = x @ x.T
    explanation = lt.explain(product[1:] + 1)
    assert "in0 came from the library call matmul," in str(explanation)
    key, memory = id(product._node.buffer), weakref.ref(product._node.buffer)
    del product
    gc.collect()
    assert memory() is None and key not in calls._origins


def test_the_picture_has_a_box_round_each_kernel(tmp_path):
    needs.graphviz()
    expression = two_kernels()
    with counted() as work:
        explanation = lt.explain(expression)
        explanation.save(tmp_path / "plan.svg")
    assert not any(vars(work).values())
    svg = (tmp_path / "plan.svg").read_text()
    assert svg == explanation._repr_svg_() == explanation._repr_mimebundle_()["image/svg+xml"]
    kinds = [group.get("class") for group in ElementTree.fromstring(svg).iter(f"{SVG}g")]
    assert (kinds.count("cluster"), kinds.count("edge")) == (2, 7)
    assert {"sin", "exp", "*", "+ 1.0", "tmp0: float64[60]", "is read under a broadcast"} <= set(labels(svg))


def test_the_suffix_chooses_the_format(tmp_path):
    needs.graphviz()
    explanation = lt.explain(matrix() + 1)
    for name, start in [("a.PNG", b"\x89PNG"), ("a.pdf", b"%PDF"), ("a.dot", b"digraph")]:
        explanation.save(str(tmp_path / name))
        assert (tmp_path / name).read_bytes().startswith(start)
    with pytest.raises(ValueError, match=r"\.svg.*not '\.txt'"):
        explanation.save(tmp_path / "a.txt")


@pytest.mark.parametrize("name", ["<b>x</b>", 'a"];b["', r"\N\n\"", "&lt;&", "ends\\"])
def test_text_stays_text(name):
    needs.graphviz()
    svg = lt.explain(library_call(name, [matrix()], find=lambda xp: xp.negative) * 2)._repr_svg_()
    assert any(name in label for label in labels(svg))


@pytest.mark.parametrize("missing", ["package", "program"])
def test_without_graphviz_it_says_what_to_install(missing, monkeypatch, tmp_path):
    if missing == "package":
        monkeypatch.setitem(sys.modules, "graphviz", None)
    else:
        monkeypatch.setenv("PATH", str(tmp_path))
    advice = "pip install graphviz" if missing == "package" else "apt-get install graphviz"
    explanation = lt.explain(matrix() + 1)
    with pytest.raises(ImportError, match=advice):
        explanation.save(tmp_path / "plan.svg")
    assert not list(tmp_path.iterdir()) and explanation._repr_svg_() is None
    ((kind, text),) = explanation._repr_mimebundle_().items()
    assert kind == "text/plain" and str(explanation) in text and advice in text


def test_a_notebook_shows_a_huge_plan_as_text(monkeypatch):
    monkeypatch.setattr("lazyt.reports.explain._MOST_STEPS_IN_A_NOTEBOOK", 3)
    assert list(lt.explain(two_kernels())._repr_mimebundle_()) == ["text/plain"]


def test_the_readmes_picture_is_current():
    tool = runpy.run_path(str(TOOL))
    fresh = tool["explanation"]()
    assert len(fresh.kernels) == 2
    needs.graphviz()
    assert labels(tool["PICTURE"].read_text()) == labels(fresh._repr_svg_()), "run python tools/draw_plan.py"
