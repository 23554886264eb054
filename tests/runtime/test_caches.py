import numpy as np
import pytest

import lazyt as lt
from lazyt.runtime import compiler, disk_cache, evaluate
from tests.support import assert_same, counted

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def compiles_after_restart():
    evaluate.program_for.cache_clear()
    compiler.load_kernel.cache_clear()
    with counted() as work:
        assert_same(lt.asarray(np.arange(5.0)) * 2, np.arange(5.0) * 2)
    return work.compiles


def test_a_kernel_is_compiled_once_and_kept_private(folder):
    assert [compiles_after_restart() for _ in range(2)] == [1, 0]
    assert all(path.stat().st_mode & 0o077 == 0 for path in [folder, *folder.iterdir()])


@pytest.mark.parametrize(
    "damage", [lambda code: b"", lambda code: code[:-9], lambda code: code[:99] + b"?" + code[100:]]
)
def test_a_damaged_entry_costs_one_recompile(folder, damage):
    compiles_after_restart()
    for path in folder.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert [compiles_after_restart() for _ in range(2)] == [1, 0]


def test_a_folder_that_cannot_be_made_is_no_error(folder):
    folder.write_text("a file in the way")
    assert [compiles_after_restart() for _ in range(2)] == [1, 1]


def test_the_cache_is_capped_and_other_files_are_left(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 5000)
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(9000))
    for number in range(400):
        disk_cache.write(str(number), bytes(968))
    assert len(list(folder.iterdir())) < 100 and (folder / "notes.txt").exists()


def test_a_warm_evaluation_does_not_plan(monkeypatch):
    x = lt.asarray(np.arange(7.0))
    (x * 2 + x).eval()
    monkeypatch.setattr(evaluate, "make_plan", None)
    assert_same(x * 5 + x, np.arange(7.0) * 6)
