"""A missing program or package skips a test by name, except in CI."""

import pytest

from tests import harness, needs

NEEDS = {
    r"g\+\+": lambda: harness.installed().__enter__(),
    "Graphviz": needs.graphviz,
    "no_such_package": lambda: needs.package("no_such_package"),
}


@pytest.mark.parametrize("name", NEEDS)
@pytest.mark.parametrize(("need_all", "outcome"), [("", pytest.skip.Exception), ("1", pytest.fail.Exception)])
def test_what_is_missing_is_named(name, need_all, outcome, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("LAZYT_TESTS_NEED_ALL", need_all)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=name) as raised:
        NEEDS[name]()
    assert raised.type is outcome
