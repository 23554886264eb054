"""The stubs are current, and leave no public name unseen. `make lint` holds mypy to typed_usage.py."""

import ast
import inspect
import subprocess
import sys

import pytest

import lazyt as lt
from tests import children

STUBS = children.ROOT / "lazyt" / "stubs"


def test_the_stubs_are_current(tmp_path):
    # In a process of its own, since using a cluster replaces some of Tensor's methods.
    subprocess.run([sys.executable, "-m", "tools.write_stubs", tmp_path], cwd=children.ROOT, check=True)
    fresh, kept = (
        {each.name: each.read_text() for each in folder.glob("*.pyi")} for folder in (tmp_path, STUBS)
    )
    assert fresh == kept, "run make generate"


def names_in(*sources):
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    defined = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.alias)}
    return defined | {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }


@pytest.mark.parametrize(("module", "stub"), [(lt, "functions.pyi"), (lt.fft, "fft.pyi")])
def test_every_public_name_is_in_the_source_or_a_stub(module, stub):
    assert set(module.__all__) <= names_in(inspect.getsource(module), (STUBS / stub).read_text())


def test_every_method_is_in_the_source_or_a_stub():
    names = children.run("print(*(name for name in dir(lt.Tensor) if name[0] != '_'))").split()
    sources = (STUBS.parent / "tensor" / "tensor.py").read_text(), (STUBS / "tensor.pyi").read_text()
    assert len(names) > 200 and set(names) <= names_in(*sources)
