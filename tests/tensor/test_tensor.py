import copy
import operator
import pickle
from pathlib import Path

import numpy as np
import pytest

import lazyt as lt
from tests.support import assert_same, counted


def test_attributes_need_no_evaluation():
    with counted() as work:
        x = lt.ones((2, 3), "float32").T + 1
        described = (x.shape, x.dtype, x.ndim, x.size, x.itemsize, x.nbytes, x.strides, len(x))
    assert described == ((3, 2), np.float32, 2, 6, 4, 24, (4, 12), 3)
    assert work.launches == 0


def test_eval_returns_its_tensors_and_runs_once():
    x, y = lt.ones(3) * 2, lt.ones(3) * 3
    with counted() as work:
        assert all(a is b for a, b in zip(lt.eval(x, y, x), (x, y, x), strict=True))
        assert x.eval() is x and lt.eval(y) is y and lt.eval() == ()
    assert work.launches == 1


def test_python_numbers():
    x = lt.arange(5) * 3
    assert (int(x[2]), float(x.mean()), complex(x[1]), bool(x[0]), x[1:2].item()) == (6, 6.0, 3, False, 3)
    assert (operator.index(x.argmax()), round(x.mean() + 0.5), f"{x.mean():.2f}") == (4, 6, "6.00")
    assert x.tolist() == [int(each) for each in x] == [0, 3, 6, 9, 12]
    assert 9 in x and 10 not in x


@pytest.mark.cpu_only
def test_printing_is_numpys():
    a = np.arange(4, dtype="float32").reshape(2, 2)
    assert repr(lt.asarray(a) * 1) == "Tensor([[0., 1.],\n        [2., 3.]], dtype=float32)"
    assert str(lt.asarray(a)) == str(a)
    assert "..." in repr(lt.arange(5000))


def test_a_scalar_result_cannot_be_changed():
    total = lt.ones(3).sum()
    total.numpy()[...] = 9
    total[None][0] = 9
    assert float(total) == 3


def test_comparison_with_none():
    assert_same(lt.ones(2) == None, [False, False])  # noqa: E711


def test_copies_and_pickles_hold_values_of_their_own():
    x = lt.arange(4, dtype="float16") * 2
    others = [copy.copy(x), copy.deepcopy(x), pickle.loads(pickle.dumps(x))]
    x += 1
    for other in others:
        assert other.device == x.device
        assert_same(other, np.arange(4, dtype="float16") * 2)


def test_a_pickle_from_the_first_release_opens():
    x = pickle.loads(Path(__file__).with_name("tensor_v1.pickle").read_bytes())
    assert isinstance(x, lt.Tensor) and x.device == lt.cpu
    assert_same(x, np.array([[0, 2, 4], [6, 8, 10]], "int16"))


def test_other_types_get_their_turn():
    class Greedy:
        __array_ufunc__ = None

        def __radd__(self, other):
            return "mine"

    assert lt.ones(2) + Greedy() == "mine"
    with pytest.raises(TypeError):
        lt.ones(2) + object()


def test_everything_public_is_listed():
    public = {
        name for name in vars(lt) if not name.startswith("_") and type(getattr(lt, name)) is not type(lt)
    }
    public -= {"load_ipython_extension", "unload_ipython_extension"}  # IPython's to call, and not users'
    assert public | {"linalg", "fft", "special", "__array_api_version__", "__array_namespace_info__"} == set(
        lt.__all__
    )
