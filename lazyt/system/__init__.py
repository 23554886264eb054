"""What differs between operating systems: files, signals, locks, memory and loading code.

`native` is `posix` or `windows`, which have the same names. The other files here build on those.
"""

import sys

from lazyt.system import supported

supported.check()

if sys.platform == "win32":
    from lazyt.system import windows as native
else:
    from lazyt.system import posix as native

__all__ = ["native"]
