"""`%load_ext lazyt`, in a real kernel."""

import os
import sys
from types import SimpleNamespace

import pytest

from tests import needs
from tests.children import ROOT

needs.package("ipykernel")
jupyter_client = needs.package("jupyter_client")


@pytest.fixture(scope="module")
def cell(tmp_path_factory):
    """Runs a cell in one kernel for all the tests, and gives what it showed."""
    folder = tmp_path_factory.mktemp("kernel")
    (folder / "beside.py").write_text("def f(x):\n    return x * x + 1\n")
    address = (
        {"ip": "127.0.0.1"} if sys.platform == "win32" else {"transport": "ipc", "ip": str(folder / "k")}
    )
    manager = jupyter_client.KernelManager(connection_file=str(folder / "kernel.json"), **address)
    manager.kernel_spec.argv[0] = sys.executable
    settings = {"LAZYT_FUSE": "always", "IPYTHONDIR": str(folder), "NO_COLOR": "1"}
    settings["PYTHONPATH"] = os.pathsep.join([str(ROOT), os.environ.get("PYTHONPATH", "")])
    manager.start_kernel(cwd=folder, env=os.environ | settings)
    client = manager.client()

    def run(source):
        shown = SimpleNamespace(text="", value=None, errors=[])

        def note(message):
            kind, content = message["msg_type"], message["content"]
            shown.text += content["text"] if kind == "stream" else ""
            shown.errors += ["\n".join(content["traceback"])] if kind == "error" else []
            shown.value = content["data"]["text/plain"] if kind == "execute_result" else shown.value

        reply = client.execute_interactive(source, output_hook=note, timeout=120, stop_on_error=False)
        assert (reply["content"]["status"] == "ok") == (not shown.errors)
        return shown

    try:
        client.start_channels()
        client.wait_for_ready(timeout=120)
        run("import numpy as np, lazyt as lt\nx = np.arange(3.0)")
        assert not run("%load_ext lazyt").errors
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def fused(cell, source):
    """What the cell showed, and whether it launched a kernel."""
    before = cell("lt.stats().launches").value
    shown = cell(source)
    return shown, cell("lt.stats().launches").value != before


@pytest.mark.parametrize(
    "source",
    [
        "x * x + 1",
        "for _ in range(2):\n    y = x * x + 1\ny",
        "def f(x):\n    return x * x + 1\nnext(map(f, [x]))",
        "import beside\nbeside.f(x)",
        "%%time\ny = x * x + 1\ny",
        "import asyncio\nasync def f(x):\n    return x * x + 1\nawait asyncio.sleep(0)\nawait f(x)",
    ],
)
def test_later_cells_are_captured(cell, source):
    shown, has_launched = fused(cell, source)
    assert (shown.value, shown.errors, has_launched) == ("array([1., 2., 5.])", [], True)


def test_errors_show_only_the_cells(cell):
    (error,) = cell("def g(x):\n    return x * x + np.ones(2)\ng(x)").errors
    assert "could not be broadcast" in error and "transforms" not in error
    (error,) = cell("return 1").errors
    assert "outside function" in error and "notebooks.py" not in error


def test_the_profile_shows_the_cells_lines(cell):
    source = "%%lazyt_profile --html 'a page.html'\nimport time\ntime.sleep(0.1)\nz = x * x + 1\nz"
    shown, has_launched = fused(cell, source)
    assert (shown.value, has_launched) == ("array([1., 2., 5.])", True) and "time.sleep(0.1)" in shown.text
    assert cell("'time.sleep(0.1)' in open('a page.html').read()").value == "True"


def test_the_profile_covers_a_cell_that_fails(cell):
    shown = cell("%%lazyt_profile\nimport time\ntime.sleep(0.1)\n1 / 0")
    assert len(shown.errors) == 1 and "time.sleep(0.1)" in shown.text
    assert "takes nothing but" in cell("get_ipython().run_cell('%%lazyt_profile --what\\n1')").text


def test_unloading_ends_it(cell):
    cell("%unload_ext lazyt")
    assert not fused(cell, "x * x + 2")[1]
    cell("%load_ext lazyt")
    assert fused(cell, "x * x + 2")[1]
