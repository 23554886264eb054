"""What lazyt does when a library is imported must never break that import."""

import importlib
import sys

import pytest

from lazyt.interop.after_import import after_import

pytestmark = [pytest.mark.cpu_only, pytest.mark.filterwarnings("error")]


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    ("library", "follower", "files"),
    [
        ("einops", "einops_backend", []),
        ("einops", "einops_backend", ["_backends.py"]),
        ("xarray", "xarray_indexing", []),
        ("xarray", "xarray_indexing", ["core/indexing.py"]),
    ],
)
def test_a_version_without_the_private_names(
    tmp_path, monkeypatch, caplog, library, follower, files, is_first
):
    for name in ("__init__.py", *files):
        (path := tmp_path / library / name).parent.mkdir(exist_ok=True)
        path.touch()
    follower = f"lazyt.interop.{follower}"

    def take_out():
        names = [name for name in sys.modules if name.partition(".")[0] == library or name == follower]
        return {name: sys.modules.pop(name) for name in names}

    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", [each for each in sys.meta_path if not hasattr(each, "follower")])
    real = take_out()
    try:
        if is_first:
            importlib.import_module(library)
        after_import(library, follower)
        assert importlib.import_module(library).__file__.startswith(str(tmp_path))
    finally:
        take_out()
        sys.modules.update(real)
    assert f"does not know this version of {library}" in caplog.text
