"""PyTorch through DLPack, files through `np.memmap`, and the copies that share nothing."""

import copy
import gc
import pickle

import numpy as np
import pytest

import lazyt as lt
from tests import needs
from tests.support import assert_same


@pytest.fixture
def torch():
    return needs.package("torch")


@pytest.mark.cpu_only
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "float16", "float32", "complex128"])
def test_torch_takes_an_expression_and_keeps_it_alive(dtype, torch):
    a = np.arange(6).reshape(2, 3)
    tensor = torch.from_dlpack((lt.asarray(a) * 2).astype(dtype).T)
    gc.collect()
    lt.full((2, 3), 7, dtype).eval()  # would reuse the memory, had it been freed
    assert_same(tensor.numpy(), (a * 2).astype(dtype).T)


@pytest.mark.cpu_only
def test_memory_is_shared_with_torch_both_ways(torch):
    theirs = torch.arange(6.0).reshape(2, 3)
    x = lt.from_dlpack(theirs.T)
    before = x + 0
    x *= 2
    assert theirs.tolist() == [[0, 2, 4], [6, 8, 10]]
    assert before.tolist() == [[0, 3], [1, 4], [2, 5]]
    torch.from_dlpack(x)[0, 1] = -1
    assert theirs[1, 0] == x[0, 1].item() == -1


def test_torchs_gradients_are_not_dropped(torch):
    with pytest.raises(BufferError, match="detach"):
        lt.from_dlpack(torch.ones(2, requires_grad=True))


@pytest.mark.cpu_only
def test_a_memory_map_is_read_and_written_in_place(tmp_path):
    path = tmp_path / "values"
    mapped = np.memmap(path, "float32", "w+", offset=3, shape=(5, 40))  # not aligned
    x = lt.asarray(mapped)
    x[...] = lt.arange(40)
    np.multiply(x, 2, out=mapped)
    mapped.flush()
    assert_same(np.fromfile(path, "float32", offset=3), np.tile(np.arange(40, dtype="float32") * 2, 5))

    frozen = lt.asarray(np.memmap(path, "float32", "r", offset=3))
    gc.collect()
    assert frozen.sum().item() == 5 * 40 * 39
    with pytest.raises(ValueError, match="read-only"):
        frozen[0] = 1


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_copies_are_independent(duplicate, device):
    x = lt.arange(6).reshape(2, 3).T * 2
    twin = duplicate(x)
    x += 1
    twin[0, 0] = 9
    assert isinstance(twin, lt.Tensor) and twin.device == device
    assert (x.tolist(), twin.tolist()) == ([[1, 7], [3, 9], [5, 11]], [[9, 6], [2, 8], [4, 10]])


@pytest.mark.cpu_only
def test_numpy_saves_a_tensor(tmp_path):
    np.savez(tmp_path / "saved", device=lt.arange(3) * 2)
    assert np.load(tmp_path / "saved.npz")["device"].tolist() == [0, 2, 4]
