"""Compiled code on disk. It is disposable: whatever goes wrong here costs a recompile.

An entry is a checksum, the key and the code. We run that code, so it must be in a plain file that
only this user can have written. The checksum guards against damage, and the permissions against people.
"""

import contextlib
import os
import stat
from importlib.util import source_hash as digest  # 64 bits; hashlib is slow to import

import platformdirs

from lazyt.system import native

MAX_BYTES = 256 << 20
_TRIMS = 64  # listing the folder is slow, so it happens about this often while MAX_BYTES are written
_BLOCK = 4096  # what the smallest file takes on disk
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = len(digest(b""))


def folder() -> str:
    return os.environ.get("LAZYT_CACHE_DIR") or platformdirs.user_cache_dir("lazyt", appauthor=False)


def _private_folder(create: bool = False) -> str:
    """The folder itself; or if others could change it, one of our own inside it."""
    path = folder()
    if create:
        native.make_private_folder(path)
    if native.is_private_folder(path, follow_link=True):
        return path
    path = os.path.join(path, f"lazyt-{native.user_id()}")
    if create:
        native.make_private_folder(path)
    if not native.is_private_folder(path, follow_link=False):
        raise PermissionError(f"{path} is not a folder that only this user can change")
    return path


def _name(key: str) -> str:
    return digest(key.encode()).hex() + _SUFFIX


def _heading(key: str) -> bytes:
    return f"{len(key)} {key}".encode()


def read(key: str) -> bytes | None:
    try:
        with open(os.path.join(_private_folder(), _name(key)), "rb", opener=native.open_safely) as file:
            if not native.is_private_file(file.fileno()) or os.fstat(file.fileno()).st_size > MAX_BYTES:
                return None
            checksum, content = file.read(_CHECKSUM_BYTES), file.read()
    except OSError:
        return None
    heading = _heading(key)
    return content[len(heading) :] if checksum == digest(content) and content.startswith(heading) else None


def write(key: str, code: bytes) -> None:
    content, chance = _heading(key) + code, os.urandom(8)
    with contextlib.suppress(OSError):
        place = _private_folder(create=True)
        if int.from_bytes(chance) % max(1, MAX_BYTES // _TRIMS) < len(content) + _BLOCK:
            _trim(place)
        # The suffix lets trimming find what a killed writer leaves.
        draft = os.path.join(place, f"draft-{chance.hex()}{_SUFFIX}")
        try:
            with open(draft, "xb", opener=native.open_safely) as file:
                file.write(digest(content) + content)
            os.replace(draft, os.path.join(place, _name(key)))
        except BaseException:
            with contextlib.suppress(OSError):
                os.unlink(draft)
            raise


def _entries(place: str) -> list[tuple[str, os.stat_result]]:
    entries = []
    for name in os.listdir(place):
        with contextlib.suppress(FileNotFoundError):  # another process may be trimming too
            path = os.path.join(place, name)
            if name.endswith(_SUFFIX) and not stat.S_ISDIR((status := os.lstat(path)).st_mode):
                entries.append((path, status))
    return entries


def _trim(place: str) -> None:
    """Delete the least recently used entries, which leaves a quarter of the cap for the writes to come."""
    total = 0
    for path, status in sorted(_entries(place), key=lambda entry: -max(entry[1].st_atime, entry[1].st_mtime)):
        total += -(-status.st_size // _BLOCK) * _BLOCK
        if total > MAX_BYTES * 3 // 4:
            with contextlib.suppress(OSError):
                os.unlink(path)


def clear() -> tuple[int, int]:
    """Delete every entry and no other file. Gives their number and bytes, or raises OSError."""
    try:
        entries = _entries(_private_folder())
    except FileNotFoundError:
        return 0, 0
    for path, _ in entries:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
    return len(entries), sum(status.st_size for _, status in entries)
