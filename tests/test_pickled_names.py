"""Functions, devices and reports that a release pickled still load."""

import json
import operator
import pickle
from dataclasses import replace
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


def test_a_profile_that_the_first_release_pickled(tmp_path):
    stored = pickle.loads(RELEASED.with_name("profile_438db46.pickle").read_bytes())
    loaded = pickle.loads(stored["profile"])
    for profile in (loaded, pickle.loads(pickle.dumps(loaded))):
        assert type(profile) is type(lt.profile())
        for row, then in zip(profile.rows, stored["rows"], strict=True):
            # A gather's offsets are now spelled out.
            assert row == (replace(then, name=row.name) if "take(" in then.name else then)
        assert "program.py:3" in str(profile) and profile.dropped_spans == 0
        profile.export_chrome_trace(tmp_path / "trace.json")
        events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
        assert {event["name"] for event in events} >= {row.name for row in profile.rows}
