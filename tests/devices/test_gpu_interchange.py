"""DLPack and the CUDA array interface, on the host harness: memory, lifetimes and the order of streams."""

import ctypes
import gc
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

from lazyt.devices.gpu.device import from_cuda_array_interface, from_dlpack, gpu, gpu_device
from lazyt.devices.gpu.dlpack import device_field
from lazyt.tensor.tensor import wrap
from tests import harness, needs
from tests.support import assert_same

pytestmark = pytest.mark.cpu_only  # these bring their own GPU

HOST = np.arange(24, dtype="float32").reshape(4, 6)


@pytest.fixture
def cupy():
    with harness.installed(gpus=2) as stand_in:
        yield stand_in


def described(array, **changes):
    return SimpleNamespace(array=array, __cuda_array_interface__=array.__cuda_array_interface__ | changes)


def waits(cupy):
    """Pairs of a stream that an event was recorded on, and the stream that then waited for it."""
    log = cupy.runtime.log
    recorded = {entry[1]: entry[2] for entry in log if entry[0] == "record"}
    assert recorded.keys() == {entry[1] for entry in log if entry[0] == "destroy"}
    return [(recorded[entry[1]], entry[2]) for entry in log if entry[0] == "wait"]


class Producer:
    """Another library's array. NumPy makes its capsules."""

    def __init__(self, array, values=None, index=0):
        self.array, self.values, self.index = array, array.values if values is None else values, index

    def __dlpack_device__(self):
        return 2, self.index

    def __dlpack__(self, stream=None, max_version=None):
        self.stream = stream
        capsule = self.values.__dlpack__(max_version=max_version)
        device_field(capsule)[:] = self.__dlpack_device__()
        return capsule


def consumed(capsule):
    """What a consumer finds in a capsule: the device, and the array."""
    device = tuple(device_field(capsule))
    device_field(capsule)[:] = 1, 0
    return device, np.from_dlpack(SimpleNamespace(__dlpack__=lambda **keywords: capsule))


def test_an_interface_is_borrowed_on_its_own_gpu_and_kept_alive(cupy):
    with gpu_device(1)._driver.current():
        array = cupy.asarray(HOST)
    x, alive, values = wrap(from_cuda_array_interface(array)), weakref.ref(array), array.values
    del array
    x[::-1] += 1
    assert x.device == "gpu:1" and alive() is not None
    assert_same(values, HOST + 1)
    del x
    gc.collect()
    assert alive() is None


@pytest.mark.parametrize(
    ("theirs", "ours", "expected"),
    [(55, 77, [(55, 77)]), (1, 77, [(1, 77)]), (2, 0, [(2, 0)]), (77, 77, []), (1, 0, []), (None, 77, [])],
)
def test_our_stream_waits_for_the_one_that_an_interface_names(cupy, theirs, ours, expected):
    with cupy.stream(ours):
        from_cuda_array_interface(described(cupy.asarray(HOST), stream=theirs))
    assert waits(cupy) == expected


def test_read_only_memory_stays_so_both_ways(cupy):
    array = cupy.asarray(HOST)
    frozen = array.values.view()
    frozen.flags.writeable = False
    by_interface = from_cuda_array_interface(described(array, data=(array.data.ptr, True)))
    for node in (by_interface, from_dlpack(Producer(array, frozen))):
        with pytest.raises(ValueError, match="read-only"):
            wrap(node)[...] = 0
        assert gpu.cuda_array_interface(node)["data"] == (array.data.ptr, True)
        assert not consumed(gpu.to_dlpack(node, max_version=(1, 0)))[1].flags.writeable
        with pytest.raises(BufferError):  # the old capsule cannot say so
            gpu.to_dlpack(node)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"mask": object()}, TypeError, "masked"),
        ({"typestr": "<M8[s]"}, TypeError, "date"),
        ({"typestr": ">f4"}, ValueError, "byte order"),
        ({"strides": (6, 2)}, ValueError, "not aligned"),
        ({"data": (HOST.ctypes.data, False)}, ValueError, "not memory that CUDA knows"),
    ],
)
def test_what_a_kernel_could_not_read_is_refused(cupy, changes, error, message):
    with pytest.raises(error, match=message):
        from_cuda_array_interface(described(cupy.asarray(HOST), **changes))


def test_empty_arrays_cross_with_a_null_address(cupy):
    node = from_cuda_array_interface(described(cupy.asarray(HOST), shape=(0, 6), data=(0, False)))
    assert_same(wrap(node) + 1, HOST[:0])
    assert gpu.cuda_array_interface(node)["data"] == (0, False)
    assert consumed(gpu.to_dlpack(node))[1].shape == gpu.to_array(node).shape == (0, 6)


def test_an_exported_interface_names_the_view_and_the_stream(cupy):
    x = wrap(gpu.from_host(HOST))
    whole, view = x._node, x[::-1, 1::2].eval()._node
    assert gpu.cuda_array_interface(whole) == {
        "version": 3,
        "data": (whole.value, False),
        "typestr": "<f4",
        "shape": (4, 6),
        "strides": None,
        "stream": 1,
    }
    with cupy.stream(77):
        interface = gpu.cuda_array_interface(view)
    assert (interface["data"][0] - whole.value, interface["strides"], interface["stream"]) == (
        76,
        (-24, 8),
        77,
    )


def test_a_cupy_array_shares_the_memory_and_keeps_it(cupy):
    node = wrap(gpu.from_host(HOST))[::-1, 1::2].eval()._node
    array = gpu.to_array(node)
    assert gpu.array_module() is cupy and array.data.ptr == node.value and array.data.mem.owner is node.buffer
    assert_same(array.get(), HOST[::-1, 1::2])


@pytest.mark.parametrize(("ours", "told"), [(0, 1), (77, 77)])
def test_a_capsule_is_asked_for_on_our_stream_and_borrowed(cupy, ours, told):
    array = cupy.asarray(HOST)
    producer = Producer(array, array.values[::-1, ::2])
    with cupy.stream(ours):
        x = wrap(from_dlpack(producer))
    assert producer.stream == told
    x *= 2
    assert_same(array.values, HOST * np.float32([2, 1] * 3))

    alive = weakref.ref(producer.values)
    del producer
    assert alive() is not None
    del x
    gc.collect()
    assert alive() is None


def test_an_old_producer_on_another_gpu(cupy):
    class Old(Producer):
        def __dlpack__(self, stream=None):
            return super().__dlpack__(stream)

    producer = Old(cupy.asarray(HOST), index=1)
    x = wrap(from_dlpack(producer))
    assert x.device == "gpu:1" and x._node.form.readonly  # as in NumPy: it cannot say that writing is safe
    assert_same(x, HOST)
    with pytest.raises(BufferError, match="not a CUDA GPU"):
        from_dlpack(HOST)


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        (77, 55, [(77, 55)]),
        (77, None, [(77, 1)]),
        (0, 2, [(0, 2)]),
        (0, None, []),
        (77, 77, []),
        (77, -1, []),
    ],
)
def test_a_consumers_stream_waits_for_ours(cupy, ours, theirs, expected):
    node = gpu.from_host(HOST)
    with cupy.stream(ours):
        gpu.to_dlpack(node, stream=theirs)
    assert waits(cupy) == expected


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_a_capsule_holds_the_view_for_as_long_as_it_is_used(cupy, max_version):
    second = gpu_device(1)
    node = wrap(second.from_host(HOST))[::-1, 1::2].eval()._node
    address, alive = node.value, weakref.ref(node.buffer.owner)
    device, array = consumed(second.to_dlpack(node, max_version=max_version))
    del node
    gc.collect()
    assert device == second.dlpack_device() == (2, 1) and array.ctypes.data == address and alive() is not None
    assert_same(array, HOST[::-1, 1::2])
    del array
    assert alive() is None


def test_copies_and_other_devices_on_request(cupy):
    node = gpu.from_host(HOST)
    for keywords, device in [({"copy": True}, (2, 0)), ({"dl_device": (1, 0)}, (1, 0))]:
        capsule = gpu.to_dlpack(node, max_version=(1, 0), **keywords)
        flags = ctypes.c_uint64.from_address(ctypes.addressof(device_field(capsule)) - 16)
        assert flags.value == 2  # DLPACK_FLAG_BITMASK_IS_COPIED
        found, array = consumed(capsule)
        assert found == device and array.ctypes.data != node.value
        assert_same(array, HOST)
    for keywords in ({"dl_device": (1, 0), "copy": False}, {"dl_device": (2, 1)}):
        with pytest.raises(BufferError):
            gpu.to_dlpack(node, **keywords)
    with pytest.raises(ValueError, match="stream"):
        gpu.to_dlpack(node, stream=-2)


@pytest.mark.parametrize("max_version", [None, (1, 0)])
def test_the_real_cupy_reads_our_capsules_and_wraps_our_memory(max_version):
    """Neither touches the memory, so neither needs a GPU."""
    real = needs.package("cupy")
    with harness.installed() as stand_in:
        node = wrap(gpu.from_host(HOST))[::-1, 1::2].eval()._node
        capsule = gpu.to_dlpack(node, max_version=max_version)
        stand_in.ndarray = real.ndarray
        stand_in.cuda.UnownedMemory, stand_in.cuda.MemoryPointer = (
            real.cuda.UnownedMemory,
            real.cuda.MemoryPointer,
        )
        wrapped = gpu.to_array(node)
    for array in (wrapped, real.from_dlpack(capsule)):
        assert (array.data.ptr, array.data.device_id) == (node.value, 0)
        assert (array.shape, array.strides, array.dtype) == ((4, 3), (-24, 8), HOST.dtype)


def test_a_library_call_runs_on_the_tensors_gpu(cupy):
    cupy.runtime.setDevice(0)
    second = gpu_device(1)
    with second.library() as xp:
        node = second.from_array(xp.cumsum(second.to_array(second.from_host(HOST)), axis=1).T)
    assert node.form.device is second and cupy.runtime.getDevice() == 0
    assert set(cupy.runtime.homes.values()) == {1}
    assert_same(wrap(node) + 1, HOST.cumsum(axis=1).T + 1)
