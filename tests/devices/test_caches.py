import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

import lazyt as lt
from lazyt import ir
from lazyt.__main__ import main
from lazyt.devices.cpu import compiler
from lazyt.lower_cpu import target
from lazyt.runtime import planning
from lazyt.system import disk_cache, native
from tests import children, needs
from tests.support import assert_same, counted

pytestmark = pytest.mark.cpu_only


@pytest.fixture
def folder(tmp_path, monkeypatch):
    compiler.host()  # which has an entry of its own
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    yield tmp_path / "cache"
    planning.program_for.cache_clear()


def compiles_after_restart():
    planning.program_for.cache_clear()
    compiler.load_kernel.cache_clear()
    with counted() as work:
        assert_same(lt.asarray(np.arange(5.0)) * 2, np.arange(5.0) * 2)
    return work.compiles


def test_a_kernel_is_compiled_once_and_kept_private(folder):
    assert [compiles_after_restart() for _ in range(2)] == [1, 0]
    assert native.is_private_folder(str(folder), follow_link=False)
    if os.name == "posix":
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
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 200_000)
    folder.mkdir()
    (folder / "notes.txt").write_bytes(bytes(900_000))
    for number in range(100):
        disk_cache.write(str(number), bytes(8000))
        assert sum(path.stat().st_size for path in folder.glob("*.kernel")) <= 200_000
    assert (folder / "notes.txt").exists()
    assert disk_cache.read("99") == bytes(8000) and disk_cache.read("0") is None


def entry(folder):
    disk_cache.write("key", b"code")
    assert disk_cache.read("key") == b"code"
    (path,) = folder.rglob("*.kernel")
    return path


def test_an_entry_under_another_name_is_not_used(folder):
    entry(folder).rename(folder / disk_cache._name("other"))
    assert disk_cache.read("other") is None


@pytest.mark.parametrize(
    "kind", ["pipe", "folder", "link", "dangling link", "endless link", "writable", "huge"]
)
@needs.posix
def test_only_a_private_plain_file_is_read_and_nothing_else_can_hang_us(folder, tmp_path, kind):
    path = entry(folder)
    elsewhere = path.rename(tmp_path / "elsewhere")
    content = elsewhere.read_bytes()
    if kind in ("writable", "huge"):
        path.write_bytes(content)
        path.chmod(0o666) if kind == "writable" else os.truncate(path, 1 << 40)
    elif kind in ("pipe", "folder"):
        os.mkfifo(path) if kind == "pipe" else path.mkdir()
    else:
        path.symlink_to({"link": elsewhere, "dangling link": tmp_path / "new", "endless link": path}[kind])
    assert disk_cache.read("key") is None
    disk_cache.write("key", b"new code")
    assert disk_cache.read("key") == (None if kind == "folder" else b"new code")
    assert list(folder.iterdir()) == [path]
    assert disk_cache.clear()[0] == (kind != "folder")
    assert elsewhere.read_bytes() == content and not (tmp_path / "new").exists()


@needs.posix
def test_an_entry_of_another_user_is_not_run(folder, monkeypatch):
    entry(folder)
    real = os.fstat
    monkeypatch.setattr(os, "fstat", lambda file: os.stat_result((*real(file)[:4], 54321, *real(file)[5:])))
    assert disk_cache.read("key") is None


@pytest.mark.parametrize("mode", [0o755, 0o775, 0o1777])
@needs.posix
def test_the_cache_is_private_in_a_folder_that_is_not(folder, mode):
    folder.mkdir()
    folder.chmod(mode)
    umask = os.umask(0)
    try:
        path = entry(folder)
    finally:
        os.umask(umask)
    assert path.stat().st_mode & 0o077 == 0 and path.parent.stat().st_mode & 0o022 == 0
    assert folder.stat().st_mode & 0o7777 == mode


@pytest.mark.parametrize("kind", ["link", "writable"])
@needs.posix
def test_a_shared_folder_whose_private_part_is_not_ours_is_not_used(folder, tmp_path, kind):
    folder.mkdir()
    folder.chmod(0o777)
    private = entry(folder).parent
    private.chmod(0o777) if kind == "writable" else private.symlink_to(private.rename(tmp_path / "moved"))
    assert disk_cache.read("key") is None
    disk_cache.write("other", b"code")
    assert len(list(private.iterdir())) == 1


def test_a_read_only_cache_is_read_and_costs_a_recompile_otherwise(folder, monkeypatch):
    def refusing(path, flags, *rest):  # permissions would not bind a superuser
        if flags & os.O_CREAT:
            raise OSError(errno.EROFS, "Read-only file system")
        return real(path, flags, *rest)

    real = native.open_safely
    compiles_after_restart()
    monkeypatch.setattr(native, "open_safely", refusing)
    assert compiles_after_restart() == 0
    disk_cache.clear()
    assert [compiles_after_restart() for _ in range(2)] == [1, 1]


@needs.posix
def test_a_full_disk_costs_a_recompile_and_leaves_no_partial_entry(folder):
    code = """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        print((lt.arange(3) * 2).tolist())
    """
    assert children.run(code, PYTHONDONTWRITEBYTECODE="1") == "[0, 2, 4]"
    assert not list(folder.iterdir())


def test_a_reader_never_sees_half_an_entry(folder):
    disk_cache.write("key", bytes(300_000))
    with ThreadPoolExecutor(2) as executor:
        writes = [executor.submit(disk_cache.write, "key", bytes([n]) * 300_000) for n in range(100)]
        while not writes[-1].done():
            code = disk_cache.read("key")
            assert code is not None and code == code[:1] * 300_000


def test_many_processes_share_one_cache_while_it_is_trimmed_and_cleared(folder):
    code = """
        from lazyt.devices.cpu import compiler
        from lazyt.system import disk_cache
        from lazyt.runtime import evaluate, planning
        disk_cache.MAX_BYTES = 20_000
        print(flush=True)
        input()
        for turn in range(24):
            planning.program_for.cache_clear()
            compiler.load_kernel.cache_clear()
            a = np.arange(9).astype("ilLfd"[turn % 5])
            assert np.array_equal((lt.asarray(a) * 2).numpy(), a * 2)
            if turn == 12:
                disk_cache.clear()
    """
    processes = [children.start(code) for _ in range(3)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert [children.finish(process) for process in processes] == [""] * 3


@pytest.mark.parametrize("change", ["features", "processor", "vector width", "LLVM", "generator"])
def test_the_key_has_all_that_changes_the_code(folder, monkeypatch, change):
    host = compiler.host()
    assert [compiles_after_restart() for _ in range(2)] == [1, 0]
    if change == "features":
        monkeypatch.setattr(lt.cpu, "target", replace(host, features=host.features.rpartition(",")[0]))
    elif change == "processor":
        monkeypatch.setattr(lt.cpu, "target", replace(host, cpu="x86-64" if host.x86 else "cortex-a35"))
    elif change == "vector width":
        wider_neon = replace(host, features="+avx2")  # only the width is read from that
        monkeypatch.setattr(lt.cpu, "design", target.level("sse4") if host.x86 else wider_neon)
    elif change == "LLVM":
        monkeypatch.setattr("llvmlite.binding.llvm_version_info", (99, 0, 0))
        monkeypatch.setattr(compiler, "_toolchain", cache(compiler._toolchain.__wrapped__))
    else:
        monkeypatch.setattr(compiler, "_GENERATOR", "edited")
    assert compiles_after_restart() == 1


@pytest.mark.parametrize("fact", ["_llvm_build", "_processor"])
def test_the_description_of_the_host_is_not_shared_with_another_machine(folder, monkeypatch, fact):
    monkeypatch.setattr(compiler, "_processor", lambda: "this one")
    assert compiler._toolchain.__wrapped__()[1] == target.host()
    other = target.level("neon")
    monkeypatch.setattr(target, "host", lambda: other)
    assert compiler._toolchain.__wrapped__()[1] != other  # it came from the disk
    monkeypatch.setattr(compiler, fact, lambda: "another")
    assert compiler._toolchain.__wrapped__()[1] == other


def test_processors_are_told_apart_by_their_features_and_not_their_speed(system):
    def described(flags, speed):
        system({"proc/cpuinfo": f"model\t: 2\ncpu MHz\t: {speed}\nflags\t: {flags}\n\nprocessor: 1"})
        return compiler._processor()

    assert described("sse avx2", 1000) == described("sse avx2", 3000) != described("sse", 3000)


def test_code_from_a_generator_that_was_edited_after_import_is_not_kept(folder, tmp_path, monkeypatch):
    copy = shutil.copytree(ir.__path__[0], tmp_path / "ir", copy_function=shutil.copy)
    monkeypatch.setattr(ir, "__path__", [str(copy)])
    assert compiler._generator_version() == compiler._GENERATOR
    (copy / "ops.py").write_text("edited")
    monkeypatch.setattr(compiler, "_generator_is_unchanged", compiler._generator_is_unchanged.__wrapped__)
    assert [compiles_after_restart() for _ in range(2)] == [1, 1]


def test_clearing_from_the_command_line(folder, capsys):
    assert main(["cache", "clear"]) == 0  # before there is a folder
    compiles_after_restart()
    (folder / "notes.txt").write_text("mine")
    assert main(["cache", "clear"]) == main(["cache"]) == 0
    assert [path.name for path in folder.iterdir()] == ["notes.txt"]
    lines = capsys.readouterr().out.splitlines()
    assert lines[1].startswith("Deleted 1 entr") and lines[2] == str(folder)
    assert compiles_after_restart() == 1


def test_a_warm_evaluation_does_not_plan(monkeypatch):
    x = lt.asarray(np.arange(7.0))
    (x * 2 + x).eval()
    monkeypatch.setattr(planning, "make_plan", None)
    assert_same(x * 5 + x, np.arange(7.0) * 6)
