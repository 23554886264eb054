"""The GPU device on the host harness and on mocks: errors, transfers, caches, streams and several GPUs."""

import gc
import importlib
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np
import pytest

import lazyt as lt
from lazyt.__main__ import main
from lazyt.devices.gpu.device import gpu, gpu_device
from lazyt.devices.gpu.driver import Driver, GpuUnavailableError
from lazyt.tensor.tensor import wrap
from tests import harness, needs
from tests.support import assert_same, counted, random_array

pytestmark = pytest.mark.cpu_only  # these bring their own GPU


@pytest.fixture
def cupy():
    with harness.installed(gpus=2) as stand_in:
        yield stand_in


def uploaded(array, device=gpu):
    return wrap(device.from_host(array))


def raising(error):
    def function(*args):
        raise error

    return function


def test_naming_a_gpu_or_showing_its_source_needs_no_cupy():
    script = """
import sys, lazyt as lt
from lazyt.devices.gpu.device import gpu_device
gpu_device(3)
assert not {"cupy", "lazyt.lower_cuda"} & sys.modules.keys()
assert "__global__" in lt.explain(lt.ones(9) * 2, device=lt.gpu).source
assert "cupy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_there_is_one_object_for_each_gpu():
    assert gpu_device(0) is gpu and str(gpu_device(7)) == "gpu:7"
    assert pickle.loads(pickle.dumps(gpu_device(7))) is gpu_device(7)
    with pytest.raises(ValueError, match="negative"):
        gpu_device(-1)


def test_without_cupy_the_message_names_its_packages(cupy):
    sys.modules["cupy"] = None
    with pytest.raises(GpuUnavailableError, match=r"not installed.*cupy-cuda13x.*cupy-cuda12x") as caught:
        gpu.check()
    assert "lazyt[" not in str(caught.value)


@pytest.mark.parametrize(
    ("status", "version", "message"),
    [
        (35, 0, "no NVIDIA driver was found"),
        (35, 12040, r"supports CUDA 12\.4.*too old.*cupy-cuda12x"),
        (100, 13000, "sees no GPU.*CUDA_VISIBLE_DEVICES"),
        (803, 13000, "failed to start.*803.*nvidia-smi"),
    ],
)
def test_each_driver_problem_has_its_message_and_nothing_runs(cupy, status, version, message):
    cupy.runtime.getDeviceCount = raising(cupy.runtime.CUDARuntimeError(status))
    cupy.runtime.driverGetVersion = lambda: version
    with counted() as growth:
        for use in (gpu.check, gpu.synchronize, lambda: uploaded(np.ones(3)), lambda: gpu.allocate(8)):
            with pytest.raises(GpuUnavailableError, match=message):
                use()
    assert growth.launches == growth.bytes_allocated == 0


def test_a_missing_gpu_lists_those_there_are(cupy):
    with pytest.raises(GpuUnavailableError, match="there is no gpu:2, only gpu:0, gpu:1"):
        gpu_device(2).check()


def test_a_missing_compiler_is_named(cupy):
    cupy.cuda.nvrtc.getVersion = raising(RuntimeError("CuPy failed to load libnvrtc.so"))
    with pytest.raises(GpuUnavailableError, match="pip install nvidia-cuda-nvrtc"):
        gpu.check()


def test_the_architecture_is_the_cards_own_or_one_that_it_can_translate(cupy):
    cupy.cuda.nvrtc.getVersion = lambda: (13, 0)
    assert Driver(0).architecture == "sm_90"
    cupy.cuda.nvrtc.getSupportedArchs = lambda: (75, 89, 100)
    assert Driver(0).architecture == "compute_89"
    cupy.cuda.nvrtc.getSupportedArchs = lambda: (100,)
    with pytest.raises(GpuUnavailableError, match=r"capability 9\.0.*too old"):
        gpu.check()


@pytest.mark.parametrize(
    ("driver", "nvrtc", "known", "advice"),
    [
        (13000, (13, 5), 90, None),
        (13020, (13, 2), 89, None),
        (13000, (12, 9), 89, None),
        (13000, (13, 5), 89, r"nvidia-cuda-nvrtc==13\.0\.\*"),
        (12040, (13, 0), 90, r"cupy-cuda12x and nvidia-cuda-nvrtc-cu12==12\.4\.\*"),
    ],
)
def test_a_compiler_whose_code_the_driver_cannot_load_is_refused(cupy, driver, nvrtc, known, advice):
    cupy.runtime.driverGetVersion = lambda: driver
    cupy.cuda.nvrtc.getVersion, cupy.cuda.nvrtc.getSupportedArchs = lambda: nvrtc, lambda: (known,)
    with pytest.raises(GpuUnavailableError, match=advice) if advice else nullcontext():
        gpu.check()


def test_info_names_the_parts_of_the_toolkit_that_are_missing(monkeypatch, capsys):
    needs.package("cupy")
    finder, present = importlib.import_module("cuda.pathfinder"), {"nvrtc", "cusolver", "cusparse", "curand"}

    def load(name):
        if name not in present:
            raise finder.DynamicLibNotFoundError(name)

    monkeypatch.setattr(finder, "load_nvidia_dynamic_lib", load)
    monkeypatch.setattr(finder, "find_nvidia_header_directory", lambda name: name in present)
    monkeypatch.setattr(gpu, "check", raising(GpuUnavailableError("no driver")))
    assert main(["info"]) == 0 and "lack CUDA's headers, cuBLAS, cuFFT, which" in capsys.readouterr().out
    present |= {"cudart", "cublas", "cufft"}
    assert main(["info"]) == 0 and "lack" not in capsys.readouterr().out


def test_the_real_cupy_has_all_that_the_stand_in_offers():
    cupy = needs.package("cupy")
    stand_in = harness.Cupy(1)
    own = {"gpus", "thread", "log", "homes", "contexts", "note"}
    for path in ("cuda", "cuda.runtime", "cuda.nvrtc", "cuda.driver"):
        real, fake = (eval(f"module.{path}", {"module": module}) for module in (cupy, stand_in))
        for name in {name for name in dir(fake) if not name.startswith("_")} - own:
            assert callable(getattr(fake, name)) == callable(getattr(real, name))
            if isinstance(getattr(fake, name), int):
                assert getattr(fake, name) == getattr(real, name)
    assert issubclass(cupy.cuda.memory.OutOfMemoryError, MemoryError)
    assert hasattr(cupy.RawModule(path="unread"), "get_function") and hasattr(cupy.RawModule, "module")
    assert hasattr(cupy.RawKernel, "kernel") and hasattr(cupy.cuda.Function, "ptr")


def test_out_of_memory_leaves_everything_usable(cupy):
    host = random_array(5000, "float32")
    x = uploaded(host)
    doubled = x * 2
    cupy.memory_limit = 100
    with pytest.raises(MemoryError):
        doubled.eval()
    cupy.memory_limit = 1 << 20
    assert_same(doubled, host * 2)
    assert_same(x, host)


def _unaligned():
    array = np.zeros(81, "u1")[1:].view("f8")
    array[:] = np.arange(10)
    return array


@pytest.mark.parametrize(
    "array",
    [
        np.arange(24.0).reshape(2, 3, 4).transpose(1, 2, 0),
        np.arange(24, dtype=">i2").reshape(4, 6)[::-1, ::2].T,
        np.broadcast_to(np.arange(3, dtype="f2"), (5, 3)),
        _unaligned(),
        np.zeros((0, 3), bool),
        np.array(2.5),
    ],
)
def test_any_array_goes_there_and_back_in_its_layout(cupy, array):
    want = array.astype(array.dtype.newbyteorder("="), order="K")
    with counted() as growth:
        node = gpu.from_host(array)
    back = gpu.to_host(node)
    assert_same(back, want)
    assert growth.bytes_allocated == array.nbytes
    assert not array.size or node.form.strides == back.strides == want.strides


@pytest.mark.parametrize(
    ("view", "launches"),
    [
        (lambda x: x[::-1, ::-1].T, 0),
        (lambda x: x[3, 5:9], 0),
        (lambda x: x[::-1, 7], 1),
        (lambda x: x.T[::-9, ::4], 1),
    ],
)
def test_views_come_back_without_their_gaps(cupy, view, launches):
    host = random_array((300, 200), "float32")
    with counted() as growth:
        back = view(uploaded(host)).numpy()
    assert_same(back, view(host))
    assert (back.strides, growth.launches) == (view(host).copy("K").strides, launches)


def test_kernels_come_from_the_disk_unless_the_compiler_changed(cupy, tmp_path, monkeypatch):
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path))

    def compiles():
        harness.forget_gpus()
        with counted() as growth:
            assert_same(uploaded(np.ones(8)) + 1, np.full(8, 2.0))
        return growth.compiles

    assert [compiles(), compiles()] == [1, 0]
    cupy.cuda.nvrtc.getVersion = lambda: (12, 0)
    assert compiles() == 1
    (tmp_path / "file").touch()
    monkeypatch.setenv("LAZYT_CACHE_DIR", str(tmp_path / "file" / "unwritable"))
    assert [compiles(), compiles()] == [1, 1]


def test_a_launch_goes_to_the_current_stream_and_does_not_wait(cupy):
    x = uploaded(np.ones(8))
    cupy.runtime.log.clear()
    with cupy.stream(77):
        result = (x + 1).eval()
        assert cupy.runtime.log == [("launch", 0, 77)]
        result.numpy()
    assert cupy.runtime.log[1:] == [("copy", 77), ("synchronize stream", 77)]


def test_code_is_unloaded_only_after_its_launches(cupy):
    (uploaded(np.ones(8)) + 1).eval()
    gc.collect()
    assert cupy.runtime.log[-1][0] == "launch" and cupy._functions
    harness.forget_gpus()
    gc.collect()
    assert cupy.runtime.log[-1] == ("synchronize device", 0) and not cupy._functions


def test_work_runs_on_its_own_gpu_and_leaves_the_current_one(cupy):
    second, host = gpu_device(1), random_array(70_000, "int32")
    cupy.runtime.setDevice(0)
    with cupy.stream(77):  # a stream of the first GPU
        total = uploaded(host, second).sum().eval()
        second.synchronize()
    assert cupy.runtime.log[-3:] == [("launch", 1, 0), ("launch", 1, 0), ("synchronize device", 1)]
    assert set(cupy.runtime.homes.values()) == {1} and cupy.runtime.getDevice() == 0
    assert_same(total, host.sum())


def test_using_only_the_second_gpu_does_not_touch_the_first(cupy):
    def work():
        x = lt.asarray(np.arange(8.0), device="gpu:1")
        x += lt.asarray(cupy.asarray(np.ones(8)))
        return lt.sort(x * 2).numpy()

    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(work).result(), work())
    harness.forget_gpus()
    gc.collect()
    assert cupy.runtime.contexts == {1}


def test_explain_hands_over_the_raw_kernels_that_run(cupy):
    total = uploaded(random_array(70_001, "int32"))[1:].sum()
    (kernel,) = pickle.loads(pickle.dumps(lt.explain(total))).kernels
    raw = kernel.raw_kernels
    assert [each.name for each in raw] == ["pass0", "merge0"]
    launched, launch = [], cupy.cuda.driver.launchKernel
    cupy.cuda.driver.launchKernel = lambda *args: (launched.append(args[0]), launch(*args))
    total.eval()
    assert launched == [each.kernel.ptr for each in raw]
    assert lt.explain(lt.ones(3, device="cpu") + 1).kernels[0].raw_kernels == ()

    harness.forget_gpus()
    gc.collect()
    assert sorted(cupy._functions) == launched  # while the user has them
    del raw
    gc.collect()
    assert not cupy._functions


def test_new_threads_launch_at_once_with_their_own_arguments():
    with harness.installed() as cupy:
        launch, both_packed = cupy.cuda.driver.launchKernel, threading.Barrier(2, timeout=30)

        def launch_together(*args):
            if threading.current_thread() is not first:
                both_packed.wait()
            launch(*args)

        first, cupy.cuda.driver.launchKernel = threading.current_thread(), launch_together
        x = uploaded(np.arange(8.0))
        (x * 1.5).eval()  # so that the other threads find it loaded
        with ThreadPoolExecutor(2) as pool:
            results = list(pool.map(lambda factor: (x * factor).eval(), [2.0, 3.0]))
        assert_same([result.numpy() for result in results], np.arange(8.0) * [[2], [3]])
