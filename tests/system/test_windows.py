"""What only Windows has: access lists, stack probes and its own memory calls."""

import ctypes
import os
import re
import sys

import pytest

from lazyt.lower_cpu import llvm, target
from lazyt.system import caches, disk_cache, linker, native, resources
from tests import children

pytestmark = [pytest.mark.cpu_only, pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")]

_ACCESS_LIST = 4


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def grant_everyone(path, rights):
    rules, descriptor = f"D:P(A;;FA;;;{native.user_id()})(A;;{rights};;;WD)", ctypes.c_void_p()
    api = ctypes.WinDLL("advapi32")
    assert api.ConvertStringSecurityDescriptorToSecurityDescriptorW(rules, 1, ctypes.byref(descriptor), None)
    assert api.SetFileSecurityW(str(path), _ACCESS_LIST, descriptor)


def entry(folder):
    disk_cache.write("key", b"code\r\n\x1a\n")
    assert disk_cache.read("key") == b"code\r\n\x1a\n"
    (path,) = folder.rglob("*.kernel")
    return path


@pytest.mark.parametrize(("rights", "is_used"), [("FR", True), ("FW", False), ("FA", False)])
def test_an_entry_that_others_can_change_is_not_run(folder, rights, is_used):
    grant_everyone(entry(folder), rights)
    assert (disk_cache.read("key") is not None) == is_used


def test_an_entry_of_another_user_is_not_run(folder, monkeypatch):
    with open(entry(folder), "rb") as file:
        assert native.is_private_file(file.fileno())
        monkeypatch.setattr(native.files, "user_id", lambda: "S-1-5-21-1-2-3-4")
        assert not native.is_private_file(file.fileno())


def test_a_shared_folder_gets_a_private_one_inside(folder):
    folder.mkdir()
    grant_everyone(folder, "FA")
    private = entry(folder).parent
    assert private == folder / f"lazyt-{native.user_id()}"
    grant_everyone(private, "FA")
    assert disk_cache.read("key") is None


def test_the_cache_can_be_cleared_while_an_entry_is_being_read(folder):
    with open(entry(folder), "rb", opener=native.open_safely):
        assert disk_cache.clear()[0] == 1
    assert not list(folder.iterdir())


def test_code_is_never_writable_and_is_freed_with_its_library():
    def protection(address):
        described = (ctypes.c_uint32 * 12)()  # MEMORY_BASIC_INFORMATION
        ctypes.WinDLL("kernel32").VirtualQuery(ctypes.c_void_p(address), described, ctypes.c_size_t(48))
        return described[9]

    library = linker.link(llvm.object_code("define i64 @f(i64 %n) { ret i64 %n }", target.host()), "f")
    address, execute_and_read = library["f"], 0x20
    assert ctypes.CFUNCTYPE(ctypes.c_int64)(address)(7) == 7 and protection(address) == execute_and_read
    del library
    assert protection(address) != execute_and_read


def test_a_large_frame_is_probed():
    source = """define i8 @f() {
        %frame = alloca [300000 x i8]
        store volatile i8 7, ptr %frame
        %read = load volatile i8, ptr %frame
        ret i8 %read
    }"""
    assert re.search(r"call\w*\s+__chkstk", llvm.assembly(source, target.host()))
    library = linker.link(llvm.object_code(source, target.host()), "f")
    assert ctypes.CFUNCTYPE(ctypes.c_int8)(library["f"])() == 7


def test_memory_and_caches_are_known():
    assert 0 < resources.spare_memory() <= resources.total_memory() < 1 << 50
    first, *_, last = levels = caches.data_caches()
    assert levels is not caches._USUAL and 0 < first.nbytes < last.nbytes and last.sharers <= os.cpu_count()


def test_the_thread_count_honours_affinity():
    code = """
        import ctypes
        assert ctypes.WinDLL("kernel32").SetProcessAffinityMask(ctypes.c_void_p(-1), ctypes.c_size_t(1))
        print(lt.get_num_threads())
    """
    assert children.run(code, LAZYT_NUM_THREADS="") == "1"
