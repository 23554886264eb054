"""Loads x86-64 ELF object code without LLVM, whose import takes far longer than a cached kernel may.

A kernel has code, constants and calls to the C library, and no writable data. So it is one read-only
mapping, which is gone without a trace when its library dies. Kernels for Windows are ELF objects too.
"""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from lazyt.system import native

_MAGIC, _X86_64 = b"\x7fELF\x02\x01", 62
_SYMBOLS, _RELOCATIONS, _ZEROS, _UNWINDING = 2, 4, 8, 0x70000001  # kinds of section
_WRITABLE, _LOADED = 1, 2  # its flags
_PC32, _PLT32 = 2, 4  # kinds of relocation; both are the distance to the symbol, in 32 bits
_JUMP = b"\xff\x25\x02\x00\x00\x00\xcc\xcc"  # to the address in the next eight bytes


class UnsupportedObjectError(Exception):
    """It needs a complete linker."""


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    start: int
    size: int
    link: int
    applies_to: int
    alignment: int
    entry_size: int


class Library(dict[str, int]):
    """Addresses by symbol, valid while this object is alive."""

    memory: native.Executable


def _external(name: str) -> int:
    if address := native.c_function(name):
        return address
    raise UnsupportedObjectError(f"the process has no {name}")


def _sections(code: bytes) -> list[_Section]:
    if not code.startswith(_MAGIC) or struct.unpack_from("<H", code, 18) != (_X86_64,):
        raise UnsupportedObjectError("not ELF for x86-64")
    start, size, count = struct.unpack_from("<Q10xHH", code, 40)
    return [_Section(*struct.unpack_from("<IIQQQQIIQQ", code, start + n * size)) for n in range(count)]


def _image(code: bytes, imports: Mapping[str, int]) -> tuple[bytearray, dict[str, int]]:
    """Bytes that run at any page's start, and each symbol's place in them."""
    sections, image = _sections(code), bytearray()

    def content(section: _Section) -> bytes:
        return code[section.start : section.start + section.size]

    def append(data: bytes, alignment: int) -> int:
        image.extend(bytes(-len(image) % max(1, alignment)) + data)
        return len(image) - len(data)

    starts = {}
    for number, section in enumerate(sections):
        if section.flags & _LOADED and section.kind != _UNWINDING:
            if section.flags & _WRITABLE or section.kind == _ZEROS:
                raise UnsupportedObjectError("it has writable data")
            starts[number] = append(content(section), section.alignment)

    table = next(section for section in sections if section.kind == _SYMBOLS)
    names, places, named = content(sections[table.link]), {}, {}
    for number, (name_start, home, offset) in enumerate(struct.iter_unpack("<I2xHQ8x", content(table))):
        name = names[name_start : names.index(0, name_start)].decode()
        if home in starts:
            places[number] = named[name] = starts[home] + offset
        elif name and not home:  # the C library may be more than 32 bits away
            places[number] = append(_JUMP + struct.pack("<Q", imports.get(name) or _external(name)), 16)

    for section in sections:
        if section.kind == _RELOCATIONS and section.applies_to in starts:
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", content(section)):
                if kind not in (_PC32, _PLT32) or symbol not in places:
                    raise UnsupportedObjectError(f"relocation {kind}")
                at = starts[section.applies_to] + offset
                struct.pack_into("<i", image, at, places[symbol] + addend - at)
    return image, named


def link(code: bytes, *symbols: str, imports: Mapping[str, int] | None = None) -> Library:
    """`imports` has the addresses of the functions that it calls, but for the C library's."""
    image, places = _image(code, imports or {})
    memory = native.Executable(bytes(image))
    library = Library({symbol: memory.address + places[symbol] for symbol in symbols})
    library.memory = memory
    return library
