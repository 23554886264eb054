from pathlib import Path

import pytest

from lazyt.system import resources


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes files that stand for /proc and /sys/fs/cgroup. `$ROOT` in them is the folder above both."""

    def write(files):
        for name, text in files.items():
            path = Path(tmp_path, name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text.replace("$ROOT", str(tmp_path)) + "\n")
        resources._groups.cache_clear()

    monkeypatch.setattr(resources, "PROC", str(tmp_path / "proc"))
    write({})
    yield write
    resources._groups.cache_clear()
