import os
import sys

import pytest

from lazyt.system import caches
from lazyt.system.caches import Cache

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it imitates Linux's files")


def described(tmp_path, monkeypatch, *levels):
    for number, level in enumerate(levels):
        folder = tmp_path / f"cpu{min(os.sched_getaffinity(0))}" / "cache" / f"index{number}"
        folder.mkdir(parents=True)
        for name, text in zip(("level", "type", "size", "shared_cpu_list"), level.split(), strict=False):
            (folder / name).write_text(text + "\n")
    monkeypatch.setattr(caches, "PROCESSORS", str(tmp_path))
    return caches.data_caches.__wrapped__()


def test_the_data_caches_are_read_with_their_sharers(tmp_path, monkeypatch):
    levels = "3 Unified 55296K 0-15,32-47", "1 Data 48K 0,32", "1 Instruction 32K 0,32", "2 Unified 1280K 0"
    assert described(tmp_path, monkeypatch, *levels) == (
        Cache(48 << 10, 2),
        Cache(1280 << 10, 1),
        Cache(54 << 20, 32),
    )


@pytest.mark.parametrize("levels", [(), ("1 Data", "2 Unified")])
def test_a_system_that_does_not_say_gets_usual_sizes(tmp_path, monkeypatch, levels):
    assert described(tmp_path, monkeypatch, *levels) == caches._USUAL
