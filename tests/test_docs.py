"""The examples in the README and the docs run, and print what they show."""

import contextlib
import doctest
import re
import runpy
from pathlib import Path

import pytest

import lazyt as lt
from tests import harness, needs

ROOT = Path(__file__).parent.parent
EXAMPLE = re.compile(r"^```(python|pycon)( gpu)?\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if EXAMPLE.search(page.read_text())
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, device):
    scope = {}
    with contextlib.ExitStack() as stack, lt.default_device(lt.cpu):
        has_gpu = device is not lt.cpu
        for language, wants_gpu, code in EXAMPLE.findall(page.read_text()):
            if wants_gpu and not has_gpu:
                stack.enter_context(harness.installed())
                has_gpu = True
            if ".svg" in code:
                needs.graphviz()
            if language == "python":
                exec(code, scope)
                continue
            example = doctest.DocTestParser().get_doctest(code, scope, page.name, None, 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            scope = example.globs


def test_the_reference_is_current():
    reference = runpy.run_path(str(ROOT / "tools" / "write_reference.py"))
    assert reference["PAGE"].read_text() == reference["page"](), "run python tools/write_reference.py"
