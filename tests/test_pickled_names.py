"""Functions, devices and reports that a release pickled still load."""

import operator
import pickle
from pathlib import Path

import lazyt as lt

RELEASED = Path(__file__).with_name("objects_438db46.pickle")


def test_what_the_first_release_pickled():
    stored = pickle.loads(RELEASED.read_bytes())
    assert len(stored["functions"]) > 300
    for name, function in stored["functions"].items():
        assert function is operator.attrgetter(name)(lt)
    assert stored["cpu"] is stored["device"] is lt.cpu and stored["gpu"] is lt.gpu
    assert stored["stats"].launches == 1 and {row.kind for row in stored["rows"]} == {"kernel"}
    assert str(stored["explanation"]).endswith("out0 = tmp1 + 1.0")


def test_new_pickles_name_functions_as_users_do():
    for name in pickle.loads(RELEASED.read_bytes())["functions"]:
        function = operator.attrgetter(name)(lt)
        assert pickle.loads(pickle.dumps(function)) is function
    assert (lt.sum.__module__, lt.linalg.solve.__module__) == ("lazyt", "lazyt.linalg")
