"""Files that only this user can change. Windows says that in access lists, and ignores modes."""

import ctypes
import msvcrt
import os
import stat
from ctypes import byref, c_uint32, c_void_p
from functools import cache

from lazyt.system.windows.api import THIS_PROCESS, advapi32, checked, kernel32, last_error

_READ, _WRITE, _READ_PERMISSIONS = 0x8000_0000, 0x4000_0000, 0x2_0000
_SHARE_ALL = 7  # so that another process may delete or replace a file that we have open
_CREATE_NEW, _OPEN_EXISTING = 1, 3
_NO_FOLLOWING, _FOLDERS_TOO = 0x0020_0000, 0x0200_0000
_NO_HANDLE = c_void_p(-1).value

_QUERY, _TOKEN_USER = 8, 1
_FILE_OBJECT, _OWNER_AND_ACCESS_LIST = 1, 5
_ALLOWS, _DENIES = 0, 1  # kinds of entry in an access list
# The rights that change nothing: to read data, attributes and permissions, to execute, and to wait.
_HARMLESS = 0xA012_00A9
# The system and its administrators, who can do anything anyway, and two names for a file's own owner.
_TRUSTED = ("S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4")


class _Entry(ctypes.Structure):
    """ACCESS_ALLOWED_ACE. `account` is where an identifier starts."""

    _fields_ = (
        ("kind", ctypes.c_uint8),
        ("rest", ctypes.c_uint8 * 3),
        ("rights", c_uint32),
        ("account", c_uint32),
    )


class _Security(ctypes.Structure):
    """SECURITY_ATTRIBUTES."""

    _fields_ = (("size", c_uint32), ("descriptor", c_void_p), ("is_inherited", c_uint32))


def _account_name(address: int | None) -> str:
    text = ctypes.c_wchar_p()
    checked(advapi32.ConvertSidToStringSidW(c_void_p(address), byref(text)))
    name = text.value or ""
    kernel32.LocalFree(text)
    return name


@cache
def user_id() -> str:
    token, user = c_void_p(), (c_void_p * 32)()  # a pointer to the identifier, which follows it
    checked(advapi32.OpenProcessToken(THIS_PROCESS, _QUERY, byref(token)))
    try:
        checked(
            advapi32.GetTokenInformation(token, _TOKEN_USER, user, ctypes.sizeof(user), byref(c_uint32()))
        )
    finally:
        kernel32.CloseHandle(token)
    return _account_name(user[0])


def _writers(access_list: c_void_p) -> list[str]:
    """Entries that only a folder's files will inherit count too."""
    writers, place, number = [], c_void_p(), 0
    while advapi32.GetAce(access_list, number, byref(place)):
        entry, number = ctypes.cast(place, ctypes.POINTER(_Entry)).contents, number + 1
        account = ctypes.addressof(entry) + _Entry.account.offset
        if entry.kind != _DENIES and entry.rights & ~_HARMLESS:
            writers.append(_account_name(account) if entry.kind == _ALLOWS else "unknown")
    return writers


def _is_private(handle: c_void_p) -> bool:
    owner, access_list, whole = c_void_p(), c_void_p(), c_void_p()
    parts = byref(owner), None, byref(access_list), None, byref(whole)
    if error := advapi32.GetSecurityInfo(handle, _FILE_OBJECT, _OWNER_AND_ACCESS_LIST, *parts):
        raise ctypes.WinError(error)
    try:
        if not owner or not access_list:  # as on FAT, where anyone may do anything
            return False
        return {_account_name(owner.value), *_writers(access_list)} <= {user_id(), *_TRUSTED}
    finally:
        kernel32.LocalFree(whole)


def _is_link(status: os.stat_result) -> bool:
    """Junctions too."""
    return bool(status.st_file_attributes & stat.FILE_ATTRIBUTE_REPARSE_POINT)


def _open(path: str, rights: int, creation: int, flags: int) -> c_void_p:
    handle = kernel32.CreateFileW(path, c_uint32(rights), _SHARE_ALL, None, creation, flags, None)
    if handle == _NO_HANDLE:
        raise last_error()
    return c_void_p(handle)


def is_private_file(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    is_plain = stat.S_ISREG(status.st_mode) and not _is_link(status)
    return is_plain and _is_private(c_void_p(msvcrt.get_osfhandle(descriptor)))


def is_private_folder(path: str, *, follow_link: bool) -> bool:
    status = os.stat(path, follow_symlinks=follow_link)
    if not stat.S_ISDIR(status.st_mode) or (_is_link(status) and not follow_link):
        return False
    handle = _open(path, _READ_PERMISSIONS, _OPEN_EXISTING, _FOLDERS_TOO)
    try:
        return _is_private(handle)
    finally:
        kernel32.CloseHandle(handle)


def make_private_folder(path: str) -> None:
    """It inherits nothing from the folder above, and its files inherit from it."""
    if os.path.isdir(path):
        return
    os.makedirs(os.path.dirname(os.path.abspath(path)), exist_ok=True)
    rules, descriptor = f"D:P(A;OICI;FA;;;{user_id()})(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)", c_void_p()
    checked(advapi32.ConvertStringSecurityDescriptorToSecurityDescriptorW(rules, 1, byref(descriptor), None))
    try:
        if not kernel32.CreateDirectoryW(path, byref(_Security(ctypes.sizeof(_Security), descriptor))):
            error = last_error()
            if not os.path.isdir(path):  # another process may have made it meanwhile
                raise error
    finally:
        kernel32.LocalFree(descriptor)


def open_safely(path: str, flags: int) -> int:
    """For the modes "rb" and "xb"."""
    rights, creation = (_WRITE, _CREATE_NEW) if flags & os.O_CREAT else (_READ, _OPEN_EXISTING)
    return msvcrt.open_osfhandle(_open(path, rights, creation, _NO_FOLLOWING).value, os.O_NOINHERIT)
