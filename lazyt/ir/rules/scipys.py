"""SciPy's ufuncs, for rules. If one of their rules is wanted, they have been imported already."""

from typing import Any


class _Special:
    def __getattr__(self, name: str) -> Any:
        from scipy import special

        return getattr(special._ufuncs, name)


sp = _Special()
