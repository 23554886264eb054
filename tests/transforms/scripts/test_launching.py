"""`lazyt run` and `lazyt profile`, each in a process of its own, beside `python`."""

import marshal
import signal
import sys
import zipfile

import pytest

from lazyt.__main__ import main
from tests import needs
from tests.transforms.scripts.scripts_support import as_under_python, lazyt, outcome, start, write

WORK = """
import numpy as np
x = np.arange(5.0)
print(x * x + 1)
"""
FACTS = """
import pickle, sys
class Thing: pass
print(sys.argv, sys.path, sys.modules["__main__"].__dict__ is globals())
print([*globals()], __name__, __file__, __doc__, __package__, __spec__ and __spec__.name)
print(type(__loader__), type(__builtins__), type(pickle.loads(pickle.dumps(Thing()))))
"""


def test_a_script_is_as_under_python(tmp_path):
    ending = """
import inspect, statistics, traceback, helper
print(statistics.MINE, inspect.getsource(helper.scaled), type(helper.__loader__), input())
try:
    helper.scaled(x, "a")
except TypeError:
    print(traceback.format_exc())
class Late:
    def __del__(self):
        print("goodbye", x * 2 + 1)
late, left_open = Late(), open(f"left open {'lazyt' in sys.modules}", "w")
left_open.write("kept")
print(x * 2 + helper.scaled(x, None))
"""
    helper = "import numpy\ndef scaled(x, by):\n    return (x * x + 1) * by\n"
    script = f'"""Doc."""{WORK}{FACTS}{ending}'
    write(tmp_path, {"in/main.py": script, "in/helper.py": helper, "in/statistics.py": "MINE = 1"})
    status, output, errors = as_under_python(tmp_path, "in/main.py", "-m", "--", "--help", given="typed\n")
    assert status == 1 and "typed" in output and "goodbye" in output and "in scaled" in errors
    assert (tmp_path / "left open True").read_text() == "kept"


def test_a_file_is_flushed_though_a_generator_is_unfinished(tmp_path):
    ending = "def g():\n    yield x * x + 1\nnext(it := g())\nf = open('out', 'w')\nf.write('kept')"
    write(tmp_path, {"main.py": WORK + ending})
    assert lazyt(tmp_path, "run", "main.py")[0] == 0
    assert (tmp_path / "out").read_text() == "kept"


@pytest.mark.parametrize(
    "arguments", [["-m", "package.tool"], ["folder"], ["packed.zip"], ["-"]], ids=" ".join
)
def test_other_ways_to_name_a_script(tmp_path, arguments):
    script = (
        WORK + FACTS + "if 'lazyt' in sys.modules:\n    assert sys.modules['lazyt'].stats().launches\n1 / 0"
    )
    write(tmp_path, {"package/__init__.py": "", "package/tool.py": script, "folder/__main__.py": script})
    with zipfile.ZipFile(tmp_path / "packed.zip", "w") as packed:
        packed.writestr("__main__.py", script)
    assert "ZeroDivisionError" in as_under_python(tmp_path, *arguments, "more", given=script)[2]


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("x = (1,\n", 1),
        ("import broken", 1),
        (WORK + "raise SystemExit(7)", 7),
        pytest.param(
            WORK + "raise KeyboardInterrupt",
            -signal.SIGINT,
            marks=pytest.mark.skipif(sys.platform == "win32", reason="no signals"),
        ),
    ],
    ids=["syntax", "syntax in a module", "exit", "interrupt"],
)
def test_it_ends_as_under_python(tmp_path, script, status):
    write(tmp_path, {"main.py": script, "broken.py": "def f(:\n"})
    assert as_under_python(tmp_path, "main.py")[0] == status


def test_what_is_missing_is_named(tmp_path):
    file, module = (start(tmp_path, "-m", "lazyt", "run", *each) for each in (["gone.py"], ["-m", "gone"]))
    status, _, errors = outcome(file)
    assert status == 2 and f"can't open file {str(tmp_path / 'gone.py')!r}: [Errno 2]" in errors
    assert outcome(module) == (1, "", f"{sys.executable}: No module named gone\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run"], "required: script"),
        (["run", "--fast", "a.py"], "--fast"),
        (["run", "--include", "scikit-image", "a.py"], "not a name that `import` takes"),
        (["run", "--device", "tpu", "a.py"], "tpu"),
        (["profile", "--html", "a.py", "b.py"], "would write over"),
        (["profile", "--html", "no/such/folder.html", "a.py"], "cannot write"),
        (["--size", "3", "run"], "comes first"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(capsys, arguments, message):
    with pytest.raises(SystemExit, match=r"[12]"):
        main(arguments)
    assert message in capsys.readouterr().err


def test_only_the_users_modules_and_the_included_are_captured(tmp_path):
    module = "def f(x):\n    return x * x + 1\n"
    script = """
        import sys
        sys.path += ["env/site-packages", "../elsewhere"]
        import numpy as np, lazyt, beside, editable, chosen.part, installed
        x = np.ones(3)
        for module in (beside, editable, chosen.part, installed):
            before = lazyt.stats().launches
            [*map(module.f, [x])]
            print(lazyt.stats().launches > before)
        """
    names = ["project/beside", "elsewhere/editable", "project/env/site-packages/installed"]
    files = {f"{name}.py": module for name in [*names, "project/env/site-packages/chosen/part"]}
    write(tmp_path, files | {"project/main.py": script})
    arguments = "run", "--include", "chosen", "main.py"
    _, output, errors = lazyt(tmp_path / "project", *arguments, PYTHONDONTWRITEBYTECODE="")
    assert output.split() == ["True", "True", "True", "False"] and "--include chosen" in errors
    (cached,) = (tmp_path / "project" / "__pycache__").iterdir()
    assert marshal.loads(cached.read_bytes()[16:]) == compile(module, "beside.py", "exec")


def test_workers_are_captured_with_every_start_method(tmp_path):
    script = """
        import multiprocessing, numpy as np, lazyt
        class Result(list): pass
        def work(n):
            x, before = np.arange(n), lazyt.stats().launches
            return Result([int((x * x + 1).sum()), lazyt.stats().launches > before])
        if __name__ == "__main__":
            methods = multiprocessing.get_all_start_methods()
            pools = [multiprocessing.get_context(each).Pool(1) for each in methods]
            print([pool.apply(work, [4]) for pool in pools] == [[18, True]] * len(methods))
            for pool in pools:
                pool.terminate()
        """
    write(tmp_path, {"main.py": script})
    assert lazyt(tmp_path, "run", "main.py", PYTHONWARNINGS="ignore") == (0, "True\n", "")


@pytest.mark.cpu_only
def test_on_a_device(tmp_path):
    needs.host_compiler()
    command = """
        import sys, lazyt.__main__
        from tests import harness
        with harness.installed():
            lazyt.__main__.main(["run", "--device", "gpu", "main.py"])
        """
    ending = """
import lazyt, functools
print(functools.reduce(lambda x, _: x * 3 + 1, [x, x]), lazyt.stats().launches > 1)
def fails(x):
    return x + np.ones(2)
fails(x)
"""
    write(tmp_path, {"command.py": command, "main.py": WORK + ending})
    status, output, errors = outcome(start(tmp_path, "command.py", LAZYT_FUSE=""))
    assert (status, output) == (1, "[ 1.  2.  5. 10. 17.]\n[ 1.  4.  7. 10. 13.] True\n")
    assert errors.count("File") == errors.count("main.py") == 2 and "could not be broadcast" in errors


@pytest.mark.parametrize(("ending", "status"), [("sys.exit(3)", 3), ("1 / 0", 1)])
def test_the_report_covers_what_ran(tmp_path, ending, status):
    write(tmp_path, {"main.py": f"{WORK}import os, sys, time\nos.chdir('..')\ntime.sleep(0.1)\n{ending}"})
    got, output, errors = lazyt(tmp_path, "profile", "--html", "page.html", "main.py")
    assert (got, output) == (status, "[ 1.  2.  5. 10. 17.]\n")
    assert "time.sleep(0.1)" in errors and ("ZeroDivisionError" in errors) == (status == 1)
    assert "time.sleep(0.1)" in (tmp_path / "page.html").read_text()
