"""Data moves only when asked. The GPU is the suite's, or else the host harness."""

import contextlib
import pickle

import numpy as np
import pytest

import lazyt as lt
from tests import harness
from tests.support import assert_same, counted, random_array

A, B = random_array((5, 9), "float32"), random_array(9, "float32", 1)


@pytest.fixture(autouse=True)
def gpu(device):
    with harness.installed() if device is lt.cpu else contextlib.nullcontext(), lt.default_device(lt.cpu):
        yield


def test_every_way_to_name_a_device():
    tensors = [lt.asarray(A, device=name) for name in (lt.gpu, "gpu", "gpu:0")]
    tensors += [
        lt.zeros(2, device=tensors[0].device),
        lt.ones_like(tensors[0]),
        lt.asarray(A).to_device("gpu"),
    ]
    with lt.default_device("gpu"):
        tensors += [lt.arange(3), lt.linspace(0, 1), lt.asarray(A), lt.sqrt(2.0), lt.zeros_like(A)]
        assert (lt.zeros(9, device="cpu") + B).device == lt.cpu
    tensors.append(pickle.loads(pickle.dumps(tensors[0])))
    assert all(each.device == lt.gpu for each in tensors) and lt.zeros(1).device == lt.cpu
    assert pickle.loads(pickle.dumps(tensors[0].device)) is lt.gpu
    assert tensors[0].to_device(lt.gpu) is tensors[0]
    assert repr(lt.arange(2, device="gpu")) == "Tensor([0, 1], device='gpu:0')"


def test_scalars_and_bare_arrays_follow_the_tensor():
    x = lt.asarray(A, device=lt.gpu)
    result = lt.where(B > 0, B * x + np.float32(2), 0).clip(B, 9)
    assert result.device == lt.gpu
    assert_same(result.to_device(lt.cpu), np.where(B > 0, B * A + 2, 0).clip(B, 9))


def test_mixing_devices_names_both():
    here, there = lt.asarray(A.copy()), lt.asarray(A, device=lt.gpu)
    for statement in (
        "here + there",
        "here[...] = there",
        "there += here",
        "lt.exp(there, out=here)",
        "lt.full(A.shape, there)",
    ):
        with pytest.raises(ValueError, match=r"cpu.*gpu:0|gpu:0.*cpu"):
            exec(statement, {"lt": lt, "here": here, "there": there, "A": A})
    assert_same(here, A)
    for attempt in (lambda: np.asarray(there, copy=False), lambda: lt.asarray(A, device="gpu", copy=False)):
        with pytest.raises(ValueError, match="copy"):
            attempt()


@pytest.mark.parametrize("runs_on", ["cpu", "gpu"])
@pytest.mark.parametrize("operands_on", ["cpu", "gpu"])
@pytest.mark.parametrize("out_on", ["cpu", "gpu"])
def test_assignment_through_a_device(runs_on, operands_on, out_on, monkeypatch):
    memory = np.zeros((9, 5)).T
    x, y, out = (
        lt.asarray(A, device=operands_on),
        lt.asarray(B, device=operands_on),
        lt.asarray(memory, device=out_on),
    )
    before = out + 1
    before.eval()
    used = set()
    source = type(getattr(lt, runs_on))
    prepare = source.prepare
    monkeypatch.setattr(
        source, "prepare", lambda self, launch: used.add(launch.kernel) or prepare(self, launch)
    )
    harness.forget_gpus()
    out.device[runs_on] = (abs(x) * 2).sqrt()[::-1] + y
    out.device[runs_on] += y
    assert any(instruction.op == "sqrt" for kernel in used for instruction in kernel.body)
    assert out.device == getattr(lt, out_on)
    assert_same(memory if out_on == "cpu" else out, (np.sqrt(abs(A) * 2)[::-1] + B).astype(float) + B)


def test_eval_takes_tensors_of_several_devices():
    with counted() as work:
        here, there = lt.eval(lt.ones(3) * 2, lt.ones(3, device="gpu") * 2)
    assert work.launches == 2 and (here.device, there.device) == (lt.cpu, lt.gpu)
    assert_same(there, here)


def test_cuda_source_for_a_cpu_expression():
    assert "__global__" in lt.explain(lt.asarray(A) * 2, device=lt.gpu).source


class Foreign:
    """Another library's array, which speaks one protocol."""

    def __init__(self, tensor, *names):
        vars(self).update({name: getattr(tensor, name) for name in names}, owner=tensor)


@pytest.mark.parametrize("protocol", [("__cuda_array_interface__",), ("__dlpack__", "__dlpack_device__")])
def test_gpu_arrays_are_shared_without_a_copy(protocol):
    x = lt.asarray(A, device=lt.gpu)
    foreign = Foreign(x.T[::2], *protocol)
    with counted() as work:
        shared = lt.asarray(foreign)
        shared += 1
    assert work.bytes_allocated == 0 and shared.device == lt.gpu
    assert_same(x, A + (np.arange(9) % 2 == 0))
    assert_same(lt.add(x.T[::2], foreign), (A.T[::2] + 1) * 2)


def test_cpu_memory_goes_through_dlpack():
    x = lt.from_dlpack(A)
    assert np.shares_memory(np.from_dlpack(x), A) and not hasattr(x, "__cuda_array_interface__")
