"""Compiled code on disk. It is disposable: whatever goes wrong here costs a recompile."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path

import platformdirs

MAX_BYTES = 256 << 20
_DIGEST_BYTES = hashlib.sha256().digest_size
_SUFFIX = ".kernel"


def folder() -> Path:
    return Path(os.environ.get("LAZYT_CACHE_DIR") or platformdirs.user_cache_dir("lazyt"))


def _path(key: str) -> Path:
    return folder() / (hashlib.sha256(key.encode()).hexdigest() + _SUFFIX)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(key: str) -> bytes | None:
    try:
        with _path(key).open("rb") as file:
            if os.fstat(file.fileno()).st_uid != os.geteuid():  # we run this code, so it must be our own
                return None
            content = file.read()
    except OSError:
        return None
    checksum, code = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return code if checksum == _checksum(key, code) else None


def write(key: str, code: bytes) -> None:
    path = _path(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The suffix lets trimming find what an interrupted write leaves.
        with tempfile.NamedTemporaryFile(dir=path.parent, suffix=_SUFFIX, delete=False) as file:
            file.write(_checksum(key, code) + code)
        os.replace(file.name, path)
        if path.name.startswith("0"):  # listing the folder is slow, so one write in sixteen does it
            trim()


def trim() -> None:
    """Delete the oldest entries until the rest fit."""
    entries = [(path.stat(), path) for path in folder().glob(f"*{_SUFFIX}")]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink(missing_ok=True)
